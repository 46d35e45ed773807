//! The people who ask for units, and those who work on the same repository without Wardroom.

use wardroom_runtime::{Services, access::Caller, units::UnitService};
use wardroom_schema::{
    Text,
    time::Period,
    unit::{ForgeCall, RebasePull, RecoverUnit, ReportDelivery, Ship, UnitRecord, UnitState, WakeUnit},
};

use super::{MEDIUM_LEASE, UnitSim};
use crate::{
    forge::{self, Deed, LedgerOutcome, MAIN, REPO},
    sim::{Dice, network::CallError},
};

pub const PLAN: &str = "plan.md";

/// A random plan of three units, each of which may depend on an earlier one.
pub fn some_plan(dice: &Dice) -> String {
    let unit = |n: u64| match dice.between(0, n - 1) {
        0 => format!("### U{n}. Part {n}\n"),
        after => format!("### U{n}. Part {n}\nDependencies: U{after}\n"),
    };
    (1..=3).map(unit).collect()
}

/// A random line to change, out of only a few, so that changes conflict.
pub fn some_line(dice: &Dice) -> Option<u32> {
    dice.one_of(&[None, None, Some(10), Some(10), Some(12)])
}

fn whole_plan() -> Ship {
    Ship { repo: REPO.into(), plan: Some(PLAN.into()), merge: true, ..Ship::default() }
}

impl UnitSim {
    pub async fn person_acts(&self, person: &Caller) {
        let sim = &self.sim;
        let dice = &self.sim.dice;
        // A plan must begin early, and on generous bounds, to reach its merges within the storm.
        if dice.chance(40) {
            self.send_ship_request(person.clone(), whole_plan()).await.ok();
        }
        self.ships(person).await;
        for _ in 0..dice.between(2, 7) {
            sim.sleep_up_to(6000).await;
            let mut units = self.records(None);
            // Now and then a person acts on someone else's unit.
            units.retain(|unit| person.person().is_ok_and(|own| own == unit.person) || dice.chance(10));
            let those = |state| units.iter().filter(move |unit| unit.state == state);
            match dice.between(0, 11) {
                0..=7 if let Some(idle) = dice.pick(those(UnitState::Idle)) => self.wakes(person, idle).await,
                0..=5 if let Some(unit) = dice.pick(those(UnitState::Uncertain)) => self.stops(person, unit).await,
                0..=1 => self.ships(person).await,
                2 if let Some(unit) = dice.pick(&units) => self.stops(person, unit).await,
                3..=5 if let Some(ended) = dice.pick(those(UnitState::Ended)) => self.recovers(person, ended).await,
                6..=7 => self.moves_watched_base(person).await,
                _ => self.rebases(person).await,
            }
        }
    }

    fn some_pull(&self) -> u64 {
        let mut forge_state = self.forge.state();
        if forge_state.pulls.is_empty() || self.sim.dice.chance(20) {
            forge_state.open_external_pull(some_line(&self.sim.dice), self.sim.dice.chance(5));
        }
        self.sim.dice.between(1, forge_state.pulls.len() as u64)
    }

    fn some_repo(&self) -> Text {
        if self.sim.dice.chance(30) { REPO.to_uppercase().into() } else { REPO.into() }
    }

    async fn ships(&self, person: &Caller) {
        let sim = &self.sim;
        let dice = &self.sim.dice;
        let mut ship = Ship {
            repo: self.some_repo(),
            rounds: dice.one_of(&[None, None, Some(1), Some(2), Some(3)]),
            lease: dice.one_of(&[
                None,
                Some(MEDIUM_LEASE),
                Some(MEDIUM_LEASE),
                Some(Period::seconds(5)),
                Some(Period::seconds(12)),
            ]),
            renewals: Some(dice.between(0, 2) as u32),
            deliver: dice.chance(20).then_some(ReportDelivery::Stored),
            ..Ship::default()
        };
        let task = Some(format!("Task {}", sim.next_serial()).into());
        match dice.between(0, 9) {
            0..=2 => ship.task = task,
            3..=5 => (ship.pr, ship.task) = (Some(self.some_pull()), task.filter(|_| dice.chance(30))),
            _ => {
                let some = || (1..=3).filter(|_| dice.chance(60)).map(|n| format!("U{n}").into()).collect();
                (ship.plan, ship.select) = (Some(PLAN.into()), dice.chance(40).then(some));
                ship.merge = dice.chance(85);
            }
        }
        self.send_ship_request(person.clone(), ship).await.ok();
    }

