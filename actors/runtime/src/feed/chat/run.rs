//! One run's stream: the work that it follows, and when it ends.

use std::future::pending;

use bytes::Bytes;
use futures_util::future::select_all;
use serde_json::json;
use tokio::time::Instant;
use wardroom_core::Result;
use wardroom_schema::{AssignmentId, ThreadId};

use super::{
    ChatClient, Chats,
    followed_work::{FollowedWork, Interest},
    items::{ChatItemKind, WorkState},
    narrator::RunOutput,
    snapshot::emit_snapshot,
};
use crate::{
    feed::{frames, frames::FrameBuffer},
    long_texts::AnswerChunks,
    notifier::Subscription,
    supervisor::PollTopic,
};

/// A run takes up at most this many of its thread's live assignments at once, the oldest first.
pub(super) const MAX_FOLLOWED: usize = 16;

pub struct ChatRun {
    chats: Chats,
    thread: ThreadId,
    followed: Vec<FollowedWork>,
    /// Set if the run follows its whole thread.
    new_work: Option<Subscription<PollTopic>>,
    output: RunOutput,
    /// What is left to send of the frames so far.
    chunks: Option<AnswerChunks>,
    is_finished: bool,
}

impl ChatRun {
    fn new(chats: &Chats, client: ChatClient, thread: ThreadId) -> Self {
        let context = chats.trees.context.clone();
        let output = RunOutput { context, client, frames: FrameBuffer::default(), needs_snapshot: false };
        Self {
            chats: chats.clone(),
            thread,
            followed: Vec::new(),
            new_work: None,
            output,
            chunks: None,
            is_finished: false,
        }
    }

    /// A run of `own`. A client leaves one run to start the next, so this also tells the live work of its other messages.
    pub(super) async fn of_work(
        chats: &Chats,
        client: ChatClient,
        thread: ThreadId,
        own: AssignmentId,
        interest: Interest,
    ) -> Result<Self> {
        let mut run = Self::new(chats, client, thread);
        let others = if run.output.client.messages.count > 1 { chats.live_work(thread) } else { Vec::new() };
        for other in others.into_iter().filter(|id| *id != own).take(MAX_FOLLOWED) {
            let (_, items) = chats.read_work(other).await?;
            let mut client_ids = items.iter().filter_map(|item| match &item.kind {
                ChatItemKind::PersonSaid(said) => said.client_id.as_ref(),
                _ => None,
            });
            if client_ids.any(|id| run.output.client.messages.came_with(id)) {
                run.follow(other, Interest::Earlier)?;
            }
        }
        run.follow(own, interest)?;
        Ok(run)
    }

    /// A run of all that is under way in a thread, after a snapshot of what has been said.
    pub(super) fn of_thread(chats: &Chats, client: ChatClient, thread: ThreadId) -> Result<Self> {
        let mut run = Self::new(chats, client, thread);
        run.new_work = Some(chats.trees.context.supervisor().subscribe(PollTopic::Thread(thread)));
        run.output.needs_snapshot = true;
        run.follow_live_work()?;
        Ok(run)
    }

    fn follow(&mut self, focus: AssignmentId, interest: Interest) -> Result<()> {
        self.followed.push(FollowedWork::open(&self.chats, &self.output.client, focus, interest)?);
        self.output.needs_snapshot |= interest == Interest::Connected;
        Ok(())
    }

    fn follows(&self, id: AssignmentId) -> bool {
        self.followed.iter().any(|work| work.focus == id)
    }

    /// Returns whether the run follows its whole thread, and has found more in it.
    fn follow_live_work(&mut self) -> Result<bool> {
        if self.new_work.is_none() {
            return Ok(false);
        }
        let room = MAX_FOLLOWED
            .saturating_sub(self.followed.iter().filter(|work| work.is_awaited(&self.output.client)).count());
        let found: Vec<_> =
            self.chats.live_work(self.thread).into_iter().filter(|id| !self.follows(*id)).take(room).collect();
        if !found.is_empty() {
            self.leave_ended_work();
        }
        found.iter().try_for_each(|&id| self.follow(id, Interest::Connected))?;
        Ok(!found.is_empty())
    }

