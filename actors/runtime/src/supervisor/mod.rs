//! The supervisor, which holds what spans trees. Its rules are in `wardroom-admission`, and its state is private to this
//! folder: other modules ask the `SupervisorHandle`.

mod actor;
mod claims;
mod handle;

pub(crate) use actor::Supervisor;
pub(crate) use claims::{Claimant, Handover};
pub(crate) use handle::{PollTopic, SupervisorHandle};