    /// Ships the plan again, to check that nothing is still owned once every unit has ended.
    pub async fn issues_the_plan_again(&self) {
        if self.live_units().is_empty()
            && self.send_ship_request(Caller::Operator, whole_plan()).await == Err(CallError::Refused("owned".into()))
        {
            self.sim
                .record_violation("every unit has ended, and the plan or one of its branches is still owned".into());
        }
    }

    async fn send_ship_request(&self, person: Caller, ship: Ship) -> Result<(), CallError> {
        let forge = self.forge.clone();
        let request = async move |services: &Services, idempotency_key| {
            services.unit_service(forge.clone()).ship(&person, ship.clone(), idempotency_key).await
        };
        self.sim.call_with_marks([], request).await.map(drop)
    }

    async fn rebases(&self, person: &Caller) {
        let pr = self.some_pull();
        let model_rounds = Some(self.sim.dice.between(0, 1) as u32);
        let rebase = RebasePull { forge: None, repo: self.some_repo(), pr, model_rounds };
        let forge = self.forge.clone();
        let person = person.clone();
        let request = async move |services: &Services, idempotency_key| {
            services.unit_service(forge.clone()).rebase(&person, rebase.clone(), idempotency_key).await
        };
        self.sim.call_with_marks([], request).await.ok();
    }

    async fn moves_watched_base(&self, person: &Caller) {
        let person = person.clone();
        let funds = self.sim.dice.between(0, 1) as u32;
        self.forge.state().push(MAIN, some_line(&self.sim.dice));
        let moved = async move |units: UnitService<_>| {
            units.rebase_after_base_moved(&"watch".into(), person.origin()?, &forge::repo(), MAIN, funds).await
        };
        self.call_units(moved).await.ok();
    }

    async fn stops(&self, person: &Caller, unit: &UnitRecord) {
        let caller = person.clone();
        let id = unit.id;
        self.call_units(async move |units| units.stop(&caller, id).await).await.ok();
        // The unit may have a call, a report or a workspace outstanding when its pull request is asked for again.
        if unit.pr.is_some() {
            self.send_ship_request(person.clone(), Ship { repo: self.some_repo(), pr: unit.pr, ..Ship::default() })
                .await
                .ok();
            self.check_owners(&self.live_units());
        }
    }

    pub async fn wakes(&self, person: &Caller, unit: &UnitRecord) {
        let Some(wait) = &unit.wait else { return };
        let wake = WakeUnit { wait: wait.number, text: self.sim.dice.one_of(&["Yes", "No"]).into() };
        let person = person.clone();
        let id = unit.id;
        self.call_units(async move |units| units.wake(&person, id, wake.clone()).await).await.ok();
    }

    async fn recovers(&self, person: &Caller, unit: &UnitRecord) {
        let source = self.sim.dice.one_of(&["m1", "m2"]);
        let text = self.sim.dice.one_of(&["Go on", "Try again"]);
        let person = person.clone();
        let id = unit.id;
        let recovery = RecoverUnit { source: source.into(), text: text.into() };
        self.call_units(async move |units| units.recover(&person, id, recovery.clone()).await).await.ok();
    }

    /// Lands the oldest held write. If it is a push, someone may push on top of it before it is observed.
    fn lands_held_write(&self) {
        let mut forge_state = self.forge.state();
        let held = forge_state
            .ledger
            .writes
            .iter()
            .find(|entry| entry.outcome == LedgerOutcome::Held)
            .map(|entry| entry.call.clone());
        forge_state.land_held_write();
        if let Some(ForgeCall::Push { branch, .. }) = held.filter(|_| self.sim.dice.chance(50)) {
            forge_state.push(&branch, None);
        }
    }

    pub fn someone_acts(&self) {
        let dice = &self.sim.dice;
        let deed = match dice.between(0, 39) {
            0..=3 => Deed::Pushes,
            4..=5 => Deed::RequestsChanges,
            6 => Deed::Merges,
            7..=8 => Deed::Closes,
            9..=10 => dice.one_of(&[Deed::Blocks, Deed::Retargets, Deed::DeletesBranch]),
            11..=16 => return self.forge.state().push(MAIN, some_line(dice)),
            17..=18 => Deed::Drafts,
            _ => return self.lands_held_write(),
        };
        let pull = self.some_pull();
        // The pull request may be closed already.
        self.forge.state().apply_deed(deed, pull).ok();
    }
}
