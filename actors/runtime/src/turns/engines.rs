//! What the server's own engines need beyond a worker's routes.

use serde_json::Value;
use tokio::time::Instant;
use wardroom_core::{Fault, Result, steps::unless_erased, write::Write};
use wardroom_schema::{
    EffectId, Refusal, StepId, Text, ThreadId, TurnId,
    runtime::{Evidence, NewEffect, Progress, Seen, Steer, StepRecord, Turn, Usage},
};
use wardroom_tree::{StepOutcome, StepStart, TreeTransaction};

use super::{Turns, add_to_metrics};
use crate::{ReplyWriter, access::Caller, long_poll::MAX_POLL_TIMEOUT, supervisor::PollTopic};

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

/// What an engine records of its steps in one commit.
#[derive(Clone, Default)]
pub struct StepBatch {
    pub ended: Vec<(StepId, StepOutcome)>,
    /// The next step, and its outcome if that is already known.
    pub begin: Option<(StepStart, Option<StepOutcome>)>,
    /// The steering lines that the next step carries.
    pub seen: Option<Seen>,
    /// Begins nothing if there are further lines.
    pub unless_steered: bool,
}

pub struct StepsRecorded {
    /// The step that was begun, or why none may be. The ends are recorded either way.
    pub begun: Result<Option<StepRecord>, Refusal>,
    /// The steering lines that are still unseen.
    pub steer: Vec<Steer>,
}

/// The step from which a fork starts.
pub struct ForkSource {
    pub thread: ThreadId,
    pub record: StepRecord,
    /// What it is taken to have returned, or null.
    pub output: Value,
}

fn record_steps(tx: &mut TreeTransaction, turn: TurnId, batch: StepBatch) -> StepsRecorded {
    let StepBatch { ended, begin, seen, unless_steered } = batch;
    for (id, outcome) in ended {
        // The operator may have resolved an effect before its late result came.
        tx.end_step(turn, id, outcome).ok();
    }
    let mut steer = tx.report_progress(turn, &Progress::default()).map(|steering| steering.steer).unwrap_or_default();
    steer.retain(|line| !seen.as_ref().is_some_and(|seen| seen.covers(line.seq)));
    let begun = begin.filter(|_| !unless_steered || steer.is_empty()).map(|(start, outcome)| {
        if let Some(refusal) = tx.refuse_request_if_over_budget(turn, &start)? {
            return Err(refusal);
        }
        let record = tx.begin_step(turn, start)?;
        outcome.map_or(Ok(()), |outcome| tx.end_step(turn, record.step.id, outcome))?;
        if seen.is_some() {
            tx.report_progress(turn, &Progress { seen, ..Progress::default() })?;
        }
        Ok(record)
    });
    add_to_metrics(tx);
    StepsRecorded { begun: begun.transpose(), steer }
}

impl Turns {
    pub async fn record_steps(&self, turn: TurnId, batch: StepBatch) -> Result<StepsRecorded> {
        let caller = Caller::Turn(turn);
        let mut recorded =
            self.actors.in_turn(&caller, turn, true, move |tx| Ok(record_steps(tx, turn, batch))).await?;
        if !recorded.steer.is_empty() {
            recorded.steer = self.context.long_texts().whole(&recorded.steer).await?;
        }
        Ok(recorded)
    }

    /// A writer for the words that the turn is about to say.
    pub async fn reply_writer(&self, turn: TurnId) -> Result<ReplyWriter> {
        let replies = self.actors.partial_replies().clone();
        self.actors.decide(turn.root, move |tx| Ok(replies.writer(tx, tx.policy, turn)?)).await
    }

    /// Begins an effect for which the engine has already asked whatever approval its level calls for.
    pub async fn begin_allowed_effect(&self, turn: TurnId, effect: NewEffect) -> Result<EffectId> {
        self.actors.in_turn(&Caller::Turn(turn), turn, true, move |tx| Ok(tx.begin_effect(turn, effect)?.id)).await
    }

    /// The steps of a turn's assignment, from its last answer before this turn and the cut ones that it continues.
    pub async fn latest_steps(&self, turn: TurnId) -> Result<Vec<StepRecord>> {
        let read = self.actors.decide(turn.root, move |tx| {
            let execution = tx.find_turn(turn)?;
            Ok(tx.latest_steps(execution.node, execution.continues.unwrap_or(turn.n)))
        });
        read.await
    }

    /// `None` if the turn is not a fork's, or its source has been deleted.
    pub async fn fork_source(&self, turn: TurnId) -> Result<Option<ForkSource>> {
        let fork = self.actors.decide(turn.root, move |tx| {
            let fork = tx.running_assignment(turn)?.work.fork.as_ref();
            Ok(fork.map(|fork| (fork.step_id, tx.draft.read(&fork.output))))
        });
        let Some((step, output)) = fork.await? else { return Ok(None) };
        let source = self.actors.decide(step.root, move |tx| {
            let record = tx.find_step(step)?.clone();
            Ok(ForkSource { thread: tx.node(record.step.assignment_id.n).work.assignee.thread_id, record, output })
        });
        unless_erased(source.await)
    }

    /// Fails as soon as the turn is over, or the server has closed. It may return late for a turn that its engine ended.
    pub async fn await_end(&self, turn: TurnId) -> Result<()> {
        let assignment = || self.actors.decide(turn.root, move |tx| Ok(tx.running_assignment(turn)?.id));
        let mut changes = self.context.supervisor().subscribe(PollTopic::Assignment(assignment().await?));
        while self.context.is_ready() {
            assignment().await?;
            changes.changed_before(Instant::now() + MAX_POLL_TIMEOUT).await;
        }
        Err(Fault::Unavailable)
    }

    /// The turn with all the text that an engine uses read whole: its `brief`, `envelope`, `decided` and `tools`.
    pub async fn read_for_engine(&self, turn: Turn) -> Result<Turn> {
        let envelope = turn.envelope.within(MAX_ENGINE_PROMPT_BYTES);
        let (brief, envelope, decided, tools) =
            self.context.long_texts().whole(&(&turn.brief, envelope, &turn.decided, &turn.tools)).await?;
        Ok(Turn { brief, envelope, decided, tools, ..turn })
    }

    /// Fails with `Refusal::UnfitResult` if completing the turn with `reply` would.
    pub async fn check_reply(&self, turn: TurnId, reply: Text) -> Result<()> {
        self.actors.decide(turn.root, move |tx| Ok(tx.check_reply(turn, &reply)?)).await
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
        let counted = self.actors.in_turn(&caller, turn, true, move |tx| {
            tx.count_usage(turn, usage);
            add_to_metrics(tx);
            Ok(())
        });
        counted.await
    }

    /// Ends an agent's assignment if its person has reached their spending limit. Its turn is then over.
    pub async fn stop_if_over_budget(&self, turn: TurnId) -> Result<()> {
        self.actors.decide(turn.root, move |tx| Ok(tx.stop_if_over_budget(turn)?)).await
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
