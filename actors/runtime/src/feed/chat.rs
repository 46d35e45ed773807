//! One AG-UI run with a bot: it sends a message or answers, and then only reads, so the work does not depend on it.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::json;
use tokio::time::Instant;
use wardroom_core::{Fault, Result, lock, thread};
use wardroom_schema::{
    AssignmentId, BotId, Refusal, ThreadId,
    runtime::{Delivery, Message},
};
use wardroom_tree::{MomentKind, Tree};

use super::{
    frames,
    frames::AgUiRun,
    interrupts::{InterruptId, ResumeStatus, Resumed},
    narrator::RunNarrator,
    tree_watch::TreeWatch,
};
use crate::{
    access::{Caller, IdempotencyKey},
    long_texts::AnswerChunks,
    trees::{TreeReads, Trees},
};

pub struct ChatRun {
    run: AgUiRun,
    thread: ThreadId,
    watch: TreeWatch,
    /// It runs in the tree's actor, on the fold that is there.
    narrator: Arc<Mutex<RunNarrator>>,
    /// If the run's message steered a turn, the last event before it.
    steered_after: Option<u32>,
    /// What is left to send of the frames so far.
    chunks: Option<AnswerChunks>,
    progress: RunProgress,
}

#[derive(Clone, Copy, PartialEq)]
enum RunProgress {
    Behind,
    CaughtUp,
    /// The turn that the message steered ended without seeing it, so the message became this work.
    ForwardedTo(AssignmentId),
    Finished,
}

impl ChatRun {
    pub async fn say(
        trees: &Trees,
        caller: Caller,
        bot: &BotId,
        run: AgUiRun,
        message: Message,
        idempotency_key: IdempotencyKey,
    ) -> Result<Self> {
        let delivered = trees.message_in(&caller, bot, &run.thread_id, message, idempotency_key).await?;
        let (accepted, after) = (delivered.accepted, delivered.after);
        let mut chat = Self::follow(&trees.reads, caller, run, accepted.thread_id, accepted.id, after)?;
        if accepted.delivery == Delivery::Steer {
            chat.steered_after = Some(after);
        }
        Ok(chat)
    }

    /// Answers a run's interrupts, or stops its work if any was cancelled. A repeat changes nothing.
    pub async fn resume(
        trees: &Trees,
        caller: Caller,
        bot: &BotId,
        run: AgUiRun,
        first: &Resumed,
        rest: &[Resumed],
    ) -> Result<Self> {
        let thread = thread::named(bot, &caller.origin()?, &run.thread_id).thread_id;
        let InterruptId { card, seq } = first.interrupt_id.parse()?;
        let mut cards = Vec::new();
        let unknown = || Fault::not_found("interrupt");
        for entry in [first].into_iter().chain(rest) {
            let id = entry.interrupt_id.parse::<InterruptId>()?.card;
            let found = trees.reads.card(&caller, id).await?;
            if id.root != card.root {
                return Err(unknown());
            }
            cards.push((entry, found));
        }
        let asker = cards[0].1.assignment_id;
        let focus = trees.actors.decide_as_owner(&caller, asker, move |tx| {
            let in_thread = tx.self_and_ancestors(asker.n).filter(|node| node.work.assignee.thread_id == thread);
            Ok(in_thread.last().map(|topmost| topmost.id).filter(|_| seq <= tx.seq))
        });
        let focus = focus.await?.ok_or_else(unknown)?;

        if cards.iter().any(|(entry, _)| entry.status == ResumeStatus::Cancelled) {
            trees.cancel(&caller, focus).await?;
        } else {
            let decisions = cards.iter().map(|(entry, card)| Ok((card.id, entry.decision(card)?)));
            for (id, decision) in decisions.collect::<Result<Vec<_>>>()? {
                match trees.act_on_card(&caller, id, decision, trees.context.idempotency_keys().unkeyed()).await {
                    // The client must answer every interrupt, even one that has since been settled elsewhere.
                    Ok(_) | Err(Fault::Refused(Refusal::QuestionClosed)) => {}
                    Err(fault) => return Err(fault),
                }
            }
        }
        Self::follow(&trees.reads, caller, run, thread, focus, seq)
    }

    fn follow(
        reads: &TreeReads,
        caller: Caller,
        run: AgUiRun,
        thread: ThreadId,
        focus: AssignmentId,
        after: u32,
    ) -> Result<Self> {
        let watch = TreeWatch::open(reads, caller, focus.root)?;
        let narrator = Arc::new(RunNarrator::new(focus, after).into());
        Ok(Self { run, thread, watch, narrator, steered_after: None, chunks: None, progress: RunProgress::Behind })
    }

    /// Sends none of the messages with these ids.
    pub fn skip_messages(&mut self, ids: impl IntoIterator<Item = String>) {
        lock(&self.narrator).client_message_ids.extend(ids);
    }

    /// The `RUN_STARTED` frame, with the ids by which the other routes know the work.
    pub fn started(&self) -> Bytes {
        let AssignmentId { root, .. } = lock(&self.narrator).focus;
        self.run.started(Some(json!({"thread_id": self.thread, "root_id": root})))
    }

    /// The next bytes. A large frame comes in several pieces.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let silence_ends = Instant::now() + frames::KEEP_ALIVE_INTERVAL;
        loop {
            if let Some(chunks) = &mut self.chunks
                && let Some(chunk) = chunks.next().await?
            {
                return self.watch.check().map(|()| Some(chunk));
            }
            match self.progress {
                RunProgress::Behind => {}
                RunProgress::CaughtUp if self.watch.changed_before(silence_ends).await? => {}
                RunProgress::CaughtUp => return Ok(Some(frames::KEEP_ALIVE)),
                RunProgress::ForwardedTo(work) => {
                    self.watch.move_to(work.root).await?;
                    self.steered_after = None;
                }
                RunProgress::Finished => return Ok(None),
            }
            self.narrate().await?;
        }
    }

    async fn narrate(&mut self) -> Result<()> {
        let (narrator, run, steered_after) = (self.narrator.clone(), self.run.clone(), self.steered_after);
        let focus = lock(&narrator).focus;
        let narrated = self.watch.reads.actors.decide(focus.root, move |tx| {
            let mut narrator = lock(&narrator);
            narrator.catch_up(tx);
            let progress = match steered_after.and_then(|after| forwarded_line(tx, focus, after)) {
                Some(work) => {
                    narrator.switch_focus(tx, work);
                    RunProgress::ForwardedTo(work)
                }
                None if narrator.finish_if_done(tx, &run) => RunProgress::Finished,
                None => RunProgress::CaughtUp,
            };
            Ok((progress, narrator.take_frames()))
        });
        let (progress, frames) = narrated.await?;
        let texts = self.watch.reads.context.long_texts();
        self.chunks = frames.map(|frames| texts.fill_if_small(frames)).transpose()?.map(|frames| texts.chunks(frames));
        self.progress = progress;
        Ok(())
    }
}

/// The work that the first line sent into `steered` after the event `after` became, if no turn saw it.
fn forwarded_line(tree: &Tree, steered: AssignmentId, after: u32) -> Option<AssignmentId> {
    let moments = tree.moments_after([steered.n].into_iter(), after);
    let line =
        moments.iter().find_map(|(_, moment)| if let MomentKind::Line(line) = moment.kind { Some(line) } else { None });
    tree.line(line?).forwarded_to
}
