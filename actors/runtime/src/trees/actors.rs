//! Sending commands to the trees' actors. Every service that changes or reads a live tree goes through here.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use wardroom_admission::RETRY_DELAY;
use wardroom_core::{Draft, Fault, Fold, Result, outbox::NewRoot, write::Write};
use wardroom_schema::{
    AssignmentId, EffectId, Refusal, RootId, ThreadId, Timestamp, TurnId,
    runtime::{Coordinate, EffectState, Event, Receipt, ThreadChoice},
};
use wardroom_tree::{ActiveAssignment, HandOff, Tree, TreeEnvironment, TreeTransaction};

use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    shell::Registry,
};

#[derive(Clone)]
pub(crate) struct TreeActors(Arc<TreeActorsParts>);

struct TreeActorsParts {
    context: RuntimeContext,
    registry: Registry<Tree>,
}

impl TreeActors {
    /// Each commit, and each tree that is found damaged, is reported to the supervisor.
    pub(crate) fn new(context: RuntimeContext) -> Self {
        let supervisor = context.supervisor().clone();
        context.store().streams().on_damage(move |stream| supervisor.release_damaged(stream));
        let supervisor = context.supervisor().clone();
        let registry = Registry::new(&context, move |summary| supervisor.publish(summary));
        Self(Arc::new(TreeActorsParts { context, registry }))
    }

    pub(crate) fn context(&self) -> &RuntimeContext {
        &self.0.context
    }

    pub(crate) fn registry(&self) -> &Registry<Tree> {
        &self.0.registry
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

    pub(crate) fn create<T, F>(&self, first: Event, command: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let actors = self.clone();
        self.0.registry.create(first.assignment_id.root, first, move |draft| actors.run_transaction(draft, command))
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
        Ok(answer)
    }

    /// As `decide`, on an assignment that the caller owns. Anyone else's is reported as not found.
    pub(crate) async fn decide_as_owner<T, F>(&self, caller: &Caller, id: AssignmentId, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let caller = caller.clone();
        self.decide(id.root, move |tx| {
            if !caller.owns(&tx.origin) {
                return Err(Fault::not_found("assignment"));
            }
            tx.find(id)?;
            command(tx)
        })
        .await
        .map_err(not_found_as("assignment"))
    }

    /// Runs a command for the holder of a turn's token, for the worker that claimed it, or for the operator.
    pub(crate) async fn in_turn<T, F>(&self, caller: &Caller, turn: TurnId, activity: bool, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let caller = caller.clone();
        let actors = self.clone();
        let result = self.decide(turn.root, move |tx| {
            let found = tx.find_turn(turn)?;
            let bot = &tx.node(found.node).work.assignee.bot;
            if !(caller == Caller::Turn(turn)
                || caller.is_operator()
                || actors.context().tokens().is_same_worker(&caller, found.worker, bot)?)
            {
                return Err(Fault::not_found("turn"));
            }
            actors.context().supervisor().renew_lease(turn, activity);
            command(tx)
        });
        result.await.map_err(not_found_as("turn"))
    }

    pub(crate) async fn try_command(
        &self,
        root: RootId,
        command: impl FnOnce(&mut TreeTransaction) + Send + 'static,
    ) -> Result<()> {
        let command = move |tx: &mut TreeTransaction| {
            command(tx);
            Ok(())
        };
        self.decide(root, command)
            .await
            .inspect_err(|fault| tracing::warn!(%root, %fault, "a command of the supervisor's failed"))
    }

    /// Runs a command until it is committed.
    pub(crate) async fn retry_until_committed(
        &self,
        root: RootId,
        command: impl FnOnce(&mut TreeTransaction) + Clone + Send + 'static,
    ) {
        while self.try_command(root, command.clone()).await.is_err_and(|fault| fault.is_retryable()) {
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Begins a root that has no caller to receive a refusal, in one commit with `writes`. If its access has closed,
    /// its record says so.
    pub(crate) async fn begin_unattended_root(&self, id: RootId, root: NewRoot, writes: Vec<Write>) -> Result<()> {
        let held = root.held;
        self.create(wardroom_tree::first_event(root, id, &self.context().policy()), move |tx| {
            tx.draft.write(writes);
            if let Some(taken_at) = held {
                tx.hold(taken_at);
            }
            tx.revalidate();
            Ok(())
        })
        .await
    }

    pub(crate) fn note_hold_up(&self, tx: &mut TreeTransaction, n: u32) {
        let reason = self.context().supervisor().wait_reason(tx.node(n).id, tx.policy);
        if let Some((on, id)) = reason {
            tx.record_hold_up(n, on, id);
        }
    }

    /// Checks a hand-off's arguments, and looks up the thread that they name.
    pub(crate) fn hand_off(&self, args: Coordinate) -> Result<HandOff> {
        let mut hand_off = HandOff::new(args)?;
        if let Some(ThreadChoice::Id(id)) = hand_off.thread {
            hand_off.named_thread = self.context().store().threads().facts(id)?;
        }
        Ok(hand_off)
    }
}

impl TreeEnvironment for TreeActors {
    fn new_root_id(&self) -> RootId {
        TreeActors::new_root_id(self)
    }

    fn active_in_thread(&self, thread: ThreadId) -> Vec<ActiveAssignment> {
        self.context().supervisor().active_in_thread(thread)
    }

    fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool {
        self.context().supervisor().waits_on(waiter, on)
    }

    fn effect_state(&self, effect: EffectId) -> EffectState {
        self.context().store().trees().effect_state(effect).ok().flatten().unwrap_or(EffectState::Uncertain)
    }

    fn retried_by(&self, failed: AssignmentId) -> Option<AssignmentId> {
        self.context().store().trees().retried_by(failed).ok().flatten()
    }

    fn downtime_between(&self, from: Timestamp, until: Timestamp) -> Duration {
        self.context().world().downtime_between(from, until)
    }
}

/// Maps a missing tree to a missing `what`, so that the refusal is the same as for someone else's `what`.
pub(crate) fn not_found_as(what: &'static str) -> impl Fn(Fault) -> Fault {
    move |fault| if fault == Fault::not_found(Tree::NOUN) { Fault::not_found(what) } else { fault }
}

/// Runs a command, and stores its answer under the request's idempotency key in the same transaction.
pub(crate) fn run_and_save_answer<T: serde::Serialize>(
    tx: &mut TreeTransaction,
    idempotency_key: &IdempotencyKey,
    command: impl FnOnce(&mut TreeTransaction) -> Result<T, Refusal>,
) -> Result<T> {
    let answer = command(tx)?;
    tx.draft.write(idempotency_key.save_answer(&answer));
    Ok(answer)
}

/// A tool's answer for work that was handed out.
pub(crate) fn receipts(receipts: &[Receipt]) -> Value {
    json!({ "ok": true, "receipts": receipts })
}
