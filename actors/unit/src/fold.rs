//! What each event does to a shipment. Nothing here checks a rule.

use std::sync::Arc;

use wardroom_core::{
    BodyReader, Fold, Log,
    index::{IndexTable, Row, tables},
};
use wardroom_schema::{
    Body, EffectId, ShipmentId, Timestamp, UnitId,
    body::{BodyRef, from_stored_json, stored_json},
    chain::Logged,
    notice::NewNotice,
    runtime::UnitRole,
    unit::{
        Aim, CallState, ForgeCall, Maintenance, RunAttempt, ShipOrder, UnitChange, UnitEffect, UnitEvent, UnitJob,
        UnitRun, UnitStage,
    },
};

use super::{
    index,
    state::{EffectCursor, FinalReport, RequestChange, Shipment, Unit, UnitRunState, WorkspaceState, WorkspaceStatus},
};

/// A committed shipment, and those of its units that need a driver.
pub struct ShipmentSummary(pub ShipmentId, pub Vec<UnitId>);

impl Fold for Shipment {
    type Id = ShipmentId;
    type Event = UnitEvent;
    type Summary = ShipmentSummary;

    const SNAPSHOT_VERSION: u32 = 3;
    const LOG: Log = Log::Units;
    const NOUN: &'static str = "unit";
    const TABLES: &'static [&'static IndexTable] = &[&tables::UNITS, &tables::CLAIMS, &tables::UNIT_EFFECTS];

    fn initial_state(id: ShipmentId, first: &UnitEvent) -> Option<Self> {
        let UnitChange::Admitted { order: Some(order), .. } = &first.change else { return None };
        Some(Self { id, order: Arc::new(ShipOrder::clone(order)), units: Vec::new(), calls: 0 })
    }

    fn apply(&mut self, Logged { at, event: UnitEvent { unit_id, change }, .. }: &Logged<UnitEvent>) {
        match change {
            UnitChange::Admitted { job, order } => {
                let order = order.as_ref().map_or(self.order.clone(), |own| Arc::new(ShipOrder::clone(own)));
                self.units.push(Arc::new(Unit::new(*unit_id, job, order, *at)));
            }
            UnitChange::EffectAdmitted { calls, repeats, not_before } => {
                let unit = Arc::make_mut(&mut self.units[unit_id.n as usize]);
                let (ordinal, first) = (unit.effect.ordinal + 1, unit.calls.len());
                unit.effect = EffectCursor { ordinal, first, repeats: *repeats, not_before: *not_before };
                for call in calls {
                    self.calls += 1;
                    unit.calls.push(unstarted_call(EffectId { root: unit_id.root, n: self.calls }, *unit_id, call));
                }
            }
            change => Arc::make_mut(&mut self.units[unit_id.n as usize]).apply(change, *at),
        }
        Arc::make_mut(&mut self.units[unit_id.n as usize]).last_event_at = *at;
    }

    fn index_rows(&self, events: &[Logged<UnitEvent>]) -> Vec<Row> {
        index::rows(self, events)
    }

    fn notice(&self, logged: &Logged<UnitEvent>) -> Option<NewNotice> {
        index::notice(self, logged)
    }

    fn summary(&self, _: Vec<Logged<UnitEvent>>, _: &BodyReader) -> ShipmentSummary {
        ShipmentSummary(self.id, self.units.iter().filter(|unit| unit.is_active()).map(|unit| unit.id).collect())
    }

    fn store_long_values(&self, event: &mut UnitEvent) {
        event.change.store_long_values(&self.order.origin.person);
    }

    fn encode(event: &UnitEvent) -> (String, Vec<BodyRef>) {
        stored_json(event)
    }

    fn decode_snapshot(json: &str) -> serde_json::Result<Self> {
        from_stored_json(json)
    }

    fn decode(json: &str) -> serde_json::Result<UnitEvent> {
        from_stored_json(json)
    }
}

fn unstarted_call(id: EffectId, unit_id: UnitId, call: &ForgeCall) -> UnitEffect {
    UnitEffect {
        id,
        unit_id,
        label: call.label().into(),
        args: call.clone(),
        state: CallState::Unstarted,
        begun_at: None,
        settled_at: None,
        settled_by: None,
        why: None,
        hint: None,
    }
}

