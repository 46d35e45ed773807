//! Maintenance: rebasing an ended unit's pull request. Git tries first, and a model runs only if it was given a round.

use wardroom_schema::{
    Body, Refusal, Text,
    runtime::{Origin, UnitRole},
    unit::{Aim, Finding, ForgeCall, Sequel, UnitChange, UnitEnding, Upkeep},
};

use super::{RebaseOutcome, UnitTransaction, admission::DEFAULT_LEASE, briefs::code_span};

/// Each rebase adds to its unit's state and record.
const MAX_REBASES_PER_UNIT: usize = 500;
const MAX_LISTED_NAMES: usize = 10;

impl UnitTransaction<'_, '_> {
    pub fn maintain(
        &mut self,
        by: Text,
        origin: Origin,
        model_rounds: u32,
        only_conflict: bool,
    ) -> Result<(), Refusal> {
        self.check_maintainable(&origin)?;
        if let Some((outcome, why)) = self.outcome_after_checks.clone() {
            self.end_maintenance(outcome, format!("{why} Another rebase began before its checks were in."));
        }
        self.begin_maintenance(by, origin, model_rounds, only_conflict);
        Ok(())
    }

    pub(crate) fn is_too_busy_to_rebase(&self) -> bool {
        // A wait for checks can take an hour, and the base may move again meanwhile.
        let only_waits = self.outcome_after_checks.is_some() && self.held.is_none();
        self.holds_claims() && !only_waits
    }

    pub fn check_maintainable(&self, origin: &Origin) -> Result<(), Refusal> {
        if !origin.has_same_audience(&self.order.origin) {
            return Err(Refusal::not_allowed(
                "another requester's unit made or reviewed this pull request; ask them to rebase it",
            ));
        }
        if self.is_too_busy_to_rebase() {
            return Err(Refusal::Owned { owner: self.id });
        }
        if self.maintenance.len() >= MAX_REBASES_PER_UNIT {
            return Err(Refusal::not_allowed(format!(
                "one unit is rebased at most {MAX_REBASES_PER_UNIT} times; ship it anew"
            )));
        }
        Ok(())
    }

    pub fn begin_maintenance(&mut self, by: Text, origin: Origin, model_rounds: u32, only_conflict: bool) {
        self.emit(UnitChange::MaintenanceBegan {
            by,
            only_conflict,
            origin,
            model_rounds,
            deadline: self.now() + DEFAULT_LEASE.0,
        });
        self.read_pull(Aim::Rebase);
    }

    pub fn on_rebased(&mut self, rebased: RebaseOutcome) {
        match rebased {
            RebaseOutcome::UpToDate => {
                self.end_maintenance_after_checks(Upkeep::UpToDate, "It already contains its base.")
            }
            RebaseOutcome::Clean { commit, same_patch: true } => {
                self.publish_rebase(self.push_call(commit), "The patch is the same.", Sequel::Rebased);
            }
            RebaseOutcome::Clean { commit, same_patch: false } => {
                self.publish_rebase(self.push_call(commit), "The patch has changed.", Sequel::Review);
            }
            RebaseOutcome::Conflict { onto, .. }
                if self.current_maintenance().is_some_and(|maintenance| maintenance.model_rounds > 0) =>
            {
                self.plan_workspace(UnitRole::Resolve, Some(onto));
            }
            RebaseOutcome::Conflict { files, .. } => {
                let files: Vec<&str> = files.iter().take(MAX_LISTED_NAMES).map(|file| &**file).collect();
                self.end_maintenance(
                    Upkeep::Conflict,
                    format!("It conflicts in {}, and no model round was funded.", files.join(", ")),
                );
            }
        }
    }

    pub(crate) fn publish_rebase(&mut self, push: ForgeCall, how: &str, then: Sequel) {
        let comment = self.comment_call(&format!("Rebased onto {}. {how}", code_span(&self.base)));
        self.publish(vec![push, comment], then);
    }

    /// Ends with `outcome`. An approved head must first pass its checks, since the unit's ending says that it does.
    pub fn end_maintenance_after_checks(&mut self, outcome: Upkeep, why: &str) {
        if self.head.is_some() && self.head == self.approved {
            self.emit(UnitChange::MaintenanceAwaitsChecks { outcome, why: why.into() });
        } else {
            self.end_maintenance(outcome, why);
        }
    }

    /// No check of the approved head has failed or is pending, so an earlier rejection no longer holds.
    pub(crate) fn pass_maintenance(&mut self, outcome: Upkeep, why: Text) {
        if self.revised_ending.is_some() {
            self.emit(UnitChange::Faulted { findings: Body::default() });
            self.revise_ending(None);
        }
        self.end_maintenance(outcome, why);
    }

    pub(crate) fn fail_maintenance_checks(&mut self, findings: Vec<Finding>) {
        let titles: Vec<&str> = findings.iter().take(MAX_LISTED_NAMES).map(|finding| &*finding.title).collect();
        let why = format!("After its rebase: {}.", titles.join("; "));
        self.emit(UnitChange::Faulted { findings: findings.into() });
        self.reject_maintenance(why.into());
    }

    pub(crate) fn reject_maintenance(&mut self, why: Text) {
        self.revise_ending(Some((UnitEnding::ChangesRequested, why.clone())));
        self.end_maintenance(Upkeep::ChangesRequested, why);
    }

    /// Abandons maintenance. `ending` is how a working unit would have ended, and replaces `merge_ready` if the head is
    /// left unreviewed or unchecked.
    pub(crate) fn abandon_maintenance(&mut self, ending: UnitEnding, why: Text) {
        let is_unproven = self.outcome_after_checks.is_some() || self.head != self.approved;
        if ending.has_landed() || (is_unproven && self.current_ending() == Some(UnitEnding::MergeReady)) {
            self.revise_ending(Some((ending, why.clone())));
        }
        let outcome = match &self.outcome_after_checks {
            Some((outcome, _)) if ending.has_landed() => *outcome,
            _ => Upkeep::Abandoned,
        };
        self.end_maintenance(outcome, why);
    }

    /// Sets the ending that supersedes the report's. `None` restores the report's ending.
    pub(crate) fn revise_ending(&mut self, revised: Option<(UnitEnding, Text)>) {
        if revised != self.revised_ending {
            let (ending, why) = revised.unzip();
            self.emit(UnitChange::EndingRevised { ending, why: why.unwrap_or_default() });
            self.revise_plan();
        }
    }

    pub(crate) fn end_maintenance(&mut self, outcome: Upkeep, why: impl Into<Text>) {
        self.cancel_unstarted();
        self.emit(UnitChange::MaintenanceEnded { outcome, why: why.into() });
    }
}
