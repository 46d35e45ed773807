//! What the rest of the runtime may tell and ask the supervisor. Answers follow committed events alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::sync::Notify;
use wardroom_admission::{ClaimId, SupervisorState};
use wardroom_core::{Result, index::OpenWait, lock, policy::Policy, work_owner::WorkOwner, world::World};
use wardroom_schema::{
    AssignmentId, BotId, Person, Refusal, RootId, Text, ThreadId, TokenId, TurnId,
    runtime::{BotLoad, Origin, WaitKind},
};
use wardroom_tree::{ActiveAssignment, CommitSummary};

use super::Claimant;
use crate::notifier::{Notifier, Subscription};

/// What a long poll waits on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum PollTopic {
    /// Any event of a tree.
    Tree(RootId),
    /// New words of a reply that is being written in a tree.
    Words(RootId),
    /// An assignment ending, parking, being cut or having a card decided.
    Assignment(AssignmentId),
    /// A new root in a thread.
    Thread(ThreadId),
    Inbox(Person, String),
}

impl PollTopic {
    pub fn inbox(reader: &Origin) -> Self {
        Self::Inbox(reader.person.clone(), reader.outsider().into())
    }
}

pub(crate) struct SupervisorHandle {
    pub(super) world: World,
    /// Locked before `state` whenever both are.
    pub(super) claimants: Mutex<BTreeMap<ClaimId, Claimant>>,
    pub(super) wakeup: Notify,
    topics: Notifier<PollTopic>,
    policy: Mutex<Arc<Policy>>,
    state: Mutex<SupervisorState>,
}

/// Withdraws a claim when its request is dropped.
pub(crate) struct ClaimGuard<'a>(&'a SupervisorHandle, ClaimId);

impl Drop for ClaimGuard<'_> {
    fn drop(&mut self) {
        let mut claimants = lock(&self.0.claimants);
        claimants.remove(&self.1);
        self.0.state().withdraw_claim(self.1);
    }
}

