//! Recording an engine's steps. A step's end is committed together with the next one's beginning.

use std::cell::RefCell;

use wardroom_core::{Fault, Result};
use wardroom_runtime::turns::{StepBatch, StepsRecorded};
use wardroom_schema::{StepId, runtime::StepRecord};
use wardroom_tree::{StepOutcome, StepStart};

use super::EngineTurn;

/// It outlives the work of its turn, so that what has ended is still recorded when that work is dropped.
pub struct StepLog<'a> {
    running: &'a EngineTurn,
    uncommitted: RefCell<Vec<(StepId, StepOutcome)>>,
}

impl<'a> StepLog<'a> {
    pub fn new(running: &'a EngineTurn) -> Self {
        Self { running, uncommitted: RefCell::default() }
    }

    /// Notes a step's end, for the next commit.
    pub fn end(&self, id: StepId, outcome: StepOutcome) {
        self.uncommitted.borrow_mut().push((id, outcome));
    }

    /// Commits `batch`, after the ends that were noted.
    pub async fn commit(&self, batch: StepBatch) -> Result<StepsRecorded> {
        let ended = self.uncommitted.borrow().clone();
        let count = ended.len();
        let recorded = self.running.record_steps(StepBatch { ended, ..batch }).await?;
        self.uncommitted.borrow_mut().drain(..count);
        Ok(recorded)
    }

    /// Begins a step. With an `outcome`, it also ends in the same commit.
    pub async fn begin(&self, start: StepStart, outcome: Option<StepOutcome>) -> Result<StepRecord> {
        let recorded = self.commit(StepBatch { begin: Some((start, outcome)), ..StepBatch::default() }).await?;
        recorded.begun?.ok_or(Fault::Bug)
    }

    /// Commits the ends that were noted, if there are any.
    pub async fn flush(&self) -> Result<()> {
        if self.uncommitted.borrow().is_empty() { Ok(()) } else { self.commit(StepBatch::default()).await.map(drop) }
    }
}
