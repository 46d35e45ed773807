//! The forge's own record of the writes that reached it. It is independent of Wardroom's log, and so can check it.

use std::collections::BTreeSet;

use wardroom_schema::{
    Text,
    unit::{Finding, ForgeCall, PullLink, ReviewVerdict, Severity},
};

use super::{ForgeState, MAIN};

#[derive(Default)]
pub struct ForgeLedger {
    pub writes: Vec<ReceivedWrite>,
    /// The heads that a reviewer approved with nothing worse than a nit.
    approved: BTreeSet<Text>,
    /// The heads whose checks were green when they were last read.
    pub(super) green: BTreeSet<Text>,
    pub breaches: Vec<String>,
}

pub struct ReceivedWrite {
    pub call: ForgeCall,
    pub outcome: LedgerOutcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LedgerOutcome {
    /// The write has arrived, and will take effect later.
    Held,
    Landed(Option<PullLink>),
    Refused(String),
}

impl ForgeState {
    /// Records a reviewer's verdict on the head in its workspace, independently of what it tells Wardroom.
    pub fn record_review(&mut self, path: &str, verdict: ReviewVerdict, findings: &[Finding]) {
        if verdict == ReviewVerdict::Approve && findings.iter().all(|finding| finding.severity == Severity::Nit) {
            self.ledger.approved.extend(self.workspaces.get(path).map(|workspace| workspace.head.clone()));
        }
    }

    fn branch_of<'a>(&'a self, call: &'a ForgeCall) -> &'a Text {
        match call {
            ForgeCall::Push { branch, .. } | ForgeCall::OpenPull { branch, .. } => branch,
            ForgeCall::UpdatePull { pr, .. } | ForgeCall::Comment { pr, .. } | ForgeCall::Merge { pr, .. } => {
                &self.pulls[*pr as usize - 1].branch
            }
        }
    }

    fn breach_in(&self, call: &ForgeCall) -> Option<&'static str> {
        let ForgeLedger { writes, approved, green, .. } = &self.ledger;
        let overtakes = |entry: &ReceivedWrite| {
            entry.outcome == LedgerOutcome::Held && self.branch_of(&entry.call) == self.branch_of(call)
        };
        match call {
            _ if self.outcome_of(call).is_some() => Some("reached the forge twice"),
            _ if writes.iter().any(overtakes) => Some("was sent while an earlier write to its branch was unsettled"),
            ForgeCall::Merge { head, .. } if !approved.contains(head) => Some("is for a head that nobody approved"),
            ForgeCall::Merge { head, .. } if !green.contains(head) => Some("is for a head without green checks"),
            ForgeCall::Merge { .. } if self.merge_rules.has_queue => Some("goes around the merge queue"),
            ForgeCall::Merge { method, .. } if !self.merge_rules.methods.contains(method) => {
                Some("uses a method that the base does not allow")
            }
            ForgeCall::Push { to, .. } if self.graph.descends(&self.branches[MAIN], to) => {
                Some("pushes a commit of the base")
            }
            _ => None,
        }
    }

    /// Checks and records an arriving write. `fate` forces its outcome; with `None` the write is executed at once.
    pub(super) fn receive(&mut self, call: &ForgeCall, ledger_outcome: Option<LedgerOutcome>) -> LedgerOutcome {
        let breach = self.breach_in(call);
        self.ledger.breaches.extend(breach.map(|breach| format!("{call:?} {breach}")));
        let ledger_outcome = ledger_outcome.unwrap_or_else(|| self.execute(call));
        self.ledger.writes.push(ReceivedWrite { call: call.clone(), outcome: ledger_outcome.clone() });
        ledger_outcome
    }

    fn execute(&mut self, call: &ForgeCall) -> LedgerOutcome {
        self.apply(call).map_or_else(LedgerOutcome::Refused, LedgerOutcome::Landed)
    }

    /// Executes the oldest held write. Returns whether there was one.
    pub fn land_held_write(&mut self) -> bool {
        let Some(at) = self.ledger.writes.iter().position(|entry| entry.outcome == LedgerOutcome::Held) else {
            return false;
        };
        self.ledger.writes[at].outcome = self.execute(&self.ledger.writes[at].call.clone());
        true
    }

    /// The outcome of this call, or `None` if it has had no effect and never will.
    pub fn outcome_of(&self, call: &ForgeCall) -> Option<&LedgerOutcome> {
        let mut fates = self.ledger.writes.iter().filter(|entry| entry.call == *call).map(|entry| &entry.outcome);
        fates.find(|ledger_outcome| !matches!(ledger_outcome, LedgerOutcome::Refused(_)))
    }
}
