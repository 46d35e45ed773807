//! Steps: the model requests, tool calls and named pieces of work within a turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{EffectState, Usage};
use crate::{AssignmentId, Body, RoomId, RootId, StepId, Text, Timestamp, TurnId, chain::Digest, words};

words! {
    pub enum StepKind { Model, Tool, Custom }
}

words! {
    pub enum StepState { Running, Done, Failed, Uncertain }
}

/// A step, without its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TurnStep {
    /// An outward step has its effect's id.
    pub id: StepId,
    pub assignment_id: AssignmentId,
    pub turn_id: TurnId,
    pub kind: StepKind,
    pub name: Text,
    /// The key under which a worker sent it.
    #[schema(required)]
    pub key: Option<Text>,
    pub state: StepState,
    pub outward: bool,
    /// Null unless it is outward.
    #[schema(required)]
    pub effect_state: Option<EffectState>,
    /// Whether its turn stopped before it ended.
    pub interrupted: bool,
    /// Set if it never ran, and its output is the one that its fork was given.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub given: bool,
    pub started_at: Timestamp,
    #[schema(required)]
    pub ended_at: Option<Timestamp>,
    /// The events that began it and ended it.
    pub started_seq: u32,
    #[schema(required)]
    pub ended_seq: Option<u32>,
    #[schema(required)]
    pub usage: Option<Usage>,
    pub forkable: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct StepQuery {
    /// The `next` of the page before.
    pub after: Option<StepId>,
    pub limit: Option<u32>,
}

/// A tree's steps, oldest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StepPage {
    pub steps: Vec<TurnStep>,
    #[schema(required)]
    pub next: Option<StepId>,
}

/// What went into a step, and what came out.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct StepContent {
    /// For a model bot's request, the body that was sent.
    pub input: Value,
    pub output: Value,
    #[schema(required)]
    pub error: Option<Text>,
    /// For a model step, the request before it in its conversation.
    #[schema(required)]
    pub previous_id: Option<StepId>,
    /// Whether the content is left out: this reader may not see it, or it was erased with its room.
    pub withheld: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WholeStep {
    #[serde(flatten)]
    pub step: TurnStep,
    #[serde(flatten)]
    pub content: StepContent,
}

/// A step that a worker is about to take.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewStep {
    /// Names this step within its assignment, through hand-offs, questions and retries.
    pub key: Text,
    pub kind: StepKind,
    pub name: Text,
    #[serde(default)]
    pub input: Value,
    /// Whether it must not happen twice. It is then an effect, with `name` as its label and `input` as its `args`.
    pub outward: Option<bool>,
}

/// Whether a worker is to take a step, or what it gave when it was taken.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StepAnswer {
    pub id: StepId,
    /// `running` if the worker is to take it now, and otherwise `done` or `failed`.
    pub state: StepState,
    pub output: Value,
    #[schema(required)]
    pub error: Option<Text>,
}

/// How a worker's step ended. With an `error` it failed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StepResult {
    #[serde(default)]
    pub output: Value,
    pub error: Option<Text>,
    pub usage: Option<StepUsage>,
    /// What became of an outward step's effect. By default it is `accepted`, or `uncertain` if there is an `error`.
    pub result: Option<EffectState>,
}

/// What a worker's step used.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StepUsage {
    /// By default 1 for a model step, and otherwise 0.
    pub model_calls: Option<u32>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    #[serde(default, deserialize_with = "crate::number::optional_float")]
    pub cost: Option<f64>,
    /// `USD` by default.
    pub currency: Option<Text>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFork {
    /// What the step is taken to have returned. Without it the step runs again.
    #[serde(default)]
    pub output: Value,
    /// In place of the bot's present instructions.
    pub instructions: Option<Text>,
    /// A `[models.NAME]`, in place of the bot's present model.
    pub model: Option<Text>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Forked {
    pub id: RootId,
}

/// Where a fork starts, and what it changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fork {
    pub step_id: StepId,
    /// Null if the step runs again.
    #[serde(default, skip_serializing_if = "Body::is_empty")]
    #[schema(value_type = Value)]
    pub output: Body<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Text>,
}

/// Names a step's input, output or error. An event never holds more of them than this, so whoever may read a log learns
/// nothing of them from it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ContentRef {
    pub digest: Digest,
    pub size: usize,
}

/// How a step was begun, besides its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepOpening {
    pub step_kind: StepKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Text>,
    /// An outward step has none: its input is its effect's `args`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<ContentRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<HistoryPlace>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub given: bool,
    /// What the bot said to the work's owner just before this step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Text>)]
    pub remark: Option<Body>,
    /// Set if the content is a room's, and is deleted with that room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room_id: Option<RoomId>,
}

/// How a step ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepEnding {
    pub state: StepState,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<ContentRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ContentRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// What a model bot's step adds to its thread's history, which is a list of numbered entries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct HistoryPlace {
    /// Counts the thread's steps, across its trees.
    pub position: u64,
    pub role: HistoryRole,
    /// How the history changed since the step before, as by a new prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<ContentRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HistoryRole {
    /// A request, whose answer becomes `entry`.
    Request {
        entry: u64,
        /// The last card that was decided before the request. Neither it nor an earlier one approves the answer's calls.
        after_card: u32,
        /// The position of the oldest step that the request drew on, and the bytes of history that it had room for.
        oldest: u64,
        capacity: usize,
    },
    /// Call number `index` of the answer that is `entry`.
    Call {
        entry: u64,
        index: usize,
        /// The id that the model gave it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call_id: Option<Text>,
        /// The card that decided it, and who allowed it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        card: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        allowed_by: Option<Text>,
    },
    /// It only carries `changes`.
    Changes,
}

/// All that a tree's log holds of one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    pub step: TurnStep,
    /// An outward step's input.
    #[serde(default, skip_serializing_if = "Body::is_empty")]
    pub args: Body<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<ContentRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<ContentRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ContentRef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<HistoryPlace>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room_id: Option<RoomId>,
    /// Whether the operator has said how its effect went.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resolved: bool,
}

impl StepRecord {
    /// Whether it is a model bot's request, whose input is stored as its difference from the request before.
    pub fn is_request(&self) -> bool {
        matches!(self.history, Some(HistoryPlace { role: HistoryRole::Request { .. }, .. }))
    }
}
