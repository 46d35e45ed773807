//! Visiting many trees: at boot, and when a reload or a revocation may touch any live one.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use wardroom_core::{Fault, Result};
use wardroom_schema::RootId;
use wardroom_tree::{Tree, TreeTransaction};

use super::TreeActors;

/// How many trees are awake at once during a sweep.
pub(super) const SWEEP_CONCURRENCY: usize = 256;

impl TreeActors {
    /// Collects what `read` finds in the trees that have live work or an open wait. A damaged tree is skipped. The
    /// second value is an error if some tree was temporarily unreadable.
    pub(crate) async fn survey_trees<T: Send + 'static>(
        &self,
        read: impl Fn(&Tree) -> Vec<T> + Clone + Send + 'static,
    ) -> (Vec<T>, Result<()>) {
        let (roots, mut all_read) = self.roots_with_live_work();
        let actors = self.clone();
        let visit = move |root| {
            let read = read.clone();
            actors.decide(root, move |tx| Ok(read(tx)))
        };
        let mut results = stream::iter(roots).map(visit).buffered(SWEEP_CONCURRENCY);
        let mut found = Vec::new();
        while let Some(result) = results.next().await {
            match result {
                Ok(items) => found.extend(items),
                Err(fault) if fault.is_retryable() => all_read = Err(fault),
                Err(_) => {}
            }
        }
        (found, all_read)
    }

    /// Runs a command on many trees. Returns those on which it failed with a retryable fault.
    pub(crate) async fn sweep(
        &self,
        roots: Vec<RootId>,
        command: impl Fn(&mut TreeTransaction) + Copy + Send + 'static,
    ) -> Vec<(RootId, Fault)> {
        let run = |root| {
            let done = self.decide(root, move |tx| {
                command(tx);
                Ok(())
            });
            async move { (root, done.await) }
        };
        let mut results = stream::iter(roots).map(run).buffered(SWEEP_CONCURRENCY);
        let mut failed = Vec::new();
        while let Some((root, result)) = results.next().await {
            match result {
                Err(fault) if fault.is_retryable() => failed.push((root, fault)),
                // An actor may be up for a tree that was refused, or never existed.
                Ok(()) | Err(Fault::Refused(_) | Fault::Damaged { .. }) => {}
                Err(fault) => tracing::error!(%root, %fault, "this tree is left as it is; run `wardroom verify`"),
            }
        }
        failed
    }

    /// Checks all live work against the policy. The sweep runs on the arbiter, so it finishes even if the caller is
    /// dropped.
    pub(crate) async fn revalidate(&self) {
        let (swept, done) = tokio::sync::oneshot::channel::<()>();
        let actors = self.clone();
        self.context().arbiter().spawn(async move {
            // A wait that this misses is checked against the policy when it fires.
            let (live, _) = actors.roots_with_live_work();
            let failed = actors.sweep(live.into_iter().collect(), |tx| tx.revalidate()).await;
            drop(swept);
            for (root, _) in failed {
                actors.retry_until_committed(root, |tx| tx.revalidate()).await;
            }
        });
        done.await.ok();
    }

    /// The trees that have live work or an open wait. The second value is an error if the waits could not be read.
    fn roots_with_live_work(&self) -> (BTreeSet<RootId>, Result<()>) {
        // A tree that is awake may hold work that is still being committed, of which the supervisor does not yet know.
        let mut roots: BTreeSet<_> = self.registry().awake_ids().into_iter().collect();
        roots.extend(self.context().supervisor().live_roots());
        let waits_read =
            self.context().store().waits().all_open().map(|waits| roots.extend(waits.iter().map(|wait| wait.id.root)));
        (roots, waits_read)
    }
}
