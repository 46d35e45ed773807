//! What the server's own engines need beyond a worker's routes.

use std::{collections::BTreeMap, sync::Mutex};

use tokio::time::Instant;
use wardroom_core::{Fault, Result, lock, policy::Engine, write::Write};
use wardroom_schema::{
    BotId, Text, Timestamp, TurnId,
    runtime::{Allowance, AllowanceStatus, Evidence, ModelAllowances, Progress, Seen, Steer, Usage},
};

use super::{MAX_POLL_TIMEOUT, Runtime};
use crate::{access::Caller, metrics::METRICS, supervisor::PollTopic};

/// What each model's provider last said of its limits, and when.
pub(super) type Allowances = Mutex<BTreeMap<Text, (Timestamp, Vec<Allowance>)>>;

/// The state that a turn commits in one transaction.
#[derive(Clone, Default)]
pub struct Checkpoint {
    /// Entries of the thread's memory, by number. `None` deletes an entry.
    pub memory: Vec<(u64, Option<String>)>,
    pub seen: Option<Seen>,
}

impl Runtime {
    /// Renews a turn's lease without waking its tree.
    pub fn renew_lease(&self, turn: TurnId, activity: bool) {
        self.supervisor().state().renew_lease(turn, activity, self.world().monotonic());
    }

    /// Commits a checkpoint, and returns the steering lines that are still unseen. Only a live turn may write, so a
    /// thread's memory has one writer.
    pub async fn checkpoint(&self, turn: TurnId, Checkpoint { memory, seen }: Checkpoint) -> Result<Vec<Steer>> {
        self.in_turn(&Caller::Turn(turn), turn, false, move |tx| {
            let thread = tx.running_assignment(turn)?.work.assignee.thread_id;
            let steering = tx.report_progress(turn, &Progress { seen, ..Progress::default() })?;
            tx.draft.write(memory.into_iter().map(|(n, body)| Write::SetThreadMemory { thread, n, body }));
            Ok(steering.steer)
        })
        .await
    }

    /// Waits for unseen lines past `after`. It fails as soon as the turn is over, or the server is stopping.
    pub async fn await_lines(&self, turn: TurnId, after: u32) -> Result<Vec<Steer>> {
        let mut changes = self.supervisor().topics.subscribe(PollTopic::Tree(turn.root));
        while self.is_ready() {
            let mut lines = self.checkpoint(turn, Checkpoint::default()).await?;
            lines.retain(|line| line.seq > after);
            if !lines.is_empty() {
                return Ok(lines);
            }
            changes.changed_before(Instant::now() + MAX_POLL_TIMEOUT).await;
        }
        Err(Fault::Unavailable)
    }

    pub async fn count_usage(&self, turn: TurnId, usage: Usage) -> Result<()> {
        let caller = Caller::Turn(turn);
        let logged = usage.clone();
        let counted = self.in_turn(&caller, turn, true, move |tx| {
            tx.count_usage(turn, logged);
            Ok(())
        });
        let counted = counted.await;
        // After a retryable fault the engine calls again with the same usage.
        if !counted.as_ref().is_err_and(Fault::is_retryable) {
            METRICS.record_usage(&usage);
        }
        counted
    }

    /// Records the evidence of a turn whose own ending was not accepted, as after a cancel.
    pub async fn count_evidence(&self, turn: TurnId, evidence: Evidence) -> Result<()> {
        self.in_turn(&Caller::Turn(turn), turn, false, move |tx| {
            tx.count_evidence(turn, evidence);
            Ok(())
        })
        .await
    }

    /// Records the rate limits in a provider's response. An empty list means that the provider reports none.
    pub fn note_allowances(&self, model: &Text, limits: Vec<Allowance>) {
        lock(&self.0.allowances).insert(model.clone(), (self.world().now(), limits));
    }

    pub(super) fn allowances(&self) -> Vec<ModelAllowances> {
        let policy = self.policy();
        let noted = lock(&self.0.allowances);
        let of = |model: &Text| {
            let (checked_at, limits) = noted.get(model).cloned().unzip();
            let status = match &limits {
                None => AllowanceStatus::Unknown,
                Some(limits) if limits.is_empty() => AllowanceStatus::Unsupported,
                Some(_) => AllowanceStatus::Known,
            };
            ModelAllowances { model: model.clone(), status, limits: limits.unwrap_or_default(), checked_at }
        };
        policy.models.keys().map(of).collect()
    }

    /// The models that a bot may choose from. An ACP agent brings its own model, so it has none.
    pub(super) fn models_for(&self, bot: &BotId) -> BTreeMap<Text, Text> {
        let policy = self.policy();
        let chooses = policy.bots.get(bot).is_some_and(|bot| bot.engine != Engine::Acp);
        if chooses { policy.models.clone() } else { BTreeMap::new() }
    }
}
