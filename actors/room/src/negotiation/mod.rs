//! From needs to commitments: briefs, offers, talks, plans and votes. `stages` says what follows what.

pub(crate) mod brief;
mod compare;
pub(crate) mod decide;
pub(crate) mod offers;
pub(crate) mod planner;
pub(crate) mod plans;
pub(crate) mod sets;
pub(crate) mod stages;
pub(crate) mod talk;
pub(crate) mod tasks;

pub use brief::answer_brief;
pub use decide::{decide, mark_done};
