//! The simulator: one seed drives people, workers and external runtimes against the real actors, through a storm of
//! faults. Then the faults stop, and all work must end. `docs/simulator.md` says what is checked.

mod clients;
pub mod dice;
mod error_capture;
mod network;
mod observer;
mod seed_config;
mod server;
mod snapshots;
mod step_cuts;
mod tally;
#[cfg(test)]
mod tests;
pub mod units;

use std::{
    cell::{Cell, RefCell},
    fmt,
    rc::Rc,
};

use dice::Dice;
use observer::Observer;
use seed_config::{FaultRates, InjectedFault};
use server::SimServer;
pub use tally::Tally;
use wardroom_core::{Result, policy::Policy};
use wardroom_runtime::verify::verify;
use wardroom_schema::chain::Link;
use wardroom_store::MemoryDatabase;

/// The result of one seed. The same seed gives the same run.
pub struct SeedRun {
    pub seed: u64,
    pub violations: Vec<String>,
    pub tally: Tally,
    /// The events of all trees, in the order of their commits. Those of any units follow, a shipment at a time.
    pub log: Vec<Link>,
}

impl fmt::Display for SeedRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} {}", self.seed, if self.violations.is_empty() { "passed" } else { "failed:" })?;
        self.violations.iter().try_for_each(|violation| write!(f, "\n  {violation}"))
    }
}

/// All that outlives a crash: the database, the configuration file, and the world around the server.
struct Sim {
    dice: Dice,
    fault_rates: FaultRates,
    in_storm: Cell<bool>,
    memory: MemoryDatabase,
    policy: RefCell<Policy>,
    /// Whether the configuration file is momentarily empty, as when an editor saves it.
    config_is_empty: Cell<bool>,
    server: SimServer,
    observer: RefCell<Observer>,
    /// How many more times a turn may make further work, so that a run ends.
    work_budget: Cell<u32>,
    serial: Cell<u32>,
    /// The percentage of claims whose workers record their steps.
    steps_share: u64,
}

pub fn run(seed: u64) -> Result<SeedRun> {
    let sim = Sim::new(seed, seed_config::initial_policy)?;
    Ok(sim.run(seed, clients::run_clients(&sim), Vec::new))
}

impl Sim {
    fn new(seed: u64, policy: fn(&Dice) -> Policy) -> Result<Rc<Self>> {
        let dice = Dice::new(seed);
        let memory = MemoryDatabase::new()?;
        Ok(Rc::new(Self {
            fault_rates: FaultRates::draw(&dice),
            in_storm: Cell::new(false),
            policy: RefCell::new(policy(&dice)),
            config_is_empty: Cell::new(false),
            server: SimServer::default(),
            observer: RefCell::new(Observer::new(memory.store())),
            work_budget: Cell::new(dice.between(4, 16) as u32),
            serial: Cell::new(0),
            steps_share: dice.one_of(&[0, 70, 100]),
            dice,
            memory,
        }))
    }

    /// Serves the clients until they are done, and checks what is left. `audit` adds problems of its own.
    fn run(
        self: &Rc<Self>,
        seed: u64,
        clients: impl Future<Output = ()>,
        audit: impl FnOnce() -> Vec<String>,
    ) -> SeedRun {
        let mut violations = error_capture::capture_errors(|| {
            server::serve(self, clients)?;
            self.observer.borrow_mut().check_final_state()?;
            self.drop_damaged_snapshots()?;
            #[cfg(test)]
            crate::snapshot_checks::check_snapshots(&self.memory.store(), 5);
            Ok([audit(), verify(&self.memory.store())?.problems].concat())
        });
        let mut observer = self.observer.borrow_mut();
        violations.append(&mut observer.violations);
        SeedRun { seed, violations, tally: std::mem::take(&mut observer.tally), log: std::mem::take(&mut observer.log) }
    }

    /// What a server that reads the configuration file now finds there.
    fn read_config(&self) -> Policy {
        if self.config_is_empty.get() { Policy::default() } else { self.policy.borrow().clone() }
    }

    /// Decides whether to inject this fault at this point, and counts it if so.
    fn should_inject(&self, injected_fault: InjectedFault) -> bool {
        let happens = self.in_storm.get() && self.dice.chance(self.fault_rates.rate(injected_fault));
        if happens {
            self.count("fault", injected_fault.name());
        }
        happens
    }

    fn count(&self, group: &'static str, name: &str) {
        self.observer.borrow_mut().tally.count(group, name);
    }

    fn record_violation(&self, what: String) {
        self.observer.borrow_mut().violations.push(what);
    }

    fn spend_work_budget(&self) -> bool {
        self.work_budget.replace(self.work_budget.get().saturating_sub(1)) > 0
    }

    /// A number that no other request of this run has.
    fn next_serial(&self) -> u32 {
        self.serial.replace(self.serial.get() + 1)
    }
}
