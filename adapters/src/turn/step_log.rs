//! Recording an engine's steps. A step's end is committed together with the next one's beginning.

use std::cell::RefCell;

use wardroom_core::{Fault, Result};
use wardroom_runtime::{
    SpendReservation,
    turns::{StepBatch, StepsRecorded},
};
use wardroom_schema::{StepId, runtime::StepRecord};
use wardroom_tree::{StepOutcome, StepStart};

use super::EngineTurn;

/// It outlives the work of its turn, so that what has ended is still recorded when that work is dropped.
pub struct StepLog<'a> {
    running: &'a EngineTurn,
    uncommitted: RefCell<Vec<(StepId, StepOutcome)>>,
    /// For the request that is about to begin, or is under way.
    reservation: RefCell<Option<SpendReservation>>,
    /// For the requests among `uncommitted`, which are charged by the next commit.
    uncharged: RefCell<Vec<SpendReservation>>,
}

impl<'a> StepLog<'a> {
    pub fn new(running: &'a EngineTurn) -> Self {
        Self {
            running,
            uncommitted: RefCell::default(),
            reservation: RefCell::default(),
            uncharged: RefCell::default(),
        }
    }

    /// Waits until the person's spending limit has room for a request that may cost this much. Call it before beginning
    /// the request's step.
    pub async fn reserve_spend(&self, cost: f64) -> Result<()> {
        let runtime = &self.running.context.runtime;
        self.reservation.take();
        let Some(origin) = &self.running.turn.origin else { return Ok(()) };
        let reservation = match runtime.try_reserve_spend(&origin.person, cost)? {
            Some(reservation) => reservation,
            None => {
                // This turn's own last request may be the one to wait for.
                self.flush().await?;
                runtime.reserve_spend(&origin.person, cost).await?
            }
        };
        self.reservation.replace(Some(reservation));
        Ok(())
    }

    /// Notes a step's end, for the next commit.
    pub fn end(&self, id: StepId, outcome: StepOutcome) {
        self.uncommitted.borrow_mut().push((id, outcome));
        self.uncharged.borrow_mut().extend(self.reservation.take());
    }

    /// Commits `batch`, after the ends that were noted.
    pub async fn commit(&self, batch: StepBatch) -> Result<StepsRecorded> {
        let ended = self.uncommitted.borrow().clone();
        let count = ended.len();
        let recorded = self.running.record_steps(StepBatch { ended, ..batch }).await?;
        self.uncommitted.borrow_mut().drain(..count);
        self.uncharged.take();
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
