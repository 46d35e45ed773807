//! The actor around `SupervisorState`: it wakes on a commit or at the next deadline,
//! and starts the actions that are due.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use actix::{Actor, AsyncContext, Context, SpawnHandle, StreamHandler};
use tokio::sync::{Notify, oneshot};
use wardroom_admission::{ClaimId, SupervisorAction, SupervisorState};
use wardroom_core::{Result, lock, policy::Policy, world::World};
use wardroom_schema::{AssignmentId, Person, RootId, TokenId, runtime::Origin};
use wardroom_tree::CommitSummary;

use crate::{
    access::IdempotencyKey,
    notifier::Notifier,
    runtime::{Handover, Runtime},
};

/// What a long poll waits on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum PollTopic {
    /// Any event of a tree.
    Tree(RootId),
    /// An assignment ending, parking or having a card decided.
    Assignment(AssignmentId),
    Inbox(Person, String),
}

impl PollTopic {
    pub fn inbox(reader: &Origin) -> Self {
        Self::Inbox(reader.person.clone(), reader.outsider().into())
    }
}

pub struct Claimant {
    pub worker: Option<TokenId>,
    pub idempotency_key: IdempotencyKey,
    pub answer: oneshot::Sender<Result<Handover>>,
}

/// What the supervisor shares with the trees and the API. They access its state directly, but only it runs actions.
pub struct SupervisorHandle {
    pub world: World,
    pub topics: Notifier<PollTopic>,
    pub claimants: Mutex<BTreeMap<ClaimId, Claimant>>,
    policy: Mutex<Arc<Policy>>,
    state: Mutex<SupervisorState>,
    wakeup: Notify,
}

impl SupervisorHandle {
    pub fn new(world: World, policy: Policy) -> Self {
        let policy = Mutex::new(Arc::new(policy));
        Self {
            world,
            topics: Notifier::default(),
            claimants: Mutex::default(),
            policy,
            state: Mutex::default(),
            wakeup: Notify::new(),
        }
    }

    pub fn policy(&self) -> Arc<Policy> {
        lock(&self.policy).clone()
    }

    /// Replaces the policy. Returns whether the new one differs.
    pub fn change_policy(&self, change: impl FnOnce(&Policy) -> Policy) -> bool {
        let mut policy = lock(&self.policy);
        let changed = Arc::new(change(&policy));
        let differs = *policy != changed;
        *policy = changed;
        drop(policy);
        self.state().policy_changed();
        self.wake();
        differs
    }

    pub fn state(&self) -> MutexGuard<'_, SupervisorState> {
        lock(&self.state)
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
            self.topics.notify(&PollTopic::Tree(root));
            self.topics.notify(&PollTopic::Assignment(root.assignment()));
        }
    }

    pub fn publish(&self, summary: CommitSummary) {
        let notable = summary
            .updates
            .iter()
            .filter(|standing| standing.wakes_pollers)
            .map(|standing| PollTopic::Assignment(standing.id));
        let topics: Vec<_> = notable
            .chain([PollTopic::Tree(summary.root)])
            .chain(summary.inbox_reader.as_ref().map(PollTopic::inbox))
            .collect();
        let policy = self.policy();
        self.state().apply_summary(summary, self.world.monotonic(), &policy);
        self.wake();
        for topic in &topics {
            self.topics.notify(topic);
        }
    }
}

pub struct Supervisor {
    runtime: Runtime,
    timer: Option<(Duration, SpawnHandle)>,
}

struct SupervisorWakeup;

impl Supervisor {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, timer: None }
    }

    fn run(&mut self, context: &mut Context<Self>) {
        let supervisor = self.runtime.supervisor();
        let now = supervisor.world.monotonic();
        let policy = supervisor.policy();
        let mut claimants = lock(&supervisor.claimants);
        let (actions, next) = supervisor.state().poll(now, supervisor.world.now(), &policy);
        for action in actions {
            // Taken under the same lock as the poll, so that a claim is either withdrawn or served.
            let claimant =
                if let SupervisorAction::Dispatch(claim, _) = &action { claimants.remove(claim) } else { None };
            actix::spawn(self.runtime.clone().run_action(action, claimant));
        }
        drop(claimants);
        if let Some(next) = next.filter(|next| self.timer.is_none_or(|(set, _)| *next < set)) {
            self.timer.map(|(_, timer)| context.cancel_future(timer));
            let timer = context.run_later(next.saturating_sub(now), |supervisor, context| {
                supervisor.timer = None;
                supervisor.run(context);
            });
            self.timer = Some((next, timer));
        }
        self.runtime.world().expect_timer(self.timer.map(|(due, _)| due));
    }
}

impl Actor for Supervisor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.add_stream(futures_util::stream::unfold(self.runtime.supervisor().clone(), |supervisor| async {
            supervisor.wakeup.notified().await;
            Some((SupervisorWakeup, supervisor))
        }));
    }

    /// Without the supervisor nothing is admitted and no deadline fires,
    /// so the server must stop reporting that it is ready.
    fn stopped(&mut self, _: &mut Context<Self>) {
        if self.runtime.is_ready() {
            tracing::error!("the supervisor stopped; restart the server");
            self.runtime.close();
        }
    }
}

impl StreamHandler<SupervisorWakeup> for Supervisor {
    fn handle(&mut self, _: SupervisorWakeup, context: &mut Context<Self>) {
        self.run(context);
    }
}
