//! The simulator's runs of units: people ship work to a forge that misbehaves, on the same server, disk and network.

mod audit;
mod bots;
mod forge_faults;
mod operator;
mod people;

use std::{cell::Cell, pin::pin, rc::Rc};

pub use audit::unreached;
use forge_faults::RandomForgeBehavior;
use futures_util::future::{join, join_all, join3, select};
use tokio::sync::oneshot;
use wardroom_core::{
    Result,
    policy::{Bot, Limits, Policy},
};
use wardroom_runtime::{Services, access::Caller, units::UnitService};
use wardroom_schema::{
    time::Period,
    token::Grant,
    unit::{MergeMethod, UnitQuery, UnitRecord, UnitState},
};

use super::{
    Dice, SeedRun, Sim,
    network::{CallError, MAX_REQUEST_DELAY_MS},
    seed_config,
    seed_config::PEOPLE,
};
use crate::{
    forge::{self, CODER, MemoryForge, REVIEWER},
    rig::shipments,
    whole::whole,
};

const WORKERS: usize = 3;
/// How many times the calm answers what waits on people, five seconds apart, before what is left counts as stuck.
const MAX_CALM_ROUNDS: u32 = 200;
/// A lease that outlasts the storm and a unit's work, and runs out within the calm.
const MEDIUM_LEASE: Period = Period::seconds(300);
/// One day, which is the default lease.
const DAY_MS: i64 = 24 * 3_600_000;

/// What the clients of one run share.
struct UnitSim {
    sim: Rc<Sim>,
    forge: MemoryForge,
}

pub fn run(seed: u64) -> Result<SeedRun> {
    let sim = Sim::new(seed, policy)?;
    let unit_sim = UnitSim { forge: MemoryForge::new(Rc::new(RandomForgeBehavior::draw(&sim))), sim: sim.clone() };
    let mut run =
        sim.run(seed, unit_sim.run_clients(), || unit_sim.audit().unwrap_or_else(|fault| vec![fault.to_string()]));
    run.log.extend(shipments(&sim.memory.store())?.into_iter().flat_map(|(_, links)| links));
    Ok(run)
}

fn policy(dice: &Dice) -> Policy {
    let bot = |name: &str| (name.into(), Bot { slots: dice.between(1, 3) as u32, ..Bot::default() });
    let limits = seed_config::without_timeouts(&Limits::default());
    let mut policy = Policy { limits, bots: [CODER, REVIEWER].map(bot).into(), ..Policy::default() };
    forge::configure(&mut policy);
    if let Some(ship) = &mut policy.ship {
        ship.checks_grace = Period::seconds(dice.one_of(&[1, 5]));
    }
    policy
}

impl UnitSim {
    async fn run_clients(&self) {
        let sim = &self.sim;
        let people = issue_tokens(&sim.server.services()).await.expect("nothing fails before the storm");
        self.forge.state().write_file(people::PLAN, people::some_plan(&sim.dice));
        self.forge.state().merge_rules.methods.retain(|method| *method == MergeMethod::Squash || sim.dice.chance(50));
        sim.in_storm.set(true);
        let workers = join_all((0..WORKERS).map(|_| self.run_worker()));
        let users = async {
            self.storm(&people).await;
            sim.in_storm.set(false);
            while !sim.sleep(2 * MAX_REQUEST_DELAY_MS).await {}
            sim.server.correct_clock();
            self.calm().await;
            if sim.dice.chance(50) {
                self.issues_the_plan_again().await;
                self.calm().await;
            }
        };
        select(pin!(users), pin!(join(self.run_drivers(), workers))).await;
    }

    /// Runs the units' drivers, and starts them again after each crash.
    async fn run_drivers(&self) {
        loop {
            let units = self.units();
            let (end, ended) = oneshot::channel();
            actix::spawn(async move { end.send(units.run().await) });
            if let Ok(ended) = ended.await {
                return self.sim.record_violation(format!("the drivers stopped in a live server: {ended:?}"));
            }
        }
    }

    async fn storm(&self, people: &[Caller]) {
        let sim = &self.sim;
        let busy = Cell::new(true);
        // The first person has two windows open, so that their own requests race.
        let windows = [&people[0], &people[0], &people[1]].map(|person| self.person_acts(person));
        let users = async {
            join_all(windows).await;
            sim.sleep_up_to(4000).await;
            busy.set(false);
        };
        let operator = async {
            while busy.get() {
                sim.sleep_up_to(3000).await;
                self.operator_acts(people).await;
                self.check_owners(&self.live_units());
            }
        };
        let others = async {
            while busy.get() {
                sim.sleep_up_to(3000).await;
                self.someone_acts();
            }
        };
        join3(users, operator, others).await;
    }

    async fn calm(&self) {
        let sim = &self.sim;
        for _ in 0..MAX_CALM_ROUNDS {
            while self.forge.state().land_held_write() {}
            let services = sim.server.services();
            let live = self.live_units();
            self.check_owners(&live);
            let is_clear = services.is_idle() && services.context.store().outbox().is_empty() == Ok(true);
            if is_clear && live.is_empty() {
                return;
            }
            self.resolves_uncertain_calls().await;
            // The clock steps by a whole default lease, which must end no unit.
            let waiting = [UnitState::Idle, UnitState::Waiting, UnitState::Sequencing];
            if !live.is_empty() && live.iter().all(|unit| waiting.contains(&unit.state)) && sim.dice.chance(50) {
                sim.server.jump(DAY_MS);
            }
            // Nobody answers a unit whose lease will soon end it.
            let soon = services.context.world().now() + MEDIUM_LEASE.0;
            for unit in live.iter().filter(|unit| unit.deadline > Some(soon)) {
                self.wakes(&Caller::Operator, unit).await;
            }
            sim.sleep(5000).await;
        }
        let live: Vec<_> = self.live_units().iter().map(|unit| (unit.id, unit.state)).collect();
        sim.record_violation(format!("the faults stopped, and the server never came to rest; still live: {live:?}"));
    }

    fn units(&self) -> UnitService<MemoryForge> {
        self.sim.server.services().unit_service(self.forge.clone())
    }

    /// The units' committed records.
    fn records(&self, state: Option<UnitState>) -> Vec<UnitRecord> {
        let query = UnitQuery { state, limit: Some(500), ..UnitQuery::default() };
        let page = self.units().list(&Caller::Operator, query);
        page.and_then(|page| whole(&self.sim.server.services(), &page.units)).expect("a database in memory can be read")
    }

    fn live_units(&self) -> Vec<UnitRecord> {
        self.records(None).into_iter().filter(|unit| unit.state != UnitState::Ended).collect()
    }

    /// Sends a request to the units over the simulated network.
    async fn call_units<T: std::fmt::Debug + 'static>(
        &self,
        request: impl AsyncFn(UnitService<MemoryForge>) -> Result<T> + 'static,
    ) -> Result<T, CallError> {
        let forge = self.forge.clone();
        self.sim.call(async move |services: &Services| request(services.unit_service(forge.clone())).await).await
    }
}

async fn issue_tokens(services: &Services) -> Result<Vec<Caller>> {
    let mint = |name: &str| {
        let grant = Grant::person(name.into());
        let (id, write) = services.context.tokens().mint(grant.clone(), name);
        (Caller::Stored { id, grant }, write)
    };
    let (people, writes): (Vec<_>, Vec<_>) = PEOPLE.into_iter().map(mint).unzip();
    services.context.journal().write(writes).await.map(|()| people)
}
