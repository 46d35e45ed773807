//! One run's stream: the work that it follows, and when it ends.

use std::collections::HashSet;

use bytes::Bytes;
use futures_util::future::select_all;
use serde_json::{Value, json};
use tokio::time::Instant;
use wardroom_core::Result;
use wardroom_schema::{AssignmentId, ThreadId};

use super::{
    ChatClient, Chats,
    items::WorkState,
    narrator::{RunOutput, WorkNarrator},
    shared_work::SharedWork,
    snapshot::emit_snapshot,
};
use crate::{
    feed::{frames, frames::FrameBuffer, shared::SharedState, tree_watch::TreeWatch},
    long_texts::AnswerChunks,
};

/// A run that connects follows at most this many of its thread's assignments at once, the oldest first.
const MAX_FOLLOWED: usize = 16;

pub struct ChatRun {
    chats: Chats,
    thread: ThreadId,
    /// The last is the one that the run asked for, or the newest.
    followed: Vec<FollowedWork>,
    /// For a run that follows its whole thread, all that it has followed.
    thread_work: Option<HashSet<AssignmentId>>,
    output: RunOutput,
    /// What is left to send of the frames so far.
    chunks: Option<AnswerChunks>,
    is_finished: bool,
}

struct FollowedWork {
    focus: AssignmentId,
    watch: TreeWatch,
    shared: SharedState<AssignmentId, SharedWork>,
    /// The last event that came before the run.
    after: u32,
    /// Whether the run's message was a line sent into this work's turn.
    was_steered: bool,
    /// `None` until the work has been read.
    narrator: Option<WorkNarrator>,
}

impl FollowedWork {
    /// Tells what has been committed since the last call.
    async fn catch_up(&mut self, output: &mut RunOutput) -> Result<()> {
        if !self.watch.take_commit() {
            return Ok(());
        }
        let told = self.state().map_or(0, |state| state.seq);
        let (state, items) = self.shared.lock().await.read(told).await?;
        match &mut self.narrator {
            Some(narrator) => narrator.catch_up(state, &items, output).await?,
            None => self.narrator = Some(WorkNarrator::begin(state, &items, self.after, output).await?),
        }
        Ok(())
    }

    fn state(&self) -> Option<&WorkState> {
        self.narrator.as_ref().map(|narrator| &*narrator.state)
    }

    /// The work that the run's message became, if the turn that it steered ended without seeing it.
    fn forwarded_to(&self) -> Option<AssignmentId> {
        self.state()?.lines.iter().find(|(seq, _)| self.was_steered && *seq > self.after)?.1
    }
}

impl ChatRun {
    pub(super) fn new(chats: Chats, client: ChatClient, thread: ThreadId) -> Self {
        let context = chats.trees.context.clone();
        let output = RunOutput { context, client, frames: FrameBuffer::default(), needs_snapshot: false };
        Self { chats, thread, followed: Vec::new(), thread_work: None, output, chunks: None, is_finished: false }
    }

    /// Follows `focus` from its tree's event `after` on.
    pub(super) fn follow(&mut self, focus: AssignmentId, after: u32, was_steered: bool) -> Result<()> {
        let watch = TreeWatch::open(&self.chats.trees.reads, self.output.client.caller.clone(), focus.root)?;
        let shared = self.chats.shared_work(focus);
        self.followed.push(FollowedWork { focus, watch, shared, after, was_steered, narrator: None });
        Ok(())
    }

    /// A client that sends a message in the middle of a reply has left that reply's run, so this one finishes it.
    pub(super) fn follow_unfinished_reply(&mut self, own_work: AssignmentId) -> Result<()> {
        let Some((root, passage)) = self.output.client.messages.last_passage() else { return Ok(()) };
        let earlier = root.assignment();
        let is_writing =
            self.chats.trees.actors.partial_replies().get(earlier).is_some_and(|reply| reply.passage == passage);
        if is_writing && earlier != own_work && self.chats.live_work(self.thread).contains(&earlier) {
            self.follow(earlier, passage, false)?;
        }
        Ok(())
    }

    /// Follows all that is under way in the thread, after a snapshot of what has been said.
    pub(super) async fn follow_thread(&mut self) -> Result<()> {
        self.thread_work = Some(HashSet::new());
        self.output.needs_snapshot = true;
        self.follow_new_work()?;
        self.catch_up().await
    }

    /// Returns whether the run follows its whole thread, and that has gained work.
    fn follow_new_work(&mut self) -> Result<bool> {
        let Some(known) = &mut self.thread_work else { return Ok(false) };
        let unfinished = self.followed.iter().filter(|work| work.state().is_none_or(|state| state.ending.is_none()));
        let unknown = self.chats.live_work(self.thread).into_iter().filter(|id| !known.contains(id));
        let new_work: Vec<_> = unknown.take(MAX_FOLLOWED.saturating_sub(unfinished.count())).collect();
        known.extend(&new_work);
        for &id in &new_work {
            // The snapshot has all that it has done so far.
            self.follow(id, u32::MAX, false)?;
            self.output.needs_snapshot = true;
        }
        Ok(!new_work.is_empty())
    }

