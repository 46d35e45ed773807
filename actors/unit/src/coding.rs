//! Runs and their workspaces, and what becomes of a coder's commits.

use wardroom_core::{
    outbox::NewRoot,
    text::{MAX_NOTE_BYTES, truncate},
    thread,
};
use wardroom_schema::{
    Body, Text,
    runtime::{Outcome, Requester, UnitRole},
    unit::{Handling, RunAttempt, Sequel, SubmitWork, UnitChange, UnitEnding, UnitStage, Upkeep},
};

use super::{CollectedWork, PullSnapshot, UnitTransaction, briefs, short_commit, state::WorkspaceStatus};

impl UnitTransaction<'_, '_> {
    /// Starts a coding run. Wardroom runs nothing in a clone that a bot has used, so an outdated workspace is replaced
    /// by a new one instead of being updated.
    pub(crate) fn start_coding(&mut self, attempt: RunAttempt) {
        let last = self.workspaces.iter().rfind(|workspace| workspace.role == UnitRole::Code);
        let current = last.filter(|last| last.path.is_some() && last.status != WorkspaceStatus::Removed);
        match current.filter(|last| self.head.is_none() || last.synced_commit == self.head) {
            Some(workspace) => self.start_run(workspace.name.clone(), attempt),
            None => self.plan_workspace(UnitRole::Code, None),
        }
    }

    pub(crate) fn plan_workspace(&mut self, role: UnitRole, onto: Option<Text>) {
        let name = format!("{}-{role}-{}", self.id, self.workspaces.len() + 1).into();
        self.emit(UnitChange::WorkspacePlanned { name, role, onto });
        self.move_to(UnitStage::Prepare);
    }

    pub fn on_workspace_prepared(&mut self, name: Text, path: Text, commit: Text) {
        self.emit(UnitChange::WorkspaceReady { name: name.clone(), path, commit });
        let unfinished = self.last_run.as_ref().is_some_and(|run| run.role == UnitRole::Code && run.work.is_none());
        let renewed = unfinished && !self.recovering && self.workspace(&name).role == UnitRole::Code;
        self.start_run(name, if renewed { RunAttempt::Renewed } else { RunAttempt::First });
    }

    /// Records that a workspace was removed, or why it was `kept`.
    pub fn on_workspace_released(&mut self, name: Text, kept: Option<Text>) {
        self.emit(UnitChange::WorkspaceSettled { name, kept });
    }

    fn start_run(&mut self, name: Text, attempt: RunAttempt) {
        let Ok(ship) = self.policy.may_ship(&self.origin, &self.order.repo) else { return };
        let workspace = self.workspace(&name);
        let role = workspace.role;
        let path = workspace.path.clone();
        let origin = self.origin.clone();
        let bot = if role == UnitRole::Review { ship.reviewer.clone() } else { ship.coder.clone() };
        let requester = Requester::Unit { unit_id: self.id, role };
        let brief = briefs::of_run(self, workspace, attempt);
        let root_id = self.queue_new_root(|id| NewRoot {
            workspace: path,
            ..NewRoot::new(origin, requester, thread::opened_by(&bot, id.assignment()), brief)
        });
        self.emit(UnitChange::RunBegan { root_id, role, bot, workspace: name, attempt });
        self.move_to(UnitStage::Run);
    }

    /// Handles the end of a run. A submission survives a crash, but does not count if its run then failed, since the
    /// bot may not have finished.
    pub fn on_run_ended(&mut self, outcome: Outcome, detail: Option<Text>, did: Vec<Text>) {
        self.emit(UnitChange::RunEnded { outcome, detail: detail.map(Body::from), did: did.into() });
        // A run also ends when its grant is withdrawn, which is not the bot's failure.
        self.advance();
        if self.has_ended() {
            return;
        }
        let run = self.last_run();
        let submitted = run.work.is_some() || run.review.is_some();
        let cut_short =
            if outcome == Outcome::Interrupted { !submitted } else { submitted && outcome != Outcome::Done };
        match outcome {
            Outcome::Stopped => self.end(UnitEnding::Stopped, format!("Its run {} was cancelled.", run.root)),
            _ if cut_short && run.attempt != RunAttempt::Again => {
                self.start_run(run.workspace.clone(), RunAttempt::Again)
            }
            Outcome::Interrupted if cut_short => {
                self.end(UnitEnding::Interrupted, "Two runs in a row were interrupted.")
            }
            _ if cut_short && run.role == UnitRole::Review => {
                self.end(UnitEnding::NoVerdict, self.incomplete_run_reason("reviewer", "submit_review"))
            }
            _ if cut_short => self.end(UnitEnding::Failed, self.incomplete_run_reason("coder", "submit_work")),
            _ if run.role == UnitRole::Review => self.record_review(),
            _ => self.move_to(UnitStage::Collect),
        }
    }