/// What changes the supervisor's state.
impl SupervisorHandle {
    pub fn new(world: World, policy: Policy) -> Self {
        Self {
            world,
            claimants: Mutex::default(),
            wakeup: Notify::new(),
            topics: Notifier::default(),
            policy: Mutex::new(Arc::new(policy)),
            state: Mutex::default(),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, SupervisorState> {
        lock(&self.state)
    }

    /// Tells the supervisor of the open waits at boot, since their trees may commit nothing then.
    pub fn restore_waits(&self, waits: &[OpenWait]) {
        let mut state = self.state();
        for wait in waits {
            state.restore_wait(wait);
        }
    }

    /// Tells the supervisor at boot which token started an unfinished tree.
    pub fn restore_token(&self, token: TokenId, root: RootId) {
        self.state().restore_token(token, root);
    }

    /// Call once every live tree has reconciled. Nothing is admitted before.
    pub fn start_scheduling(&self) {
        let policy = self.policy();
        self.state().start_scheduling(self.world.monotonic(), &policy);
    }

    pub fn stop_admitting(&self) {
        self.state().stop_admitting();
    }

    /// Ends every long poll and every claim.
    pub fn close(&self) {
        self.topics.close();
        self.drop_claims();
    }

    /// Replaces the policy. Returns whether the new one differs.
    pub fn change_policy(&self, change: impl FnOnce(&Policy) -> Policy) -> bool {
        let mut policy = lock(&self.policy);
        let changed = Arc::new(change(&policy));
        let differs = *policy != changed;
        *policy = changed;
        drop(policy);
        if differs {
            self.state().policy_changed();
            self.wake();
        }
        differs
    }

    /// Wakes the supervisor. Calls made before it next runs are merged, so a batch of commits is admitted as a batch.
    pub fn wake(&self) {
        self.wakeup.notify_one();
    }

    /// Frees the slots, threads and resources of a stream that was found damaged, if it is a tree.
    pub fn release_damaged(&self, stream: &str) {
        if let Ok(root) = stream.parse() {
            self.state().forget_tree(root);
            self.wake();
            self.end_polls_of(root);
        }
    }

    /// Wakes the feeds and long polls of a tree that can no longer be read, so that they end.
    pub fn end_polls_of(&self, root: RootId) {
        self.topics.notify(&PollTopic::Tree(root));
        self.topics.notify(&PollTopic::Assignment(root.assignment()));
    }

    pub fn publish(&self, summary: CommitSummary) {
        let assignments =
            summary.updates.iter().filter(|update| update.wakes_pollers).map(|update| PollTopic::Assignment(update.id));
        let new_root = summary.updates.first().filter(|update| update.id.n == 0);
        let topics: Vec<_> = assignments
            .chain([PollTopic::Tree(summary.root)])
            .chain(new_root.and_then(|update| update.facts.as_ref()).map(|facts| PollTopic::Thread(facts.thread)))
            .chain(summary.inbox_reader.as_ref().map(PollTopic::inbox))
            .collect();
        let policy = self.policy();
        self.state().apply_summary(summary, self.world.monotonic(), &policy);
        self.wake();
        for topic in &topics {
            self.topics.notify(topic);
        }
    }

    pub fn publish_words(&self, root: RootId) {
        self.topics.notify(&PollTopic::Words(root));
    }

    /// Queues a claim until the monotonic time `until`, if `check` passes. The check runs under the claims' lock, so a
    /// claim that passed it before a shutdown or a reload is among those that `drop_claims` drops.
    pub fn add_claim(
        &self,
        claimant: Claimant,
        bots: Vec<BotId>,
        max_turns: usize,
        until: Duration,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<ClaimGuard<'_>> {
        let mut claimants = lock(&self.claimants);
        check()?;
        let id = self.state().add_claim(bots, max_turns, until, self.world.now());
        claimants.insert(id, claimant);
        drop(claimants);
        self.wake();
        Ok(ClaimGuard(self, id))
    }

    /// Drops every waiting claim unanswered.
    pub fn drop_claims(&self) {
        lock(&self.claimants).clear();
    }

    /// Ends the reservation of an admitted assignment, once its tree has answered. One that `can_never_start` also leaves
    /// the queue.
    pub fn finish_dispatch(&self, id: AssignmentId, can_never_start: bool) {
        let policy = self.policy();
        let mut state = self.state();
        if can_never_start {
            state.forget(id);
        }
        state.dispatched(id, self.world.monotonic(), &policy);
        self.wake();
    }

    /// Queues an assignment that turned out unable to share another's answer.
    pub fn refuse_join(&self, follower: AssignmentId) {
        let policy = self.policy();
        self.state().refuse_join(follower, self.world.monotonic(), &policy);
        self.wake();
    }

    pub fn renew_lease(&self, turn: TurnId, activity: bool) {
        self.state().renew_lease(turn, activity, self.world.monotonic());
    }

    pub fn request_outbox_delivery(&self) {
        self.state().request_outbox_delivery();
        self.wake();
    }
}

/// What reads the supervisor's state.
impl SupervisorHandle {
    pub fn policy(&self) -> Arc<Policy> {
        lock(&self.policy).clone()
    }

    pub fn subscribe(&self, topic: PollTopic) -> Subscription<PollTopic> {
        self.topics.subscribe(topic)
    }

    /// Whether no assignment is live and nothing is reserved.
    pub fn is_idle(&self) -> bool {
        self.state().is_empty()
    }

    pub fn bot_loads(&self, policy: &Policy) -> Vec<BotLoad> {
        self.state().loads(policy)
    }

    pub fn missing_bots(&self, policy: &Policy) -> Vec<BotId> {
        self.state().missing_bots(policy)
    }

    /// What keeps a ready assignment from starting.
    pub fn wait_reason(&self, id: AssignmentId, policy: &Policy) -> Option<(WaitKind, Text)> {
        self.state().wait_reason(id, policy)
    }

    /// Refuses a new tree to whoever has their share of live work. Work that was already accepted does not ask.
    pub fn check_live_work(&self, origin: &Origin) -> Result<(), Refusal> {
        let owner = WorkOwner::of(origin);
        let limit = self.policy().limits.live_assignments;
        if limit == 0 || owner.is_operator() || self.state().live_assignments_of(&owner) < limit {
            return Ok(());
        }
        Err(Refusal::TooMuchWork { limit })
    }

    pub fn live_roots(&self) -> Vec<RootId> {
        self.state().live_roots()
    }

    pub fn roots_of_tokens(&self, tokens: &BTreeSet<TokenId>) -> BTreeSet<RootId> {
        self.state().roots_of_tokens(tokens)
    }

    pub fn token_has_work(&self, token: TokenId) -> bool {
        self.state().token_has_work(token)
    }

    pub fn live_in(&self, thread: ThreadId) -> Vec<AssignmentId> {
        self.state().live_in(thread).collect()
    }

    pub fn has_live_work(&self, thread: ThreadId) -> bool {
        self.state().live_in(thread).next().is_some()
    }

    /// Up to `limit` of the assignments that a conversation has handed out and awaits.
    pub fn awaited_by(&self, thread: ThreadId, limit: usize) -> Vec<AssignmentId> {
        self.state().awaited_by(thread).take(limit).collect()
    }

    pub fn active_in_thread(&self, thread: ThreadId) -> Vec<ActiveAssignment> {
        self.state().active_in_thread(thread)
    }

    pub fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool {
        self.state().waits_on(waiter, on)
    }
}