    /// The `RUN_STARTED` frame, with the ids by which the other routes know the work.
    pub fn started(&self) -> Bytes {
        let root = self.followed.last().map(|work| work.focus.root);
        self.output.client.run.started(Some(json!({"thread_id": self.thread, "root_id": root})))
    }

    /// The next bytes. A large frame comes in several pieces.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let silence_ends = Instant::now() + frames::KEEP_ALIVE_INTERVAL;
        loop {
            if let Some(chunks) = &mut self.chunks
                && let Some(chunk) = chunks.next().await?
            {
                return self.followed.last().map_or(Ok(()), |work| work.watch.check()).map(|()| Some(chunk));
            }
            if self.is_finished {
                return Ok(None);
            }
            self.narrate().await?;
            let texts = self.output.context.long_texts();
            match self.output.frames.take() {
                Some(frames) => self.chunks = Some(texts.chunks(texts.fill_if_small(frames)?)),
                None if self.changed_before(silence_ends).await? => {}
                None if self.follow_new_work()? => {}
                None => return Ok(Some(frames::KEEP_ALIVE)),
            }
        }
    }

    async fn changed_before(&mut self, deadline: Instant) -> Result<bool> {
        if let [only] = &mut self.followed[..] {
            return only.watch.changed_before(deadline).await;
        }
        select_all(self.followed.iter_mut().map(|work| Box::pin(work.watch.changed_before(deadline)))).await.0
    }

    /// Emits all that there is to tell now, and the run's end if it has come.
    async fn narrate(&mut self) -> Result<()> {
        loop {
            self.catch_up().await?;
            if std::mem::take(&mut self.output.needs_snapshot) {
                self.emit_snapshot().await?;
            }
            let replies = self.chats.trees.actors.partial_replies();
            for narrator in self.followed.iter_mut().filter_map(|work| work.narrator.as_mut()) {
                narrator.tell_new_words(replies, &mut self.output);
            }
            if self.output.needs_snapshot {
                continue;
            }
            if !self.is_over() {
                return Ok(());
            }
            if !self.follow_new_work()? {
                self.finish();
                return Ok(());
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let mut index = 0;
        while let Some(work) = self.followed.get_mut(index) {
            work.catch_up(&mut self.output).await?;
            if let Some(forwarded) = work.forwarded_to() {
                let mut left = self.followed.remove(index);
                left.narrator.iter_mut().for_each(|narrator| narrator.close(false, &mut self.output.frames));
                left.watch.until_begun(forwarded.root).await?;
                self.follow(forwarded, 0, false)?;
            } else {
                index += 1;
            }
        }
        Ok(())
    }

    async fn emit_snapshot(&mut self) -> Result<()> {
        let RunOutput { client, frames, .. } = &mut self.output;
        let narrators = self.followed.iter_mut().filter_map(|work| work.narrator.as_mut());
        // The snapshot leaves out a message that is being written, which then starts again.
        let told = narrators.map(|narrator| {
            narrator.end_message(frames);
            (narrator.state.focus, narrator.state.seq)
        });
        let told = told.collect();
        emit_snapshot(&self.chats, client, self.thread, told, frames).await
    }

    /// A run lasts while any of its work may go on without the client. What is queued may wait for work that does not.
    fn is_over(&self) -> bool {
        let mut unfinished =
            self.followed.iter().filter_map(FollowedWork::state).filter(|state| state.ending.is_none());
        let is_held_up = |state: &WorkState| state.is_queued || state.open_cards().next().is_some();
        let waits_for_client = |state: &WorkState| state.cards_for_client().next().is_some();
        unfinished.clone().next().is_none() || (unfinished.clone().all(is_held_up) && unfinished.any(waits_for_client))
    }

    fn finish(&mut self) {
        self.is_finished = true;
        let RunOutput { client, frames, .. } = &mut self.output;
        let mut narrators: Vec<_> = self.followed.iter_mut().filter_map(|work| work.narrator.as_mut()).collect();
        let waiting = narrators.iter().position(|narrator| narrator.state.cards_for_client().next().is_some());
        let Some(last) = waiting.map(|index| narrators.remove(index)).or_else(|| narrators.pop()) else {
            return frames.push(client.run.finished_event(json!({"type": "success"})));
        };
        for narrator in narrators {
            narrator.close(false, frames);
        }
        last.finish_run(client.run.finished_event(Value::Null), frames);
    }
}
