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
    frames::{self, Run},
    interrupts::{InterruptId, Resolution, Resumed},
    narrator::Narrator,
    trail::Trail,
};
use crate::{
    access::{Caller, Once},
    runtime::Runtime,
};

pub struct Chat {
    run: Run,
    thread: ThreadId,
    trail: Trail,
    narrator: Narrator,
    message: Whereabouts,
    finished: bool,
}

/// Where the run's message is. A message that steered a turn becomes its own work if that turn ends without seeing it.
#[derive(Clone, Copy)]
enum Whereabouts {
    InFocus,
    SteeredAfter { seq: u32 },
    Line(u32),
    ForwardedTo(AssignmentId),
}

impl Whereabouts {
    fn after(self, seq: u32, change: &Change) -> Self {
        match (self, change) {
            (Self::SteeredAfter { seq: before }, Change::Steered { line, .. }) if seq > before => Self::Line(*line),
            (Self::Line(own), Change::LineForwarded { line, to: Some(to) }) if *line == own => Self::ForwardedTo(*to),
            _ => self,
        }
    }
}

impl Chat {
    pub async fn say(runtime: &Runtime, caller: Caller, bot: &BotId, run: Run, text: Text, once: Once) -> Result<Self> {
        let to = thread::named(bot, &caller.origin()?, &run.thread_id);
        let delivered = runtime.message_in(&caller, to, text, once).await?;
        let (accepted, after) = (delivered.accepted, delivered.after);
        let mut chat = Self::follow(runtime, caller, run, accepted.thread_id, accepted.id, after).await?;
        if accepted.delivery == Delivery::Steer {
            chat.message = Whereabouts::SteeredAfter { seq: after };
        }
        Ok(chat)
    }

    /// Answers a run's interrupts, or stops its work if any was cancelled. A repeat changes nothing.
    pub async fn resume(
        runtime: &Runtime,
        caller: Caller,
        bot: &BotId,
        run: Run,
        first: &Resumed,
        rest: &[Resumed],
    ) -> Result<Self> {
        let thread = thread::named(bot, &caller.origin()?, &run.thread_id).thread_id;
        let InterruptId { card, seq } = first.interrupt_id.parse()?;
        let mut cards = Vec::new();
        let unknown = || Fault::not_found("interrupt");
        for entry in [first].into_iter().chain(rest) {
            let id = entry.interrupt_id.parse::<InterruptId>()?.card;
            let found = runtime.card(&caller, id).await?;
            cards.push((entry, Some(found).filter(|_| id.root == card.root).ok_or_else(unknown)?));
        }
        let tree = runtime.tree(&caller, card.root).await?;
        let focus =
            above_in(&tree, cards[0].1.assignment_id, thread).filter(|_| seq <= tree.seq).ok_or_else(unknown)?;

        if cards.iter().any(|(entry, _)| entry.status == Resolution::Cancelled) {
            runtime.cancel(&caller, focus).await?;
        } else {
            let decisions = cards.iter().map(|(entry, card)| Ok((card.id, entry.decision(card)?)));
            for (id, decision) in decisions.collect::<Result<Vec<_>>>()? {
                match runtime.act_on_card(&caller, id, decision, runtime.keys().unkeyed()).await {
                    // The client must answer every interrupt, even one that has since been settled elsewhere.
                    Ok(_) | Err(Fault::Refused(Refusal::QuestionClosed)) => {}
                    Err(fault) => return Err(fault),
                }
            }
        }
        Self::follow(runtime, caller, run, thread, focus, seq).await
    }

    async fn follow(
        runtime: &Runtime,
        caller: Caller,
        run: Run,
        thread: ThreadId,
        focus: AssignmentId,
        after: u32,
    ) -> Result<Self> {
        let trail = Trail::open(runtime, caller, focus.root).await?;
        let narrator = Narrator::new(focus, after);
        Ok(Self { run, thread, trail, narrator, message: Whereabouts::InFocus, finished: false })
    }

    /// Sends none of the messages with these ids.
    pub fn leave_out(&mut self, held: impl IntoIterator<Item = String>) {
        self.narrator.held.extend(held);
    }

    /// The `RUN_STARTED` frame, with the ids by which the other routes know the work.
    pub fn started(&self) -> Bytes {
        let AssignmentId { root, .. } = self.narrator.focus;
        self.run.started(Some(json!({"thread_id": self.thread, "root_id": root})))
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let silence_ends = Instant::now() + frames::LONGEST_SILENCE;
        while !self.finished {
            let read = self.trail.read(|tree, logged| {
                self.message = self.message.after(logged.seq, &logged.event.change);
                self.narrator.hear(tree, logged);
            });
            let mut caught_up = read.await?;
            if let (true, Whereabouts::ForwardedTo(work)) = (caught_up, self.message) {
                self.narrator.turn_to(&self.trail.tree, work);
                self.trail.move_to(work.root).await?;
                (self.message, caught_up) = (Whereabouts::InFocus, false);
            }
            self.finished = caught_up && self.narrator.conclude(&self.trail.tree, &self.run);
            if let Some(frames) = self.narrator.take() {
                return Ok(Some(frames));
            }
            if caught_up && !self.trail.changed_before(silence_ends).await? {
                return Ok(Some(frames::KEEP_ALIVE));
            }
        }
        Ok(None)
    }
}

/// The topmost assignment in `thread` among `id` and its ancestors.
fn above_in(tree: &TreeView, id: AssignmentId, thread: ThreadId) -> Option<AssignmentId> {
    let record = |id: AssignmentId| tree.assignments.get(id.n as usize);
    let chain = std::iter::successors(record(id), |below| record(below.parent_id?));
    chain.filter(|record| record.assignee.thread_id == thread).last().map(|record| record.id)
}