impl Unit {
    fn new(id: UnitId, job: &UnitJob, order: Arc<ShipOrder>, at: Timestamp) -> Self {
        Self {
            id,
            job: job.clone(),
            origin: order.origin.clone(),
            created_at: at,
            leased_until: None,
            deadline: None,
            stage: UnitStage::Waiting,
            since: at,
            waiting_since: at,
            last_event_at: at,
            step: 0,
            stopping: false,
            held: None,
            blocked_reason: None,
            base: order.base.clone(),
            pull: job.pull.clone(),
            pull_is_open: job.pull.is_some(),
            head: None,
            pushed_at: at,
            has_foreign_commits: false,
            baseline: None,
            approved: None,
            rounds: 0,
            renewals: 0,
            findings: Body::default(),
            findings_are_nits: false,
            requests_taken: Vec::new(),
            request_changes: Vec::new(),
            checks: Body::default(),
            unmergeable_since: None,
            merge_refusals: 0,
            reminder: None,
            uncommitted: None,
            workspaces: Vec::new(),
            runs: Vec::new(),
            last_run: None,
            work: None,
            calls: Vec::new(),
            effect: EffectCursor::default(),
            wait_answers: Vec::new(),
            wait_reason: Body::default(),
            recoveries: Default::default(),
            requester_messages: Vec::new(),
            recovering: false,
            maintenance: Vec::new(),
            queued_rebase: None,
            only_conflict: false,
            outcome_after_checks: None,
            report: None,
            revised_ending: None,
            order,
        }
    }

    fn enter_stage(&mut self, stage: UnitStage, at: Timestamp) {
        self.merge_refusals += usize::from(stage == UnitStage::Look { then: Aim::MergeRefused });
        (self.stage, self.since, self.blocked_reason, self.unmergeable_since) = (stage, at, None, None);
        self.waiting_since = at;
        self.step += 1;
    }

    fn workspace_mut(&mut self, name: &str) -> &mut WorkspaceState {
        self.workspaces
            .iter_mut()
            .find(|workspace| &*workspace.name == name)
            .expect("a workspace is named once planned")
    }

    fn last_run_mut(&mut self) -> &mut UnitRunState {
        self.last_run.as_mut().expect("such an event follows a run's beginning")
    }

    fn call_mut(&mut self, id: EffectId) -> &mut UnitEffect {
        self.calls.iter_mut().find(|call| call.id == id).expect("a call is named once frozen")
    }

