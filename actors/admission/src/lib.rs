//! What spans trees: slots, conversations, resources, same requests, leases and deadlines.
//!
//! It is all in memory, follows committed news alone, and is rebuilt at boot by reconciling the live trees.

mod admission;
mod claims;
mod leases;
mod matching;
mod state;
mod threads;

pub use claims::ClaimId;
pub use state::{Action, Board, CLOCK_CHECK, RETRY};
