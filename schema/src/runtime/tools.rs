//! The arguments and answers of the bots' tools. The comments on arguments are what a model reads.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Status;
use crate::{AssignmentId, BotId, CardId, RoomId, Text, ThreadId, words};

words! {
    pub enum Tool {
        CoordinateBots,
        AssignmentStatus,
        StartThread,
        ListBots,
        ListThreads,
        CloseThread,
        SelectComputer,
        ListModels,
        UsageLimits,
        WaitUntil,
        ListWaits,
        CancelWait,
        RetryThread,
        ListQuestions,
        AnswerQuestion,
        SubmitWork,
        SubmitReview,
        ListRooms,
        PostToRoom,
        OpenRoom,
        DecideGoal,
    }
}

impl Tool {
    /// Whether the same call changes nothing if it is made again: it only reads, or is recognised as a duplicate.
    pub fn is_safe_to_repeat(self) -> bool {
        match self {
            Self::AssignmentStatus
            | Self::ListBots
            | Self::ListThreads
            | Self::ListModels
            | Self::UsageLimits
            | Self::ListWaits
            | Self::ListQuestions
            | Self::ListRooms
            | Self::SelectComputer
            | Self::WaitUntil
            | Self::CancelWait => true,
            Self::CoordinateBots
            | Self::StartThread
            | Self::CloseThread
            | Self::RetryThread
            | Self::AnswerQuestion
            | Self::SubmitWork
            | Self::SubmitReview
            | Self::PostToRoom
            | Self::OpenRoom
            | Self::DecideGoal => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ToolSpec {
    pub name: Tool,
    pub description: String,
    pub input_schema: Value,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ToolList {
    pub tools: Vec<ToolSpec>,
}

/// Which of a bot's threads a message goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadChoice {
    Standing,
    New,
    Id(ThreadId),
}

impl std::fmt::Display for ThreadChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Standing => f.write_str("standing"),
            Self::New => f.write_str("new"),
            Self::Id(id) => id.fmt(f),
        }
    }
}

impl std::str::FromStr for ThreadChoice {
    type Err = crate::ids::BadId;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "standing" => Ok(Self::Standing),
            "new" => Ok(Self::New),
            id => id.parse().map(Self::Id),
        }
    }
}

words! {
    pub enum ReplyChoice { Resume, None }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Coordinate {
    /// The teammates to reach, by the ids that list_bots gives.
    #[schema(value_type = Vec<String>)]
    pub bot_ids: Vec<BotId>,
    /// The whole request. A teammate sees nothing else of this conversation.
    #[schema(value_type = String)]
    pub message: Text,
    /// Why you are asking, in a line.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Text>,
    /// Have it done again even though you already sent these words.
    pub rework: Option<bool>,
    /// "standing", "new", or a thread id from a receipt or list_threads. Leave it out for your usual thread with that teammate.
    pub thread: Option<String>,
    /// "resume" (the default) brings you the result. "none" is a one-way notice.
    #[schema(inline)]
    pub reply: Option<ReplyChoice>,
    /// Ask only for what the teammate knows; it will act on nothing.
    pub consult: Option<bool>,
    /// How the teammate can tell that it has finished.
    #[schema(value_type = Option<String>)]
    pub done_when: Option<Text>,
    /// The id of the assignment whose open question this message answers.
    #[schema(value_type = Option<String>)]
    pub answers: Option<AssignmentId>,
    /// A room from list_rooms in which these teammates sit, in place of a thread. Its members read the request and the result.
    #[schema(value_type = Option<String>)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room_id: Option<RoomId>,
}

words! {
    /// What became of a message.
    pub enum Delivery { Work, Answer, Steer }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub id: AssignmentId,
    pub bot: BotId,
    pub thread_id: ThreadId,
    /// The same words had been sent before, and nothing new was started.
    pub duplicate: bool,
    pub delivery: Delivery,
    pub status: Status,
    /// A duplicate that has finished brings its result.
    pub result: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusQuery {
    /// An assignment's id. Leave it out for everything that this conversation still waits on.
    #[schema(value_type = Option<String>)]
    pub id: Option<AssignmentId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartThread {
    /// What to do in the new thread.
    #[schema(value_type = String)]
    pub message: Text,
    /// Be resumed with its result.
    pub report_back: Option<bool>,
    /// An id from list_models, to run the thread on that model instead of your own.
    #[schema(value_type = Option<String>)]
    pub model_selection: Option<Text>,
    /// How to tell that it is finished.
    #[schema(value_type = Option<String>)]
    pub done_when: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ListThreads {
    /// The `next` of the page before.
    #[schema(value_type = Option<String>)]
    pub after: Option<ThreadId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedThread {
    /// The thread's id.
    #[schema(value_type = String)]
    pub thread_id: ThreadId,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SelectComputer {
    /// The computer's name.
    #[schema(value_type = String)]
    pub computer: Text,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerQuestion {
    /// An id from list_questions.
    #[schema(value_type = String)]
    pub question_id: CardId,
    /// Your answer.
    #[schema(value_type = String)]
    pub text: Text,
}

/// An object with no fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Empty {}
