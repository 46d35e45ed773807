//! The forge's random faults, latency and check results in one run.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

use wardroom_runtime::unit::{Found, Trouble};
use wardroom_schema::unit::{CheckState, ForgeCall};

use crate::{
    forge::{Accident, Deed, Luck, Site},
    sim::Sim,
};

/// Each write fault, and its highest possible rate per write, in percent.
pub const ACCIDENTS: [(Accident, u64); 7] = [
    (Accident::LostRequest, 20),
    (Accident::LostAnswer, 20),
    (Accident::Delay, 15),
    (Accident::Refusal, 8),
    (Accident::RateLimit, 10),
    (Accident::HangBefore, 12),
    (Accident::HangAfter, 6),
];

pub struct Climate {
    sim: Rc<Sim>,
    accidents: [(Accident, u64); ACCIDENTS.len()],
    /// The fault that the first merge meets, even in the calm, since few units get that far in the storm.
    first_merge: Cell<Option<Accident>>,
    /// Whether the repository refuses every merge, as one that allows no merge commits does.
    refuses_merges: bool,
    failed_reads: u64,
    /// The longest delay of a request or an answer.
    longest_latency: u64,
    /// The checks that have finished.
    checks: RefCell<BTreeMap<String, Option<CheckState>>>,
}

impl Climate {
    pub fn draw(sim: &Rc<Sim>) -> Self {
        let rate = |most| if sim.dice.chance(50) { sim.dice.between(1, most) } else { 0 };
        Self {
            sim: sim.clone(),
            accidents: ACCIDENTS.map(|(accident, most)| (accident, rate(most))),
            first_merge: Cell::new(Some(sim.dice.one_of(&ACCIDENTS).0)),
            refuses_merges: sim.dice.chance(15),
            failed_reads: rate(15),
            longest_latency: sim.dice.one_of(&[0, 20, 150]),
            checks: RefCell::default(),
        }
    }

    fn strikes(&self, percent: u64) -> bool {
        self.sim.stormy.get() && self.sim.dice.chance(percent)
    }
}

impl Luck for Climate {
    fn latency(&self) -> Duration {
        Duration::from_millis(self.sim.dice.between(0, self.longest_latency))
    }

    fn read(&self) -> Found<()> {
        if !self.strikes(self.failed_reads) {
            return Ok(());
        }
        Err(match self.sim.dice.between(0, 19) {
            0 => Trouble::Lasting("The forge denied access.".into()),
            1..=3 => Trouble::Passing { why: "Too many requests.".into(), after: Some(Duration::from_secs(2)) },
            _ => Trouble::passing("The forge timed out."),
        })
    }

    fn stalls(&self) -> bool {
        self.strikes(40)
    }

    fn write(&self, call: &ForgeCall, site: &mut Site) -> Option<Accident> {
        let mut doomed = None;
        if let ForgeCall::Merge { pr, .. } = call {
            if self.strikes(15) {
                site.suffer(self.sim.dice.one_of(&[Deed::Pushes, Deed::Merges, Deed::Drafts]), *pr).ok();
            }
            doomed = self.first_merge.take().or(self.refuses_merges.then_some(Accident::Refusal));
        }
        let struck = || self.accidents.iter().find(|(_, rate)| self.strikes(*rate)).map(|(accident, _)| *accident);
        let accident = doomed.or_else(struck)?;
        self.sim.count("accident", &format!("{accident:?}"));
        if matches!(accident, Accident::HangBefore | Accident::HangAfter) {
            let sim = self.sim.clone();
            let hung = Duration::from_millis(self.sim.dice.between(1, 1000));
            actix::spawn(async move {
                tokio::time::sleep(hung).await;
                sim.server.crash();
            });
        }
        Some(accident)
    }

    fn checks(&self, head: &str) -> Option<CheckState> {
        let mut finished = self.checks.borrow_mut();
        if !finished.contains_key(head) && self.strikes(50) {
            return Some(CheckState::Pending);
        }
        *finished.entry(head.into()).or_insert_with(|| match self.sim.dice.between(0, 9) {
            0 => None,
            1 => Some(CheckState::Failed),
            _ => Some(CheckState::Passed),
        })
    }
}
