//! One reader's cursor in a tree's log. It reads only when asked, so nothing queues up behind a slow reader.

use tokio::time::Instant;
use wardroom_core::{Fault, Fold, Result};
use wardroom_schema::{RootId, chain::Logged, runtime::Event};
use wardroom_tree::Tree;

use super::frames::KEEP_ALIVE_INTERVAL;
use crate::{access::Caller, notifier::Subscription, supervisor::PollTopic, trees::TreeReads};

/// An event may hold a whole result, so this bounds what one read keeps in memory.
const PAGE_SIZE: u32 = 64;

pub(super) struct TreeCursor {
    reads: TreeReads,
    caller: Caller,
    changes: Subscription<PollTopic>,
    /// Folded from the events read so far, which are all committed.
    pub tree: Tree,
}

impl TreeCursor {
    /// Opens a cursor before the first event of a tree that the caller owns.
    pub async fn open(reads: &TreeReads, caller: Caller, root: RootId) -> Result<Self> {
        let changes = reads.context.supervisor().subscribe(PollTopic::Tree(root));
        let first = reads.events(&caller, root, 0, Some(1), None).await?.events.pop();
        let tree = first.and_then(|first| Tree::initial_state(root, &first.event)).ok_or(Fault::Bug)?;
        Ok(Self { reads: reads.clone(), caller, changes, tree })
    }

    /// Moves to a tree that this one has put in the outbox, and that may have yet to begin.
    pub async fn move_to(&mut self, root: RootId) -> Result<()> {
        self.changes = self.reads.context.supervisor().subscribe(PollTopic::Tree(root));
        let mut opened = Self::open(&self.reads, self.caller.clone(), root).await;
        if matches!(opened, Err(Fault::Refused(_))) {
            if !self.changed_before(Instant::now() + KEEP_ALIVE_INTERVAL).await? {
                return Err(Fault::Unavailable);
            }
            opened = Self::open(&self.reads, self.caller.clone(), root).await;
        }
        *self = opened?;
        Ok(())
    }

    /// Reads a page, and calls `each` with every event and the tree after it. Returns whether the cursor has caught up:
    /// until then, the tree may be in the middle of a commit.
    pub async fn read(&mut self, mut each: impl FnMut(&Tree, &Logged<Event>)) -> Result<bool> {
        let page = self.reads.events(&self.caller, self.tree.id, self.tree.seq, Some(PAGE_SIZE), None).await?;
        self.check()?;
        for logged in &page.events {
            self.tree.apply(logged);
            each(&self.tree, logged);
        }
        // A long log must not keep this thread from its other connections.
        tokio::task::yield_now().await;
        Ok(page.next.is_none())
    }

    /// Whether something was committed before the deadline.
    pub async fn changed_before(&mut self, deadline: Instant) -> Result<bool> {
        let changed = self
            .reads
            .context
            .tokens()
            .unless_revoked(self.caller.token_id(), self.changes.changed_before(deadline))
            .await?;
        self.check().map(|()| changed)
    }

    fn check(&self) -> Result<()> {
        self.reads.context.tokens().time_left(self.caller.token_id())?;
        if self.reads.context.is_ready() { Ok(()) } else { Err(Fault::Unavailable) }
    }
}
