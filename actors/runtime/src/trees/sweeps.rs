//! Reading every live tree, to tell what a reload or a revocation would touch.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use wardroom_core::Result;
use wardroom_tree::Tree;

use super::{Runtime, SWEEP_CONCURRENCY};

impl Runtime {
    /// Collects what `read` finds in the trees that have live work or an open wait. A damaged tree is skipped. The
    /// second value is an error if some tree was temporarily unreadable.
    pub(super) async fn survey_trees<T: Send + 'static>(
        &self,
        read: impl Fn(&Tree) -> Vec<T> + Clone + Send + 'static,
    ) -> (Vec<T>, Result<()>) {
        // A tree that is awake may hold work that is still being committed.
        let mut roots: BTreeSet<_> = self.0.trees.awake_ids().into_iter().collect();
        roots.extend(self.supervisor().state().live_roots());
        let mut whole = self.store().open_waits().map(|waits| roots.extend(waits.iter().map(|wait| wait.id.root)));
        let runtime = self.clone();
        let visit = move |root| {
            let read = read.clone();
            runtime.decide(root, move |tx| Ok(read(tx)))
        };
        let mut results = stream::iter(roots).map(visit).buffered(SWEEP_CONCURRENCY);
        let mut found = Vec::new();
        while let Some(result) = results.next().await {
            match result {
                Ok(items) => found.extend(items),
                Err(fault) if fault.is_retryable() => whole = Err(fault),
                Err(_) => {}
            }
        }
        (found, whole)
    }
}
