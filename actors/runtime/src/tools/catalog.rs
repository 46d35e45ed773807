//! The tools that a turn is shown. Only its bot's configuration shapes the list, so a conversation's turns all get the same bytes.

use std::sync::OnceLock;

use serde_json::Value;
use wardroom_core::policy::{Bot, Policy};
use wardroom_schema::{
    BotId, Refusal,
    room::{GoalDecision, OpenRoom, PostToRoom},
    runtime::{
        AnswerQuestion, Assignee, CancelWait, Coordinate, Empty, ListThreads, NamedThread, Requester, SelectComputer,
        StartThread, StatusQuery, ThreadKind, Tool, ToolSpec, UnitRole, WaitUntil, Work,
    },
    unit::{SubmitReview, SubmitWork},
};

use super::arguments::arguments_schema;

/// Whether `tool` is offered. A unit's run in `role` can submit even if a reload has since changed
/// `[ship]`.
pub fn is_offered(policy: &Policy, to: &Assignee, role: Option<UnitRole>, tool: Tool) -> Result<bool, Refusal> {
    is_offered_to(policy, &to.bot, to.thread_kind == ThreadKind::Room, role, tool)
}

fn is_offered_to(
    policy: &Policy,
    id: &BotId,
    in_room: bool,
    role: Option<UnitRole>,
    tool: Tool,
) -> Result<bool, Refusal> {
    let bot = policy.bot(id)?;
    let ship = policy.ship.as_ref();
    Ok(match tool {
        Tool::CoordinateBots
        | Tool::AssignmentStatus
        | Tool::StartThread
        | Tool::ListBots
        | Tool::ListThreads
        | Tool::CloseThread
        | Tool::ListModels
        | Tool::UsageLimits
        | Tool::ListRooms
        | Tool::PostToRoom => true,
        Tool::WaitUntil | Tool::ListWaits | Tool::CancelWait => !in_room,
        Tool::DecideGoal => in_room,
        Tool::SelectComputer => !bot.resources.is_empty(),
        Tool::RetryThread | Tool::ListQuestions | Tool::AnswerQuestion | Tool::OpenRoom => bot.chief,
        Tool::SubmitWork => role == Some(UnitRole::Code) || ship.is_some_and(|ship| ship.coder == *id),
        Tool::SubmitReview => role == Some(UnitRole::Review) || ship.is_some_and(|ship| ship.reviewer == *id),
    })
}

pub fn unit_role(work: &Work) -> Option<UnitRole> {
    if let Requester::Unit { role, .. } = work.requester { Some(role) } else { None }
}

pub fn tools(policy: &Policy, work: &Work) -> Result<Vec<ToolSpec>, Refusal> {
    tools_of(policy, &work.assignee.bot, work.assignee.thread_kind == ThreadKind::Room, unit_role(work))
}

/// The tools of a bot's turns outside rooms.
pub fn usual_tools(policy: &Policy, id: &BotId) -> Result<Vec<ToolSpec>, Refusal> {
    tools_of(policy, id, false, None)
}

fn tools_of(policy: &Policy, id: &BotId, in_room: bool, role: Option<UnitRole>) -> Result<Vec<ToolSpec>, Refusal> {
    let bot = policy.bot(id)?;
    let offered = Tool::ALL.iter().filter(|tool| is_offered_to(policy, id, in_room, role, **tool) == Ok(true));
    Ok(offered.map(|tool| spec(bot, *tool)).collect())
}

fn spec(bot: &Bot, name: Tool) -> ToolSpec {
    let (schema, description): (fn() -> _, _) = match name {
        Tool::CoordinateBots => (
            arguments_schema::<Coordinate>,
            "Send work, a question or a notice to teammates. It returns receipts at once: end your turn, and you are resumed with \
             all the results together. A message to work that you handed out in an earlier turn goes into that work, as the answer \
             to its question or as an addition."
                .into(),
        ),
        Tool::AssignmentStatus => (
            arguments_schema::<StatusQuery>,
            "Read one assignment, or all that this conversation still waits on. It changes nothing and never waits, so do not poll \
             it: results come to you."
                .into(),
        ),
        Tool::StartThread => (arguments_schema::<StartThread>, "Begin a separate thread of your own, which runs beside this one.".into()),
        Tool::ListBots => (arguments_schema::<Empty>, "List the teammates to whom you may hand work, with how busy each is.".into()),
        Tool::ListThreads => (arguments_schema::<ListThreads>, "List the open threads to which you have sent work, newest first.".into()),
        Tool::CloseThread => (arguments_schema::<NamedThread>, "Close a finished thread that you opened. Sending to it opens it again.".into()),
        Tool::SelectComputer => {
            let choices = bot.resources.iter().map(|name| &**name).collect::<Vec<_>>().join(", ");
            (arguments_schema::<SelectComputer>, format!("Choose the computer that this assignment's next turns hold, one of: {choices}."))
        }
        Tool::ListModels => (arguments_schema::<Empty>, "List the models on which start_thread can run a thread of yours.".into()),
        Tool::UsageLimits => (arguments_schema::<Empty>, "Read how much of each model's rate limits is used, and when they reset.".into()),
        Tool::WaitUntil => (
            arguments_schema::<WaitUntil>,
            "Get a new turn in this conversation later: at a time, when a bot goes idle, or when a named signal comes. It returns \
             at once, and holds nothing open. Teammates' results need no wait: they come to you."
                .into(),
        ),
        Tool::ListWaits => (arguments_schema::<Empty>, "List this conversation's open waits, and tell the time.".into()),
        Tool::CancelWait => (arguments_schema::<CancelWait>, "Take back one of this conversation's waits, so that it starts no turn.".into()),
        Tool::RetryThread => {
            (arguments_schema::<NamedThread>, "Have a bot that you manage try its thread's failed work again. You are resumed with the result.".into())
        }
        Tool::ListQuestions => (arguments_schema::<Empty>, "List the questions that bots you manage have put to the person, and that you may answer.".into()),
        Tool::SubmitWork => (arguments_schema::<SubmitWork>, "Hand a unit the work that you have committed in its workspace. Then end your turn.".into()),
        Tool::SubmitReview => (arguments_schema::<SubmitReview>, "Give a unit your verdict on the branch in its workspace. Then end your turn.".into()),
        Tool::ListRooms => (arguments_schema::<Empty>, "List the open rooms in which you sit, with the other bots there.".into()),
        Tool::PostToRoom => (arguments_schema::<PostToRoom>, "Say something in a room in which you sit. In a turn that a room started, just reply: that is posted for you.".into()),
        Tool::OpenRoom => (arguments_schema::<OpenRoom>, "Open a room for the person whom you work for, and seat yourself and teammates in it.".into()),
        Tool::DecideGoal => (arguments_schema::<GoalDecision>, "When you lead a goal run, say what happens once this turn ends.".into()),
        Tool::AnswerQuestion => (
            arguments_schema::<AnswerQuestion>,
            "Answer one of those questions in the person's place. They see that you did, and may overrule you.".into(),
        ),
    };
    static SCHEMAS: [OnceLock<Value>; Tool::ALL.len()] = [const { OnceLock::new() }; _];
    ToolSpec { name, description, input_schema: SCHEMAS[name as usize].get_or_init(schema).clone() }
}
