//! What spans trees: slots, conversations, resources, same requests, leases and deadlines.
//!
//! It is all in memory, follows committed news alone, and is rebuilt at boot by reconciling the live trees.

mod admission;
mod board;
mod claims;
mod leases;
mod matching;
mod shell;
mod threads;

pub use board::{Action, Board, CLOCK_CHECK, RETRY};
pub(crate) use shell::{Claimant, Hub, Supervisor, Topic};
