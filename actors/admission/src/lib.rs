//! The state that spans trees: slots, conversations, resources, identical requests, leases and deadlines.
//!
//! This state is in memory, is driven only by commit summaries, and is rebuilt at boot by reconciling the live trees.

mod admission;
mod claims;
mod fair_queue;
mod leases;
mod live_work;
mod matching;
mod state;
mod threads;
mod token_index;

pub use claims::ClaimId;
pub use state::{CLOCK_CHECK_INTERVAL, RETRY_DELAY, SupervisorAction, SupervisorState};
