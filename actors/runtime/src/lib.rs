//! The actors that run Wardroom's rules, and one service for each domain. This crate knows nothing of HTTP or of any
//! vendor. Start at `Services`.

pub mod access;
pub mod admin;
mod context;
pub mod feed;
pub mod files;
pub mod long_poll;
pub mod metrics;
mod notices;
mod notifier;
mod outbox;
mod paging;
pub mod rooms;
mod routines;
mod services;
pub mod shell;
mod signals;
mod storage_limits;
mod supervisor;
mod supervisor_actions;
mod system;
mod tools;
pub mod trees;
pub mod turns;
pub mod units;
pub mod verify;

pub use context::RuntimeContext;
pub use notices::Notices;
pub use routines::Routines;
pub use services::Services;
pub use signals::Signals;
pub use system::system_world;
pub use tools::Tools;