    fn leave_ended_work(&mut self) {
        for work in self.followed.extract_if(.., |work| work.state().is_some_and(|state| state.ending.is_some())) {
            if let Some(mut narrator) = work.narrator {
                narrator.close(&[], &mut self.output.frames);
            }
        }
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
                None => return Ok(Some(frames::KEEP_ALIVE)),
            }
        }
    }

    async fn changed_before(&mut self, deadline: Instant) -> Result<bool> {
        let followed = async {
            match &mut self.followed[..] {
                [only] => only.watch.changed_before(deadline).await,
                all => select_all(all.iter_mut().map(|work| Box::pin(work.watch.changed_before(deadline)))).await.0,
            }
        };
        let new_work =
            async { if let Some(new_work) = &mut self.new_work { new_work.changed().await } else { pending().await } };
        tokio::select! {
            biased;
            true = new_work => {}
            changed = followed => return changed,
        }
        // Work that has already ended shows only in a snapshot.
        self.output.needs_snapshot = true;
        self.follow_live_work().map(|_| true)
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
            if !self.follow_live_work()? {
                self.finish();
                return Ok(());
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let mut index = 0;
        while let Some(work) = self.followed.get_mut(index) {
            index += 1;
            let had_ended = work.state().is_some_and(|state| state.ending.is_some());
            if !work.catch_up(&mut self.output).await? {
                continue;
            }
            let has_failed =
                work.state().and_then(|state| state.ending.as_ref()).is_some_and(|ending| ending.is_failure());
            let forwarded = work.forwarded(&self.output.client);
            // A run may end on other work, and only a snapshot then tells of this failure.
            self.output.needs_snapshot |=
                has_failed && !had_ended && matches!(work.interest, Interest::Earlier | Interest::Connected);
            for (id, interest) in forwarded {
                if !self.follows(id) {
                    self.followed[index - 1].watch.until_begun(id.root).await?;
                    self.follow(id, interest)?;
                }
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

    /// A run lasts while any of its work may go on without the client. What is queued cannot, while a turn that waits
    /// on a card holds the thread.
    fn is_over(&self) -> bool {
        let mut awaited =
            self.followed.iter().filter(|work| work.is_awaited(&self.output.client)).filter_map(FollowedWork::state);
        let is_thread_held = awaited.clone().any(|state| state.has_turn);
        // No run resumes a question that is asked in text, so this one tells the bot's words to their end.
        let finishes_words = |state: &WorkState| self.output.client.asks_in_text && state.is_writing();
        let is_held_up = |state: &WorkState| {
            (state.is_queued && is_thread_held) || (state.open_cards().next().is_some() && !finishes_words(state))
        };
        let waits_for_client = |state: &WorkState| state.cards_for_client().next().is_some();
        awaited.clone().next().is_none() || (awaited.clone().all(is_held_up) && awaited.any(waits_for_client))
    }

    /// Ends on work that waits for the client, or else on the run's own, or else on the newest.
    fn finish(&mut self) {
        self.is_finished = true;
        let RunOutput { client, frames, .. } = &mut self.output;
        self.followed.sort_by_key(|work| {
            let waits_for_client = work.state().is_some_and(|state| state.cards_for_client().next().is_some());
            (waits_for_client, work.interest != Interest::Earlier, work.focus)
        });
        let mut narrators: Vec<_> = self.followed.iter_mut().filter_map(|work| work.narrator.as_mut()).collect();
        let Some(last) = narrators.pop() else {
            return frames.push(client.run.finished_event(json!({"type": "success"})));
        };
        for narrator in narrators {
            narrator.close(&[], frames);
        }
        last.finish_run(client, frames);
    }
}
