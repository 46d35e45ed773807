//! A shipment and its units as their events leave them.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use wardroom_core::effect;
use wardroom_schema::{
    Body, EffectId, RootId, ShipmentId, Text, Timestamp, UnitId,
    runtime::{Origin, Outcome, UnitRole},
    unit::{
        CallState, Check, CurrentEffect, Finding, ForgeCall, Maintenance, PullLink, RunAttempt, ShipOrder,
        SubmitReview, SubmitWork, UnitEffect, UnitEnding, UnitJob, UnitRecord, UnitRun, UnitStage, UnitState, UnitWait,
        UnitWorkspace, Upkeep, WatchedRebase,
    },
};

/// Its JSON is its snapshot, in which each long text is a reference to a body. A clone shares each unit until that
/// unit changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shipment {
    pub id: ShipmentId,
    /// The order from the shipment's first request.
    pub order: Arc<ShipOrder>,
    /// The shipment's units. The first is the lone unit, or else the plan.
    pub(crate) units: Vec<Arc<Unit>>,
    /// How many calls the shipment's units have logged, which gives the next call its number.
    pub(crate) calls: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub id: UnitId,
    pub job: UnitJob,
    /// The order from the request that selected this unit.
    pub order: Arc<ShipOrder>,
    /// Whose grant the unit works under: the requester's, or that of the maintenance under way.
    pub origin: Origin,
    pub(crate) created_at: Timestamp,
    /// The end of the unit's lease, which a recovery does not move.
    pub(crate) leased_until: Option<Timestamp>,
    /// The end of the lease, or of the maintenance under way.
    pub deadline: Option<Timestamp>,
    pub stage: UnitStage,
    pub since: Timestamp,
    /// `since`, moved on by the time for which the server did not run or a restore held the unit.
    pub(crate) waiting_since: Timestamp,
    pub(crate) last_event_at: Timestamp,
    /// Counts stage changes, so that a driver's result for an earlier stage is dropped.
    pub step: u32,
    pub(crate) stopping: bool,
    /// Set while a restore holds the unit: the time of the backup.
    pub(crate) held: Option<Timestamp>,
    pub blocked_reason: Option<Text>,

    pub base: Text,
    pub pull: Option<PullLink>,
    pub(crate) pull_is_open: bool,
    /// The last known head commit of the unit's branch.
    pub head: Option<Text>,
    /// When `head` was pushed or first seen, or the pull request opened: the last time that CI had cause to start.
    pub(crate) pushed_at: Timestamp,
    /// Whether the branch has commits that Wardroom did not push, so the coder may not rewrite its history.
    pub has_foreign_commits: bool,
    /// The head at the start of the coding round.
    pub(crate) baseline: Option<Text>,
    pub approved: Option<Text>,
    pub(crate) rounds: u32,
    pub(crate) renewals: u32,
    pub(crate) findings: Body<Vec<Finding>>,
    /// Whether `findings` came with the approval, and so are all nits.
    pub(crate) findings_are_nits: bool,
    /// Every change request that the unit has taken.
    pub(crate) requests_taken: Vec<Body<Vec<Finding>>>,
    /// What has become of change requests since the last review.
    pub(crate) request_changes: Vec<RequestChange>,
    pub(crate) checks: Body<Vec<Check>>,
    /// Since when the forge has reported, with the current checks, that it cannot merge.
    pub(crate) unmergeable_since: Option<Timestamp>,
    /// How often the forge has refused a merge since the last review.
    pub(crate) merge_refusals: usize,
    /// The reminder about its workspace that the coder was given in this round.
    pub(crate) reminder: Option<Text>,
    /// A file that the coder last left with changes that it did not commit.
    pub(crate) uncommitted: Option<Text>,

    pub workspaces: Vec<WorkspaceState>,
    pub(crate) runs: Vec<UnitRun>,
    /// No rule needs an earlier run's submission or ending.
    pub(crate) last_run: Option<UnitRunState>,
    /// The coder's last whole submission.
    pub(crate) work: Option<SubmitWork>,
    /// Every call that the unit has logged. The current effect's calls come last.
    pub(crate) calls: Vec<UnitEffect>,
    pub effect: EffectCursor,

    /// Each wait's answer, and the last wait's reason.
    pub(crate) wait_answers: Vec<Option<Body>>,
    pub(crate) wait_reason: Body,
    pub(crate) recoveries: BTreeMap<Text, Body>,
    /// What the requester has said since the task, in answers and recoveries.
    pub(crate) requester_messages: Vec<Body>,
    /// Whether the unit was recovered and has had no review since.
    pub(crate) recovering: bool,
    pub(crate) maintenance: Vec<Maintenance>,
    /// The rebase that a watch asked for while the unit was busy.
    pub(crate) queued_rebase: Option<WatchedRebase>,
    /// The maintenance under way is only for a conflict.
    pub only_conflict: bool,
    /// How the maintenance under way ends if the checks that it waits for pass.
    pub(crate) outcome_after_checks: Option<(Upkeep, Text)>,
    pub report: Option<FinalReport>,
    /// The ending that supersedes the one in the report, and why.
    pub(crate) revised_ending: Option<(UnitEnding, Text)>,
}

