//! `GoalFacts`, which runs every reader over a goal or a change, and the readers of all but times and prices.

mod asides;
mod draft_request;
pub mod facts;
mod head_count;
pub mod places;
mod things;
mod topic;
