//! One server process, from boot to crash: the real runtime on one thread, a paused clock and a database in memory.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use actix::{Arbiter, System, SystemRunner};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tokio::time::Instant;
use wardroom_core::{
    Log, Result,
    policy::Policy,
    world::{World, WorldSource},
};
use wardroom_runtime::{Services, access::ServerSecrets};
use wardroom_schema::{ShipmentId, Timestamp, chain::Link};
use wardroom_store::{Journal, MemoryDatabase, Store, Writer};

/// Where virtual time begins: 2030-01-01T00:00:00Z.
pub const EPOCH: Timestamp = Timestamp(1_893_456_000_000);

/// Time that passes only when every task waits for it, and randomness that follows from a seed.
pub struct VirtualSource {
    started: Instant,
    wall_at_start: AtomicI64,
    random: Mutex<Xoshiro256PlusPlus>,
}

impl VirtualSource {
    /// Moves the wall clock alone, as when a laptop wakes or the time is corrected.
    pub fn jump(&self, millis: i64) {
        self.wall_at_start.fetch_add(millis, Ordering::Relaxed);
    }
}

impl WorldSource for VirtualSource {
    fn now(&self) -> Timestamp {
        Timestamp(self.wall_at_start.load(Ordering::Relaxed)) + self.monotonic()
    }

    fn monotonic(&self) -> Duration {
        self.started.elapsed()
    }

    fn random(&self) -> [u8; 32] {
        self.random.lock().expect("the generator does not panic").random()
    }
}

/// A server under test. Dropping it is a crash: whatever was not committed is lost. Its clock can be read only inside
/// `run`.
pub struct Rig {
    pub services: Services,
    pub source: Arc<VirtualSource>,
    system: SystemGuard,
}

/// Drops the actix system inside its tokio context. actix polls an actor once more as it drops it, and the actor may
/// then set a timer, which needs that context.
struct SystemGuard(Option<SystemRunner>);

impl Drop for SystemGuard {
    fn drop(&mut self) {
        let Some(system) = self.0.take() else { return };
        let handle = system.runtime().tokio_runtime().handle().clone();
        let _context = handle.enter();
        drop(system);
    }
}

impl Drop for Rig {
    /// Closes the runtime first, since a supervisor that stops while the server is still ready logs that as a bug.
    fn drop(&mut self) {
        self.services.close();
    }
}

impl Rig {
    /// Creates a server that has not booted yet. `disk` is given the journal's writer, and decides when and if to
    /// commit.
    ///
    /// Each boot on the same database needs its own `seed`, since ids are drawn from it.
    pub fn new<F>(
        memory: &MemoryDatabase,
        policy: Policy,
        now: Timestamp,
        seed: u64,
        disk: impl FnOnce(Writer) -> F,
    ) -> Result<Self>
    where
        F: Future<Output = ()> + 'static,
    {
        let paused = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let system = System::with_tokio_rt(|| paused().expect("a runtime without I/O needs nothing of the system"));
        let (services, source) = system.block_on(async {
            let random = Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed));
            let source = Arc::new(VirtualSource { started: Instant::now(), wall_at_start: now.0.into(), random });
            let (journal, writer) = Journal::with_manual_writer(memory);
            actix::spawn(disk(writer));
            let secrets = ServerSecrets { operator: "operator".into(), turn_key: "turn key".into() };
            Services::new(Arbiter::current(), journal, World::new(source.clone()), policy, secrets)
                .map(|services| (services, source))
        })?;
        services.context.set_snapshot_spacing(0);
        Ok(Self { services, source, system: SystemGuard(Some(system)) })
    }

    /// Runs the server until `task` is done. The clock moves on only while every task sleeps.
    pub fn run<T>(&self, task: impl Future<Output = T>) -> T {
        self.system.0.as_ref().expect("it is there until the rig is dropped").block_on(task)
    }

    pub fn now(&self) -> Timestamp {
        self.run(async { self.source.now() })
    }

    /// Advances the clock by this much, running everything that falls due.
    pub fn advance(&self, by: Duration) {
        self.run(async { tokio::time::sleep(by).await });
    }
}

/// A disk that commits everything, at once.
pub async fn reliable_disk(mut writer: Writer) {
    while let Some(batch) = writer.next_batch(usize::MAX).await {
        writer.commit(batch);
    }
}

/// Every shipment's events with their long texts whole, oldest shipment first.
pub fn shipments(store: &Store) -> Result<Vec<(ShipmentId, Vec<Link>)>> {
    let ids =
        store.audit().stream_ids("", u32::MAX)?.into_iter().filter_map(|stream| stream.parse::<ShipmentId>().ok());
    let whole_links = |id: ShipmentId| {
        let links = store.audit().unchecked_links(Log::Units, &id.to_string())?;
        Ok((id, links.into_iter().map(|link| store.bodies().whole_link(link)).collect::<Result<_>>()?))
    };
    ids.map(whole_links).collect()
}
