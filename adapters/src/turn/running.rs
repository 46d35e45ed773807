//! An engine's handle on its turn. Calls retry temporary faults, so an error means a refusal or that the turn is over.

use std::{cell::Cell, future::pending, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;
use wardroom_core::{
    Fault, Result,
    policy::{Bot, Engine},
    text::{MAX_NOTE_BYTES, truncate},
};
use wardroom_runtime::{
    access::{Caller, IdempotencyKey},
    long_poll::MAX_POLL_TIMEOUT,
    turns::{Checkpoint, ForkSource, StepBatch, StepsRecorded},
    units::UnitRun,
};
use wardroom_schema::{
    AssignmentId, Body, EffectId, Refusal,
    runtime::{
        Card, EffectResult, End, Ending, Level, NewCard, NewEffect, Record, Steer, StepRecord, ToolSpec, Turn, Usage,
    },
};

use super::{
    ReplyStream,
    context::{EngineContext, EngineSettings},
};
use crate::secrets::Redactor;

/// The pause before an engine repeats a call that met a temporary fault.
pub const FAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
/// A lease is renewed at least this often, and sooner if a third of it is shorter.
const MAX_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

pub struct EngineTurn {
    pub turn: Turn,
    pub context: Arc<EngineContext>,
    /// The configuration under which the turn was claimed. A reload does not change it.
    pub settings: Arc<EngineSettings>,
    caller: Caller,
    over: CancellationToken,
    /// Held during each call for which a stopping server waits.
    stop_lock: Mutex<()>,
    /// Whether it is over because the server is stopping, and so is left for the next server.
    is_suspended: Cell<bool>,
}

impl EngineTurn {
    pub fn new(context: Arc<EngineContext>, settings: Arc<EngineSettings>, turn: Turn) -> Self {
        let (over, stop_lock, is_suspended) = Default::default();
        Self { caller: Caller::Turn(turn.id), turn, context, settings, over, stop_lock, is_suspended }
    }

    pub fn bot(&self) -> &Bot {
        &self.settings.policy.bots[&self.turn.bot]
    }

    /// The turn's level, lowered if a reload has given its bot approvers since it began.
    pub fn level(&self) -> Level {
        let has_approvers = self.context.runtime.policy().has_approvers(&self.turn.bot);
        if has_approvers { self.turn.level.min(Level::Edits) } else { self.turn.level }
    }

    /// Resolves once the turn is cut, cancelled or stalled, or the server is stopping.
    pub async fn over(&self) {
        self.over.cancelled().await;
    }

    /// Resets the turn's stall timer. Cheap enough to call for each chunk of a stream.
    pub fn mark_active(&self) {
        self.context.turns.renew_lease(self.turn.id, true);
    }

    /// A stream to the reply's viewers, for the words that come before the turn's next remark.
    pub async fn reply_stream<'a>(&self, secrets: &'a Redactor) -> Result<ReplyStream<'a>> {
        Ok(ReplyStream::new(self.retry(|| self.context.turns.reply_writer(self.turn.id)).await?, secrets))
    }

    pub fn memory(&self) -> Result<Vec<(u64, String)>> {
        self.context.turns.memory(self.turn.thread_id)
    }

    /// Reads the record of an assignment in this turn's thread, as the operator: the turn's token cannot read earlier
    /// trees.
    pub async fn assignment_record(&self, id: AssignmentId) -> Result<Record> {
        let read = || self.context.tree_reads.assignment(&Caller::Operator, id, None);
        let record = self.retry_even_if_stopping(read).await?;
        self.retry_even_if_stopping(|| self.context.runtime.long_texts().whole(&record)).await
    }

    /// Commits the checkpoint, and returns the steering lines that are still unseen.
    pub async fn checkpoint(&self, checkpoint: Checkpoint) -> Result<Vec<Steer>> {
        self.retry(|| self.context.turns.checkpoint(self.turn.id, checkpoint.clone())).await
    }

    /// Waits for unseen steering lines past `after`.
    pub async fn await_lines(&self, after: u32) -> Result<Vec<Steer>> {
        self.retry(|| self.context.turns.await_lines(self.turn.id, after)).await
    }

    /// A server that is asked to stop waits, up to `limits.drain`, until this is dropped.
    pub async fn delay_stop(&self) -> MutexGuard<'_, ()> {
        self.stop_lock.lock().await
    }

    /// Records usage that belongs to no step. Accepted even once the turn is over, or the server is stopping.
    pub async fn count_usage(&self, usage: Usage) -> Result<()> {
        self.retry_even_if_stopping(|| self.context.turns.count_usage(self.turn.id, usage.clone())).await
    }

    /// Ends the assignment if its person has reached their spending limit. `over` then resolves.
    pub async fn stop_if_over_budget(&self) {
        if self.context.runtime.policy().limits.person_spend.is_some() {
            // If this fails, the turn is over already or the next call tries again.
            self.context.turns.stop_if_over_budget(self.turn.id).await.ok();
        }
    }

    /// What has ended is recorded even once the turn is over, or the server is stopping.
    pub(super) async fn record_steps(&self, batch: StepBatch) -> Result<StepsRecorded> {
        if batch.begin.is_some() && !self.context.runtime.is_ready() {
            return Err(Fault::Unavailable);
        }
        self.retry_even_if_stopping(|| self.context.turns.record_steps(self.turn.id, batch.clone())).await
    }

    /// The assignment's steps, from its last answer before this turn and the cut ones that it continues.
    pub async fn latest_steps(&self) -> Result<Vec<StepRecord>> {
        self.retry(|| self.context.turns.latest_steps(self.turn.id)).await
    }

    pub async fn fork_source(&self) -> Result<Option<ForkSource>> {
        self.retry(|| self.context.turns.fork_source(self.turn.id)).await
    }

    /// A failed call as the turn's evidence names it. The work's owner reads that, so without `show_tools` a mark stands
    /// for the words. It lets the loop guards tell one error from another.
    pub fn tool_error_for_owner(&self, tool: &str, error: &str) -> Body {
        if self.bot().show_tools {
            return truncate(&format!("{tool}: {error}").into(), MAX_NOTE_BYTES).into();
        }
        format!("{tool}: it failed (error {})", self.context.runtime.tokens().fingerprint(error)).into()
    }

    /// What is wrong with `reply`, if it would be the assignment's result and does not fit the caller's schema.
    pub async fn fault_in_reply(&self, reply: &str) -> Result<Option<String>> {
        if self.turn.output_schema.is_empty() {
            return Ok(None);
        }
        match self.retry(|| self.context.turns.check_reply(self.turn.id, reply.into())).await {
            Err(Fault::Refused(Refusal::UnfitResult { why })) => Ok(Some(why)),
            checked => checked.map(|()| None),
        }
    }

    pub async fn tools(&self) -> Result<Vec<ToolSpec>> {
        Ok(self.retry(|| self.context.tools.tools(&self.caller, self.turn.id)).await?.tools)
    }

    pub async fn unit_run(&self) -> Result<Option<UnitRun>> {
        self.retry(|| self.context.tools.unit_run(&self.caller, self.turn.id)).await
    }

    pub async fn call_tool(&self, name: &str, args: Value) -> Result<Value> {
        self.retry(|| self.context.tools.call_tool(&self.caller, self.turn.id, name, args.clone(), self.unkeyed()))
            .await
    }

    /// Act outward only once this has returned.
    pub async fn begin_effect(&self, effect: NewEffect) -> Result<EffectId> {
        self.retry(|| self.context.turns.begin_allowed_effect(self.turn.id, effect.clone())).await
    }

    /// Reports an effect's result. Accepted even once the turn is over.
    pub async fn report_effect(&self, effect: EffectId, result: EffectResult) -> Result<()> {
        self.retry(|| self.context.turns.report_effect(&self.caller, self.turn.id, effect, result.clone()))
            .await
            .map(drop)
    }

    /// Raises a card and waits until it is decided. Meanwhile the turn holds no slot, and is not stalling.
    pub async fn ask_person(&self, card: NewCard) -> Result<Card> {
        let turns = &self.context.turns;
        let turn = self.turn.id;
        let mut card = self.retry(|| turns.raise_card(&self.caller, turn, card.clone(), self.unkeyed())).await?;
        while card.state.awaits_answer() {
            card = self
                .retry(|| turns.await_card(&self.caller, turn, card.id, Some(MAX_POLL_TIMEOUT.as_secs_f64())))
                .await?;
        }
        self.retry(|| self.context.runtime.long_texts().whole(&card)).await
    }

    /// A turn that the server's stop interrupted is left as it is, for the restart to reconcile.
    pub async fn end(&self, end: End) {
        if self.is_suspended.get() {
            return;
        }
        let send =
            async |end: End| self.retry(|| self.context.turns.end(&self.caller, self.turn.id, end.clone())).await;
        let evidence = end.evidence.clone().filter(|seen| seen.ok_tool_calls > Some(0) || !seen.errors.is_empty());
        let Err(fault) = send(end).await else { return };
        if let Some(evidence) = evidence {
            self.retry_even_if_stopping(|| self.context.turns.count_evidence(self.turn.id, evidence.clone()))
                .await
                .ok();
        }
        if let Fault::Refused(refusal) = fault
            && refusal != Refusal::StaleTurn
        {
            send(End::new(Ending::Failed, refusal.to_string())).await.ok();
        }
    }

    /// Keeps the lease, and notices when the turn is over.
    pub async fn renew_lease_until_over(&self) {
        let renew = async {
            loop {
                self.context.turns.renew_lease(self.turn.id, false);
                let lease = self.context.runtime.policy().limits.worker_lease.0;
                tokio::time::sleep((lease / 3).min(MAX_RENEWAL_INTERVAL)).await;
            }
        };
        let suspension = async {
            self.context.runtime.draining().await;
            // An agent cannot continue from its steps, so its turn may use all the time that there is.
            if self.bot().engine == Engine::Acp {
                pending::<()>().await;
            }
            self.delay_stop().await
        };
        tokio::select! {
            _ = self.retry(|| self.context.turns.await_end(self.turn.id)) => {}
            _no_more_calls = suspension => self.is_suspended.set(true),
            () = renew => {}
        }
        self.over.cancel();
    }

    fn unkeyed(&self) -> IdempotencyKey {
        self.context.runtime.idempotency_keys().unkeyed()
    }

    async fn retry<T, F: Future<Output = Result<T>>>(&self, call: impl Fn() -> F) -> Result<T> {
        self.retry_even_if_stopping(|| async {
            if self.context.runtime.is_ready() { call().await } else { Err(Fault::Unavailable) }
        })
        .await
    }

    /// For calls that record what has already happened, which get one try even when the server is stopping.
    async fn retry_even_if_stopping<T, F: Future<Output = Result<T>>>(&self, call: impl Fn() -> F) -> Result<T> {
        loop {
            match call().await {
                Err(fault) if fault.is_retryable() && self.context.runtime.is_ready() => {
                    tokio::time::sleep(FAULT_RETRY_DELAY).await
                }
                result => return result,
            }
        }
    }
}
