//! What every service needs: the store, the clock, the policy, the tokens and the supervisor.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use actix::ArbiterHandle;
use dashmap::DashSet;
use tokio::sync::{oneshot, watch};
use wardroom_core::{Fault, Result, policy::Policy, world::World, write::Write};
use wardroom_schema::{Person, Refusal, TokenId};
use wardroom_store::{Append, Journal, Store};

use crate::{
    access::{IdempotencyKeys, ServerSecrets, Tokens},
    long_texts::LongTexts,
    read_threads::ReadThreads,
    search::Indexer,
    spend_reservations::SpendReservations,
    supervisor::SupervisorHandle,
};

/// Several, so that a few long streams without snapshots keep no other from waking.
const WAKING_THREADS: usize = 8;
/// Each may hold a whole tree.
const PAST_THREADS: usize = 4;

/// A stream with fewer bytes of events than this since its snapshot wakes quickly enough. Most trees end sooner.
const DEFAULT_SNAPSHOT_SPACING: usize = 32 << 10;

#[derive(Clone)]
pub struct RuntimeContext(Arc<ContextParts>);

struct ContextParts {
    arbiter: ArbiterHandle,
    journal: Journal,
    world: World,
    supervisor: Arc<SupervisorHandle>,
    tokens: Tokens,
    idempotency_keys: IdempotencyKeys,
    indexer: Indexer,
    long_texts: LongTexts,
    waking_threads: ReadThreads,
    past_threads: ReadThreads,
    snapshot_spacing: AtomicUsize,
    being_erased: DashSet<Person>,
    spend_reservations: SpendReservations,
    ready: AtomicBool,
    draining: watch::Sender<bool>,
}

impl RuntimeContext {
    pub(crate) fn new(
        arbiter: ArbiterHandle,
        journal: Journal,
        world: World,
        mut policy: Policy,
        secrets: ServerSecrets,
    ) -> Result<Self> {
        let store = journal.store().clone();
        policy.stopped_tokens = store.tokens().issued()?.with_stopped_work.into_iter().collect();
        policy.forced = false;
        Ok(Self(Arc::new(ContextParts {
            arbiter,
            indexer: Indexer::new(journal.clone()),
            journal,
            supervisor: Arc::new(SupervisorHandle::new(world.clone(), policy)),
            tokens: Tokens::new(secrets, store.clone(), world.clone())?,
            long_texts: LongTexts::new(store.clone()),
            waking_threads: ReadThreads::new(store.clone(), WAKING_THREADS),
            past_threads: ReadThreads::new(store.clone(), PAST_THREADS),
            snapshot_spacing: DEFAULT_SNAPSHOT_SPACING.into(),
            being_erased: store.people().being_erased()?.into_iter().collect(),
            spend_reservations: SpendReservations::default(),
            idempotency_keys: IdempotencyKeys::new(store, world.clone()),
            world,
            ready: AtomicBool::new(false),
            draining: watch::Sender::new(false),
        })))
    }

    pub(crate) fn set_ready(&self, ready: bool) {
        self.0.ready.store(ready, Ordering::SeqCst);
    }

    /// Whether the server has booted, and has not closed.
    pub fn is_ready(&self) -> bool {
        self.0.ready.load(Ordering::SeqCst)
    }

    pub(crate) fn set_draining(&self) {
        self.0.draining.send_replace(true);
    }

    /// Resolves once the server has been asked to stop. It still answers requests, until it closes.
    pub async fn draining(&self) {
        self.0.draining.subscribe().wait_for(|draining| *draining).await.ok();
    }

    /// Whether the server is ready, and has not been asked to stop.
    pub fn takes_up_work(&self) -> bool {
        self.is_ready() && !*self.0.draining.borrow()
    }

    /// Succeeds if the runtime takes up work and its disk takes writes.
    pub fn health(&self) -> Result<()> {
        if self.takes_up_work() { self.journal().health() } else { Err(Fault::Unavailable) }
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.supervisor().policy()
    }

    pub fn world(&self) -> &World {
        &self.0.world
    }

    pub fn journal(&self) -> &Journal {
        &self.0.journal
    }

    pub fn store(&self) -> &Store {
        self.0.journal.store()
    }

    /// The thread on which all actors run.
    pub(crate) fn arbiter(&self) -> &ArbiterHandle {
        &self.0.arbiter
    }

    pub fn indexer(&self) -> &Indexer {
        &self.0.indexer
    }

    pub fn long_texts(&self) -> &LongTexts {
        &self.0.long_texts
    }

    /// Where sleeping actors' states are read, and snapshots are encoded.
    pub(crate) fn waking_threads(&self) -> &ReadThreads {
        &self.0.waking_threads
    }

    /// Where past states are folded, so that those reads never delay a wake.
    pub(crate) fn past_threads(&self) -> &ReadThreads {
        &self.0.past_threads
    }

    /// How many bytes of events a stream may gain before it is worth a new snapshot.
    pub(crate) fn snapshot_spacing(&self) -> usize {
        self.0.snapshot_spacing.load(Ordering::Relaxed)
    }

    /// Scenarios and the simulator lower it, so that their short streams wake from snapshots too.
    pub fn set_snapshot_spacing(&self, bytes: usize) {
        self.0.snapshot_spacing.store(bytes, Ordering::Relaxed);
    }

    pub(crate) fn set_being_erased(&self, person: &Person, is_being_erased: bool) {
        if is_being_erased {
            self.0.being_erased.insert(person.clone());
        } else {
            self.0.being_erased.remove(person);
        }
    }

    /// Refuses to store something new for a person who is being erased, or under a token that was erased while its
    /// request was on its way. Call it within the actor's command, where there is one.
    pub(crate) fn check_not_erased(&self, person: &Person, token: Option<TokenId>) -> Result<(), Refusal> {
        if self.0.being_erased.contains(person) {
            return Err(Refusal::BeingErased);
        }
        if token.is_some_and(|token| self.policy().stopped_tokens.contains(&token)) {
            return Err(Refusal::not_allowed("this token was revoked"));
        }
        Ok(())
    }

    pub(crate) fn spend_reservations(&self) -> &SpendReservations {
        &self.0.spend_reservations
    }

    pub fn tokens(&self) -> &Tokens {
        &self.0.tokens
    }

    pub fn idempotency_keys(&self) -> &IdempotencyKeys {
        &self.0.idempotency_keys
    }

    pub(crate) fn supervisor(&self) -> &Arc<SupervisorHandle> {
        &self.0.supervisor
    }

    /// Commits `writes`, and then runs `after_commit` on the arbiter, so that it runs even if the caller is dropped.
    pub(crate) async fn write_then(
        &self,
        writes: Vec<Write>,
        after_commit: impl Future<Output = ()> + Send + 'static,
    ) -> Result<()> {
        let (done, committed) = oneshot::channel();
        let arbiter = self.arbiter().clone();
        self.journal().submit(Append { extension: None, writes }, move |result| {
            arbiter.spawn(async move {
                if result.is_ok() {
                    after_commit.await;
                }
                done.send(result).ok();
            });
        });
        committed.await.unwrap_or(Err(Fault::Unavailable))
    }
}
