//! What the narrators of trees, rooms and units have in common.

use serde::Serialize;
use wardroom_core::Fold;
use wardroom_schema::chain::Logged;

/// One event in plain words. Nothing in it is escaped yet.
pub struct Told {
    pub who: String,
    pub what: String,
    /// The words that came with it, such as a brief or a result.
    pub quote: Option<String>,
}

/// Puts one kind of stream into words.
pub trait Narrator {
    type State: Fold;

    /// Is given every event in order, with the state after it.
    fn tell(&mut self, state: &Self::State, logged: &Logged<<Self::State as Fold>::Event>) -> Told;

    /// The state for a person, as lines that are safe to print.
    fn outline(&self, state: &Self::State) -> Vec<String>;

    /// The state as the API gives it.
    fn view(&self, state: &Self::State) -> impl Serialize;
}
