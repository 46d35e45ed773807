//! One AG-UI run with a bot: it sends a message or answers, and then only reads, so the work does not depend on it.

use bytes::Bytes;
use serde_json::json;
use tokio::time::Instant;
use wardroom_core::{Fault, Result, thread};
use wardroom_schema::{
    AssignmentId, BotId, Refusal, Text, ThreadId,
    runtime::{Change, Delivery, TreeView},
};

use super::{
    frames,
    frames::AgUiRun,
    interrupts::{InterruptId, ResumeStatus, Resumed},
    narrator::RunNarrator,
    tree_cursor::TreeCursor,
};
use crate::{
    access::{Caller, IdempotencyKey},
    trees::{TreeReads, Trees},
};

pub struct ChatRun {
    run: AgUiRun,
    thread: ThreadId,
    cursor: TreeCursor,
    narrator: RunNarrator,
    message: MessageLocation,
    finished: bool,
}

/// Where the run's message is. A message that steered a turn becomes its own work if that turn ends without seeing it.
#[derive(Clone, Copy)]
enum MessageLocation {
    InFocus,
    SteeredAfter { seq: u32 },
    Line(u32),
    ForwardedTo(AssignmentId),
}

impl MessageLocation {
    fn after(self, seq: u32, change: &Change) -> Self {
        match (self, change) {
            (Self::SteeredAfter { seq: before }, Change::Steered { line, .. }) if seq > before => Self::Line(*line),
            (Self::Line(own), Change::LineForwarded { line, to: Some(to) }) if *line == own => Self::ForwardedTo(*to),
            _ => self,
        }
    }
}

impl ChatRun {
    pub async fn say(
        trees: &Trees,
        caller: Caller,
        bot: &BotId,
        run: AgUiRun,
        text: Text,
        idempotency_key: IdempotencyKey,
    ) -> Result<Self> {
        let to = thread::named(bot, &caller.origin()?, &run.thread_id);
        let delivered = trees.message_in(&caller, to, text, idempotency_key).await?;
        let (accepted, after) = (delivered.accepted, delivered.after);
        let mut chat = Self::follow(&trees.reads, caller, run, accepted.thread_id, accepted.id, after).await?;
        if accepted.delivery == Delivery::Steer {
            chat.message = MessageLocation::SteeredAfter { seq: after };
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
        let tree = trees.reads.tree(&caller, card.root).await?;
        if seq > tree.seq {
            return Err(unknown());
        }
        let focus = topmost_in_thread(&tree, cards[0].1.assignment_id, thread).ok_or_else(unknown)?;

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
        Self::follow(&trees.reads, caller, run, thread, focus, seq).await
    }

    async fn follow(
        reads: &TreeReads,
        caller: Caller,
        run: AgUiRun,
        thread: ThreadId,
        focus: AssignmentId,
        after: u32,
    ) -> Result<Self> {
        let cursor = TreeCursor::open(reads, caller, focus.root).await?;
        let narrator = RunNarrator::new(focus, after);
        Ok(Self { run, thread, cursor, narrator, message: MessageLocation::InFocus, finished: false })
    }

    /// Sends none of the messages with these ids.
    pub fn skip_messages(&mut self, ids: impl IntoIterator<Item = String>) {
        self.narrator.client_message_ids.extend(ids);
    }

    /// The `RUN_STARTED` frame, with the ids by which the other routes know the work.
    pub fn started(&self) -> Bytes {
        let AssignmentId { root, .. } = self.narrator.focus;
        self.run.started(Some(json!({"thread_id": self.thread, "root_id": root})))
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let silence_ends = Instant::now() + frames::KEEP_ALIVE_INTERVAL;
        while !self.finished {
            let read = self.cursor.read(|tree, logged| {
                self.message = self.message.after(logged.seq, &logged.event.change);
                self.narrator.on_event(tree, logged);
            });
            let mut caught_up = read.await?;
            if let (true, MessageLocation::ForwardedTo(work)) = (caught_up, self.message) {
                self.narrator.switch_focus(&self.cursor.tree, work);
                self.cursor.move_to(work.root).await?;
                self.message = MessageLocation::InFocus;
                caught_up = false;
            }
            self.finished = caught_up && self.narrator.finish_if_done(&self.cursor.tree, &self.run);
            if let Some(frames) = self.narrator.take_frames() {
                return Ok(Some(frames));
            }
            if caught_up && !self.cursor.changed_before(silence_ends).await? {
                return Ok(Some(frames::KEEP_ALIVE));
            }
        }
        Ok(None)
    }
}

/// The topmost assignment in `thread` among `id` and its ancestors.
fn topmost_in_thread(tree: &TreeView, id: AssignmentId, thread: ThreadId) -> Option<AssignmentId> {
    let record = |id: AssignmentId| tree.assignments.get(id.n as usize);
    let chain = std::iter::successors(record(id), |below| record(below.parent_id?));
    chain.filter(|record| record.assignee.thread_id == thread).last().map(|record| record.id)
}