    fn apply(&mut self, change: &UnitChange, at: Timestamp) {
        match change.clone() {
            UnitChange::Started { deadline } => (self.leased_until, self.deadline) = (Some(deadline), Some(deadline)),
            UnitChange::Moved { to } => self.enter_stage(to, at),
            UnitChange::Saw { head, foreign, pull, open, base } => {
                if head != self.head {
                    self.checks = Body::default();
                    self.pushed_at = at;
                }
                // The same head on a different base is a different patch.
                if base != self.base && self.approved.take().is_some() && self.findings_are_nits {
                    (self.findings, self.findings_are_nits) = (Body::default(), false);
                }
                (self.head, self.pull, self.pull_is_open, self.base) = (head, pull, open, base);
                self.has_foreign_commits |= foreign;
            }
            UnitChange::Troubled { why } => self.blocked_reason = Some(why),

            UnitChange::WorkspacePlanned { name, role, onto } => {
                self.workspaces.push(WorkspaceState {
                    name,
                    role,
                    onto,
                    path: None,
                    synced_commit: None,
                    collected: None,
                    status: WorkspaceStatus::InUse,
                    inherited: false,
                });
            }
            UnitChange::WorkspaceReady { name, path, commit } => {
                let workspace = self.workspace_mut(&name);
                (workspace.path, workspace.synced_commit) = (Some(path), Some(commit));
            }
            UnitChange::WorkspaceSettled { name, kept } => {
                self.workspace_mut(&name).status = kept.map_or(WorkspaceStatus::Removed, WorkspaceStatus::Kept)
            }

            UnitChange::RunBegan { root_id: root, role, workspace, attempt, .. } => {
                self.workspace_mut(&workspace).status = WorkspaceStatus::InUse;
                match attempt {
                    RunAttempt::First if role == UnitRole::Code => {
                        (self.baseline, self.reminder) = (self.head.clone(), None)
                    }
                    RunAttempt::Renewed => self.renewals += 1,
                    RunAttempt::First | RunAttempt::Again | RunAttempt::Reminded => {}
                }
                // A coder that is reminded need not submit again.
                let work = if attempt == RunAttempt::Reminded { self.work.clone() } else { None };
                self.runs.push(UnitRun { root_id: root, role });
                self.last_run = Some(UnitRunState {
                    root,
                    role,
                    workspace,
                    attempt,
                    work,
                    review: None,
                    ended: None,
                    effects_done: Body::default(),
                });
            }
            UnitChange::WorkSubmitted(work) => (self.last_run_mut().work, self.work) = (Some(work.clone()), Some(work)),
            UnitChange::ReviewSubmitted(review) => self.last_run_mut().review = Some(review),
            UnitChange::RunEnded { outcome, detail, did } => {
                let run = self.last_run_mut();
                (run.ended, run.effects_done) = (Some((outcome, detail)), did);
            }
            UnitChange::Reminded { why } => self.reminder = Some(why),
            UnitChange::Collected { commit, uncommitted } => {
                self.uncommitted = uncommitted;
                let name = self.last_run_mut().workspace.clone();
                self.workspace_mut(&name).collected = Some(commit);
            }
            UnitChange::Requested { findings } => {
                self.requests_taken.push(findings.clone());
                self.request_changes.push(RequestChange::Taken(findings));
            }
            UnitChange::Judged { head, approved, findings } => {
                self.rounds += u32::from(self.current_maintenance().is_none());
                (self.approved, self.findings, self.recovering) = (approved.then_some(head), findings, false);
                self.findings_are_nits = approved;
                self.request_changes.clear();
                self.merge_refusals = 0;
            }
            UnitChange::Checked { checks, .. } => {
                (self.checks, self.blocked_reason, self.unmergeable_since) = (checks, None, None)
            }
            UnitChange::Doubted => self.unmergeable_since = Some(at),
            UnitChange::Faulted { findings } => {
                if !self.request_changes.is_empty() {
                    self.request_changes.push(RequestChange::GivenToCoder(findings.clone()));
                }
                (self.findings, self.findings_are_nits) = (findings, false);
            }
            UnitChange::ApprovalKept { head } => self.approved = Some(head),

            UnitChange::CallBegun { effect_id } => {
                let call = self.call_mut(effect_id);
                (call.state, call.begun_at) = (CallState::Pending, Some(at));
            }
            UnitChange::CallSettled { effect_id, state, by, why, pull } => {
                let call = self.call_mut(effect_id);
                (call.state, call.settled_at, call.settled_by, call.why) = (state, Some(at), Some(by), why);
                match call.args.clone() {
                    _ if state != CallState::Accepted => {}
                    ForgeCall::Push { to, .. } => {
                        let pushed =
                            self.workspaces.iter_mut().filter(|workspace| workspace.collected.as_ref() == Some(&to));
                        for workspace in pushed {
                            workspace.synced_commit = Some(to.clone());
                        }
                        (self.head, self.pushed_at) = (Some(to), at);
                        self.checks = Body::default();
                    }
                    ForgeCall::OpenPull { .. } => (self.pull, self.pull_is_open, self.pushed_at) = (pull, true, at),
                    ForgeCall::Merge { .. } => self.pull_is_open = false,
                    ForgeCall::UpdatePull { .. } | ForgeCall::Comment { .. } => {}
                }
            }
            UnitChange::CallCancelled { effect_id } => self.call_mut(effect_id).state = CallState::Cancelled,
            UnitChange::Hinted { effect_id, hint } => self.call_mut(effect_id).hint = Some(hint),

            UnitChange::Idled { why, .. } => {
                self.wait_answers.push(None);
                self.wait_reason = why;
                self.enter_stage(UnitStage::Idle, at);
            }
            UnitChange::Woken { wait, text } => {
                self.wait_answers[wait as usize - 1] = Some(text.clone());
                self.requester_messages.push(text);
            }
            UnitChange::StopAsked => self.stopping = true,
            UnitChange::Held { taken_at } => {
                self.held = Some(taken_at);
                for workspace in &mut self.workspaces {
                    workspace.inherited = workspace.path.is_some();
                }
            }
            UnitChange::Released => {
                // The unit's timers were paused from the backup until now.
                let pause = at.since(self.held.take().expect("only what is held is released"));
                self.shift_clocks(pause.as_millis() as i64);
            }
            UnitChange::ClocksShifted { millis } => self.shift_clocks(millis),
            UnitChange::Ended { ending, why, report: text, root_id: pending_root } => {
                self.report = Some(FinalReport { ending, why, text, pending_root });
                self.enter_stage(UnitStage::Ended, at);
            }
            UnitChange::Reported => self.report.as_mut().expect("a report is frozen first").pending_root = None,
            UnitChange::Recovered { source, text, origin } => {
                self.recoveries.insert(source, text.clone());
                self.requester_messages.push(text);
                (self.report, self.revised_ending, self.stopping, self.recovering) = (None, None, false, true);
                (self.origin, self.deadline) = (origin, self.leased_until);
            }
            UnitChange::RebaseQueued(rebase) => self.queued_rebase = Some(rebase),
            UnitChange::RebaseDropped { .. } => self.queued_rebase = None,
            UnitChange::MaintenanceBegan { by, only_conflict, origin, model_rounds, deadline } => {
                (self.only_conflict, self.queued_rebase) = (only_conflict, None);
                self.maintenance.push(Maintenance { by, model_rounds, outcome: None, why: None });
                (self.origin, self.deadline, self.stopping) = (origin, Some(deadline), false);
            }
            UnitChange::MaintenanceAwaitsChecks { outcome, why } => {
                self.outcome_after_checks = Some((outcome, why));
                self.enter_stage(UnitStage::Checks, at);
            }
            UnitChange::EndingRevised { ending, why } => self.revised_ending = ending.map(|ending| (ending, why)),
            UnitChange::MaintenanceEnded { outcome, why } => {
                self.outcome_after_checks = None;
                let maintenance = self.maintenance.last_mut().expect("maintenance ends after it began");
                (maintenance.outcome, maintenance.why) = (Some(outcome), Some(why));
                self.enter_stage(UnitStage::Ended, at);
            }
            UnitChange::Admitted { .. } | UnitChange::EffectAdmitted { .. } => {
                unreachable!("the shipment applies these")
            }
        }
    }
}
