//! Waiting for the end of a tree that a unit began.

use tokio::time::Instant;
use wardroom_core::{Fault, Log, Result, text::truncate};
use wardroom_schema::{RootId, Text, runtime::Outcome};

use super::TreeActors;
use crate::{long_poll::MAX_POLL_TIMEOUT, supervisor::PollTopic};

/// The next run is told of this many of an interrupted run's last effects, each cut to this many bytes.
const MAX_REPORTED_EFFECTS: usize = 40;
const MAX_REPORTED_EFFECT_BYTES: usize = 300;

impl TreeActors {
    /// Waits for a root in the outbox to begin and then to end. Returns how it ended, and its outward actions that may
    /// have happened.
    pub(crate) async fn await_run_end(&self, root: RootId, cancel: bool) -> Result<(Outcome, Option<Text>, Vec<Text>)> {
        if self.context().store().streams().checked_links(Log::Assignments, &root.to_string(), 0, 1)?.is_empty() {
            // The supervisor delivers the outbox, so that delivery continues if this future is dropped.
            let mut begun = self.context().supervisor().subscribe(PollTopic::Tree(root));
            self.context().supervisor().request_outbox_delivery();
            while self.context().is_ready() && self.context().store().streams().head(&root.to_string())?.is_none() {
                begun.changed_before(Instant::now() + MAX_POLL_TIMEOUT).await;
            }
        }
        let mut changes = self.context().supervisor().subscribe(PollTopic::Assignment(root.assignment()));
        while self.context().is_ready() {
            let read = self.decide(root, move |tx| {
                if cancel {
                    tx.cancel(0);
                }
                let record = tx.record(0);
                let effects = tx.effects_that_may_have_happened();
                let effects = effects[effects.len().saturating_sub(MAX_REPORTED_EFFECTS)..].iter();
                let reported = effects.map(|effect| {
                    truncate(
                        &format!("{} ({}) {}", effect.label, effect.state, tx.draft.read(&effect.args)).into(),
                        MAX_REPORTED_EFFECT_BYTES,
                    )
                });
                Ok(record.outcome.map(|outcome| {
                    (outcome, record.outcome_detail.map(|detail| tx.draft.read(&detail)), reported.collect())
                }))
            });
            if let Some(ended) = read.await? {
                return Ok(ended);
            }
            changes.changed_before(Instant::now() + MAX_POLL_TIMEOUT).await;
        }
        Err(Fault::Unavailable)
    }
}
