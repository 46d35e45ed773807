//! Boots the simulated server again after each crash, and gives it a disk that injects faults.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    pin::pin,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use futures_util::future::{Either, select};
use tokio::{sync::Notify, time::Instant};
use wardroom_core::Result;
use wardroom_runtime::Services;
use wardroom_schema::AssignmentId;
use wardroom_store::Writer;

use super::{InjectedFault, Sim};
use crate::rig::{EPOCH, Rig, VirtualSource};

/// Far more commits than any run needs. A run that reaches this is looping.
const MAX_COMMITS: u32 = 10_000;

#[derive(Default)]
pub struct SimServer {
    current: RefCell<Option<(Services, Arc<VirtualSource>)>>,
    /// Set at the instant of a crash. Tasks that run before they are dropped can neither commit nor answer.
    crashed: Cell<bool>,
    crash: Notify,
    /// The assignments whose turns the next boot cuts at once, as it does those of the server's own engines.
    pub dead_workers: RefCell<BTreeSet<AssignmentId>>,
    commits: Cell<u32>,
    /// How far the wall clock has been set back, in all.
    set_back: Cell<i64>,
}

impl SimServer {
    pub fn services(&self) -> Services {
        self.current.borrow().as_ref().expect("clients run only while a server does").0.clone()
    }

    /// Brings the wall clock past every time that it has shown, so that no wait is still hours away.
    pub fn correct_clock(&self) {
        self.jump(self.set_back.take());
        self.services().check_clocks();
    }

    pub fn jump(&self, millis: i64) {
        self.set_back.update(|total| total - millis.min(0));
        if let Some((_, source)) = &*self.current.borrow() {
            source.jump(millis);
        }
    }

    pub fn crash(&self) {
        self.crashed.set(true);
        self.crash.notify_waiters();
    }

    pub fn has_crashed(&self) -> bool {
        self.crashed.get()
    }
}

impl Sim {
    /// Asks the server to stop. It drains for up to this many milliseconds.
    pub fn stop_server(self: &Rc<Self>, drain_ms: u64) {
        let (sim, services) = (self.clone(), self.server.services());
        actix::spawn(async move {
            services.drain().await;
            tokio::time::sleep(Duration::from_millis(sim.dice.between(0, drain_ms))).await;
            sim.server.crash();
        });
    }

    /// Has none, some or all of the running turns die with the server. Their workers may still call, and are refused.
    fn lose_workers(&self) {
        let percent = self.dice.one_of(&[0, 50, 100]);
        let observer = self.observer.borrow();
        let lost = observer.nodes().filter(|node| node.turn().is_some() && self.dice.chance(percent));
        self.server.dead_workers.borrow_mut().extend(lost.map(|node| node.id));
    }
}

/// Boots one server after another until `clients` is done. They keep their state through every crash.
pub fn serve(sim: &Rc<Sim>, clients: impl Future<Output = ()>) -> Result<()> {
    let server = &sim.server;
    let mut clients = pin!(clients);
    let mut now = EPOCH;
    while server.commits.get() < MAX_COMMITS {
        let policy = sim.read_config();
        sim.observer.borrow_mut().record_policy(&policy);
        let rig =
            Rig::new(&sim.memory, policy, now, sim.dice.between(0, u64::MAX), |writer| disk(sim.clone(), writer))?;
        server.current.replace(Some((rig.services.clone(), rig.source.clone())));
        server.crashed.set(false);
        let life = async {
            let dead_workers = server.dead_workers.borrow().clone();
            rig.services.boot_without(dead_workers).await?;
            server.dead_workers.take();
            clients.as_mut().await;
            Ok(())
        };
        let ended: Option<Result<()>> = match rig.run(select(pin!(server.crash.notified()), pin!(life))) {
            Either::Left(_) => None,
            Either::Right((ended, _)) => Some(ended),
        };
        now = rig.now() + Duration::from_millis(sim.dice.one_of(&[1, 500, 5_000, 600_000]));
        server.crashed.set(true);
        server.current.take();
        // A server that cannot commit its reconciliation exits, and is started again.
        if let Some(ended) = ended.filter(|ended| !ended.as_ref().is_err_and(|fault| fault.is_retryable())) {
            return ended;
        }
        sim.lose_workers();
    }
    sim.record_violation(format!("the run made {MAX_COMMITS} commits without ending"));
    Ok(())
}

async fn disk(sim: Rc<Sim>, mut writer: Writer) {
    let server = &sim.server;
    loop {
        let idle_from = Instant::now();
        let most = if sim.should_inject(InjectedFault::SplitBatch) { 1 } else { usize::MAX };
        let Some(batch) = writer.next_batch(most).await else { return };
        // The clock moves only when every task sleeps, so nothing was then between its decision and its commit.
        if Instant::now() > idle_from {
            sim.observer.borrow_mut().record_idle();
        }
        if sim.should_inject(InjectedFault::SlowCommit) {
            tokio::time::sleep(Duration::from_millis(sim.dice.between(1, 120))).await;
        }
        let booting = || {
            !server.has_crashed()
                && !server.services().context.is_ready()
                && sim.should_inject(InjectedFault::CrashDuringBoot)
        };
        if server.has_crashed() || booting() || sim.should_inject(InjectedFault::CrashBeforeCommit) {
            break;
        }
        if sim.should_inject(InjectedFault::FailedCommit) {
            batch.fail("the simulated disk failed");
            continue;
        }
        writer.commit(batch);
        let read = sim.observer.borrow_mut().read_commit();
        read.and_then(|()| sim.maybe_harm_a_snapshot()).unwrap_or_else(|fault| sim.record_violation(fault.to_string()));
        server.commits.update(|commits| commits + 1);
        if server.commits.get() >= MAX_COMMITS || sim.should_inject(InjectedFault::CrashAfterCommit) {
            break;
        }
    }
    server.crash();
    std::future::pending().await
}
