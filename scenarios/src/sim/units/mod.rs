//! The simulator's runs of units: people ship work to a forge that misbehaves, on the same server, disk and network.

mod audit;
mod bots;
mod climate;
mod operator;
mod people;

use std::{cell::Cell, pin::pin, rc::Rc};

pub use audit::unreached;
use climate::Climate;
use futures_util::future::{join, join_all, join3, select};
use tokio::sync::oneshot;
use wardroom_core::{
    Result,
    policy::{Bot, Limits, Policy},
};
use wardroom_runtime::{access::Caller, runtime::Runtime, unit::Units};
use wardroom_schema::{
    time::Period,
    token::Grant,
    unit::{UnitQuery, UnitRecord, UnitState},
};

use super::{
    Dice, Run, Sim,
    network::{LATEST, No},
    weather::{self, PEOPLE},
};
use crate::{
    forge::{self, CODER, Forge, REVIEWER},
    rig::shipments,
};

const WORKERS: usize = 3;
/// How many times the calm answers what waits on people, five seconds apart, before what is left counts as stuck.
const MOST_ROUNDS: u32 = 200;
/// A lease that outlasts the storm and a unit's work, and runs out within the calm.
const MIDDLING_LEASE: Period = Period::seconds(300);
/// One day, which is the default lease.
const DAY: i64 = 24 * 3_600_000;

/// What the clients of one run share.
struct Harbour {
    sim: Rc<Sim>,
    forge: Forge,
}

pub fn run(seed: u64) -> Result<Run> {
    let sim = Sim::new(seed, policy)?;
    let harbour = Harbour { forge: Forge::new(Rc::new(Climate::draw(&sim))), sim: sim.clone() };
    let mut run = sim.run(seed, harbour.play(), || harbour.audit().unwrap_or_else(|fault| vec![fault.to_string()]));
    run.log.extend(shipments(&sim.memory.store())?.into_iter().flat_map(|(_, links)| links));
    Ok(run)
}

fn policy(dice: &Dice) -> Policy {
    let bot = |name: &str| (name.into(), Bot { slots: dice.between(1, 3) as u32, ..Bot::default() });
    let limits = weather::patient(&Limits::default());
    let mut policy = Policy { limits, bots: [CODER, REVIEWER].map(bot).into(), ..Policy::default() };
    forge::configure(&mut policy);
    if let Some(ship) = &mut policy.ship {
        ship.checks_grace = Period::seconds(dice.one_of(&[1, 5]));
    }
    policy
}

impl Harbour {
    async fn play(&self) {
        let sim = &self.sim;
        let people = issue(&sim.server.runtime()).await.expect("nothing fails before the storm");
        self.forge.site().write_file(people::PLAN, people::some_plan(&sim.dice));
        sim.stormy.set(true);
        let workers = join_all((0..WORKERS).map(|_| self.work()));
        let users = async {
            self.storm(&people).await;
            sim.stormy.set(false);
            while !sim.sleep(2 * LATEST).await {}
            sim.server.correct_clock();
            self.calm().await;
            if sim.dice.chance(50) {
                self.issues_the_plan_again().await;
                self.calm().await;
            }
        };
        select(pin!(users), pin!(join(self.drive(), workers))).await;
    }

    /// Runs the units' drivers, and starts them again after each crash.
    async fn drive(&self) {
        loop {
            let units = self.units();
            let (end, ended) = oneshot::channel();
            actix::spawn(async move { end.send(units.run().await) });
            if let Ok(ended) = ended.await {
                return self.sim.violation(format!("the drivers stopped in a live server: {ended:?}"));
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
            sim.pause(4000).await;
            busy.set(false);
        };
        let operator = async {
            while busy.get() {
                sim.pause(3000).await;
                self.operator_acts(people).await;
                self.check_owners(&self.live());
            }
        };
        let others = async {
            while busy.get() {
                sim.pause(3000).await;
                self.someone_acts();
            }
        };
        join3(users, operator, others).await;
    }

    async fn calm(&self) {
        let sim = &self.sim;
        for _ in 0..MOST_ROUNDS {
            while self.forge.site().land() {}
            let runtime = sim.server.runtime();
            let live = self.live();
            self.check_owners(&live);
            let is_clear = runtime.is_clear() && runtime.store().outbox("", 1).is_ok_and(|owed| owed.is_empty());
            if is_clear && live.is_empty() {
                return;
            }
            self.resolves().await;
            // The clock steps by a whole default lease, which must end no unit.
            let waiting = [UnitState::Idle, UnitState::Waiting, UnitState::Sequencing];
            if !live.is_empty() && live.iter().all(|unit| waiting.contains(&unit.state)) && sim.dice.chance(50) {
                sim.server.jump(DAY);
            }
            // Nobody answers a unit whose lease will soon end it.
            let soon = runtime.world().now() + MIDDLING_LEASE.0;
            for unit in live.iter().filter(|unit| unit.deadline > Some(soon)) {
                self.wakes(&Caller::Operator, unit).await;
            }
            sim.sleep(5000).await;
        }
        let live: Vec<_> = self.live().iter().map(|unit| (unit.id, unit.state)).collect();
        sim.violation(format!("the faults stopped, and the server never came to rest; still live: {live:?}"));
    }

    fn units(&self) -> Units<Forge> {
        Units::new(self.sim.server.runtime(), self.forge.clone())
    }

    /// The units' committed records.
    fn records(&self, state: Option<UnitState>) -> Vec<UnitRecord> {
        let query = UnitQuery { state, limit: Some(500), ..UnitQuery::default() };
        self.units().list(&Caller::Operator, query).expect("a database in memory can be read").units
    }

    fn live(&self) -> Vec<UnitRecord> {
        self.records(None).into_iter().filter(|unit| unit.state != UnitState::Ended).collect()
    }

    /// Sends a request to the units over the simulated network.
    async fn ask<T: std::fmt::Debug + 'static>(
        &self,
        request: impl AsyncFn(Units<Forge>) -> Result<T> + 'static,
    ) -> Result<T, No> {
        let forge = self.forge.clone();
        self.sim.call(async move |runtime: &Runtime| request(Units::new(runtime.clone(), forge.clone())).await).await
    }
}

async fn issue(runtime: &Runtime) -> Result<Vec<Caller>> {
    let mint = |name: &str| {
        let grant = Grant::Person { name: name.into() };
        let (id, write) = runtime.tokens().mint(grant.clone(), name);
        (Caller::Stored { id, grant }, write)
    };
    let (people, writes): (Vec<_>, Vec<_>) = PEOPLE.into_iter().map(mint).unzip();
    runtime.journal().write(writes).await.map(|()| people)
}
