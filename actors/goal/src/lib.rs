//! Reads facts from people's text by rules alone. This crate knows no room's state, and has no model, clock or I/O.
//!
//! A `TokenizedLine` is read for days, hours, head count, money, places and items, in that order. Each reader claims
//! its tokens, so that no number is read twice, and the unclaimed tokens become the labels. Start at `GoalFacts`.

mod addressing;
pub mod amounts;
mod asides;
mod change;
mod currencies;
mod date_formats;
pub mod days;
mod draft_request;
pub mod facts;
mod head_count;
mod hours;
pub mod line;
pub mod money;
mod needs;
mod parse_answer;
pub mod picture_requests;
pub mod places;
mod rates;
mod reschedule;
pub mod slots;
mod stance;
#[cfg(test)]
mod tests;
pub mod text;
mod things;
pub mod times;
mod tokens;
mod topic;
pub mod value_lists;
pub mod when;
mod words;

pub use addressing::addresses_the_room;
pub use change::{announces_change, read_change};
pub use needs::{MAX_NEEDS, last_day, needs, slots};
pub use parse_answer::parse_answer;
pub use stance::stance;
