//! A worker that waits for turns, and the turns on their way to it.

use tokio::sync::oneshot;
use wardroom_core::Result;
use wardroom_schema::{TokenId, TurnId, runtime::Turn};

use crate::access::IdempotencyKey;

/// The request behind a claim.
pub(crate) struct Claimant {
    pub worker: Option<TokenId>,
    pub records_steps: bool,
    pub idempotency_key: IdempotencyKey,
    pub answer: oneshot::Sender<Result<Handover>>,
}

/// Started turns being handed to a claim. Turns that are dropped before they arrive are taken back.
pub(crate) struct Handover {
    pub turns: Vec<Turn>,
    /// Nothing was admitted in the time that the claim would wait.
    pub timed_out: bool,
    /// `None` under an idempotency key, whose repeat will collect the turns.
    pub take_back: Option<Box<dyn Fn(TurnId) + Send>>,
}

impl Drop for Handover {
    fn drop(&mut self) {
        if let Some(take_back) = &self.take_back {
            for turn in &self.turns {
                take_back(turn.id);
            }
        }
    }
}
