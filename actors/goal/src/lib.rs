//! Reads facts from people's text by rules alone. This crate knows no room's state, and has no model, clock or I/O.
//!
//! A `TokenizedLine` is read for days, hours, head count, money, places and items, in that order. Each reader claims
//! its tokens, so that no number is read twice, and the unclaimed tokens become the labels. Start at `GoalFacts`.
//!
//! From the bottom up, each part using only those listed before it:
//!
//! - `text`: cutting and tidying words.
//! - `lexicon`: tokens, vocabularies and the names of currencies.
//! - `timing`: days, hours and occasions.
//! - `prices`: amounts and rates.
//! - `reading`: `GoalFacts`, with places, items and the topic.
//! - `messages`: what a member's message means.
//! - `slots`, `picture_requests`, `needs`: what a room takes from its goal.

mod lexicon;
mod messages;
mod needs;
pub mod picture_requests;
mod prices;
mod reading;
pub mod slots;
#[cfg(test)]
mod tests;
pub mod text;
mod timing;

pub use lexicon::line;
pub use messages::{
    addressing::addresses_the_room,
    change::{announces_change, read_change},
    parse_answer::parse_answer,
    stance::stance,
    value_lists,
};
pub use needs::{MAX_NEEDS, last_day, needs, slots};
pub use prices::{amounts, money};
pub use reading::{facts, places};
pub use timing::{days, times, when};
