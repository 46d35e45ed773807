//! What every stage shares: starting, reading the pull request again, the bounds, and ending.

use wardroom_core::{outbox::NewRoot, text, thread};
use wardroom_schema::{
    Refusal, Text,
    runtime::{Origin, Requester, UnitRole},
    unit::{Aim, CallState, Repo, ReportDelivery, RunAttempt, UnitChange, UnitEnding, UnitStage, Upkeep},
};

use super::{OutsideError, PullSnapshot, PullState, UnitTransaction, briefs};

impl UnitTransaction<'_, '_> {
    pub(crate) fn read_pull(&mut self, then: Aim) {
        self.move_to(UnitStage::Look { then });
    }

    pub fn start(&mut self) {
        self.emit(UnitChange::Started { deadline: self.now() + self.order.lease.0 });
        self.read_pull(Aim::Open);
    }

    /// Applies the automatic consequences of a command, to the unit and to its plan.
    pub fn propagate(&mut self) {
        let focused = self.n;
        self.advance();
        if self.draft.unit(0).held.is_none() {
            self.sequence();
        }
        self.n = focused;
        self.for_each_unit(0..self.draft.units.len() as u32, Self::follow_queued_rebase);
    }

    /// Follows up a finished effect, and ends the unit if it is stopped, overdue or has lost access. A call in flight
    /// is awaited first, since its result may be that the unit has merged.
    pub(crate) fn advance(&mut self) {
        if self.held.is_some() {
            return;
        }
        self.credit_downtime();
        while self.advance_after_effect() {}
        let in_flight = self.open_call().is_some_and(|call| call.state == CallState::Pending);
        if self.has_ended() || in_flight || self.stage == UnitStage::Sequencing {
            return;
        }
        let overdue = self.is_overdue();
        match self.check_grant() {
            _ if self.stopping => self.end(UnitEnding::Stopped, "It was stopped."),
            _ if overdue && self.stage == UnitStage::Idle => {
                self.end(UnitEnding::IdleExpired, "Nobody answered before its lease ran out.");
            }
            _ if overdue => self.end(UnitEnding::WallClockCap, "Its lease ran out."),
            Err(refusal) => match self.policy.table_awaited_by_unit(&self.origin, &self.order.repo) {
                None => self.end(UnitEnding::Refused, format!("Access closed: {refusal}.")),
                Some(_) if self.blocked_reason.is_some() || self.stage == UnitStage::Idle => {}
                Some(table) => {
                    self.emit(UnitChange::Troubled {
                        why: format!("It waits for {table}, which the configuration lacks.").into(),
                    });
                }
            },
            _ => {}
        }
    }

    /// Checks that the current policy still lets the unit work on its repository.
    pub fn check_grant(&self) -> Result<(), Refusal> {
        self.policy.may_ship(&self.origin, &self.order.repo).map(drop)
    }

    /// The origin and repository of each of the shipment's live units. Ends those whose access has closed.
    pub fn survey(&mut self) -> Vec<(Origin, Repo)> {
        let mut live = Vec::new();
        self.for_each_unit(0..self.draft.units.len() as u32, |tx| {
            if tx.is_active() {
                tx.advance();
            }
            // A plan's own entry has no branch, and is no unit of work.
            if !tx.has_ended() && tx.job.branch.is_some() {
                live.push((tx.origin.clone(), tx.order.repo.clone()));
            }
        });
        live
    }

    /// Records the pull request and branch as just read. Returns false if that ended the unit.
    pub(crate) fn record_pull_snapshot(&mut self, PullSnapshot { pull, tip, inherited, .. }: &PullSnapshot) -> bool {
        let state = pull.as_ref().map(|pull| pull.state);
        let is_over = matches!(state, Some(PullState::Merged | PullState::Closed));
        let head = if is_over { pull.as_ref().map(|pull| pull.head.clone()) } else { tip.clone() };
        let base = pull.as_ref().map_or(self.base.clone(), |pull| pull.base.clone());
        let link = pull.as_ref().map(|pull| pull.link.clone());
        let open = state == Some(PullState::Open);
        if (&head, &link, open, &base) != (&self.head, &self.pull, self.pull_is_open, &self.base) {
            if base != self.base {
                self.drop_queued_rebase("Its base was changed.");
            }
            let foreign = head.is_some() && head != self.head && !inherited;
            self.emit(UnitChange::Saw { head, foreign, pull: link, open, base });
        }
        match state {
            Some(PullState::Merged) if self.runs.is_empty() => {
                self.end_merged(UnitEnding::AlreadyLanded, "It had merged before.")
            }
            Some(PullState::Merged) => self.end_merged(UnitEnding::Merged, "Someone else merged its pull request."),
            Some(PullState::Closed) => self.end(UnitEnding::Closed, "Its pull request was closed."),
            Some(PullState::Open) if tip.is_none() => self.end(UnitEnding::Closed, "Its branch was deleted."),
            Some(PullState::Open) | None => return true,
        }
        false
    }

