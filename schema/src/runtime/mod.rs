//! Trees of assignments.

mod attempt;
mod card;
mod effect;
mod event;
mod message;
mod metadata;
mod record;
mod step;
mod thread_list;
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
pub use message::*;
pub use metadata::*;
pub use record::*;
pub use step::*;
pub use thread_list::*;
pub use tools::*;
pub use turn::*;
pub use usage::*;
pub use wait::*;
pub use wire::*;
pub use work::*;
