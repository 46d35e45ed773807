//! What a shipment's events say. A shipment is one request: a lone unit, or a plan and its units.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{CallState, CallWitness, Check, Finding, ForgeCall, SubmitReview, SubmitWork};
use crate::{
    Body, BotId, EffectId, Person, RootId, Text, Timestamp, UnitId,
    runtime::{Origin, Outcome, UnitRole},
    time::Period,
    words,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Repo {
    /// A `[forges.NAME]`.
    pub forge: Text,
    /// `owner/name`.
    pub name: Text,
}

/// What one request grants and bounds. It holds for the units that this request selected, and no others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ShipOrder {
    pub origin: Origin,
    pub repo: Repo,
    pub base: Text,
    pub merge: bool,
    pub rounds: u32,
    pub lease: Period,
    pub renewals: u32,
    pub deliver: ReportDelivery,
    /// The bot in whose standing thread the requester gets the reports.
    pub reporter: BotId,
    pub plan: Option<PlanSource>,
}

words! {
    pub enum ReportDelivery {
        Thread,
        /// The record is all that the requester is owed.
        Stored,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlanSource {
    pub path: Text,
    /// The base commit at which it was read.
    pub commit: Text,
    /// The names of its units that had merged before.
    pub landed: Vec<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitJob {
    /// Its name in a plan, such as `U1`, and how many units stand before it there.
    pub name: Option<Text>,
    pub place: u32,
    pub title: Text,
    #[schema(value_type = Option<Text>)]
    pub task: Option<Body>,
    /// A plan itself has none.
    pub branch: Option<Text>,
    /// The pull request that was named in the request.
    pub pull: Option<PullLink>,
    /// That pull request's description.
    #[schema(value_type = Option<Text>)]
    pub description: Option<Body>,
    /// The names of the units that must merge first.
    pub after: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PullLink {
    pub number: u64,
    pub url: Text,
}

/// What a unit does next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum UnitStage {
    /// For its turn in a plan.
    Waiting,
    /// A plan, while its units run.
    Sequencing,
    /// Reads the pull request and its branch.
    Look {
        then: Aim,
    },
    Prepare,
    Run,
    /// Fetches what the coder committed.
    Collect,
    Publish {
        then: Sequel,
    },
    Checks,
    Rebase,
    Idle,
    Ended,
}

words! {
    /// Why the pull request is read.
    pub enum Aim { Open, Review, Fix, Continue, Rebase, PushRefused, MergeRefused }
}
words! {
    /// What follows an effect's calls.
    pub enum Sequel { Review, Continue, GiveUp, Weigh, Merged, Rebased }
}
words! {
    pub enum RunAttempt {
        First,
        /// The one new run after an interrupted one.
        Again,
        /// Goes on from pushed progress, and uses up a renewal.
        Renewed,
        /// The one more run of a coder whose workspace did not hold what it submitted.
        Reminded,
    }
}
words! {
    pub enum UnitEnding {
        Merged, AlreadyLanded, MergeReady, MergeRefused, Closed, Held, RoundCap, WallClockCap, NoVerdict, Aborted,
        Refused, Interrupted, Stopped, IdleExpired, Blocked, Failed,
        /// A review or a check rejected it after a rebase.
        ChangesRequested,
    }
}

impl UnitEnding {
    pub fn has_landed(self) -> bool {
        matches!(self, Self::Merged | Self::AlreadyLanded)
    }

    /// Whether nothing is left to do, except perhaps to merge.
    pub fn is_success(self) -> bool {
        self.has_landed() || self == Self::MergeReady
    }
}

words! {
    pub enum Upkeep { UpToDate, Rebased, ChangesRequested, Conflict, Abandoned }
}

/// A watch's request to rebase a pull request whose base has moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WatchedRebase {
    /// The watch's name.
    pub by: Text,
    pub origin: Origin,
    pub model_rounds: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitEvent {
    pub unit_id: UnitId,
    #[serde(flatten)]
    pub change: UnitChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum UnitChange {
    /// A shipment's first event has its `order`, and so has a unit that a later request adds to a plan.
    Admitted {
        order: Option<Box<ShipOrder>>,
        job: UnitJob,
    },
    Started {
        deadline: Timestamp,
    },
    Moved {
        to: UnitStage,
    },
    /// `foreign` is a head that Wardroom did not push.
    Saw {
        head: Option<Text>,
        foreign: bool,
        pull: Option<PullLink>,
        open: bool,
        base: Text,
    },
    /// A read fails for now, and is tried again.
    Troubled {
        why: Text,
    },

    /// A resolver's must come to contain `onto`.
    WorkspacePlanned {
        name: Text,
        role: UnitRole,
        onto: Option<Text>,
    },
    WorkspaceReady {
        name: Text,
        path: Text,
        commit: Text,
    },
    /// It was removed, unless there is a reason why it is `kept`.
    WorkspaceSettled {
        name: Text,
        kept: Option<Text>,
    },

    RunBegan {
        root_id: RootId,
        role: UnitRole,
        bot: BotId,
        workspace: Text,
        attempt: RunAttempt,
    },
    WorkSubmitted(SubmitWork),
    ReviewSubmitted(SubmitReview),
    /// `did` lists the run's own outward actions.
    RunEnded {
        outcome: Outcome,
        #[schema(value_type = Option<Text>)]
        detail: Option<Body>,
        #[schema(value_type = Vec<Text>)]
        did: Body<Vec<Text>>,
    },
    /// `uncommitted` names a file whose changes the commit lacks.
    Collected {
        commit: Text,
        uncommitted: Option<Text>,
    },
    /// The coder is to be told, once in a round, what is wrong with its workspace.
    Reminded {
        why: Text,
    },
    /// Collaborators' open change requests, each taken once.
    Requested {
        #[schema(value_type = Vec<Finding>)]
        findings: Body<Vec<Finding>>,
    },
    /// A review round's outcome.
    Judged {
        head: Text,
        approved: bool,
        #[schema(value_type = Vec<Finding>)]
        findings: Body<Vec<Finding>>,
    },
    Checked {
        head: Text,
        #[schema(value_type = Vec<Check>)]
        checks: Body<Vec<Check>>,
    },
    /// The forge begins to say that the approved head cannot be merged.
    Doubted,
    /// Failed checks and change requests go to the coder without a review.
    Faulted {
        #[schema(value_type = Vec<Finding>)]
        findings: Body<Vec<Finding>>,
    },
    /// A rebase to `head` left the approved patch as it was.
    ApprovalKept {
        head: Text,
    },

    /// `repeats` counts the effects before it whose same call provably did not happen.
    EffectAdmitted {
        calls: Vec<ForgeCall>,
        repeats: u32,
        not_before: Option<Timestamp>,
    },
    CallBegun {
        effect_id: EffectId,
    },
    CallSettled {
        effect_id: EffectId,
        state: CallState,
        by: CallWitness,
        why: Option<Text>,
        pull: Option<PullLink>,
    },
    CallCancelled {
        effect_id: EffectId,
    },
    Hinted {
        effect_id: EffectId,
        hint: Text,
    },

    Idled {
        wait: u32,
        #[schema(value_type = Text)]
        why: Body,
    },
    Woken {
        wait: u32,
        #[schema(value_type = Text)]
        text: Body,
    },
    StopAsked,
    /// It was unfinished in the backup from which this server was restored, so the original may have done it since.
    Held {
        taken_at: Timestamp,
    },
    Released,
    /// Its lease and waits end this much later, for time in which the server did not run. It is negative if the wall
    /// clock was set back.
    ClocksShifted {
        millis: i64,
    },
    /// The report is frozen here. `root_id` will carry it to the requester's thread.
    Ended {
        ending: UnitEnding,
        why: Text,
        #[schema(value_type = Text)]
        report: Body,
        root_id: Option<RootId>,
    },
    Reported,
    Recovered {
        source: Text,
        #[schema(value_type = Text)]
        text: Body,
        origin: Origin,
    },
    /// The base moved while the unit was busy, so maintenance is to follow its end.
    RebaseQueued(WatchedRebase),
    /// The queued rebase will not begin.
    RebaseDropped {
        why: Text,
    },
    /// `by` is `command`, or a watch's name.
    MaintenanceBegan {
        by: Text,
        /// The branch is left alone unless it conflicts with its base.
        #[serde(default)]
        only_conflict: bool,
        origin: Origin,
        model_rounds: u32,
        deadline: Timestamp,
    },
    /// The maintenance will end with this `outcome` if the checks of its approved head pass.
    MaintenanceAwaitsChecks {
        outcome: Upkeep,
        why: Text,
    },
    /// What happened after the report has overtaken its ending. With no `ending`, the report's holds again.
    EndingRevised {
        ending: Option<UnitEnding>,
        why: Text,
    },
    MaintenanceEnded {
        outcome: Upkeep,
        why: Text,
    },
}

impl UnitChange {
    /// Turns each long value into a reference to a body of `owner`'s. What stays inline is a note of a few KiB at most.
    pub fn store_long_values(&mut self, owner: &Person) {
        let store = |text: &mut Body| text.store_if_long(owner);
        match self {
            Self::Admitted { job, .. } => job.task.iter_mut().chain(&mut job.description).for_each(store),
            Self::WorkSubmitted(work) => work.store_long_values(owner),
            Self::ReviewSubmitted(review) => review.findings.store_if_long(owner),
            Self::RunEnded { detail, did, .. } => {
                detail.iter_mut().for_each(store);
                did.store_if_long(owner);
            }
            Self::Requested { findings } | Self::Judged { findings, .. } | Self::Faulted { findings } => {
                findings.store_if_long(owner)
            }
            Self::Checked { checks, .. } => checks.store_if_long(owner),
            Self::EffectAdmitted { calls, .. } => calls.iter_mut().filter_map(ForgeCall::body_mut).for_each(store),
            Self::Idled { why: text, .. }
            | Self::Woken { text, .. }
            | Self::Ended { report: text, .. }
            | Self::Recovered { text, .. } => store(text),
            Self::Started { .. }
            | Self::Moved { .. }
            | Self::Saw { .. }
            | Self::Troubled { .. }
            | Self::WorkspacePlanned { .. }
            | Self::WorkspaceReady { .. }
            | Self::WorkspaceSettled { .. }
            | Self::RunBegan { .. }
            | Self::Collected { .. }
            | Self::Reminded { .. }
            | Self::Doubted
            | Self::ApprovalKept { .. }
            | Self::CallBegun { .. }
            | Self::CallSettled { .. }
            | Self::CallCancelled { .. }
            | Self::Hinted { .. }
            | Self::StopAsked
            | Self::Held { .. }
            | Self::Released
            | Self::ClocksShifted { .. }
            | Self::Reported
            | Self::RebaseQueued(_)
            | Self::RebaseDropped { .. }
            | Self::MaintenanceBegan { .. }
            | Self::MaintenanceAwaitsChecks { .. }
            | Self::EndingRevised { .. }
            | Self::MaintenanceEnded { .. } => {}
        }
    }
}
