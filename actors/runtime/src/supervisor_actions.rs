//! Carrying out the supervisor's actions, and delivering the outbox.

use wardroom_admission::{RETRY_DELAY, SupervisorAction};
use wardroom_core::{
    Fault, Result,
    outbox::{NewRoot, OutboxMessage},
    write::Write,
};
use wardroom_schema::{AssignmentId, RootId, ThreadId, Timestamp, runtime::Speaker};
use wardroom_tree::TreeTransaction;

use super::Runtime;
use crate::supervisor::Claimant;

const OUTBOX_PAGE_SIZE: u32 = 256;

impl Runtime {
    pub(crate) async fn run_action(self, action: SupervisorAction, claimant: Option<Claimant>) {
        match action {
            SupervisorAction::Dispatch(_, admitted) => self.dispatch(admitted, claimant).await,
            // The supervisor repeats these actions until it learns that they were done.
            SupervisorAction::Cut(turn, cause) => {
                drop(self.try_command(turn.root, move |tx| tx.cut(turn, cause)).await)
            }
            SupervisorAction::Stall(turn) => drop(self.try_command(turn.root, move |tx| tx.stall_turn(turn)).await),
            SupervisorAction::Expire(root) => drop(self.try_command(root, |tx| tx.expire()).await),
            SupervisorAction::NoteHoldUp(id) => {
                let runtime = self.clone();
                drop(self.try_command(id.root, move |tx| runtime.note_hold_up(tx, id.n)).await);
            }
            SupervisorAction::Join { follower, leader, new_threads } => self.join(follower, leader, new_threads).await,
            SupervisorAction::Share { follower, leader } => self.share(follower, leader).await,
            SupervisorAction::Fire(wait) => {
                self.retry_until_committed(wait.root, move |tx| tx.fire_wait(wait, None)).await
            }
            SupervisorAction::DeliverOutbox => {
                while let Err(fault) = self.deliver_outbox(None).await {
                    tracing::warn!(%fault, "the outbox will be delivered again");
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    pub(super) fn note_hold_up(&self, tx: &mut TreeTransaction, n: u32) {
        let reason = self.supervisor().state().wait_reason(tx.node(n).id, tx.policy);
        if let Some((on, id)) = reason {
            tx.record_hold_up(n, on, id);
        }
    }

    async fn join(&self, follower: AssignmentId, leader: AssignmentId, new_threads: Vec<ThreadId>) {
        let is_new = |thread| self.store().thread_assignments(thread, None, 2).is_ok_and(|work| work.len() == 1);
        if new_threads.into_iter().all(is_new) {
            return self.retry_until_committed(follower.root, move |tx| tx.join(follower.n, leader)).await;
        }
        let policy = self.policy();
        self.supervisor().state().refuse_join(follower, self.world().monotonic(), &policy);
        self.supervisor().wake();
    }

    async fn share(&self, follower: AssignmentId, leader: AssignmentId) {
        let ended = loop {
            match self.decide(leader.root, move |tx| Ok(tx.shareable_answer(leader.n))).await {
                Err(fault) if fault.is_retryable() => tokio::time::sleep(RETRY_DELAY).await,
                ended => break ended.ok().flatten(),
            }
        };
        self.retry_until_committed(follower.root, move |tx| tx.resolve_join(follower.n, leader, ended)).await;
    }

    pub(super) async fn try_command(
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
    pub(super) async fn retry_until_committed(
        &self,
        root: RootId,
        command: impl FnOnce(&mut TreeTransaction) + Clone + Send + 'static,
    ) {
        while self.try_command(root, command.clone()).await.is_err_and(|fault| fault.is_retryable()) {
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Delivers every outbox row, and returns how many. Each is deleted in its receiver's transaction, so none is lost
    /// or received twice. Given the time of a `backup`, the roots that the rows begin are held.
    pub(super) async fn deliver_outbox(&self, backup: Option<Timestamp>) -> Result<usize> {
        let _alone = self.0.outbox_lock.lock().await;
        let (mut after, mut delivered) = (String::new(), 0);
        loop {
            let page = self.store().outbox(&after, OUTBOX_PAGE_SIZE)?;
            let Some((last, _)) = page.last() else { return Ok(delivered) };
            after = last.clone();
            for (key, body) in page {
                match self.deliver_outbox_row(key.clone(), &body, backup).await {
                    Err(fault) if fault.is_retryable() => return Err(fault),
                    // Its stream was logged when it was found damaged. The row waits for a repair.
                    Err(Fault::Damaged { stream, .. }) if stream != key => {}
                    Err(fault) => tracing::error!(key, %fault, "this outbox row cannot be delivered, and is kept"),
                    Ok(()) => delivered += 1,
                }
            }
        }
    }

    async fn deliver_outbox_row(&self, key: String, body: &str, backup: Option<Timestamp>) -> Result<()> {
        let message = serde_json::from_str(body)
            .map_err(|error| Fault::Damaged { stream: key.clone(), why: error.to_string() })?;
        let received = Write::DequeueOutbox { key };
        match message {
            OutboxMessage::Root { id, root } => {
                self.begin_unattended_root(id, NewRoot { held: root.held.or(backup), ..*root }, vec![received]).await
            }
            OutboxMessage::Standing { room, id } => {
                let standing = self.decide(id.root, move |tx| Ok((tx.record(id.n), tx.text_before_question(id.n))));
                let (record, lead_in) = standing.await?;
                self.rooms()?.on_turn_update(room, record, lead_in, received).await
            }
            OutboxMessage::Usage { room, bot, usage } => self.rooms()?.on_bot_usage(room, bot, usage, received).await,
            OutboxMessage::Stop { id } => {
                self.decide(id.root, move |tx| {
                    tx.draft.write([received]);
                    tx.stop_sparing_started(id.n);
                    Ok(())
                })
                .await
            }
            OutboxMessage::Answer { id, by, text } => {
                self.decide(id.root, move |tx| {
                    tx.draft.write([received]);
                    // If another answer came first, that one stands.
                    tx.answer(id.n, Speaker::Person { name: by }, text, None).ok();
                    Ok(())
                })
                .await
            }
            OutboxMessage::Signal { wait_id, data } => {
                self.decide(wait_id.root, move |tx| {
                    tx.draft.write([received]);
                    tx.fire_wait(wait_id, data.as_deref());
                    Ok(())
                })
                .await
            }
        }
    }

    /// Begins a root that has no caller to receive a refusal, in one commit with `writes`. If its access has closed,
    /// its record says so.
    pub(super) async fn begin_unattended_root(&self, id: RootId, root: NewRoot, writes: Vec<Write>) -> Result<()> {
        let held = root.held;
        self.create(wardroom_tree::first_event(root, id, &self.policy()), move |tx| {
            tx.draft.write(writes);
            if let Some(taken_at) = held {
                tx.hold(taken_at);
            }
            tx.revalidate();
            Ok(())
        })
        .await
    }
}
