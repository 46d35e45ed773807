//! Trees of assignments.

mod attempt;
mod card;
mod effect;
mod event;
mod metadata;
mod record;
mod step;
mod tools;
mod turn;
mod usage;
mod wait;
mod wire;
mod work;

pub use attempt::*;
pub use card::*;
pub use effect::*;
pub use event::*;
pub use metadata::*;
pub use record::*;
pub use step::*;
pub use tools::*;
pub use turn::*;
pub use usage::*;
pub use wait::*;
pub use wire::*;
pub use work::*;
