//! The invariants that every tree's history satisfies at the end of each commit. `docs/simulator.md` states them.
//!
//! The checks use their own ledger of the events, so that a mistake in `apply` cannot hide a mistake in a rule.

mod ledger;
mod per_commit;
mod per_event;
#[cfg(test)]
mod tests;

use ledger::TreeLedger;
use wardroom_core::History;
use wardroom_schema::{AssignmentId, runtime::Change};

use super::Tree;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Invariant {
    Owned = 1,
    ReportedOnce,
    DeliveredOnce,
    RootsEnd,
    NothingAssumed,
    LevelKept,
    Rebuildable,
    OneRerun,
    WakesHaveCause,
    WholeCalls,
    HoldKept,
}

/// What is wrong with one assignment at one event.
#[derive(Default)]
struct Violations(Vec<(Invariant, &'static str)>);

impl Violations {
    fn require(&mut self, holds: bool, invariant: Invariant, what: &'static str) {
        if !holds {
            self.0.push((invariant, what));
        }
    }

    fn into_messages(self, seq: u32, id: AssignmentId) -> impl Iterator<Item = String> {
        self.0.into_iter().map(move |(invariant, what)| format!("I{} at event {seq}: {id} {what}", invariant as u8))
    }
}

/// Returns a message for each violation, naming its invariant and its event.
pub fn check(history: &History<Tree>) -> Vec<String> {
    let mut ledger = TreeLedger::default();
    let mut found = Vec::new();
    let mut statuses = Vec::new();
    let mut held = false;
    for (index, logged) in history.events.iter().enumerate() {
        let id = logged.event.assignment_id;
        let next = history.events.get(index + 1);
        let mut violations = Violations::default();
        match logged.event.change {
            Change::Held { .. } => held = true,
            Change::Released => held = false,
            Change::Started { .. } => {
                violations.require(!held, Invariant::HoldKept, "started a turn while it was held")
            }
            _ => {}
        }
        let read = per_event::check(&ledger, &logged.event, next.map(|next| &next.event), &mut violations)
            .and_then(|()| ledger.apply(&logged.event));
        violations.require(read.is_some(), Invariant::Rebuildable, "names something that no earlier event made");
        found.extend(violations.into_messages(logged.seq, id));
        if read.is_none() {
            return found;
        }
        statuses.push(ledger.accounts[id.n as usize].status);

        // The events of one command share their time, so where the time changes a commit ended.
        if next.is_none_or(|next| next.at != logged.at) {
            for n in std::mem::take(&mut ledger.touched) {
                found.extend(per_commit::check(&ledger, n).into_messages(logged.seq, AssignmentId { n, ..id }));
            }
        }
    }

    let mut statuses = statuses.into_iter();
    let folded = history.walk(None, |tree, logged| {
        let id = logged.event.assignment_id;
        let mut violations = Violations::default();
        let agrees = statuses.next() == Some(tree.node(id.n).status());
        violations.require(agrees, Invariant::Rebuildable, "has a status that its events do not give");
        found.extend(violations.into_messages(logged.seq, id));
    });
    found.extend(folded.err().map(|fault| format!("I{}: {fault}", Invariant::Rebuildable as u8)));
    found
}
