//! The single entry point to the trees. The HTTP routes, the scenario runner and the simulator all call these methods.
//!
//! The methods check permissions, send commands to the trees, and deliver the outbox. The rules are in `root`.

mod acting;
mod claims;
mod doors;
mod engines;
mod jobs;
mod listing;
mod messages;
mod notices;
mod past;
mod reads;
mod reload;
mod restored;
mod retention;
mod retries;
mod rooms;
mod routines;
mod runs;
mod surface;
mod survey;
mod tokens;
mod tools;
mod turns;
mod waits;

use std::{
    collections::BTreeSet,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use actix::{Actor, ArbiterHandle};
pub(crate) use claims::Handover;
pub use engines::Checkpoint;
use futures_util::{StreamExt, stream};
pub(crate) use listing::{page, page_size, person_filter};
pub use past::TreeExport;
pub use retention::Retention;
use tokio::time::Instant;
use wardroom_core::{Draft, Fault, Fold, Result, lock, policy::Policy, world::World, write::Write};
use wardroom_schema::{
    AssignmentId, EffectId, Refusal, RootId, ThreadId, Timestamp,
    runtime::{BotLoad, EffectState, Event},
};
use wardroom_store::{Append, Journal, Store};
use wardroom_tree::{ActiveAssignment, Tree, TreeEnvironment, TreeTransaction};

use crate::{
    access::{Caller, IdempotencyKeys, ServerSecrets, Tokens},
    room::Rooms,
    shell::Registry,
    supervisor::{Supervisor, SupervisorHandle},
    unit::UnitRegistry,
};

/// No long poll waits longer than this, whatever it asks for.
pub const MAX_POLL_TIMEOUT: Duration = Duration::from_secs(300);
/// How many trees are awake at once during a sweep of all live trees.
const SWEEP_CONCURRENCY: usize = 256;

#[derive(Clone)]
pub struct Runtime(Arc<RuntimeInner>);

struct RuntimeInner {
    supervisor: Arc<SupervisorHandle>,
    trees: Registry<Tree>,
    unit_registry: UnitRegistry,
    /// Weak, because `Rooms` holds the runtime.
    rooms: OnceLock<Weak<Rooms>>,
    journal: Journal,
    noticed: Arc<crate::notifier::Notifier<Option<wardroom_schema::Person>>>,
    arbiter: ArbiterHandle,
    tokens: Tokens,
    idempotency_keys: IdempotencyKeys,
    ready: AtomicBool,
    allowances: engines::Allowances,
    thread_limiter: doors::ThreadLimiter,
    retry_lock: Arc<tokio::sync::Mutex<()>>,
    wait_locks: waits::WaitLocks,
    routines: routines::Routines,
    /// Held while the outbox is being delivered.
    outbox_lock: tokio::sync::Mutex<()>,
}

impl Runtime {
    /// Starts the supervisor on `arbiter`, where the trees' actors will run too. Nothing is dispatched before `boot`.
    pub fn new(
        arbiter: ArbiterHandle,
        journal: Journal,
        world: World,
        mut policy: Policy,
        secrets: ServerSecrets,
    ) -> Result<Self> {
        let store = journal.store().clone();
        policy.stopped_tokens = store.tokens_with_stopped_work()?.into_iter().collect();
        policy.forced = false;
        let supervisor = Arc::new(SupervisorHandle::new(world.clone(), policy));
        let (publisher, damage_listener) = (supervisor.clone(), supervisor.clone());
        store.on_damage(move |stream| damage_listener.release_damaged(stream));
        let noticed = Arc::<crate::notifier::Notifier<_>>::default();
        let readers = noticed.clone();
        journal.on_notice(move |person| {
            readers.notify(&Some(person));
            readers.notify(&None);
        });
        let runtime = Self(Arc::new(RuntimeInner {
            noticed,
            supervisor,
            trees: Registry::new(arbiter.clone(), journal.clone(), world.clone(), move |summary| {
                publisher.publish(summary)
            }),
            unit_registry: UnitRegistry::new(arbiter.clone(), journal.clone(), world.clone()),
            rooms: OnceLock::new(),
            journal,
            arbiter: arbiter.clone(),
            tokens: Tokens::new(secrets, store.clone(), world.clone())?,
            idempotency_keys: IdempotencyKeys::new(store, world),
            ready: AtomicBool::new(false),
            allowances: Default::default(),
            thread_limiter: Default::default(),
            retry_lock: Arc::default(),
            wait_locks: Default::default(),
            routines: Default::default(),
            outbox_lock: tokio::sync::Mutex::default(),
        }));
        let supervised = runtime.clone();
        Supervisor::start_in_arbiter(&arbiter, |_| Supervisor::new(supervised));
        Ok(runtime)
    }

    /// Reconciles every live tree and delivers the outbox, and only then dispatches. Returns the number of live trees.
    ///
    /// A tree that cannot be read is logged and left as it is, so that it does not keep the others from running.
    pub async fn boot(&self) -> Result<usize> {
        self.sign_out_stale_browsers().await?;
        let live = self.store().live_roots()?;
        let count = live.len();
        let mut trees = self.arm_waits()?;
        trees.extend(live);
        let backup = self.store().backup_taken_at()?;
        let reconcile = move |tx: &mut TreeTransaction| {
            if let Some(taken_at) = backup {
                tx.hold(taken_at);
            }
            tx.reconcile();
        };
        if let Some((_, fault)) = self.sweep(trees.into_iter().collect(), reconcile).await.into_iter().next() {
            return Err(fault);
        }
        match backup {
            Some(taken_at) => self.finish_restore(taken_at).await?,
            None => drop(self.deliver_outbox(None).await?),
        }
        self.plan_routines().await?;
        let policy = self.policy();
        self.supervisor().state().start_scheduling(self.world().monotonic(), &policy);
        self.0.ready.store(true, Ordering::SeqCst);
        self.arbiter().spawn(self.clone().run_routine_loop());
        self.supervisor().wake();
        Ok(count)
    }

    /// Ends every long poll, and stops being ready.
    pub fn close(&self) {
        self.0.ready.store(false, Ordering::SeqCst);
        self.supervisor().topics.close();
        self.0.noticed.close();
        self.unit_registry().close();
        lock(&self.supervisor().claimants).clear();
    }

    pub fn is_ready(&self) -> bool {
        self.0.ready.load(Ordering::SeqCst)
    }

    /// Succeeds if the runtime is ready and its disk takes writes.
    pub fn health(&self) -> Result<()> {
        if self.is_ready() { self.journal().health() } else { Err(Fault::Unavailable) }
    }

    /// Whether no assignment is live and the supervisor holds nothing.
    pub fn is_idle(&self) -> bool {
        self.supervisor().state().is_empty()
    }

    /// Has the supervisor look at the clocks now, as it would within a minute of the wall clock jumping.
    pub fn check_clocks(&self) {
        self.0.routines.wakeup.notify_one();
        self.supervisor().wake();
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.supervisor().policy()
    }

    pub fn world(&self) -> &World {
        &self.supervisor().world
    }

    pub fn journal(&self) -> &Journal {
        &self.0.journal
    }

    pub fn store(&self) -> &Store {
        self.0.journal.store()
    }

    pub fn arbiter(&self) -> &ArbiterHandle {
        &self.0.arbiter
    }

    pub fn tokens(&self) -> &Tokens {
        &self.0.tokens
    }

    pub fn idempotency_keys(&self) -> &IdempotencyKeys {
        &self.0.idempotency_keys
    }

    /// How many actors of each kind are awake.
    pub fn awake_actor_counts(&self) -> [(&'static str, usize); 3] {
        let rooms = self.rooms().map_or(0, |rooms| rooms.awake_count());
        [("root", self.0.trees.awake_count()), ("room", rooms), ("unit", self.unit_registry().shipments.awake_count())]
    }

    pub fn bot_loads(&self) -> Vec<BotLoad> {
        let policy = self.policy();
        self.supervisor().state().loads(&policy)
    }

    pub(crate) fn unit_registry(&self) -> &UnitRegistry {
        &self.0.unit_registry
    }

    pub(crate) fn attach_rooms(&self, rooms: &Arc<Rooms>) {
        self.0.rooms.set(Arc::downgrade(rooms)).ok();
    }

    fn rooms(&self) -> Result<Arc<Rooms>> {
        self.0.rooms.get().and_then(Weak::upgrade).ok_or(Fault::not_found("room"))
    }

    pub(crate) fn supervisor(&self) -> &Arc<SupervisorHandle> {
        &self.0.supervisor
    }

    /// Runs a command on a tree, under the policy in force when the command runs.
    fn decide<T, F>(&self, root: RootId, command: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let runtime = self.clone();
        self.0.trees.command(root, move |draft| runtime.run_transaction(draft, command))
    }

    fn create<T, F>(&self, first: Event, command: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let runtime = self.clone();
        self.0.trees.create(first.assignment_id.root, first, move |draft| runtime.run_transaction(draft, command))
    }

    fn run_transaction<T>(
        &self,
        draft: &mut Draft<Tree>,
        command: impl FnOnce(&mut TreeTransaction) -> Result<T>,
    ) -> Result<T> {
        let mut tx = TreeTransaction { draft, policy: &self.policy(), environment: self };
        let answer = command(&mut tx)?;
        tx.propagate();
        tx.notify_rooms();
        Ok(answer)
    }

    /// As `decide`, on an assignment that the caller owns. Anyone else's is reported as not found.
    async fn decide_as_owner<T, F>(&self, caller: &Caller, id: AssignmentId, command: F) -> Result<T>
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

    /// Commits `writes`, and then runs `after_commit` on the arbiter, so that it runs even if the caller is dropped.
    async fn write_then<F>(
        &self,
        writes: Vec<Write>,
        after_commit: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (done, committed) = tokio::sync::oneshot::channel();
        let runtime = self.clone();
        self.journal().submit(Append { extension: None, writes }, move |result| {
            runtime.arbiter().clone().spawn(async move {
                if result.is_ok() {
                    after_commit(runtime).await;
                }
                done.send(result).ok();
            });
        });
        committed.await.unwrap_or(Err(Fault::Unavailable))
    }

    /// Runs a command on many trees. Returns those on which it failed with a retryable fault.
    async fn sweep(
        &self,
        roots: Vec<RootId>,
        command: impl Fn(&mut TreeTransaction) + Copy + Send + 'static,
    ) -> Vec<(RootId, Fault)> {
        let run = |root| {
            let done = self.decide(root, move |tx| {
                command(tx);
                Ok(())
            });
            async move { (root, done.await) }
        };
        let mut results = stream::iter(roots).map(run).buffered(SWEEP_CONCURRENCY);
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

    /// Checks all live work against the policy. The sweep runs on the arbiter, so it finishes even if the caller is
    /// dropped.
    async fn revalidate(&self) {
        let (swept, done) = tokio::sync::oneshot::channel::<()>();
        let runtime = self.clone();
        self.arbiter().spawn(async move {
            // The supervisor does not yet know of work that was accepted under the old policy and is still being
            // committed.
            let mut live: BTreeSet<_> = runtime.0.trees.awake_ids().into_iter().collect();
            live.extend(runtime.supervisor().state().live_roots());
            // A wait that this misses is checked against the policy when it fires.
            live.extend(runtime.store().open_waits().into_iter().flatten().map(|wait| wait.id.root));
            let failed = runtime.sweep(live.into_iter().collect(), |tx| tx.revalidate()).await;
            drop(swept);
            for (root, _) in failed {
                runtime.retry_until_committed(root, |tx| tx.revalidate()).await;
            }
        });
        done.await.ok();
    }
}

impl TreeEnvironment for Runtime {
    fn new_root_id(&self) -> RootId {
        RootId(self.world().id())
    }

    fn active_in_thread(&self, thread: ThreadId) -> Vec<ActiveAssignment> {
        self.supervisor().state().active_in_thread(thread)
    }

    fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool {
        self.supervisor().state().waits_on(waiter, on)
    }

    fn effect_state(&self, effect: EffectId) -> EffectState {
        self.store().effect_state(effect).ok().flatten().unwrap_or(EffectState::Uncertain)
    }

    fn retried_by(&self, failed: AssignmentId) -> Option<AssignmentId> {
        self.store().retried_by(failed).ok().flatten()
    }

    fn downtime_between(&self, from: Timestamp, until: Timestamp) -> Duration {
        self.world().downtime_between(from, until)
    }
}

/// Converts a request's `wait` in seconds to a duration of at most `MAX_POLL_TIMEOUT`.
pub fn poll_timeout(wait: Option<f64>) -> Result<Duration, Refusal> {
    let seconds = wait.unwrap_or(0.0);
    if seconds.is_nan() || seconds < 0.0 {
        return Err(Refusal::invalid("wait is a number of seconds, 0 or more"));
    }
    Ok(Duration::from_secs_f64(seconds.min(MAX_POLL_TIMEOUT.as_secs_f64())))
}

/// Maps a missing tree to a missing `what`, so that the refusal is the same as for someone else's `what`.
fn not_found_as(what: &'static str) -> impl Fn(Fault) -> Fault {
    move |fault| if fault == Fault::not_found(Tree::NOUN) { Fault::not_found(what) } else { fault }
}

fn poll_deadline(wait: Option<f64>) -> Result<Instant, Refusal> {
    Ok(Instant::now() + poll_timeout(wait)?)
}