/// `apply` cannot look inside a body, so it notes these, and a rule works out which requests are left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum RequestChange {
    Taken(Body<Vec<Finding>>),
    /// The requests among these findings went to the coder without a review.
    GivenToCoder(Body<Vec<Finding>>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EffectCursor {
    pub ordinal: u32,
    /// The index of the effect's first call in `Unit::calls`.
    pub(crate) first: usize,
    pub(crate) repeats: u32,
    pub(crate) not_before: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkspaceState {
    pub name: Text,
    pub role: UnitRole,
    pub onto: Option<Text>,
    pub path: Option<Text>,
    /// The commit at which the workspace was made, or the last one pushed from it.
    pub synced_commit: Option<Text>,
    pub(crate) collected: Option<Text>,
    pub(crate) status: WorkspaceStatus,
    /// Whether the workspace was made before a restore, so the original server may still be using it.
    pub inherited: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum WorkspaceStatus {
    InUse,
    Removed,
    Kept(Text),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnitRunState {
    pub root: RootId,
    pub(crate) role: UnitRole,
    pub workspace: Text,
    pub(crate) attempt: RunAttempt,
    pub(crate) work: Option<SubmitWork>,
    pub(crate) review: Option<SubmitReview>,
    pub(crate) ended: Option<(Outcome, Option<Body>)>,
    pub(crate) effects_done: Body<Vec<Text>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinalReport {
    pub(crate) ending: UnitEnding,
    pub(crate) why: Text,
    pub(crate) text: Body,
    /// The root that has yet to deliver the report.
    pub pending_root: Option<RootId>,
}

impl Unit {
    pub fn branch(&self) -> &Text {
        self.job.branch.as_ref().expect("only a plan has no branch, and it only sequences")
    }

    pub fn has_ended(&self) -> bool {
        self.stage == UnitStage::Ended
    }

    /// The ending in the report. A recovered unit has none until it ends again. Maintenance leaves it unchanged.
    pub(crate) fn ending(&self) -> Option<UnitEnding> {
        self.report.as_ref().map(|report| report.ending)
    }

    /// The ending that listings show: the revised one if there is one, or else the report's.
    pub(crate) fn current_ending(&self) -> Option<UnitEnding> {
        self.revised_ending.as_ref().map(|(ending, _)| *ending).or(self.ending())
    }

    /// Why the unit is held up, or ended. A merge that was uncertain at the end may have been settled since.
    fn why(&self) -> Option<Text> {
        let merged =
            |call: &UnitEffect| matches!(call.args, ForgeCall::Merge { .. }) && call.state == CallState::Accepted;
        let revised = self.revised_ending.as_ref().map(|(_, why)| why.clone());
        self.blocked_reason.clone().or(revised).or(self.report.as_ref().map(|FinalReport { ending, why, .. }| {
            match *ending != UnitEnding::Merged && self.calls.last().is_some_and(merged) {
                true => format!("{why} Its merge was already on its way, and the pull request is merged.").into(),
                false => why.clone(),
            }
        }))
    }

    pub(crate) fn current_calls(&self) -> &[UnitEffect] {
        &self.calls[self.effect.first..]
    }

    pub fn open_call(&self) -> Option<&UnitEffect> {
        self.current_calls().iter().find(|call| call.state.as_effect().is_some_and(effect::is_open))
    }

    pub fn uncertain_call(&self) -> Option<&UnitEffect> {
        self.open_call().filter(|call| call.state == CallState::Uncertain)
    }

    pub fn open_run(&self) -> Option<&UnitRunState> {
        self.last_run.as_ref().filter(|run| run.ended.is_none())
    }

    pub fn last_run(&self) -> &UnitRunState {
        self.last_run.as_ref().expect("this stage follows a run")
    }

    pub fn workspace(&self, name: &str) -> &WorkspaceState {
        self.workspaces.iter().find(|workspace| &*workspace.name == name).expect("a workspace is named once planned")
    }

    /// A workspace that is no longer needed. A reviewer's clone holds nothing to keep, so it goes as soon as its review
    /// is over.
    pub fn workspace_to_release(&self) -> Option<&WorkspaceState> {
        let is_spent = |workspace: &&WorkspaceState| {
            self.has_ended() || (workspace.role == UnitRole::Review && matches!(self.stage, UnitStage::Look { .. }))
        };
        self.workspaces.iter().filter(|workspace| workspace.status == WorkspaceStatus::InUse).find(is_spent)
    }

    pub fn current_maintenance(&self) -> Option<&Maintenance> {
        self.maintenance.last().filter(|maintenance| maintenance.outcome.is_none())
    }

    /// Whether the unit still holds the claims on its branch and its pull request.
    pub(crate) fn holds_claims(&self) -> bool {
        !self.has_ended()
            || self.open_call().is_some()
            || self.open_run().is_some()
            || self.report.as_ref().is_some_and(|report| report.pending_root.is_some())
            || self.workspaces.iter().any(|workspace| workspace.status == WorkspaceStatus::InUse)
    }

    /// Whether a driver has anything to do or to wait for.
    pub fn is_active(&self) -> bool {
        self.holds_claims() && self.held.is_none() && !matches!(self.stage, UnitStage::Waiting | UnitStage::Sequencing)
    }

    pub(crate) fn state(&self) -> UnitState {
        let role = match self.stage {
            UnitStage::Prepare => self.workspaces.last().map(|workspace| workspace.role),
            _ => self.runs.last().map(|run| run.role),
        };
        match self.stage {
            _ if self.held.is_some() && self.holds_claims() => UnitState::Held,
            _ if self.uncertain_call().is_some() => UnitState::Uncertain,
            UnitStage::Waiting => UnitState::Waiting,
            UnitStage::Sequencing => UnitState::Sequencing,
            UnitStage::Look { .. } => UnitState::Reading,
            UnitStage::Prepare | UnitStage::Run if role == Some(UnitRole::Review) => UnitState::Reviewing,
            UnitStage::Prepare | UnitStage::Run | UnitStage::Collect => UnitState::Coding,
            UnitStage::Publish { .. } => UnitState::Publishing,
            UnitStage::Checks => UnitState::Checking,
            UnitStage::Rebase => UnitState::Rebasing,
            UnitStage::Idle => UnitState::Idle,
            UnitStage::Ended if self.holds_claims() => UnitState::Settling,
            UnitStage::Ended => UnitState::Ended,
        }
    }
}

impl Shipment {
    pub fn has(&self, id: UnitId) -> bool {
        (id.n as usize) < self.units.len()
    }

    pub fn unit(&self, n: u32) -> &Unit {
        &self.units[n as usize]
    }

    /// The units that do work, without the plan that holds them.
    pub(crate) fn work_units(&self) -> &[Arc<Unit>] {
        &self.units[usize::from(self.order.plan.is_some())..]
    }

    /// The call with this id, if it was begun.
    pub fn effect(&self, id: EffectId) -> Option<&UnitEffect> {
        self.units.iter().flat_map(|unit| &unit.calls).find(|call| call.id == id && call.begun_at.is_some())
    }

    pub fn records(&self) -> Vec<UnitRecord> {
        self.units.iter().map(|unit| self.record(unit.id.n)).collect()
    }

    pub fn record(&self, n: u32) -> UnitRecord {
        let unit = self.unit(n);
        let order = &self.order;
        let is_plan = order.plan.is_some() && n == 0;
        let on_disk = unit
            .workspaces
            .iter()
            .filter(|workspace| workspace.status != WorkspaceStatus::Removed)
            .filter_map(|workspace| {
                let kept = if let WorkspaceStatus::Kept(why) = &workspace.status { Some(why.clone()) } else { None };
                Some(UnitWorkspace { path: workspace.path.clone()?, kept })
            });
        let under_way = unit.open_call().is_some() || matches!(unit.stage, UnitStage::Publish { .. });
        UnitRecord {
            id: unit.id,
            plan_id: (n > 0).then(|| self.id.unit(0)),
            name: unit.job.name.clone(),
            units: if is_plan { self.work_units().iter().map(|unit| unit.id).collect() } else { Vec::new() },
            title: unit.job.title.clone(),
            person: order.origin.person.clone(),
            forge: order.repo.forge.clone(),
            repo: order.repo.name.clone(),
            base: unit.base.clone(),
            branch: unit.job.branch.clone(),
            state: unit.state(),
            ending: unit.current_ending(),
            why: unit.why(),
            pr: unit.pull.as_ref().map(|pull| pull.number),
            pr_url: unit.pull.as_ref().map(|pull| pull.url.clone()),
            head: unit.head.clone(),
            approved_head: unit.approved.clone(),
            rounds: unit.rounds,
            findings: unit.findings.clone(),
            checks: unit.checks.clone(),
            current_effect: under_way
                .then(|| CurrentEffect { ordinal: unit.effect.ordinal, calls: unit.current_calls().to_vec() }),
            wait: (unit.stage == UnitStage::Idle)
                .then(|| UnitWait { number: unit.wait_answers.len() as u32, why: unit.wait_reason.clone() }),
            runs: unit.runs.clone(),
            workspaces: on_disk.collect(),
            maintenance: unit.maintenance.clone(),
            report: unit.report.as_ref().map(|report| report.text.clone()),
            created_at: unit.created_at,
            deadline: unit.deadline,
        }
    }
}
