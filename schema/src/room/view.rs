//! The state that a feed carries.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Number;
use utoipa::ToSchema;

use super::{
    Activity, AskKind, BotsView, BriefView, ChangeView, ChatView, Common, DeviceView, InputView, Measured, NeedStatus,
    NeedView, PlanNote, ResultView, RoomKind, Scores, SearchView, SeatView, SetView, Share, Slot, StopView, TalkLine,
    TalkStage, ToolView,
};
use crate::{EventId, NeedId, PlanId, SeatId, Text, Timestamp, chain::Digest, words};

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct RoomState {
    pub room: RoomView,
    /// The current proposal, until a new round of offers or plans begins.
    pub plans: Vec<PlanView>,
    pub cost_meter: CostMeter,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct PlanView {
    pub id: PlanId,
    pub revision: u32,
    pub assignments: Vec<Share>,
    pub scores: Scores,
    /// The seats that voted for it. A tension starts the count again.
    pub votes: Vec<SeatId>,
    pub chosen: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct CostMeter {
    /// With `currency`, the first entry of `by_currency`.
    #[schema(value_type = f64)]
    pub spent: Number,
    /// Null until a model with prices has been called.
    pub currency: Option<Text>,
    pub calls: u32,
    /// All that was spent, in the order in which the currencies were first paid.
    pub by_currency: Vec<Spend>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Spend {
    #[schema(value_type = f64)]
    pub spent: Number,
    pub currency: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct RoomView {
    pub kind: RoomKind,
    pub phase: RoomPhase,
    pub lights: Lights,
    /// A chat room's title.
    pub goal: Text,
    /// When the room ends by itself. Null for a chat room that stays open.
    pub closes: Option<Timestamp>,
    /// Only in a chat room, whose `activity` and `mine.feed` are empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatView>,
    /// The title of the pack that the charter binds.
    pub pack: Option<Text>,
    pub seats: Vec<SeatView>,
    /// The seat that the room's opener holds in person. Every other seat is a guest to the bots.
    pub opener: Option<SeatId>,
    /// The event that last revoked the room's invites and watchers' tokens.
    pub links_replaced: Option<crate::EventId>,
    pub needs: Vec<NeedView>,
    /// The last 100 lines, newest last.
    pub activity: Vec<Arc<Activity>>,
    /// The last 50 calls that this viewer may see, newest last.
    pub tools: Vec<Arc<ToolView>>,
    pub slots: Vec<Slot>,
    /// Null unless two seats or more gave times.
    pub common: Option<Common>,
    /// The pack's private sets, once one has been compared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sets: Vec<SetView>,
    #[schema(value_type = BTreeMap<String, PlanNote>)]
    pub plan_notes: BTreeMap<PlanId, PlanNote>,
    pub results: Vec<ResultView>,
    /// The last 20, newest last.
    pub search: Vec<SearchView>,
    /// The last 50, newest last.
    pub stops: Vec<Arc<StopView>>,
    /// How many events and plan sets the Steward has reviewed, with those that it stopped.
    pub checked: u32,
    /// The latest change.
    pub change: Option<ChangeView>,
    /// For the owner alone, until the room has begun.
    pub begin: Option<BeginView>,
    /// Null unless the room is live or has ended.
    pub measured: Option<Measured>,
    pub talk: Talk,
    pub mine: Mine,
    pub devices: Vec<DeviceView>,
    pub bots: BotsView,
}

words! {
    pub enum RoomPhase { Gather, Brief, Work, Decide, Commit, Make, Live, Ended }
}
words! {
    /// Day means that it is this viewer's turn.
    pub enum Lights { Day, Night }
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct BeginView {
    /// The owner has signed.
    pub can: bool,
    pub open_seats: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Talk {
    pub open: bool,
    /// The round that runs, or the last that ran.
    pub round: u32,
    /// The most that a talk has.
    pub rounds: u32,
    /// Of the talk that runs, or the last that ran.
    pub stage: Option<TalkStage>,
    /// The outside seats that a round of offers or of talk still waits for.
    pub waiting_for: Vec<SeatId>,
    pub thread: Vec<Arc<TalkLine>>,
    /// Of the latest talk.
    pub revised: Vec<Revised>,
    pub mine: MyTalk,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Revised {
    pub seat: SeatId,
    pub needs: Vec<NeedId>,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct MyTalk {
    /// What this viewer's agent has yet to say for them.
    pub whisper: Option<Text>,
    /// A line for the others is now kept for the talk.
    pub listening: bool,
}

/// What is this viewer's alone. A watcher's is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Mine {
    pub brief: Vec<BriefView>,
    pub brief_closes: Option<Timestamp>,
    pub asks: Vec<RoomAsk>,
    /// The last 100 private lines and notices, newest last.
    pub feed: Vec<Arc<Notice>>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub for_you: BTreeMap<PlanId, Text>,
    pub tasks: Vec<TaskView>,
    /// The last ten readings of recordings and photos.
    pub inputs: Vec<InputView>,
    /// For each set that this viewer gave values for, how many of them stayed private.
    #[schema(value_type = BTreeMap<String, usize>)]
    pub sets: BTreeMap<Text, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct RoomAsk {
    pub kind: AskKind,
    pub id: Text,
    pub revision: u32,
    pub summary: String,
    /// For an outside agent alone: the event that asks and its digest, which are the answer's `causation_id` and `terms`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Notice {
    pub at: Timestamp,
    pub from: Voice,
    pub text: Text,
}

words! {
    /// Who wrote a line of `mine.feed`.
    pub enum Voice { You, Agent }
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct TaskView {
    pub task_id: NeedId,
    pub title: Text,
    pub status: NeedStatus,
    pub result: Option<EventId>,
    pub can_mark_done: bool,
}