    pub fn on_pull_read(&mut self, aim: Aim, snapshot: PullSnapshot) {
        let head_before = self.head.clone();
        let base_before = self.base.clone();
        if !self.record_pull_snapshot(&snapshot) {
            return;
        }
        self.record_change_requests(&snapshot.requests.findings);
        let moved = self.head != head_before && self.pull.is_some();
        let codes_first =
            self.pull.is_none() || self.recovering || (self.job.pull.is_some() && self.job.task.is_some());
        match aim {
            Aim::Open if codes_first => {
                self.add_requests_to_findings(snapshot.requests.findings);
                self.start_coding(RunAttempt::First);
            }
            Aim::Open | Aim::Review => self.start_review(),
            Aim::Continue => self.start_coding(RunAttempt::Renewed),
            Aim::Rebase => self.move_to(UnitStage::Rebase),
            Aim::PushRefused if moved && self.current_maintenance().is_some() => {
                self.end_maintenance(Upkeep::Abandoned, "Someone else moved the branch meanwhile.");
            }
            Aim::Fix | Aim::PushRefused | Aim::MergeRefused if moved => self.read_pull(Aim::Review),
            Aim::Fix => self.start_coding(RunAttempt::First),
            Aim::PushRefused => self.end(UnitEnding::Failed, self.last_refusal_text()),
            Aim::MergeRefused if self.base != base_before => self.read_pull(Aim::Review),
            Aim::MergeRefused => self.on_merge_refused(),
        }
    }

    /// Ends a merged unit. A plan's unit that was merged into another base has not landed,
    /// and so unblocks no dependant.
    pub(crate) fn end_merged(&mut self, ending: UnitEnding, why: &str) {
        let (base, intended) = (&self.base, &self.order.base);
        if base == intended {
            return self.end(ending, why);
        }
        let ending = if self.job.name.is_some() { UnitEnding::Closed } else { ending };
        self.end(ending, format!("{why} It went into {base}, and not into {intended}."));
    }

    pub fn on_read_error(&mut self, error: OutsideError) {
        let why = text::truncate(&error.why().into(), text::MAX_NOTE_BYTES);
        match error {
            OutsideError::Transient { .. } if self.blocked_reason.is_some() => {}
            OutsideError::Transient { .. } => self.emit(UnitChange::Troubled { why }),
            OutsideError::Missing(_) | OutsideError::Denied(_) | OutsideError::Permanent(_) => {
                self.end(UnitEnding::Failed, why)
            }
        }
    }

    /// Ends the unit and writes its report. During maintenance,
    /// ends only the maintenance and leaves the report unchanged.
    pub(crate) fn end(&mut self, ending: UnitEnding, why: impl Into<Text>) {
        let why = why.into();
        if self.current_maintenance().is_some() {
            return self.abandon_maintenance(ending, why);
        }
        self.cancel_unstarted();
        let order = self.order.clone();
        let report = briefs::report(self, ending, &why);
        let requester = Requester::Unit { unit_id: self.id, role: UnitRole::Report };
        let root_id = (order.deliver == ReportDelivery::Thread).then(|| {
            let thread = thread::standing(&order.reporter, &order.origin);
            // The report is delivered even if the token that requested the work has been revoked.
            let origin = Origin { token_id: None, ..order.origin.clone() };
            self.queue_new_root(|_| NewRoot::new(origin, requester, thread, report.clone()))
        });
        self.emit(UnitChange::Ended { ending, why, report: report.into(), root_id });
        self.revise_plan();
    }

    pub fn on_report_delivered(&mut self) {
        self.emit(UnitChange::Reported);
    }
}
