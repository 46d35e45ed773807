//! One reader's watch on a tree. It is only told that something changed, so nothing queues up behind a slow reader.

use tokio::time::Instant;
use wardroom_core::{Fault, Result};
use wardroom_schema::RootId;

use super::frames::KEEP_ALIVE_INTERVAL;
use crate::{access::Caller, notifier::Subscription, supervisor::PollTopic, trees::TreeReads};

pub(super) struct TreeWatch {
    pub reads: TreeReads,
    caller: Caller,
    changes: Subscription<PollTopic>,
}

impl TreeWatch {
    /// Watches a tree that the caller owns.
    pub fn open(reads: &TreeReads, caller: Caller, root: RootId) -> Result<Self> {
        let changes = reads.context.supervisor().subscribe(PollTopic::Tree(root));
        reads.check_owner(&caller, root)?;
        Ok(Self { reads: reads.clone(), caller, changes })
    }

    /// Moves to a tree that this one has put in the outbox, and that may have yet to begin.
    pub async fn move_to(&mut self, root: RootId) -> Result<()> {
        self.changes = self.reads.context.supervisor().subscribe(PollTopic::Tree(root));
        let mut owned = self.reads.check_owner(&self.caller, root);
        if matches!(owned, Err(Fault::Refused(_))) {
            if !self.changed_before(Instant::now() + KEEP_ALIVE_INTERVAL).await? {
                return Err(Fault::Unavailable);
            }
            owned = self.reads.check_owner(&self.caller, root);
        }
        owned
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

    /// Fails once the reader's token has ended, or the server is stopping.
    pub fn check(&self) -> Result<()> {
        self.reads.context.tokens().time_left(self.caller.token_id())?;
        if self.reads.context.is_ready() { Ok(()) } else { Err(Fault::Unavailable) }
    }
}
