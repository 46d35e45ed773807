//! A room from its opening to its end. These rules span all the others.

mod advance;
mod downtime;
mod leaving;
pub(crate) mod opening;

pub use advance::advance;
pub use downtime::{MIN_STEP_BACK, log_downtime, unlogged_downtime};
pub use leaving::{dismiss, finish, remove};
pub use opening::{RoomOpening, sign_opening};
