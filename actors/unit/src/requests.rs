//! What people and bots ask of a unit that exists: stop, wake, recover, and submit.

use std::collections::BTreeSet;

use wardroom_core::text::{MAX_NOTE_BYTES, check_size};
use wardroom_schema::{
    Refusal, RootId,
    runtime::{Origin, UnitRole},
    unit::{
        Aim, Handling, RecoverUnit, ReviewVerdict, SubmitReview, SubmitWork, UnitChange, UnitEnding, UnitStage,
        WakeUnit,
    },
};

use super::UnitTransaction;

const MAX_FINDINGS: usize = 50;
const MAX_RECOVERIES: usize = 20;
/// In bytes. Both forges take a title of 255 characters, and a body of 65,536.
const MAX_TITLE_BYTES: usize = 250;
const MAX_DESCRIPTION_BYTES: usize = 60_000;
const MAX_FINDING_ID_BYTES: usize = 40;

fn check_one_line(what: &'static str, text: &str, max_bytes: usize) -> Result<(), Refusal> {
    if text.trim().is_empty() || text.chars().any(char::is_control) {
        return Err(Refusal::invalid(format!("{what} is one line, and not blank")));
    }
    check_size(what, text, max_bytes)
}

fn check_note(what: &'static str, text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::invalid(format!("{what} is empty")));
    }
    check_size(what, text, MAX_NOTE_BYTES)
}

impl UnitTransaction<'_, '_> {
    /// Stopping a plan stops all of its units.
    pub fn stop(&mut self) {
        self.for_each_unit(self.members(), |tx| {
            let asks = !tx.has_ended() && !tx.stopping;
            if asks {
                tx.emit(UnitChange::StopAsked);
            }
            if tx.lift_hold() || asks {
                tx.advance();
            }
        });
    }

    pub fn wake(&mut self, WakeUnit { wait, text }: WakeUnit) -> Result<(), Refusal> {
        check_note("text", &text)?;
        let asked = (wait as usize).checked_sub(1).and_then(|at| self.wait_answers.get(at));
        let overdue = self.is_overdue();
        match asked.ok_or(Refusal::NotFound { what: "wait" })? {
            Some(answer) if self.draft.read(answer) == text => Ok(()),
            None if self.stage == UnitStage::Idle && wait as usize == self.wait_answers.len() && !overdue => {
                self.emit(UnitChange::Woken { wait, text: text.into() });
                self.read_pull(Aim::Fix);
                Ok(())
            }
            _ => Err(Refusal::WaitClosed),
        }
    }

    /// Restarts an ended unit with what is left of its lease and its rounds. The unit is granted nothing new.
    pub fn recover(&mut self, origin: Origin, RecoverUnit { source, text }: RecoverUnit) -> Result<(), Refusal> {
        check_one_line("source", &source, MAX_TITLE_BYTES)?;
        check_note("text", &text)?;
        if let Some(earlier) = self.recoveries.get(&source)
            && origin.has_same_audience(&self.order.origin)
        {
            return if self.draft.read(earlier) == text { Ok(()) } else { Err(Refusal::RecoveryConflict) };
        }
        self.check_recoverable(&origin)?;
        self.emit(UnitChange::Recovered { source, text: text.into(), origin });
        self.read_pull(Aim::Open);
        Ok(())
    }

