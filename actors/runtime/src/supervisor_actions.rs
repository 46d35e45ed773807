//! Carrying out the supervisor's actions.

use std::sync::Arc;

use wardroom_admission::{RETRY_DELAY, SupervisorAction};
use wardroom_schema::{AssignmentId, ThreadId};

use crate::{context::RuntimeContext, outbox::Outbox, supervisor::Claimant, trees::TreeActors, turns::Turns};

/// What the supervisor's actions reach.
pub(crate) struct ActionRunner {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) turns: Turns,
    pub(crate) outbox: Outbox,
}

impl ActionRunner {
    pub(crate) async fn run(self: Arc<Self>, action: SupervisorAction, claimant: Option<Claimant>) {
        match action {
            SupervisorAction::Dispatch(_, admitted) => self.turns.dispatch(admitted, claimant).await,
            // The supervisor repeats these actions until it learns that they were done.
            SupervisorAction::Cut(turn, cause) => {
                drop(self.actors.try_command(turn.root, move |tx| tx.cut(turn, cause)).await)
            }
            SupervisorAction::Stall(turn) => {
                drop(self.actors.try_command(turn.root, move |tx| tx.stall_turn(turn)).await)
            }
            SupervisorAction::Expire(root) => drop(self.actors.try_command(root, |tx| tx.expire()).await),
            SupervisorAction::NoteHoldUp(id) => {
                let actors = self.actors.clone();
                drop(self.actors.try_command(id.root, move |tx| actors.note_hold_up(tx, id.n)).await);
            }
            SupervisorAction::Join { follower, leader, new_threads } => self.join(follower, leader, new_threads).await,
            SupervisorAction::Share { follower, leader } => self.share(follower, leader).await,
            SupervisorAction::Fire(wait) => {
                self.actors.retry_until_committed(wait.root, move |tx| tx.fire_wait(wait, None)).await
            }
            SupervisorAction::DeliverOutbox => self.outbox.start_deliveries().await,
        }
    }

    async fn join(&self, follower: AssignmentId, leader: AssignmentId, new_threads: Vec<ThreadId>) {
        let is_new =
            |thread| self.context.store().threads().assignments(thread, None, 2).is_ok_and(|work| work.len() == 1);
        if new_threads.into_iter().all(is_new) {
            return self.actors.retry_until_committed(follower.root, move |tx| tx.join(follower.n, leader)).await;
        }
        self.context.supervisor().refuse_join(follower);
    }

    async fn share(&self, follower: AssignmentId, leader: AssignmentId) {
        let ended = loop {
            match self.actors.decide(leader.root, move |tx| Ok(tx.shareable_answer(leader.n))).await {
                Err(fault) if fault.is_retryable() => tokio::time::sleep(RETRY_DELAY).await,
                ended => break ended.ok().flatten(),
            }
        };
        self.actors.retry_until_committed(follower.root, move |tx| tx.resolve_join(follower.n, leader, ended)).await;
    }
}
