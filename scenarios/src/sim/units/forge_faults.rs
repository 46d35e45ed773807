//! The forge's random faults, latency and check results in one run.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

use wardroom_schema::unit::{CheckState, ForgeCall};
use wardroom_unit::{OutsideError, OutsideResult};

use crate::{
    forge::{Deed, ForgeBehavior, ForgeState, WriteFault},
    sim::Sim,
};

/// Each write fault, and its highest possible rate per write, in percent.
pub const WRITE_FAULTS: [(WriteFault, u64); 7] = [
    (WriteFault::LostRequest, 20),
    (WriteFault::LostAnswer, 20),
    (WriteFault::Delay, 15),
    (WriteFault::Refusal, 8),
    (WriteFault::RateLimit, 10),
    (WriteFault::HangBefore, 12),
    (WriteFault::HangAfter, 6),
];

pub struct RandomForgeBehavior {
    sim: Rc<Sim>,
    write_fault_rates: [(WriteFault, u64); WRITE_FAULTS.len()],
    /// The fault that the first merge meets, even in the calm, since few units get that far in the storm.
    first_merge: Cell<Option<WriteFault>>,
    /// Whether the repository refuses every merge, as it does to a token that may not merge.
    refuses_merges: bool,
    read_failure_rate: u64,
    /// The longest delay of a request or an answer.
    max_latency_ms: u64,
    /// The checks that have finished.
    checks: RefCell<BTreeMap<String, Option<CheckState>>>,
}

impl RandomForgeBehavior {
    pub fn draw(sim: &Rc<Sim>) -> Self {
        let rate = |most| if sim.dice.chance(50) { sim.dice.between(1, most) } else { 0 };
        Self {
            sim: sim.clone(),
            write_fault_rates: WRITE_FAULTS.map(|(accident, most)| (accident, rate(most))),
            first_merge: Cell::new(Some(sim.dice.one_of(&WRITE_FAULTS).0)),
            refuses_merges: sim.dice.chance(15),
            read_failure_rate: rate(15),
            max_latency_ms: sim.dice.one_of(&[0, 20, 150]),
            checks: RefCell::default(),
        }
    }

    fn should_inject(&self, percent: u64) -> bool {
        self.sim.in_storm.get() && self.sim.dice.chance(percent)
    }
}

impl ForgeBehavior for RandomForgeBehavior {
    fn latency(&self) -> Duration {
        Duration::from_millis(self.sim.dice.between(0, self.max_latency_ms))
    }

    fn read_result(&self) -> OutsideResult<()> {
        if !self.should_inject(self.read_failure_rate) {
            return Ok(());
        }
        Err(match self.sim.dice.between(0, 19) {
            0 => OutsideError::Permanent("The forge denied access.".into()),
            1..=3 => OutsideError::Transient { why: "Too many requests.".into(), after: Some(Duration::from_secs(2)) },
            _ => OutsideError::transient("The forge timed out."),
        })
    }

    fn disk_stalls(&self) -> bool {
        self.should_inject(40)
    }

    fn write_fault(&self, call: &ForgeCall, forge_state: &mut ForgeState) -> Option<WriteFault> {
        let mut doomed = None;
        if let ForgeCall::Merge { pr, .. } = call {
            if self.should_inject(15) {
                forge_state.apply_deed(self.sim.dice.one_of(&[Deed::Pushes, Deed::Merges, Deed::Drafts]), *pr).ok();
            }
            doomed = self.first_merge.take().or(self.refuses_merges.then_some(WriteFault::Refusal));
        }
        let struck =
            || self.write_fault_rates.iter().find(|(_, rate)| self.should_inject(*rate)).map(|(accident, _)| *accident);
        let accident = doomed.or_else(struck)?;
        self.sim.count("accident", &format!("{accident:?}"));
        if matches!(accident, WriteFault::HangBefore | WriteFault::HangAfter) {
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
        if !finished.contains_key(head) && self.should_inject(50) {
            return Some(CheckState::Pending);
        }
        *finished.entry(head.into()).or_insert_with(|| match self.sim.dice.between(0, 9) {
            0 => None,
            1 => Some(CheckState::Failed),
            _ => Some(CheckState::Passed),
        })
    }
}
