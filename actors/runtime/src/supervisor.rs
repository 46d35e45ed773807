//! The actor around `SupervisorState`: it wakes on a commit or at the next deadline,
//! and starts the actions that are due.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use actix::{Actor, AsyncContext, Context, SpawnHandle, StreamHandler};
use tokio::sync::{Notify, oneshot};
use wardroom_admission::{Action, Board, ClaimId};
use wardroom_core::{Result, lock, policy::Policy, world::World};
use wardroom_schema::{AssignmentId, Person, RootId, TokenId, runtime::Origin};
use wardroom_tree::News;

use crate::{
    access::Once,
    notifier::Notifier,
    runtime::{Handover, Runtime},
};

/// What a long poll waits on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Any event of a tree.
    Tree(RootId),
    /// An assignment ending, parking or having a card decided.
    Assignment(AssignmentId),
    Inbox(Person, String),
}

impl Topic {
    pub fn inbox(reader: &Origin) -> Self {
        Self::Inbox(reader.person.clone(), reader.outsider().into())
    }
}

pub struct Claimant {
    pub worker: Option<TokenId>,
    pub once: Once,
    pub answer: oneshot::Sender<Result<Handover>>,
}

/// What the supervisor shares with the trees and the API. They access its state directly, but only it runs actions.
pub struct Hub {
    pub world: World,
    pub topics: Notifier<Topic>,
    pub claimants: Mutex<BTreeMap<ClaimId, Claimant>>,
    policy: Mutex<Arc<Policy>>,
    board: Mutex<Board>,
    poked: Notify,
}

impl Hub {
    pub fn new(world: World, policy: Policy) -> Self {
        let policy = Mutex::new(Arc::new(policy));
        Self {
            world,
            topics: Notifier::default(),
            claimants: Mutex::default(),
            policy,
            board: Mutex::default(),
            poked: Notify::new(),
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
        self.board().policy_changed();
        self.poke();
        differs
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    /// Wakes the supervisor. Calls made before it next runs are merged, so a batch of commits is admitted as a batch.
    pub fn poke(&self) {
        self.poked.notify_one();
    }

    /// Frees the slots, threads and resources of a stream that was found damaged, if it is a tree.
    pub fn release_damaged(&self, stream: &str) {
        if let Ok(root) = stream.parse() {
            self.board().forget_tree(root);
            self.poke();
            self.topics.notify(&Topic::Tree(root));
            self.topics.notify(&Topic::Assignment(root.assignment()));
        }
    }

    pub fn publish(&self, news: News) {
        let notable =
            news.standings.iter().filter(|standing| standing.notable).map(|standing| Topic::Assignment(standing.id));
        let topics: Vec<_> =
            notable.chain([Topic::Tree(news.root)]).chain(news.reader.as_ref().map(Topic::inbox)).collect();
        let policy = self.policy();
        self.board().hear(news, self.world.monotonic(), &policy);
        self.poke();
        for topic in &topics {
            self.topics.notify(topic);
        }
    }
}

pub struct Supervisor {
    runtime: Runtime,
    timer: Option<(Duration, SpawnHandle)>,
}

struct Poked;

impl Supervisor {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, timer: None }
    }

    fn run(&mut self, context: &mut Context<Self>) {
        let hub = self.runtime.hub();
        let now = hub.world.monotonic();
        let policy = hub.policy();
        let mut claimants = lock(&hub.claimants);
        let (actions, next) = hub.board().poll(now, hub.world.now(), &policy);
        for action in actions {
            // Taken under the same lock as the poll, so that a claim is either withdrawn or served.
            let claimant = if let Action::Dispatch(claim, _) = &action { claimants.remove(claim) } else { None };
            actix::spawn(self.runtime.clone().act(action, claimant));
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
        context.add_stream(futures_util::stream::unfold(self.runtime.hub().clone(), |hub| async {
            hub.poked.notified().await;
            Some((Poked, hub))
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

impl StreamHandler<Poked> for Supervisor {
    fn handle(&mut self, _: Poked, context: &mut Context<Self>) {
        self.run(context);
    }
}
