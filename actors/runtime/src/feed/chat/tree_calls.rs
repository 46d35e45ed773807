//! A tree's tool calls as a viewer of its feed gets them: a run's events, without the subagents that only a run has.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use wardroom_core::Result;
use wardroom_schema::{AssignmentId, RootId, body::JsonWithGaps};

use super::{
    items::{ChatItem, ChatItemKind, ToolCall},
    messages::ChatMessage,
    shared_work::SharedWork,
};
use crate::{
    feed::{
        frames::FrameBuffer,
        shared::{SharedState, SharedStates},
        tree_watch::TreeWatch,
    },
    trees::TreeReads,
};

/// What the viewers of each tree share of its calls.
#[derive(Clone, Default)]
pub(in crate::feed) struct SharedCalls(SharedStates<AssignmentId, SharedWork>);

pub(in crate::feed) struct TreeCalls {
    shared: SharedState<AssignmentId, SharedWork>,
    /// The last of the tree's events that has been read.
    seq: u32,
    untold: VecDeque<Arc<ChatItem>>,
    /// The numbers of the steps whose call was told, and whose result was not.
    open: BTreeSet<u32>,
}

impl TreeCalls {
    /// Begins with the calls that are under way.
    pub async fn open(all: &SharedCalls, reads: &TreeReads, root: RootId) -> Result<Self> {
        let focus = root.assignment();
        let shared = all.0.join(focus, || SharedWork::new(reads.clone(), focus));
        let mut calls = Self { shared, seq: 0, untold: VecDeque::new(), open: BTreeSet::new() };
        calls.catch_up().await?;
        let ended = |item: &Arc<ChatItem>| match &item.kind {
            ChatItemKind::CallEnded(call) => Some(call.record.step.id.n),
            _ => None,
        };
        let ended: BTreeSet<_> = calls.untold.iter().filter_map(ended).collect();
        calls.untold.retain(
            |item| matches!(&item.kind, ChatItemKind::CallBegan(call) if !ended.contains(&call.record.step.id.n)),
        );
        Ok(calls)
    }

    /// Reads the calls that have begun or ended since.
    pub async fn catch_up(&mut self) -> Result<()> {
        let (state, items) = self.shared.lock().await.read(self.seq).await?;
        let is_call =
            |item: &Arc<ChatItem>| matches!(item.kind, ChatItemKind::CallBegan(_) | ChatItemKind::CallEnded(_));
        self.untold.extend(items.into_iter().filter(is_call));
        self.seq = state.seq;
        Ok(())
    }

    pub fn has_untold(&self) -> bool {
        !self.untold.is_empty()
    }

    /// The frames of the next call or result.
    pub async fn next_frames(&mut self, watch: &TreeWatch) -> Result<Option<JsonWithGaps>> {
        let (context, reader) = (&watch.reads.context, &watch.caller);
        let alone = |call: &ToolCall| ToolCall { record: call.record.clone(), bot: call.bot.clone(), subagent: None };
        while let Some(item) = self.untold.pop_front() {
            let message = match &item.kind {
                ChatItemKind::CallBegan(call) => {
                    self.open.insert(call.record.step.id.n);
                    ChatMessage::call(context, reader, &alone(call)).await?
                }
                ChatItemKind::CallEnded(call) if self.open.remove(&call.record.step.id.n) => {
                    ChatMessage::result(context, reader, &alone(call)).await?
                }
                _ => continue,
            };
            let mut frames = FrameBuffer::default();
            message.emit(&mut frames);
            return Ok(frames.take());
        }
        Ok(None)
    }
}
