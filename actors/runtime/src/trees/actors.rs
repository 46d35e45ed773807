//! Sending commands to the trees' actors. Every service that changes or reads a live tree goes through here.

use std::sync::Arc;

use wardroom_core::{Draft, Result, write::Write};
use wardroom_schema::{RootId, runtime::Event};
use wardroom_tree::{Tree, TreeTransaction};

use super::uncommitted::UncommittedRoots;
use crate::{context::RuntimeContext, partial_replies::PartialReplies, shell::Registry};

#[derive(Clone)]
pub(crate) struct TreeActors(Arc<TreeActorsParts>);

struct TreeActorsParts {
    context: RuntimeContext,
    registry: Registry<Tree>,
    uncommitted: UncommittedRoots,
    partial_replies: PartialReplies,
}

impl TreeActors {
    /// Each commit, and each tree that is found damaged, is reported to the supervisor.
    pub(crate) fn new(context: RuntimeContext) -> Self {
        let supervisor = context.supervisor().clone();
        let partial_replies = PartialReplies::new(supervisor.clone());
        let replies = partial_replies.clone();
        context.store().streams().on_damage(move |stream| {
            supervisor.release_damaged(stream);
            if let Ok(root) = stream.parse() {
                replies.drop_tree(root);
            }
        });
        let supervisor = context.supervisor().clone();
        let registry = Registry::new(&context, move |summary| supervisor.publish(summary));
        Self(Arc::new(TreeActorsParts { context, registry, uncommitted: UncommittedRoots::default(), partial_replies }))
    }

    pub(crate) fn context(&self) -> &RuntimeContext {
        &self.0.context
    }

    pub(crate) fn registry(&self) -> &Registry<Tree> {
        &self.0.registry
    }

    pub(super) fn uncommitted(&self) -> &UncommittedRoots {
        &self.0.uncommitted
    }

    pub(crate) fn partial_replies(&self) -> &PartialReplies {
        &self.0.partial_replies
    }

    pub(crate) fn new_root_id(&self) -> RootId {
        RootId(self.context().world().id())
    }

    /// Runs a command on a tree, under the policy in force when the command runs.
    pub(crate) fn decide<T, F>(&self, root: RootId, command: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let actors = self.clone();
        self.0.registry.command(root, move |draft| actors.run_transaction(draft, command))
    }

    /// Begins a tree with `first`, and runs a command on it. If that refuses, or its person may have no new work,
    /// there is no tree.
    pub(crate) fn create<T, F>(&self, first: Event, command: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let context = self.context().clone();
        self.create_owed(first, move |tx| {
            let answer = command(tx)?;
            context.check_storage(&tx.origin.person)?;
            context.check_spend(&tx.origin.person)?;
            context.check_not_erased(&tx.origin.person, None)?;
            Ok(answer)
        })
    }

    /// As `create`, for a tree that was already promised, and so is stored however little room is left.
    pub(super) fn create_owed<T, F>(
        &self,
        first: Event,
        command: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let actors = self.clone();
        let created = self.0.registry.create(first.assignment_id.root, first, move |draft| {
            let listed = draft.origin.token_id.map(|token| actors.uncommitted().add(draft.id, token));
            draft.write(copied_tree(draft).map(|source| Write::InheritForkSubject { root: draft.id, source }));
            Ok((actors.run_transaction(draft, command)?, listed))
        });
        async move { Ok(created.await?.0) }
    }

    fn run_transaction<T>(
        &self,
        draft: &mut Draft<Tree>,
        command: impl FnOnce(&mut TreeTransaction) -> Result<T>,
    ) -> Result<T> {
        let mut tx = TreeTransaction { draft, policy: &self.context().policy(), environment: self };
        let answer = command(&mut tx)?;
        tx.propagate();
        tx.notify_rooms();
        self.partial_replies().drop_ended(&tx);
        self.context().charge_steps(&mut tx);
        Ok(answer)
    }
}

/// For a fork, the tree that it starts from. For other work that comes of a fork, that fork.
fn copied_tree(tree: &Tree) -> Option<RootId> {
    let fork = tree.origin.fork?;
    if fork == tree.id { tree.node(0).work.fork.as_ref().map(|fork| fork.step_id.root) } else { Some(fork) }
}
