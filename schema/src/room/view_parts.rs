//! The entries of a view's lists.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{CallStatus, Component, Intent, NeedKind, ResultKind, SeatRole, Sender, Source, Step, WebLink};
use crate::{EventId, NeedId, SeatId, SlotId, Text, Timestamp, words};

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct SeatView {
    pub seat: SeatId,
    pub role: SeatRole,
    /// Empty while the seat is open.
    pub label: Text,
    pub kind: SeatKind,
    pub you: bool,
    /// Its agent holds its own key.
    pub outside: bool,
    pub signed: bool,
    pub state: SeatState,
    /// Its newest unfinished call, for at most two minutes.
    pub busy: Option<Busy>,
}

words! {
    pub enum SeatKind { Person, Helper, Device, Open }
}
words! {
    /// The room waits on the seats that are `answering`, `deciding` or `committing`, and before it begins on those
    /// that are `open`, `joined` or `declined`.
    pub enum SeatState {
        Open,
        /// Taken by someone who has yet to decide on the charter.
        Joined,
        Declined,
        /// Has signed the charter, and has nothing to do.
        Signed,
        Answering,
        Deciding,
        Committing,
        /// Holds a task that is not done.
        Working,
        /// A bot that waits on the room's opener, and holds up nothing.
        Parked,
        Left,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Busy {
    pub tool: Step,
    pub args: Text,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct NeedView {
    pub id: NeedId,
    pub title: Text,
    pub kind: NeedKind,
    pub detail: Text,
    pub status: NeedStatus,
    pub offers: usize,
    pub assignee: Option<SeatId>,
    pub result: Option<EventId>,
    pub source: Source,
}

words! {
    /// Of a need, and of the task that it becomes.
    pub enum NeedStatus {
        Open,
        /// Nobody offered on it, or every plan for it was refused. A change opens it again.
        #[serde(rename = "no offers")]
        #[strum(serialize = "no offers")]
        NoOffers,
        Proposed,
        /// Its assignee has yet to sign for it.
        Assigned,
        /// Its result has yet to be made.
        Committed,
        /// It has a result, and its assignee has yet to mark it done.
        Ready,
        Done,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Activity {
    pub id: EventId,
    pub at: Timestamp,
    pub seat: Option<SeatId>,
    pub verb: Verb,
    pub need: Option<NeedId>,
    pub label: Text,
    pub state: ActivityState,
    pub ms: Option<u64>,
    pub source: ActivitySource,
    pub event: Option<EventId>,
}

words! {
    pub enum Verb {
        Reading, Asking, Offering, Comparing, Stopped, Planning, Explaining, Committing, Making, Saying, Changing, Ending,
        Searching,
    }
}
words! {
    pub enum ActivityState { Running, Done, Failed }
}
words! {
    /// `host` is for what a person did, and for the room's own bookkeeping.
    pub enum ActivitySource { Model, Rules, Host, Voice, Camera, Search }
}

impl From<Source> for ActivitySource {
    fn from(source: Source) -> Self {
        match source {
            Source::Model => Self::Model,
            Source::Rules => Self::Rules,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ToolView {
    pub id: EventId,
    pub at: Timestamp,
    pub seq: u32,
    pub seat: Sender,
    /// The name of whoever called.
    pub agent: Text,
    pub tool: Step,
    pub args: Text,
    pub result: Text,
    pub status: CallStatus,
    pub ms: u64,
    pub refs: Vec<EventId>,
    pub ended: Option<Timestamp>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Common {
    pub slots: Vec<SlotId>,
    /// How many of this viewer's own times stayed private. Null for one who gave none.
    pub count_private: Option<usize>,
    pub compared: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ResultView {
    pub id: EventId,
    pub need_id: NeedId,
    pub kind: ResultKind,
    pub title: Text,
    pub by: SeatId,
    pub seq: u32,
    pub source: Source,
    pub sources: Vec<EventId>,
    /// The places in the log of the sources that this viewer may read.
    pub seqs: Vec<u32>,
    #[schema(value_type = Vec<Value>)]
    pub tree: Arc<Vec<Value>>,
    #[schema(value_type = Value)]
    pub data: Arc<Value>,
    #[schema(value_type = Vec<Value>)]
    pub messages: Arc<Vec<Value>>,
    /// The result that replaced it or, until that is made, the need that will.
    pub replaced_by: Option<Text>,
    pub links: Vec<WebLink>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct StopView {
    pub id: EventId,
    pub at: Timestamp,
    /// Null for a plan set.
    pub seat: Option<SeatId>,
    /// Null for the room.
    pub to: Option<SeatId>,
    pub policy: Text,
    pub explain: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChangeView {
    /// Null for the host.
    pub from: Option<SeatId>,
    pub text: Text,
    /// The needs that went back to offers, or got a successor.
    pub moved: Vec<NeedId>,
    /// The people who are asked about it.
    pub asked: Vec<SeatId>,
    /// How many needs it left alone.
    pub untouched: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Measured {
    /// How many seats gave times at the last comparison. Null if there was none.
    pub calendars_shared: Option<u32>,
    /// From the room's opening to its latest step.
    pub minutes: u64,
    /// Null unless a model with prices was called.
    pub cost: Option<String>,
    pub vendors: usize,
    pub started_at: Timestamp,
    pub ended: bool,
}

words! {
    pub enum TalkStage { Start, Change }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TalkLine {
    pub seq: u32,
    pub id: EventId,
    pub from: SeatId,
    /// A seat, or `room`.
    pub to: Text,
    pub intent: Intent,
    pub text: Text,
    pub re: Option<EventId>,
    pub stage: TalkStage,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct BriefView {
    pub id: Text,
    pub ask: Text,
    pub why: Text,
    pub component: Component,
    pub messages: Vec<Value>,
    pub status: QuestionStatus,
    pub source: Source,
}

words! {
    pub enum QuestionStatus { Open, Answered, Skipped }
}
