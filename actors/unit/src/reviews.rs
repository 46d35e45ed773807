//! Reviews, findings and checks.

use std::{collections::BTreeSet, time::Duration};

use wardroom_schema::{
    Body, Text,
    runtime::UnitRole,
    unit::{Aim, CheckState, Finding, ReviewVerdict, Sequel, Severity, UnitChange, UnitEnding, UnitStage, Upkeep},
};

use super::{
    HeadChecks, MergeRules, PullSnapshot, UnitTransaction, briefs,
    checks::{bound_checks, failed_check_findings, unreadable_checks},
    state::RequestChange,
};

const CHECKS_TIMEOUT: Duration = Duration::from_secs(3600);

impl UnitTransaction<'_, '_> {
    fn has_rounds_left(&self) -> bool {
        self.rounds < self.order.rounds
    }

    /// The findings to which a run in this role must give a disposition. An approval's nits need none.
    pub(crate) fn open_findings(&self, role: UnitRole) -> Vec<Finding> {
        if role == UnitRole::Code && !self.findings_are_nits { self.draft.read(&self.findings) } else { Vec::new() }
    }

    /// The change requests that the next review round is to count.
    pub(crate) fn waiting_requests(&self) -> Vec<Finding> {
        let mut waiting = Vec::new();
        for change in &self.request_changes {
            match change {
                RequestChange::Taken(requests) => waiting.extend(self.draft.read(requests)),
                RequestChange::GivenToCoder(_) if waiting.is_empty() => {}
                RequestChange::GivenToCoder(findings) => {
                    let given = self.draft.read(findings);
                    waiting.retain(|request| given.iter().all(|finding| finding.id != request.id));
                }
            }
        }
        waiting
    }

    pub(crate) fn start_review(&mut self) {
        match self.has_rounds_left() || self.current_maintenance().is_some() {
            true => self.plan_workspace(UnitRole::Review, None),
            false => {
                self.end(UnitEnding::RoundCap, "Its head or its base changed after the last review that it may have.")
            }
        }
    }

    pub(crate) fn record_review(&mut self) {
        let run = self.last_run();
        let Some(review) = run.review.clone() else {
            return self.end(UnitEnding::NoVerdict, self.incomplete_run_reason("reviewer", "submit_review"));
        };
        let head = self.workspace(&run.workspace).synced_commit.clone().expect("a run's workspace is ready");
        let findings = [self.draft.read(&review.findings), self.waiting_requests()].concat();
        let approved = review.verdict == ReviewVerdict::Approve
            && findings.iter().all(|finding| finding.severity == Severity::Nit);
        let comment = self.comment_call(&briefs::review(&head, approved, &findings));
        self.emit(UnitChange::Judged { head, approved, findings: findings.into() });
        self.publish(vec![comment], Sequel::Weigh);
    }

    /// Decides what follows once a review has been posted.
    pub(crate) fn act_on_review(&mut self) {
        match (self.approved.is_some(), self.current_maintenance().is_some()) {
            (true, false) => self.move_to(UnitStage::Checks),
            (false, false) => self.start_fixing(),
            (true, true) => {
                self.end_maintenance_after_checks(Upkeep::Rebased, "The patch changed, and was approved again.")
            }
            (false, true) => self.reject_maintenance("The patch changed, and the reviewer asks for changes.".into()),
        }
    }

    fn start_fixing(&mut self) {
        let findings = self.draft.read(&self.findings);
        let gated: Vec<_> =
            findings.iter().filter(|finding| finding.human_gated).map(|finding| &*finding.title).collect();
        if !self.has_rounds_left() {
            self.end(UnitEnding::RoundCap, "Findings are open after the last review that it may have.");
        } else if gated.is_empty() {
            self.read_pull(Aim::Fix);
        } else {
            let why = format!("The reviewer leaves this to a person: {}", gated.join("; ")).into();
            self.emit(UnitChange::Idled { wait: self.wait_answers.len() as u32 + 1, why });
        }
    }

