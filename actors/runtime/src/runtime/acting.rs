//! Carrying out the supervisor's actions, and delivering the outbox.

use wardroom_admission::{Action, RETRY};
use wardroom_core::{
    Fault, Result,
    outbox::{NewRoot, Owed},
    write::Write,
};
use wardroom_schema::{AssignmentId, RootId, ThreadId, Timestamp, runtime::Speaker};
use wardroom_tree::Rules;

use super::Runtime;
use crate::supervisor::Claimant;

const OUTBOX_PAGE: u32 = 256;

impl Runtime {
    pub(crate) async fn act(self, action: Action, claimant: Option<Claimant>) {
        match action {
            Action::Dispatch(_, admitted) => self.dispatch(admitted, claimant).await,
            // The supervisor repeats these actions until it learns that they were done.
            Action::Cut(turn, cause) => drop(self.attempt(turn.root, move |rules| rules.cut(turn, cause)).await),
            Action::Stall(turn) => drop(self.attempt(turn.root, move |rules| rules.stall_turn(turn)).await),
            Action::Expire(root) => drop(self.attempt(root, |rules| rules.expire()).await),
            Action::NoteHoldUp(id) => {
                let runtime = self.clone();
                drop(self.attempt(id.root, move |rules| runtime.note_hold_up(rules, id.n)).await);
            }
            Action::Join { follower, leader, new_threads } => self.join(follower, leader, new_threads).await,
            Action::Share { follower, leader } => self.share(follower, leader).await,
            Action::Fire(wait) => self.persist(wait.root, move |rules| rules.fire_wait(wait, None)).await,
            Action::DeliverOutbox => {
                while let Err(fault) = self.deliver_outbox(None).await {
                    tracing::warn!(%fault, "the outbox will be delivered again");
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    pub(super) fn note_hold_up(&self, rules: &mut Rules, n: u32) {
        let reason = self.hub().board().reason(rules.node(n).id, rules.policy);
        if let Some((on, id)) = reason {
            rules.held_up(n, on, id);
        }
    }

    async fn join(&self, follower: AssignmentId, leader: AssignmentId, new_threads: Vec<ThreadId>) {
        let is_new = |thread| self.store().thread_assignments(thread, None, 2).is_ok_and(|work| work.len() == 1);
        if new_threads.into_iter().all(is_new) {
            return self.persist(follower.root, move |rules| rules.join(follower.n, leader)).await;
        }
        let policy = self.policy();
        self.hub().board().refuse_join(follower, self.world().monotonic(), &policy);
        self.hub().poke();
    }

    async fn share(&self, follower: AssignmentId, leader: AssignmentId) {
        let ended = loop {
            match self.decide(leader.root, move |rules| Ok(rules.shareable(leader.n))).await {
                Err(fault) if fault.is_passing() => tokio::time::sleep(RETRY).await,
                ended => break ended.ok().flatten(),
            }
        };
        self.persist(follower.root, move |rules| rules.share(follower.n, leader, ended)).await;
    }

    pub(super) async fn attempt(&self, root: RootId, command: impl FnOnce(&mut Rules) + Send + 'static) -> Result<()> {
        let command = move |rules: &mut Rules| {
            command(rules);
            Ok(())
        };
        self.decide(root, command)
            .await
            .inspect_err(|fault| tracing::warn!(%root, %fault, "a command of the supervisor's failed"))
    }

    /// Runs a command until it is committed.
    pub(super) async fn persist(&self, root: RootId, command: impl FnOnce(&mut Rules) + Clone + Send + 'static) {
        while self.attempt(root, command.clone()).await.is_err_and(|fault| fault.is_passing()) {
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Delivers every outbox row, and returns how many. Each is deleted in its receiver's transaction, so none is lost
    /// or received twice. Given the time of a `backup`, the roots that the rows begin are held.
    pub(super) async fn deliver_outbox(&self, backup: Option<Timestamp>) -> Result<usize> {
        let _alone = self.0.delivering.lock().await;
        let (mut after, mut delivered) = (String::new(), 0);
        loop {
            let page = self.store().outbox(&after, OUTBOX_PAGE)?;
            let Some((last, _)) = page.last() else { return Ok(delivered) };
            after = last.clone();
            for (key, body) in page {
                match self.deliver(key.clone(), &body, backup).await {
                    Err(fault) if fault.is_passing() => return Err(fault),
                    // Its stream was logged when it was found damaged. The row waits for a repair.
                    Err(Fault::Damaged { stream, .. }) if stream != key => {}
                    Err(fault) => tracing::error!(key, %fault, "this outbox row cannot be delivered, and is kept"),
                    Ok(()) => delivered += 1,
                }
            }
        }
    }

    async fn deliver(&self, key: String, body: &str, backup: Option<Timestamp>) -> Result<()> {
        let owed = serde_json::from_str(body)
            .map_err(|error| Fault::Damaged { stream: key.clone(), why: error.to_string() })?;
        let received = Write::Received { key };
        match owed {
            Owed::Root { id, root } => {
                self.begin_owed(id, NewRoot { held: root.held.or(backup), ..*root }, vec![received]).await
            }
            Owed::Standing { room, id } => {
                let standing = self.decide(id.root, move |rules| Ok((rules.record(id.n), rules.lead_in(id.n))));
                let (record, lead_in) = standing.await?;
                self.rooms()?.hear_of_turn(room, record, lead_in, received).await
            }
            Owed::Usage { room, bot, usage } => self.rooms()?.hear_of_usage(room, bot, usage, received).await,
            Owed::Stop { id } => {
                self.decide(id.root, move |rules| {
                    rules.draft.write([received]);
                    rules.stop_awaiting(id.n);
                    Ok(())
                })
                .await
            }
            Owed::Answer { id, by, text } => {
                self.decide(id.root, move |rules| {
                    rules.draft.write([received]);
                    // If another answer came first, that one stands.
                    rules.answer(id.n, Speaker::Person { name: by }, text, None).ok();
                    Ok(())
                })
                .await
            }
            Owed::Signal { wait_id, data } => {
                self.decide(wait_id.root, move |rules| {
                    rules.draft.write([received]);
                    rules.fire_wait(wait_id, data.as_deref());
                    Ok(())
                })
                .await
            }
        }
    }

    /// Begins a root that has no caller to receive a refusal, in one commit with `writes`. If its access has closed,
    /// its record says so.
    pub(super) async fn begin_owed(&self, id: RootId, root: NewRoot, writes: Vec<Write>) -> Result<()> {
        let held = root.held;
        self.create(wardroom_tree::first_event(root, id, &self.policy()), move |rules| {
            rules.draft.write(writes);
            if let Some(taken_at) = held {
                rules.hold(taken_at);
            }
            rules.revalidate();
            Ok(())
        })
        .await
    }
}
