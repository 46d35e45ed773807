//! Visiting many trees: at boot, at a reload, and at a revocation.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::{Stream, StreamExt, stream};
use tokio::sync::Semaphore;
use wardroom_core::{Fault, Result};
use wardroom_schema::{RootId, TokenId};
use wardroom_tree::{Tree, TreeTransaction};

use super::TreeActors;

/// How many trees are awake at once during a sweep.
pub(super) const SWEEP_CONCURRENCY: usize = 256;
/// Those trees have at most this many events between them, unless one alone has more.
const MAX_SWEPT_EVENTS: u32 = 50_000;
/// A tree with more events than this lets go of its state as soon as it has been visited.
const MAX_LINGERING_EVENTS: u32 = 200;

/// Which of the trees that have live work or an open wait to visit.
pub(crate) enum SweepScope {
    All,
    /// Those that these tokens started, or hold a turn in.
    Tokens(BTreeSet<TokenId>),
}

impl TreeActors {
    /// Collects what `read` finds in the trees of a scope. A damaged tree is skipped. The second value is an error if
    /// some tree was temporarily unreadable.
    pub(crate) async fn survey_trees<T: Send + 'static>(
        &self,
        scope: SweepScope,
        read: impl Fn(&Tree) -> Vec<T> + Clone + Send + 'static,
    ) -> (Vec<T>, Result<()>) {
        let (roots, mut all_read) = self.roots_in(&scope);
        let mut results = self.visit(roots, move |tx| read(tx));
        let mut found = Vec::new();
        while let Some((_, result)) = results.next().await {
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
        command: impl Fn(&mut TreeTransaction) + Clone + Send + 'static,
    ) -> Vec<(RootId, Fault)> {
        let mut results = self.visit(roots, command);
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

    /// Runs a command on each tree, with only so much of them in memory at a time.
    fn visit<T: Send + 'static>(
        &self,
        roots: impl IntoIterator<Item = RootId>,
        command: impl Fn(&mut TreeTransaction) -> T + Clone + Send + 'static,
    ) -> impl Stream<Item = (RootId, Result<T>)> + Unpin {
        let (actors, memory) = (self.clone(), Arc::new(Semaphore::new(MAX_SWEPT_EVENTS as usize)));
        let visit = move |root: RootId| {
            let (actors, memory, command) = (actors.clone(), memory.clone(), command.clone());
            async move {
                let head = actors.context().store().streams().head(&root.to_string());
                let events = head.ok().flatten().map_or(0, |head| head.version);
                let _held = memory.acquire_many(events.min(MAX_SWEPT_EVENTS)).await;
                let result = actors.decide(root, move |tx| Ok(command(tx))).await;
                if events > MAX_LINGERING_EVENTS {
                    actors.registry().rest(root);
                }
                (root, result)
            }
        };
        stream::iter(Vec::from_iter(roots)).map(visit).buffered(SWEEP_CONCURRENCY)
    }

    /// Checks a scope's work against the policy. The sweep runs on the arbiter, so it finishes even if the caller is
    /// dropped.
    pub(crate) async fn revalidate(&self, scope: SweepScope) {
        let (swept, done) = tokio::sync::oneshot::channel::<()>();
        let actors = self.clone();
        self.context().arbiter().spawn(async move {
            // A wait that this misses is checked against the policy when it fires.
            let (live, _) = actors.roots_in(&scope);
            let failed = actors.sweep(live.into_iter().collect(), |tx| tx.revalidate()).await;
            drop(swept);
            for (root, _) in failed {
                actors.retry_until_committed(root, |tx| tx.revalidate()).await;
            }
        });
        done.await.ok();
    }

    /// The second value is an error if some of the trees could not be found.
    fn roots_in(&self, scope: &SweepScope) -> (BTreeSet<RootId>, Result<()>) {
        let SweepScope::Tokens(tokens) = scope else { return self.roots_with_live_work() };
        // A root leaves the uncommitted ones only once the supervisor has it, so this order misses none.
        let uncommitted = self.uncommitted().started_by(tokens);
        let mut roots = self.context().supervisor().roots_of_tokens(tokens);
        roots.extend(uncommitted);
        (roots, Ok(()))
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
