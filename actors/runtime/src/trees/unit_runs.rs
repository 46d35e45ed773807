//! The trees that units begin, and the tools with which those hand their work back.

use serde_json::{Value, json};
use tokio::time::Instant;
use wardroom_core::{Fault, Log, Result, text::truncate};
use wardroom_schema::{
    Refusal, RootId, Text, TurnId,
    runtime::{Outcome, Requester, Tool},
};

use super::{MAX_POLL_TIMEOUT, Runtime, tools::parse_args};
use crate::{
    access::{Caller, IdempotencyKey},
    supervisor::PollTopic,
};

/// The next run is told of this many of an interrupted run's last effects, each cut to this many bytes.
const MAX_REPORTED_EFFECTS: usize = 40;
const MAX_REPORTED_EFFECT_BYTES: usize = 300;

impl Runtime {
    /// Waits for a root in the outbox to begin and then to end. Returns how it ended, and its outward actions that may
    /// have happened.
    pub(crate) async fn await_run_end(&self, root: RootId, cancel: bool) -> Result<(Outcome, Option<Text>, Vec<Text>)> {
        if self.store().checked_links(Log::Assignments, &root.to_string(), 0, 1)?.is_empty() {
            // The supervisor delivers the outbox, so that delivery continues if this future is dropped.
            let mut begun = self.supervisor().topics.subscribe(PollTopic::Tree(root));
            self.supervisor().state().request_outbox_delivery();
            self.supervisor().wake();
            while self.is_ready() && self.store().head(&root.to_string())?.is_none() {
                begun.changed_before(Instant::now() + MAX_POLL_TIMEOUT).await;
            }
        }
        let mut changes = self.supervisor().topics.subscribe(PollTopic::Assignment(root.assignment()));
        while self.is_ready() {
            let read = self.decide(root, move |tx| {
                if cancel {
                    tx.cancel(0);
                }
                let (record, done) = (tx.record(0), tx.effects_that_may_have_happened());
                let done = done[done.len().saturating_sub(MAX_REPORTED_EFFECTS)..].iter();
                let did = done.map(|effect| {
                    truncate(
                        &format!("{} ({}) {}", effect.label, effect.state, effect.args).into(),
                        MAX_REPORTED_EFFECT_BYTES,
                    )
                });
                Ok(record.outcome.map(|outcome| (outcome, record.outcome_detail, did.collect())))
            });
            if let Some(ended) = read.await? {
                return Ok(ended);
            }
            changes.changed_before(Instant::now() + MAX_POLL_TIMEOUT).await;
        }
        Err(Fault::Unavailable)
    }

    pub(super) async fn submit(
        &self,
        caller: &Caller,
        turn: TurnId,
        tool: Tool,
        args: Value,
        idempotency_key: IdempotencyKey,
    ) -> Result<Value> {
        let unit = self.in_turn(caller, turn, true, move |tx| match tx.running_assignment(turn)?.work.requester {
            Requester::Unit { unit_id, .. } => Ok(unit_id),
            _ => Err(Refusal::not_allowed(
                "no unit asked for this assignment, so there is nothing to submit to; answer in words",
            )
            .into()),
        });
        let answer = json!({"ok": true, "next": "It is recorded, and takes effect when you end your turn."});
        match (tool, unit.await?, idempotency_key.save_answer(&answer)) {
            (Tool::SubmitReview, unit, kept) => self.submit_review(unit, turn.root, parse_args(args)?, kept).await?,
            (_, unit, kept) => self.submit_work(unit, turn.root, parse_args(args)?, kept).await?,
        }
        Ok(answer)
    }
}
