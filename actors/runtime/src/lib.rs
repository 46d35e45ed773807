//! The actors that run Wardroom's rules, and one service for each domain. It knows nothing of HTTP or of any vendor.

pub mod access;
pub mod feed;
pub mod files;
pub mod metrics;
pub mod notifier;
pub mod room;
pub mod runtime;
pub mod shell;
mod supervisor;
mod system;
pub mod unit;
pub mod verify;

pub use system::system_world;
