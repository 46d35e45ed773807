//! One reader's watch on a tree. It is only told that something changed, so nothing queues up behind a slow reader.

use tokio::time::Instant;
use wardroom_core::{Fault, Result};
use wardroom_schema::RootId;

use super::frames::KEEP_ALIVE_INTERVAL;
use crate::{access::Caller, notifier::Subscription, supervisor::PollTopic, trees::TreeReads};

pub(super) struct TreeWatch {
    pub reads: TreeReads,
    pub caller: Caller,
    changes: Subscription<PollTopic>,
    has_commit: bool,
    words: Subscription<PollTopic>,
}

impl TreeWatch {
    /// Watches a tree that the caller owns.
    pub fn open(reads: &TreeReads, caller: Caller, root: RootId) -> Result<Self> {
        let changes = reads.context.supervisor().subscribe(PollTopic::Tree(root));
        let words = reads.context.supervisor().subscribe(PollTopic::Words(root));
        reads.check_owner(&caller, root)?;
        Ok(Self { reads: reads.clone(), caller, changes, has_commit: true, words })
    }

    /// Waits for a tree that this one has put in the outbox, and that may have yet to begin.
    pub async fn until_begun(&self, root: RootId) -> Result<()> {
        let mut changes = self.reads.context.supervisor().subscribe(PollTopic::Tree(root));
        let is_missing = matches!(self.reads.check_owner(&self.caller, root), Err(Fault::Refused(_)));
        if is_missing && !changes.changed_before(Instant::now() + KEEP_ALIVE_INTERVAL).await {
            return Err(Fault::Unavailable);
        }
        Ok(())
    }

    /// Whether something was committed, or a reply gained words, before the deadline.
    pub async fn changed_before(&mut self, deadline: Instant) -> Result<bool> {
        let either = async {
            tokio::select! {
                biased;
                has_commit = self.changes.changed_before(deadline) => {
                    self.has_commit |= has_commit;
                    has_commit
                }
                has_words = self.words.changed() => has_words,
            }
        };
        let changed = self.reads.context.tokens().unless_revoked(self.caller.token_id(), either).await?;
        self.check().map(|()| changed)
    }

    /// Whether something has been committed since the last call.
    pub fn take_commit(&mut self) -> bool {
        std::mem::take(&mut self.has_commit) | self.changes.take_change()
    }

    /// Fails once the reader's token has ended, or the server is stopping.
    pub fn check(&self) -> Result<()> {
        self.reads.context.tokens().time_left(self.caller.token_id())?;
        if self.reads.context.is_ready() { Ok(()) } else { Err(Fault::Unavailable) }
    }
}
