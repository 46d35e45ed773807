//! What the server's own engines need beyond a worker's routes.

use tokio::time::Instant;
use wardroom_core::{Fault, Result, write::Write};
use wardroom_schema::{
    ThreadId, TurnId,
    runtime::{Evidence, Progress, Seen, Steer, Turn, Usage},
};

use super::Turns;
use crate::{access::Caller, long_poll::MAX_POLL_TIMEOUT, metrics::METRICS, supervisor::PollTopic};

/// An engine holds its prompt in memory. This is several times what any model reads, so only a resume with very many
/// long results is cut to it.
const MAX_ENGINE_PROMPT_BYTES: usize = 16 << 20;

/// The state that a turn commits in one transaction.
#[derive(Clone, Default)]
pub struct Checkpoint {
    /// Entries of the thread's memory, by number. `None` deletes an entry.
    pub memory: Vec<(u64, Option<String>)>,
    pub seen: Option<Seen>,
}

impl Turns {
    /// The turn with its `brief`, `envelope` and `decided` read whole, which is all the text that an engine uses.
    pub async fn read_for_engine(&self, turn: Turn) -> Result<Turn> {
        let envelope = turn.envelope.within(MAX_ENGINE_PROMPT_BYTES);
        let (brief, envelope, decided) =
            self.context.long_texts().whole(&(&turn.brief, envelope, &turn.decided)).await?;
        Ok(Turn { brief, envelope, decided, ..turn })
    }

    /// Renews a turn's lease without waking its tree.
    pub fn renew_lease(&self, turn: TurnId, activity: bool) {
        self.context.supervisor().renew_lease(turn, activity);
    }

    /// The entries that checkpoints have stored in a thread's memory, in order.
    pub fn memory(&self, thread: ThreadId) -> Result<Vec<(u64, String)>> {
        self.context.store().threads().memory(thread)
    }

    /// Commits a checkpoint, and returns the steering lines that are still unseen. Only a live turn may write, so a
    /// thread's memory has one writer.
    pub async fn checkpoint(&self, turn: TurnId, Checkpoint { memory, seen }: Checkpoint) -> Result<Vec<Steer>> {
        let lines = self
            .actors
            .in_turn(&Caller::Turn(turn), turn, false, move |tx| {
                let thread = tx.running_assignment(turn)?.work.assignee.thread_id;
                let steering = tx.report_progress(turn, &Progress { seen, ..Progress::default() })?;
                tx.draft.write(memory.into_iter().map(|(n, body)| Write::SetThreadMemory { thread, n, body }));
                Ok(steering.steer)
            })
            .await?;
        self.context.long_texts().whole(&lines).await
    }

    /// Waits for unseen lines past `after`. It fails as soon as the turn is over, or the server is stopping.
    pub async fn await_lines(&self, turn: TurnId, after: u32) -> Result<Vec<Steer>> {
        let mut changes = self.context.supervisor().subscribe(PollTopic::Tree(turn.root));
        while self.context.is_ready() {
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
        let counted = self.actors.in_turn(&caller, turn, true, move |tx| {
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
        self.actors
            .in_turn(&Caller::Turn(turn), turn, false, move |tx| {
                tx.count_evidence(turn, evidence);
                Ok(())
            })
            .await
    }
}
