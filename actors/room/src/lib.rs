//! One room: its state, the rules that decide its events, and what each viewer sees of it. Nothing here awaits or
//! does I/O. Time and randomness come from the `World`, and what a rule needs of the store is passed in.
//!
//! From the bottom up, each part using only those listed before it:
//!
//! - `text`: checks of the words that a room holds.
//! - `state`: `Room`, and the fold of its events.
//! - `transaction`: `RoomTransaction`, through which every rule signs and emits.
//! - `steward`: what may not be said.
//! - `membership`: seats, links and the owner.
//! - `bots`, `devices`: the members that are not people.
//! - `negotiation`: briefs, offers, talks, plans, votes and commitments.
//! - `results`: making, checking and exporting what a task yields.
//! - `steps`: which work of the agents is due, and whether rules or a model do it.
//! - `lines`, `outside_agents`: what people say, and what agents with their own key send.
//! - `lifecycle`: opening, leaving, ending, and `advance`, which runs after every command.
//! - `view`, `audit`, `packs`: what viewers see, checks of a stored log, and checks of a pack.

pub mod audit;
pub mod bots;
pub mod devices;
pub mod lifecycle;
pub mod lines;
pub mod membership;
pub mod negotiation;
pub mod outside_agents;
pub mod packs;
pub mod results;
mod state;
pub mod steps;
pub mod steward;
#[cfg(test)]
mod tests;
mod text;
mod transaction;
pub mod view;

pub use state::{
    calls::BUSY_TIMEOUT,
    chat::{ChatEntry, MAX_CHAT_LINES_SHOWN},
    room::{CommittedRoom, PublicState, Room, RoomUpdate},
    vault::Vault,
    viewer::Viewer,
    window::MAX_LINES_SHOWN,
};
pub use transaction::{RoomTransaction, costs::ServiceCost};
