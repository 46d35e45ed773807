//! An assignment as clients read it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Assignee, Level, LevelSource, Metadata, Mode, Origin, Reply, Requester, Usage};
use crate::{AssignmentId, Body, CardId, EffectId, RootId, StepId, Text, Timestamp, words};

words! {
    pub enum Status { Queued, Running, Waiting, Resume, NeedsInput, Completed, Failed, Cancelled }
}

impl Status {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// Whether the assignment needs only admission to start its next turn.
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Queued | Self::Resume)
    }
}

words! {
    pub enum Outcome { Done, Stalled, Interrupted, Budget, ProviderError, Denied, Expired, Stopped, Refused }
}

impl Outcome {
    pub fn status(self) -> Status {
        match self {
            Self::Done => Status::Completed,
            Self::Stopped => Status::Cancelled,
            Self::Stalled
            | Self::Interrupted
            | Self::Budget
            | Self::ProviderError
            | Self::Denied
            | Self::Expired
            | Self::Refused => Status::Failed,
        }
    }
}

words! {
    /// What the assignment's next turn is told about a restart.
    pub enum RestartNote {
        /// Its turn was cut, and runs once more.
        Rerun,
        /// Its turn was cut, and goes on from its last step.
        Continued,
        /// Its turn was cut after it had handed out work, and is not run again.
        Cut,
        /// A teammate that it waits on was cut.
        Teammates,
    }
}

words! {
    pub enum WaitKind { Worker, Slot, Thread, Resource, Children, SharedAnswer, Person, Approvers, Held, MissingBot }
}

/// Why a live assignment is not moving.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WaitingOn {
    pub kind: WaitKind,
    /// The bot, thread, resource, assignment or card waited on, or the root that is held.
    pub id: Text,
    pub since: Timestamp,
    /// When the wait ends by itself, if it ever does.
    pub deadline: Option<Timestamp>,
}

/// What was observed of a turn or, in a record, of all the assignment's turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    /// Null when the engine cannot tell.
    pub ok_tool_calls: Option<u32>,
    #[serde(default, deserialize_with = "crate::or_default")]
    #[schema(value_type = Vec<Text>)]
    pub errors: Vec<Body>,
}

impl Evidence {
    /// Only the latest errors are kept.
    pub const MAX_ERRORS: usize = 16;

    pub fn add(&mut self, later: &Self) {
        if let Some(calls) = later.ok_tool_calls {
            self.ok_tool_calls = Some(self.ok_tool_calls.unwrap_or(0).saturating_add(calls));
        }
        self.errors.extend(later.errors.iter().cloned());
        self.errors.drain(..self.errors.len().saturating_sub(Self::MAX_ERRORS));
    }
}

/// What the two loop guards remember across an assignment's continuations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Guard {
    pub continuations: u32,
    /// Continuations in a row without a successful tool call.
    pub strikes: u32,
    /// The latest error texts, oldest first.
    #[schema(value_type = Vec<Text>)]
    pub errors: Vec<Body>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Record {
    pub id: AssignmentId,
    pub root_id: RootId,
    #[schema(required)]
    pub parent_id: Option<AssignmentId>,
    pub depth: u32,
    pub origin: Origin,
    pub requester: Requester,
    pub assignee: Assignee,
    pub mode: Mode,
    pub reply: Reply,
    #[schema(value_type = Text)]
    pub brief: Body,
    #[schema(required)]
    pub done_when: Option<Text>,
    /// What the message that began this root gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    pub status: Status,
    #[schema(required)]
    pub outcome: Option<Outcome>,
    #[schema(required, value_type = Option<Text>)]
    pub outcome_detail: Option<Body>,
    pub level: Level,
    pub level_source: LevelSource,
    pub executions: u32,
    pub restarts: u32,
    #[schema(required)]
    pub restart: Option<RestartNote>,
    #[schema(required)]
    pub goal_run_id: Option<Text>,
    #[schema(required)]
    pub guard: Option<Guard>,
    #[schema(required, value_type = Option<Text>)]
    pub question: Option<Body>,
    #[schema(required)]
    pub question_id: Option<CardId>,
    /// The open cards that it raised. A question asked in words is under `question` instead.
    pub cards: Vec<CardId>,
    /// Who gave the last answer: `person`, `default`, or a bot's or runtime's name.
    #[schema(required)]
    pub answered_by: Option<Text>,
    #[schema(required, value_type = Option<Text>)]
    pub result: Option<Body>,
    #[schema(required)]
    pub evidence: Option<Evidence>,
    /// What its own turns used, where its engine can tell.
    pub usage: Option<Usage>,
    /// Null while its turn is at work, and once it has ended.
    #[schema(required)]
    pub waiting_on: Option<WaitingOn>,
    pub effects: Vec<EffectId>,
    #[schema(required)]
    pub resource: Option<Text>,
    #[schema(required)]
    pub retry_of: Option<AssignmentId>,
    /// The step from which this root was forked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork_of: Option<StepId>,
    pub created_at: Timestamp,
    #[schema(required)]
    pub ended_at: Option<Timestamp>,
    /// The fields that hold only the start of their text. Only a feed's snapshot of a large tree has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub previews: Vec<PreviewedField>,
    /// Only the listing of roots has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<Box<TreeSummary>>,
}

/// A whole tree in figures, its root included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TreeSummary {
    pub assignments: u32,
    /// The assignments whose status is `failed`.
    pub failed: u32,
    /// The cards and questions that wait on a person.
    pub waiting_on_person: u32,
    pub uncertain_effects: u32,
    pub usage: Option<Usage>,
}

words! {
    pub enum PreviewedField { Brief, OutcomeDetail, Result }
}

impl Record {
    /// The size of the bodies among its brief, its result and its detail.
    pub fn stored_bytes(&self) -> usize {
        self.result.iter().chain(&self.outcome_detail).chain([&self.brief]).map(Body::stored_bytes).sum()
    }
}
