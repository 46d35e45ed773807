//! What the narrators of trees, rooms and units have in common.

use serde::Serialize;
use wardroom_core::Fold;
use wardroom_schema::chain::Logged;

/// How much of a text a replay's timeline shows without `--full`.
pub const MAX_QUOTED_LINES: usize = 6;
pub const MAX_QUOTE_CHARS: usize = 160;

/// One event in plain words. Nothing in it is escaped yet.
pub struct EventDescription {
    pub who: String,
    pub what: String,
    /// The text that came with the event, such as a brief or a result.
    pub quote: Option<String>,
}

/// Describes the events and state of one kind of stream.
pub trait StreamNarrator {
    type State: Fold;

    /// Called for every event in order, with the state after that event.
    fn describe(&mut self, state: &Self::State, logged: &Logged<<Self::State as Fold>::Event>) -> EventDescription;

    /// The state for a person, as lines that are safe to print.
    fn outline(&self, state: &Self::State) -> Vec<String>;

    /// The state as the API gives it.
    fn view(&self, state: &Self::State) -> impl Serialize;
}
