//! What a worker is handed, and what it sends back.

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use utoipa::ToSchema;

use super::{
    Attachment, Card, Evidence, Level, Metadata, Mode, NewCard, Origin, Outcome, PageTool, Record, RestartNote, Status,
};
use crate::{AssignmentId, Body, BotId, RootId, StepId, Text, ThreadId, TurnId, body::ComposedText, words};

words! {
    pub enum TurnKind { First, Resume, Rerun, Answered, Continued }
}
words! {
    pub enum Ending { Completed, Failed, NeedsInput, Continue }
}

/// JSON that is given back exactly as it came, with its long numbers and the order of its keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = Value)]
pub struct Opaque(pub Box<RawValue>);

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl From<Value> for Opaque {
    fn from(value: Value) -> Self {
        Self(serde_json::value::to_raw_value(&value).expect("a value is JSON"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Turn {
    pub id: TurnId,
    /// Opens this turn's routes and no others.
    pub token: String,
    pub assignment_id: AssignmentId,
    pub root_id: RootId,
    /// Whose work it is. Only the repeat of a claim that an earlier release answered has none.
    pub origin: Option<Origin>,
    /// The root's metadata, which is its caller's own claim.
    pub metadata: Option<Metadata>,
    pub bot: BotId,
    pub thread_id: ThreadId,
    pub kind: TurnKind,
    pub mode: Mode,
    pub level: Level,
    /// The request, word for word.
    #[schema(value_type = Text)]
    pub brief: Body,
    /// The whole prompt: the provenance note, then the brief, answer or results with imitations of the note defused.
    #[schema(value_type = String)]
    pub envelope: ComposedText,
    #[schema(required, value_type = Option<Text>)]
    pub answer: Option<Body>,
    /// The images of the request, and then those of the answers that this turn carries.
    #[serde(default)]
    pub attachments: Vec<Attachment>,
    /// The tools that the caller's page runs.
    #[serde(default)]
    #[schema(value_type = Vec<PageTool>)]
    pub tools: Body<Vec<PageTool>>,
    /// The JSON Schema that the result must fit, or null.
    #[serde(default)]
    #[schema(value_type = Value)]
    pub output_schema: Body<Value>,
    /// The cards whose answers this turn carries.
    pub decided: Vec<Card>,
    pub settled: Vec<Record>,
    pub asked: Vec<Record>,
    /// What this assignment's worker last saved.
    pub state: Opaque,
    #[schema(required)]
    pub workspace: Option<Text>,
    /// The exclusive resource that this turn holds.
    #[schema(required)]
    pub resource: Option<Text>,
    #[schema(required)]
    pub restart: Option<RestartNote>,
    #[schema(required)]
    pub instructions: Option<Text>,
    /// The model that `start_thread` chose for it, if any.
    pub model: Option<Text>,
    /// If this goes on from turns that were cut, the first of them. It then has that turn's inputs.
    pub continues: Option<TurnId>,
    /// The failed assignment that this one tries again, and the step from which it was forked.
    pub retry_of: Option<AssignmentId>,
    pub fork_of: Option<StepId>,
    /// The turn is cut after this long without a call.
    pub lease_ms: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TurnEnvelope {
    #[schema(value_type = String)]
    pub envelope: ComposedText,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub bots: Vec<BotId>,
    /// The most turns to take. 1 by default.
    pub max: Option<usize>,
    /// Seconds to wait for one. 0 by default.
    pub wait: Option<f64>,
    /// The worker records its steps, and can continue from them.
    pub steps: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Claimed {
    pub turns: Vec<Turn>,
}

/// The steering lines that a turn has read.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a line's seq, or a list of them")]
pub enum Seen {
    Through(u32),
    These(Vec<u32>),
}

impl Seen {
    pub fn covers(&self, line: u32) -> bool {
        match self {
            Self::Through(last) => line <= *last,
            Self::These(lines) => lines.contains(&line),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Progress {
    /// With this or `delta` the call counts as activity; without, it only renews the lease.
    pub text: Option<Text>,
    /// The reply's next words, for its viewers. They are not stored: the turn's end gives the whole reply.
    pub delta: Option<Text>,
    /// How many UTF-8 bytes of the reply come before `delta`. It makes a repeat harmless, and 0 starts the reply again.
    pub offset: Option<usize>,
    pub seen: Option<Seen>,
    pub state: Option<Opaque>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Steer {
    pub seq: u32,
    pub from: Text,
    #[schema(value_type = Text)]
    pub text: Body,
    /// The line as a model should read it.
    #[schema(value_type = String)]
    pub envelope: ComposedText,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Steering {
    pub steer: Vec<Steer>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct End {
    pub kind: Ending,
    #[serde(default, deserialize_with = "crate::or_default")]
    pub text: Text,
    /// Why it failed: `provider_error`, the default, `denied` or `refused`.
    pub outcome: Option<Outcome>,
    pub cards: Option<Vec<NewCard>>,
    pub seen: Option<Seen>,
    pub state: Option<Opaque>,
    pub evidence: Option<Evidence>,
}

impl End {
    pub fn new(kind: Ending, text: impl Into<Text>) -> Self {
        Self { kind, text: text.into(), outcome: None, cards: None, seen: None, state: None, evidence: None }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Ended {
    pub assignment_id: AssignmentId,
    pub status: Status,
}
