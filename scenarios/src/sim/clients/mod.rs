//! The simulated clients, and the two phases of a run: the storm (faults are injected), then the calm (none are).

mod external;
pub(super) mod operator;
mod person;
mod program;
mod tools;
mod worker;
mod worker_turn;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use futures_util::future::{join, join_all, join4, select};
use wardroom_core::{Result, policy::Policy};
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{BotId, Text, body::MAX_INLINE_BYTES, token::Grant};

use super::{
    Sim,
    network::MAX_REQUEST_DELAY_MS,
    seed_config,
    seed_config::{BOTS, PEOPLE},
};

const WORKERS: usize = 4;
/// Long enough for every request that was sent in the storm to have been answered, in milliseconds.
const DRAIN_DELAY_MS: u64 = 2 * MAX_REQUEST_DELAY_MS + worker::MAX_CLAIM_WAIT_MS;
/// How many times the cards are answered in the calm, a second apart, before the work that is left counts as stuck.
const MAX_CALM_ROUNDS: u32 = 120;

/// The callers of a run, each with a token. The tokens of people and workers are rotated.
struct SimCallers {
    people: Vec<RefCell<Caller>>,
    external: Caller,
    workers: Vec<RefCell<Caller>>,
}

pub async fn run_clients(sim: &Rc<Sim>) {
    let callers = SimCallers::issue(&sim.server.services()).await.expect("nothing fails before the storm");
    sim.in_storm.set(true);
    let workers = join_all(callers.workers.iter().map(|worker| worker::serve(sim, worker)));
    let users = async {
        storm(sim, &callers).await;
        sim.in_storm.set(false);
        calm(sim, &callers).await;
    };
    select(std::pin::pin!(users), workers).await;
}

impl SimCallers {
    async fn issue(services: &Services) -> Result<Self> {
        let mut writes = Vec::new();
        let mut issue = |grant: Grant| {
            let (id, write) = services.context.tokens().mint(grant.clone(), &writes.len().to_string());
            writes.push(write);
            Caller::Stored { id, grant }
        };
        let worker = |n| Grant::Worker { name: format!("worker {n}").into(), bots: BOTS.map(BotId::from).into() };
        let callers = Self {
            people: PEOPLE.map(|name| issue(Grant::person(name.into())).into()).into(),
            external: issue(Grant::Runtime { name: "pipeline".into(), person: PEOPLE[0].into() }),
            workers: (0..WORKERS).map(|n| issue(worker(n)).into()).collect(),
        };
        services.context.journal().write(writes).await.map(|()| callers)
    }
}

async fn storm(sim: &Rc<Sim>, callers: &SimCallers) {
    let busy = Cell::new(true);
    let times = |least, most| sim.dice.between(least, most);
    // The first person has two windows open, so that their own requests race.
    let users = join4(
        join(person::acts(sim, &callers.people[0], times(2, 6)), person::acts(sim, &callers.people[0], times(0, 3))),
        person::acts(sim, &callers.people[1], times(0, 2)),
        external::runtime_acts(sim, &callers.external, times(0, 2)),
        join(external::begins_roots(sim, times(0, 2)), external::sends_signals(sim, times(0, 3))),
    );
    let users = async {
        users.await;
        sim.sleep_up_to(1500).await;
        while sim.dice.chance(70) && operator::resolves_an_effect(sim).await.is_some() {}
        person::retries_what_acted(sim).await;
        sim.sleep_up_to(500).await;
        busy.set(false);
    };
    let operator = async {
        while busy.get() {
            sim.sleep_up_to(800).await;
            operator::acts(sim, callers).await;
        }
    };
    join(users, operator).await;
}

async fn calm(sim: &Rc<Sim>, callers: &SimCallers) {
    // A reload re-examines all live work and could hide stuck work. So reload only if the policy differs from the one
    // in force, or work may be waiting for a bot that will not come back.
    let patient = seed_config::without_timeouts(&sim.policy.borrow().limits);
    sim.policy.borrow_mut().limits = patient;
    let in_force = Policy::clone(&sim.server.services().context.policy());
    let may_wait = in_force.bots.len() < BOTS.len() && !in_force.forced;
    if may_wait || (Policy { stopped_tokens: BTreeSet::new(), forced: false, ..in_force }) != *sim.policy.borrow() {
        operator::reloads(sim).await;
    }
    person::answers_all(sim).await;
    while !sim.sleep(DRAIN_DELAY_MS).await {}
    sim.server.correct_clock();
    sim.observer.borrow_mut().occupancy.calm = true;

    for round in 0..MAX_CALM_ROUNDS {
        // A clock that was set back and then put right can leave a signal's timeout an hour away.
        if round == MAX_CALM_ROUNDS / 2 {
            external::sends_signals(sim, 1).await;
        }
        if is_done(&sim.server.services()) == Ok(true) {
            while external::reads_inbox(sim, &callers.external, 0.0).await {}
            return;
        }
        person::answers_all(sim).await;
        sim.sleep(1000).await;
    }
    let live: Vec<_> =
        sim.observer.borrow().nodes().filter(|node| node.is_live()).map(|node| (node.id, node.status())).collect();
    sim.record_violation(format!("the faults stopped, and the server never came to rest; still live: {live:?}"));
}

fn is_done(services: &Services) -> Result<bool> {
    Ok(services.is_idle()
        && services.context.store().trees().live_roots()?.is_empty()
        && services.context.store().outbox().is_empty()?)
}

impl Sim {
    /// A text that no other request of this run has. Some are long enough to be stored as bodies.
    fn unique_text(&self, about: &str) -> Text {
        let serial = self.next_serial();
        let padding = if serial.is_multiple_of(5) { MAX_INLINE_BYTES } else { 0 };
        format!("{about}{:padding$} #{serial}.", "").into()
    }

    /// A random bot, usually `BOTS[usual]`, so that requests contend.
    fn some_bot(&self, usual: usize) -> BotId {
        if self.dice.chance(70) { BOTS[usual] } else { self.dice.one_of(&BOTS) }.into()
    }
}