    /// `read` is of the approved head. `rules` were read if the unit may merge and its checks have settled.
    pub fn on_checks_read(&mut self, snapshot: PullSnapshot, read: HeadChecks, rules: Option<MergeRules>) {
        self.credit_downtime();
        if !self.record_pull_snapshot(&snapshot) {
            return;
        }
        let approved_head = if self.head == self.approved { self.head.clone() } else { None };
        let (Some(head), Some(pull)) = (approved_head, snapshot.pull) else {
            return match self.outcome_after_checks.clone() {
                Some((outcome, why)) => self.end_maintenance(outcome, format!("{why} Someone has changed it since.")),
                None => self.read_pull(Aim::Review),
            };
        };
        let doubt = read.doubt(&pull);
        let checks = bound_checks(read.checks.into_iter().chain(doubt.map(|_| unreadable_checks(&pull))).collect());
        let stored = Body::new(self.owner(), checks.clone());
        if stored != self.checks || self.blocked_reason.is_some() {
            self.emit(UnitChange::Checked { head, checks: stored });
        }
        let after_checks = self.outcome_after_checks.clone();
        let requests = if after_checks.is_some() {
            // No coder runs in maintenance, so a new change request is left for a recovery to take.
            self.new_change_requests(&snapshot.requests.findings)
        } else {
            self.record_change_requests(&snapshot.requests.findings);
            self.waiting_requests()
        };
        let findings = [failed_check_findings(&checks, requests.len()), requests].concat();
        // A quick check may pass before a slower one appears, so even green checks wait for the grace period.
        let grace = self.policy.ship.as_ref().map_or(CHECKS_TIMEOUT, |ship| ship.checks_grace.0);
        let in_grace = self.now().since(self.pushed_at) < grace;
        match after_checks {
            Some(_) if !findings.is_empty() => self.fail_maintenance_checks(findings),
            None if !findings.is_empty() => {
                self.emit(UnitChange::Faulted { findings: findings.into() });
                self.start_fixing();
            }
            _ if checks.iter().any(|check| check.state == CheckState::Pending) => {
                if self.now().since(self.waiting_since) >= CHECKS_TIMEOUT {
                    let why = match doubt {
                        Some(doubt) => format!(
                            "No check that the token can read is pending or has failed, but after an hour {doubt}."
                        ),
                        None => "Its checks were still pending after an hour.".into(),
                    };
                    self.end(UnitEnding::Held, why);
                }
            }
            _ if in_grace => {}
            Some((outcome, why)) => self.pass_maintenance(outcome, why),
            None => self.merge_or_hand_over(&pull, &snapshot.requests, &HeadChecks { checks, ..read }, rules),
        }
    }

    fn new_change_requests(&self, open: &[Finding]) -> Vec<Finding> {
        if open.is_empty() {
            return Vec::new();
        }
        let taken = self.requests_taken.iter().flat_map(|requests| self.draft.read(requests));
        let taken: BTreeSet<Text> = taken.map(|request| request.id).collect();
        open.iter().filter(|asked| !taken.contains(&asked.id)).cloned().collect()
    }

    /// Records the open change requests that the unit has not seen before.
    pub(crate) fn record_change_requests(&mut self, open: &[Finding]) {
        let findings = self.new_change_requests(open);
        if !findings.is_empty() {
            self.emit(UnitChange::Requested { findings: findings.into() });
        }
    }

    /// Adds every open change request to the findings, for a coder that runs before any review.
    pub(crate) fn add_requests_to_findings(&mut self, mut open: Vec<Finding>) {
        let known = self.open_findings(UnitRole::Code);
        open.retain(|asked| known.iter().all(|finding| finding.id != asked.id));
        if !open.is_empty() {
            self.emit(UnitChange::Faulted { findings: [known, open].concat().into() });
        }
    }
}
