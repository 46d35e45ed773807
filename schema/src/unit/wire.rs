//! What the units' routes take and give.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Check, CurrentEffect, Finding, ReportDelivery, UnitEnding, UnitEvent, Upkeep};
use crate::{
    Body, Person, RootId, Text, Timestamp, UnitId,
    runtime::UnitRole,
    search::{Hit, Hits, TimeBound},
    time::Period,
    words,
};

/// One of `task`, `pr`, both of those, or `plan`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ship {
    /// May be left out if only one is configured.
    pub forge: Option<Text>,
    /// `owner/name`.
    pub repo: Text,
    /// The repository's default branch, or the pull request's own base, by default.
    pub base: Option<Text>,
    pub task: Option<Text>,
    pub pr: Option<u64>,
    /// The path of a Markdown file in the repository.
    pub plan: Option<Text>,
    /// Which of the plan's units to run, such as `["U1", "U3"]`. While the plan runs, this adds to them, under this
    /// request's own `merge` and bounds.
    pub select: Option<Vec<Text>>,
    /// Lets Wardroom merge a plan's units. It is refused without a `plan`.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub merge: bool,
    /// The most reviews of one unit: 8 by default.
    pub rounds: Option<u32>,
    /// The longest that one unit takes: 24 hours by default.
    pub lease: Option<Period>,
    /// How often an unfinished coding round may go on from what it pushed: never by default.
    pub renewals: Option<u32>,
    pub deliver: Option<ReportDelivery>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Shipped {
    /// The plan, or the lone unit.
    pub id: UnitId,
    pub units: Vec<UnitId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RebasePull {
    pub forge: Option<Text>,
    pub repo: Text,
    pub pr: u64,
    /// 1 lets the coder resolve a conflict. 0 by default.
    pub model_rounds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WakeUnit {
    /// The number of the wait that this answers.
    pub wait: u32,
    pub text: Text,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RecoverUnit {
    /// The requester's own name for this recovery, such as a message's id.
    pub source: Text,
    pub text: Text,
}

words! {
    pub enum UnitState {
        Waiting, Sequencing, Reading, Coding, Reviewing, Publishing, Checking, Rebasing,
        /// Only a person can move it on.
        Idle,
        /// A restore holds it, until the operator releases it or someone stops it.
        Held,
        /// A write may or may not have happened.
        Uncertain,
        /// It has its ending, and has yet to deliver its report or release its workspaces.
        Settling,
        Ended,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitRecord {
    pub id: UnitId,
    /// The plan that it is a part of, and its name there.
    pub plan_id: Option<UnitId>,
    pub name: Option<Text>,
    /// A plan's own units.
    pub units: Vec<UnitId>,
    pub title: Text,
    pub person: Person,
    pub forge: Text,
    pub repo: Text,
    pub base: Text,
    pub branch: Option<Text>,
    pub state: UnitState,
    /// That of its report, unless a later rebase has overturned it.
    pub ending: Option<UnitEnding>,
    /// Why it ended, or else why it is held up.
    pub why: Option<Text>,
    pub pr: Option<u64>,
    pub pr_url: Option<Text>,
    pub head: Option<Text>,
    pub approved_head: Option<Text>,
    /// The reviews so far.
    pub rounds: u32,
    /// Those of the last review or checks.
    #[schema(value_type = Vec<Finding>)]
    pub findings: Body<Vec<Finding>>,
    #[schema(value_type = Vec<Check>)]
    pub checks: Body<Vec<Check>>,
    pub current_effect: Option<CurrentEffect>,
    /// The open wait.
    pub wait: Option<UnitWait>,
    pub runs: Vec<UnitRun>,
    /// Those that are on disk.
    pub workspaces: Vec<UnitWorkspace>,
    pub maintenance: Vec<Maintenance>,
    #[schema(value_type = Option<Text>)]
    pub report: Option<Body>,
    pub created_at: Timestamp,
    pub deadline: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitWait {
    pub number: u32,
    #[schema(value_type = Text)]
    pub why: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitRun {
    pub root_id: RootId,
    pub role: UnitRole,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitWorkspace {
    pub path: Text,
    /// Why it was not removed when the unit ended.
    pub kept: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Maintenance {
    /// `command`, or a watch's name.
    pub by: Text,
    pub model_rounds: u32,
    /// Null while it runs.
    pub outcome: Option<Upkeep>,
    pub why: Option<Text>,
}

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct UnitQuery {
    pub state: Option<UnitState>,
    pub ending: Option<UnitEnding>,
    /// `owner/name`, in any letter case.
    pub repo: Option<Text>,
    /// Words, all of which must occur in the unit. At most 256 characters and 16 words.
    pub q: Option<Text>,
    /// Only those begun at or after this: RFC 3339, a date, `today`, `yesterday`, or an age such as `2h`.
    #[param(value_type = Option<String>)]
    pub since: Option<TimeBound>,
    /// Only those begun before this. A date includes its whole day, in UTC.
    #[param(value_type = Option<String>)]
    pub until: Option<TimeBound>,
    /// The `next` of the page before.
    pub after: Option<UnitId>,
    /// 50 by default, and at most 500.
    pub limit: Option<u32>,
}

/// Units and plans, newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnitPage {
    pub units: Vec<UnitRecord>,
    pub next: Option<UnitId>,
    /// With `q`: where its words are in each unit, by that unit's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Vec<Hit>>>)]
    pub hits: Option<Hits>,
    /// With `q`: whether the latest events were not yet indexed, and so may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_behind: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct UnitLogQuery {
    /// Only events after this `seq`.
    pub after: Option<u32>,
    /// Seconds to wait for one, up to 300.
    pub wait: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnitLogEntry {
    pub seq: u32,
    pub at: Timestamp,
    /// The event in plain words, unless it is mere bookkeeping.
    pub told: Option<String>,
    #[serde(flatten)]
    pub event: UnitEvent,
}

/// A unit's events, or those of a plan and all its units.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnitLog {
    pub events: Vec<UnitLogEntry>,
    /// The `after` with which to go on.
    pub next: u32,
}
