//! The trees that units begin, and the tools with which those hand their work back.

use serde_json::{Value, json};
use tokio::time::Instant;
use wardroom_core::{Fault, Log, Result, text::cut};
use wardroom_schema::{
    Refusal, RootId, Text, TurnId,
    runtime::{Outcome, Requester, Tool},
};

use super::{LONGEST_WAIT, Runtime, tools::parse};
use crate::{
    access::{Caller, Once},
    supervisor::Topic,
};

/// The next run is told of this many of an interrupted run's last effects, each cut to this many bytes.
const MOST_TOLD: usize = 40;
const LONGEST_TOLD: usize = 300;

impl Runtime {
    /// Waits for a root in the outbox to begin and then to end. Returns how it ended, and its outward actions that may
    /// have happened.
    pub(crate) async fn see_out(&self, root: RootId, cancel: bool) -> Result<(Outcome, Option<Text>, Vec<Text>)> {
        if self.store().links(Log::Assignments, &root.to_string(), 0, 1)?.is_empty() {
            // The supervisor delivers the outbox, so that delivery continues if this future is dropped.
            let mut begun = self.hub().topics.subscribe(Topic::Tree(root));
            self.hub().board().owe();
            self.hub().poke();
            while self.is_ready() && self.store().head(&root.to_string())?.is_none() {
                begun.changed_before(Instant::now() + LONGEST_WAIT).await;
            }
        }
        let mut changes = self.hub().topics.subscribe(Topic::Assignment(root.assignment()));
        while self.is_ready() {
            let read = self.decide(root, move |rules| {
                if cancel {
                    rules.cancel(0);
                }
                let (record, done) = (rules.record(0), rules.effects_that_may_have_happened());
                let done = done[done.len().saturating_sub(MOST_TOLD)..].iter();
                let did = done.map(|effect| {
                    cut(&format!("{} ({}) {}", effect.label, effect.state, effect.args).into(), LONGEST_TOLD)
                });
                Ok(record.outcome.map(|outcome| (outcome, record.outcome_detail, did.collect())))
            });
            if let Some(ended) = read.await? {
                return Ok(ended);
            }
            changes.changed_before(Instant::now() + LONGEST_WAIT).await;
        }
        Err(Fault::Unavailable)
    }

    pub(super) async fn submit(
        &self,
        caller: &Caller,
        turn: TurnId,
        tool: Tool,
        args: Value,
        once: Once,
    ) -> Result<Value> {
        let unit = self.in_turn(caller, turn, true, move |rules| match rules.running(turn)?.work.requester {
            Requester::Unit { unit_id, .. } => Ok(unit_id),
            _ => Err(Refusal::not_allowed(
                "no unit asked for this assignment, so there is nothing to submit to; answer in words",
            )
            .into()),
        });
        let answer = json!({"ok": true, "next": "It is recorded, and takes effect when you end your turn."});
        match (tool, unit.await?, once.keep(&answer)) {
            (Tool::SubmitReview, unit, kept) => self.submit_review(unit, turn.root, parse(args)?, kept).await?,
            (_, unit, kept) => self.submit_work(unit, turn.root, parse(args)?, kept).await?,
        }
        Ok(answer)
    }
}
