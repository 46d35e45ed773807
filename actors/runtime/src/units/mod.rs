//! The units' actors, their service and their drivers. The rules are in `wardroom-unit`.
//!
//! A unit's driver does what its stage asks of the `Outside`, and passes the rules what it found.

mod admission;
mod driver;
mod hold;
mod outside;
mod reads;
mod registry;
mod service;

pub use outside::Outside;
pub(crate) use registry::UnitRegistry;
pub use registry::UnitRun;
pub use service::UnitService;