    pub fn check_recoverable(&self, origin: &Origin) -> Result<(), Refusal> {
        if !origin.has_same_audience(&self.order.origin) {
            return Err(Refusal::not_allowed("only the one who asked for a unit can recover it"));
        }
        self.policy.may_ship(origin, &self.order.repo)?;
        let why = match self.ending() {
            _ if self.job.branch.is_none() => "this is a plan; issue it again, or recover one of its units",
            _ if self.holds_claims() => "it has yet to end, or to settle an effect, its report or a workspace",
            Some(UnitEnding::Merged | UnitEnding::AlreadyLanded | UnitEnding::Closed) => {
                "its pull request is merged or closed"
            }
            _ if self.leased_until.is_none() => "it never ran; ship it again",
            _ if self.leased_until.is_some_and(|end| self.now() >= end) => {
                "its lease has run out; ship its pull request again"
            }
            _ if self.rounds >= self.order.rounds => "it has no review round left; ship its pull request again",
            _ if self.recoveries.len() >= MAX_RECOVERIES => "it has been recovered as often as a unit may be",
            _ if self.draft.unit(0).stage == UnitStage::Sequencing => "its plan is still running, one unit at a time",
            _ => return Ok(()),
        };
        Err(Refusal::NotRecoverable { why })
    }

    fn check_run(&self, root: RootId, reviews: bool) -> Result<UnitRole, Refusal> {
        let run = self.open_run().filter(|run| run.root == root && !self.has_ended());
        let role = run.ok_or_else(|| Refusal::not_allowed("this run's unit has ended or gone on; end your turn"))?.role;
        match (role == UnitRole::Review, reviews) {
            (true, false) => Err(Refusal::not_allowed("you are reviewing; call submit_review")),
            (false, true) => Err(Refusal::not_allowed("you are coding; call submit_work")),
            _ => Ok(role),
        }
    }

    /// A later submission takes the place of an earlier one.
    pub fn submit_work(&mut self, root: RootId, mut work: SubmitWork) -> Result<(), Refusal> {
        let role = self.check_run(root, false)?;
        check_one_line("title", &work.title, MAX_TITLE_BYTES)?;
        check_size("description", work.description.whole(), MAX_DESCRIPTION_BYTES)?;
        let open = self.open_findings(role);
        let mut wanted: Vec<&str> = open.iter().map(|finding| &*finding.id).collect();
        let mut given: Vec<&str> = work.dispositions.whole().iter().map(|each| &*each.id).collect();
        wanted.sort();
        given.sort();
        if wanted != given {
            return Err(Refusal::invalid(format!(
                "give exactly one disposition for each of these findings: {wanted:?}"
            )));
        }
        for each in work.dispositions.whole() {
            match (each.disposition, each.note.as_deref().unwrap_or_default()) {
                (Handling::Declined, note) => check_note("a declined finding's note", note)?,
                (Handling::Fixed, note) => check_size("a note", note, MAX_NOTE_BYTES)?,
            }
        }
        work.store_long_values(self.owner());
        if self.last_run().work.as_ref() != Some(&work) {
            self.emit(UnitChange::WorkSubmitted(work));
        }
        Ok(())
    }

    pub fn submit_review(&mut self, root: RootId, mut review: SubmitReview) -> Result<(), Refusal> {
        self.check_run(root, true)?;
        let findings = review.findings.whole();
        if findings.len() > MAX_FINDINGS || (findings.is_empty() && review.verdict == ReviewVerdict::RequestChanges) {
            return Err(Refusal::invalid(format!(
                "give at most {MAX_FINDINGS} findings, and at least one with request_changes"
            )));
        }
        let mut ids: BTreeSet<_> = self.waiting_requests().into_iter().map(|request| request.id).collect();
        for finding in findings {
            check_one_line("a finding's id", &finding.id, MAX_FINDING_ID_BYTES)?;
            check_one_line("a finding's title", &finding.title, 2 * MAX_TITLE_BYTES)?;
            check_size("a finding's file", &finding.file, 2 * MAX_TITLE_BYTES)?;
            check_size("a finding's detail", finding.detail.as_deref().unwrap_or_default(), MAX_NOTE_BYTES)?;
            if !ids.insert(finding.id.clone()) {
                return Err(Refusal::invalid(format!("the id {:?} is taken; give each finding its own", finding.id)));
            }
        }
        review.findings.store_if_long(self.owner());
        if self.last_run().review.as_ref() != Some(&review) {
            self.emit(UnitChange::ReviewSubmitted(review));
        }
        Ok(())
    }
}
