//! What all runs that follow one assignment share, so that its tree is read once for each commit.

use std::sync::Arc;

use wardroom_core::Result;
use wardroom_schema::AssignmentId;

use super::items::{ChatItem, ChatItemKind, WorkState, read_items};
use crate::{notifier::Subscription, supervisor::PollTopic, trees::TreeReads};

/// A reader that is further behind gets only the latest of an assignment's tool calls, since their content is read whole.
const MAX_CALLS_AT_ONCE: usize = 256;

pub(super) struct SharedWork {
    reads: TreeReads,
    focus: AssignmentId,
    commits: Subscription<PollTopic>,
    /// Stays set if the run that was reading has gone, so that the next one does it.
    is_stale: bool,
    state: Option<Arc<WorkState>>,
    items: Vec<Arc<ChatItem>>,
    /// How many of the tree's first steps have all ended.
    ended_steps: usize,
}

impl SharedWork {
    pub fn new(reads: TreeReads, focus: AssignmentId) -> Self {
        let commits = reads.context.supervisor().subscribe(PollTopic::Tree(focus.root));
        Self { reads, focus, commits, is_stale: true, state: None, items: Vec::new(), ended_steps: 0 }
    }

    /// How the work stands, and the items of the events past `after`.
    pub async fn read(&mut self, after: u32) -> Result<(Arc<WorkState>, Vec<Arc<ChatItem>>)> {
        self.is_stale |= self.commits.take_change();
        let state = match self.state.clone() {
            Some(state) if !self.is_stale => state,
            earlier => self.refresh(earlier.map_or(0, |state| state.seq)).await?,
        };
        let items = &self.items[self.items.partition_point(|item| item.seq <= after)..];
        let begun = items
            .iter()
            .rev()
            .filter_map(|item| if let ChatItemKind::CallBegan(call) = &item.kind { Some(call) } else { None });
        let left_out = begun.map(|call| call.record.step.id.n).nth(MAX_CALLS_AT_ONCE).unwrap_or(0);
        let is_kept = |item: &&Arc<ChatItem>| match &item.kind {
            ChatItemKind::CallBegan(call) | ChatItemKind::CallEnded(call) => call.record.step.id.n > left_out,
            _ => true,
        };
        Ok((state, items.iter().filter(is_kept).cloned().collect()))
    }

    async fn refresh(&mut self, after: u32) -> Result<Arc<WorkState>> {
        let (focus, ended_steps) = (self.focus, self.ended_steps);
        let read = self.reads.actors.decide(focus.root, move |tx| {
            tx.find(focus)?;
            let newly_ended = tx.steps[ended_steps..].iter().take_while(|record| record.step.ended_seq.is_some());
            Ok((WorkState::read(tx, focus), read_items(tx, focus, after, ended_steps), newly_ended.count()))
        });
        let (state, items, newly_ended) = read.await?;
        self.items.extend(items.into_iter().map(Arc::new));
        self.ended_steps += newly_ended;
        self.is_stale = false;
        Ok(self.state.insert(state.into()).clone())
    }
}