    /// Handles a run whose tree is damaged. What the run did is unknown, so no further run starts.
    pub fn on_run_lost(&mut self, why: Text) {
        self.emit(UnitChange::RunEnded {
            outcome: Outcome::Interrupted,
            detail: Some(why.clone().into()),
            did: Body::default(),
        });
        if !self.has_ended() {
            self.end(UnitEnding::Failed, format!("Its run {why}."));
        }
    }

    /// Describes why the last run submitted nothing, or did not finish.
    pub(crate) fn incomplete_run_reason(&self, who: &str, tool: &str) -> String {
        match &self.last_run().ended {
            Some((Outcome::Done, _)) | None => format!("The {who} ended without calling {tool}."),
            Some((outcome, None)) => format!("The {who}'s run ended {outcome}."),
            Some((outcome, Some(detail))) => {
                format!("The {who}'s run ended {outcome}: {}", truncate(&self.draft.read(detail), MAX_NOTE_BYTES))
            }
        }
    }

    /// Whether the round has given anything to review.
    fn has_progressed(&self, work: &SubmitWork, commit: &Text, changed: bool) -> bool {
        let all_declined = !work.dispositions.is_empty()
            && self.draft.read(&work.dispositions).iter().all(|each| each.disposition == Handling::Declined);
        match self.pull {
            Some(_) => self.baseline.as_ref() != Some(commit) || all_declined || self.recovering,
            None => changed || self.head.is_some(),
        }
    }

    /// Handles the commits collected from a workspace. A head that someone else moved is not recorded here, since the
    /// push must still expect the head that the coder started from.
    pub fn on_collected(&mut self, collected: CollectedWork, snapshot: Option<PullSnapshot>) {
        let CollectedWork { commit, descends, in_base, off_branch, uncommitted } = collected;
        self.emit(UnitChange::Collected { commit: commit.clone(), uncommitted });
        if snapshot.as_ref().is_some_and(|snapshot| snapshot.is_over() && !self.record_pull_snapshot(snapshot)) {
            return;
        }
        let run = self.last_run().clone();
        let changed = self.workspace(&run.workspace).synced_commit.as_ref() != Some(&commit);
        let stray = match short_commit(&commit) {
            at if changed && in_base => Some(format!("HEAD is at {at}, which the base already contains.")),
            at if off_branch => Some(format!("HEAD is at {at}, which lacks commits of {}.", self.branch())),
            _ => None,
        };
        let push = changed.then(|| self.push_call(commit.clone()));
        if run.role == UnitRole::Resolve {
            return match (push, run.work, stray) {
                (_, None, _) => {
                    self.end_maintenance(Upkeep::Conflict, self.incomplete_run_reason("coder", "submit_work"))
                }
                (.., Some(stray)) => self.end_maintenance(Upkeep::Conflict, format!("The coder's {stray}")),
                (Some(push), ..) if descends => {
                    self.publish_rebase(push, "The coder resolved the conflicts.", Sequel::Review)
                }
                _ => self.end_maintenance(Upkeep::Conflict, "The coder's branch does not contain the base."),
            };
        }
        let progressed = run.work.as_ref().is_some_and(|work| self.has_progressed(work, &commit, changed));
        let problems = [
            stray.clone(),
            (!progressed && stray.is_none()).then(|| "There is no new commit.".into()),
            self.uncommitted.as_ref().map(|file| format!("There are uncommitted changes, such as {file}.")),
        ];
        let problems: Vec<_> = problems.into_iter().flatten().collect();
        if run.work.is_some() && self.reminder.is_none() && !problems.is_empty() {
            self.emit(UnitChange::Reminded { why: problems.join(" ").into() });
            return self.start_run(run.workspace, RunAttempt::Reminded);
        }
        if let Some(stray) = stray {
            return self.end(UnitEnding::Aborted, format!("The coder's {stray}"));
        }
        if changed && self.has_foreign_commits && !descends {
            return self.end(UnitEnding::Aborted, "The coder rewrote commits that someone else had pushed.");
        }
        let Some(work) = run.work else {
            let failed = run.ended.is_some_and(|(outcome, _)| outcome != Outcome::Done);
            return match push {
                Some(push) if self.renewals < self.order.renewals => self.publish(vec![push], Sequel::Continue),
                Some(push) => self.publish(vec![push], Sequel::GiveUp),
                None => self.end(
                    if failed { UnitEnding::Failed } else { UnitEnding::Aborted },
                    self.incomplete_run_reason("coder", "submit_work"),
                ),
            };
        };
        if !progressed {
            return self.end(UnitEnding::Aborted, "The coder committed no change.");
        }
        let mut calls = Vec::from_iter(push);
        match snapshot.and_then(|snapshot| snapshot.pull) {
            None => calls.push(self.open_pull_call(&work)),
            Some(pull) => {
                calls.extend(self.update_pull_call(&pull, &work));
                if !work.dispositions.is_empty() {
                    let answers =
                        briefs::dispositions(&self.draft.read(&self.findings), &self.draft.read(&work.dispositions));
                    calls.push(self.comment_call(&answers));
                }
            }
        }
        self.publish(calls, Sequel::Review);
    }
}
