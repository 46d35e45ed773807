//! Configured bots as members of a room: their turns, and goal runs. The comments on a tool's arguments are what a model reads.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AssignmentId, BotId, EventId, RoomId, SeatId, Text, TokenId, words};

/// A turn that a bot is owed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Cue {
    pub seat: SeatId,
    /// Who spoke to it, and what they said.
    pub from: SeatId,
    pub text: Text,
    /// The person on whose authority it runs, and their line or goal run.
    pub person: SeatId,
    pub chain: EventId,
    /// How many bots' mentions lie between that line and this.
    pub hop: u32,
    /// That person was the room's opener when they spoke. Otherwise the turn is a guest's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_opener: bool,
    /// The issued token with which the opener had taken their seat. The turn is that token's work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_id: Option<TokenId>,
    /// A guest's earlier request, if `text` answers the bot's question about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resumes: Option<Text>,
}

words! {
    pub enum TurnStanding {
        Running,
        /// For work that it handed out.
        Waiting,
        /// On a card, which the room's opener decides.
        Parked,
        /// On a question in words, which the opener can also answer by a mention.
        Asking,
        Ended,
    }
}

words! {
    pub enum GoalVerdict { Continue, Completed, NeedsInput, Blocked }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GoalDecision {
    #[schema(inline)]
    pub decision: GoalVerdict,
    /// With continue: the bot that is to act next.
    #[schema(value_type = Option<String>)]
    pub member: Option<BotId>,
    /// With continue: what it is to do.
    #[schema(value_type = Option<String>)]
    pub instruction: Option<Text>,
}

words! {
    pub enum RunState { Running, Completed, NeedsInput, Blocked, OutOfTurns, Stopped, Interrupted }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum RunStep {
    /// From the person who starts it. The event's id is the run's.
    Began {
        goal: Text,
        lead: SeatId,
    },
    /// It takes effect when the lead's turn ends.
    Decided(GoalDecision),
    Ended {
        state: RunState,
        why: Text,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct BotsView {
    pub turns: Vec<TurnView>,
    /// The seats whose turns are still to come, in order.
    pub queue: Vec<SeatId>,
    /// The latest goal run.
    pub run: Option<RunView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct TurnView {
    pub seat: SeatId,
    pub assignment_id: AssignmentId,
    pub state: TurnStanding,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunView {
    pub id: EventId,
    pub goal: Text,
    pub by: SeatId,
    pub lead: SeatId,
    pub turns: u32,
    pub state: RunState,
    pub why: Option<Text>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SeatBot {
    pub bot: BotId,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SeatedBot {
    pub seat: SeatId,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartGoal {
    pub goal: Text,
    /// A seated bot, by name or by seat. The first that was seated by default.
    pub lead: Option<Text>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GoalStarted {
    /// The `goal_run_id` of its steps.
    pub id: EventId,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Hushed {
    pub stopped: Vec<AssignmentId>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PostToRoom {
    /// An id from list_rooms.
    #[schema(value_type = String)]
    pub room_id: RoomId,
    /// Everyone in the room reads it. A mention in it starts no turn.
    #[schema(value_type = String)]
    #[serde(alias = "message")]
    pub text: Text,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenRoom {
    /// What the room is for.
    #[schema(value_type = String)]
    pub goal: Text,
    /// The teammates to seat beside you.
    #[serde(default, deserialize_with = "crate::or_default")]
    #[schema(value_type = Vec<String>)]
    pub bot_ids: Vec<BotId>,
    /// How many people it holds, with the one whom you work for. 1 by default.
    pub seats: Option<u32>,
}
