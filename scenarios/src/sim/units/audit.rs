//! What is checked of units from outside, beside what the forge's ledger checks as writes arrive.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::{History, Result, thread};
use wardroom_schema::{
    runtime::{Requester, UnitRole},
    time::Period,
    unit::{CallState, CallWitness, ForgeCall, ReportDelivery, UnitChange, UnitEnding, UnitEvent, UnitRecord, Upkeep},
};
use wardroom_unit::{PullState, Shipment};

use super::{UnitSim, forge_faults::WRITE_FAULTS};
use crate::{forge::LedgerOutcome, rig::shipments, sim::Tally};

/// A lease this long outlasts any run, so only a clock jump can pass it.
const UNREACHABLE_LEASE: Period = Period::seconds(3600);

/// The settlements that the runs must reach. Each is a kind of write, how it was settled, and by whom.
const SETTLEMENTS: [&str; 11] = [
    "git.push accepted observed",
    "git.push accepted operator",
    "git.push refused operator",
    "pull.create accepted operator",
    "pull.create refused operator",
    "pull.update accepted forge",
    "pull.comment accepted operator",
    "pull.comment refused operator",
    "pull.merge accepted observed",
    "pull.merge refused operator",
    "pull.merge accepted forge",
];

/// The required cases that no run of units reached.
pub fn unreached(tally: &Tally) -> Vec<String> {
    let wanted = (UnitEnding::ALL.iter().map(|ending| ("ending", ending.to_string())))
        .chain(Upkeep::ALL.iter().map(|outcome| ("maintenance", outcome.to_string())))
        .chain(SETTLEMENTS.map(|way| ("call", way.into())))
        .chain(WRITE_FAULTS.map(|(accident, _)| ("accident", format!("{accident:?}"))))
        .chain(["rebase queued", "recovered", "woken", "workspace kept"].map(|what| ("unit", what.into())))
        .chain([("refusal", "owned".into())]);
    wanted.filter(|(group, name)| !tally.reached(group, name)).map(|(group, name)| format!("{group} {name}")).collect()
}

impl UnitSim {
    /// Checks that no two live units show the same branch or pull request.
    pub fn check_owners(&self, live: &[UnitRecord]) {
        let mut owners = BTreeMap::new();
        for unit in live {
            let targets =
                [unit.branch.as_ref().map(|branch| branch.to_string()), unit.pr.map(|number| format!("#{number}"))];
            for target in targets.into_iter().flatten() {
                if let Some(other) = owners.insert(target.clone(), unit.id) {
                    self.sim.record_violation(format!("{other} and {} both have {target}", unit.id));
                }
            }
        }
    }

    /// Compares the units' logs with the forge, the disk and the threads. Returns the problems.
    pub fn audit(&self) -> Result<Vec<String>> {
        let forge_state = self.forge.state();
        let mut problems = Vec::new();
        let mut accepted = Vec::new();
        let mut kept = BTreeSet::new();
        let mut owed = Vec::new();
        for (id, links) in shipments(&self.sim.memory.store())? {
            let history = History::<Shipment>::from_links(id, &links)?;
            let shipment = history.fold(None)?;
            let mut orders = BTreeMap::new();
            let mut calls = Vec::new();
            for UnitEvent { unit_id, change } in history.events.iter().map(|logged| &logged.event) {
                match change {
                    UnitChange::Admitted { order, .. } => {
                        orders.insert(unit_id, order.as_deref().unwrap_or(&shipment.order));
                    }
                    UnitChange::EndingRevised { ending: Some(ending), .. } => self.sim.count("ending", ending.as_str()),
                    UnitChange::EffectAdmitted { calls: frozen, .. } => calls.extend(frozen),
                    UnitChange::CallSettled { effect_id, state, by, .. } => {
                        let call = calls[effect_id.n as usize - 1];
                        self.sim.count("call", &format!("{} {state} {by}", call.label()));
                        accepted.extend((*state == CallState::Accepted).then(|| (call.clone(), *by)));
                    }
                    UnitChange::Ended { ending, report, .. } => {
                        self.sim.count("ending", ending.as_str());
                        let order = orders[unit_id];
                        let timed_out = matches!(ending, UnitEnding::WallClockCap | UnitEnding::IdleExpired);
                        if timed_out && order.lease >= UNREACHABLE_LEASE {
                            problems
                                .push(format!("{unit_id} ended {ending}, for time in which the server did not run"));
                        }
                        let thread = thread::standing(&order.reporter, &order.origin).thread_id;
                        owed.extend(
                            (order.deliver == ReportDelivery::Thread)
                                .then(|| (*unit_id, thread, report.whole().clone())),
                        );
                    }
                    UnitChange::MaintenanceEnded { outcome, .. } => self.sim.count("maintenance", outcome.as_str()),
                    UnitChange::RebaseQueued(_) => self.sim.count("unit", "rebase queued"),
                    UnitChange::Recovered { .. } => self.sim.count("unit", "recovered"),
                    UnitChange::Woken { .. } => self.sim.count("unit", "woken"),
                    UnitChange::WorkspaceSettled { kept: Some(_), .. } => self.sim.count("unit", "workspace kept"),
                    _ => {}
                }
            }
            let workspaces = shipment.records().into_iter().flat_map(|unit| unit.workspaces);
            kept.extend(workspaces.filter(|workspace| workspace.kept.is_some()).map(|workspace| workspace.path));
        }

        let landed = forge_state.ledger.writes.iter().filter(|entry| matches!(entry.outcome, LedgerOutcome::Landed(_)));
        let unknown = landed.filter(|entry| !accepted.iter().any(|(call, _)| *call == entry.call));
        problems.extend(unknown.map(|entry| format!("{:?} took effect, and no unit knows it", entry.call)));
        // What is observed may be someone else's merge at the same head.
        let is_true = |(call, by): &&(ForgeCall, CallWitness)| match call {
            ForgeCall::Merge { pr, head, .. } if *by == CallWitness::Observed => {
                forge_state.pull(*pr).is_some_and(|pull| pull.state == PullState::Merged && pull.head == *head)
            }
            _ => matches!(forge_state.outcome_of(call), Some(LedgerOutcome::Landed(_))),
        };
        let untrue = accepted.iter().filter(|accepted| !is_true(accepted));
        problems.extend(untrue.map(|(call, _)| format!("{call:?} counts as accepted, and never took effect")));

        if !forge_state.workspaces.keys().eq(&kept) {
            problems.push(format!("{:?} are on disk, and the units keep {kept:?}", forge_state.workspaces.keys()));
        }

        let observer = self.sim.observer.borrow();
        let delivered = observer.nodes().filter_map(|node| match node.work.requester {
            Requester::Unit { unit_id, role: UnitRole::Report } => {
                Some((unit_id, node.work.assignee.thread_id, node.work.brief.whole().clone()))
            }
            _ => None,
        });
        let mut delivered: Vec<_> = delivered.collect();
        delivered.sort();
        owed.sort();
        if delivered != owed {
            problems.push(format!("the threads have the reports {delivered:?}, and are owed {owed:?}"));
        }
        Ok([forge_state.ledger.breaches.clone(), problems].concat())
    }
}
