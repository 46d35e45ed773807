//! The tool calls that a turn makes, sensible and otherwise.

use std::rc::Rc;

use serde_json::{Value, json};
use wardroom_runtime::{
    Services,
    access::{Caller, IdempotencyKey},
};
use wardroom_schema::{
    Text, TurnId,
    runtime::{Coordinate, ReplyChoice, Status, Tool, Turn},
};
use wardroom_tree::{Node, Tree};

use crate::sim::{
    Sim,
    network::CallError,
    observer::LogMark,
    seed_config::{BOTS, RESOURCES},
};

/// A request that is long enough to qualify for answer sharing.
const COMMON_REQUEST: &str = "Summarise the figures of the last quarter for the board";
pub const SIGNAL: &str = "deployed";

pub fn marks(args: &Coordinate) -> Vec<LogMark> {
    args.bot_ids.iter().map(|bot| LogMark::Said(bot.clone(), args.message.clone())).collect()
}

pub async fn hands_off(sim: &Rc<Sim>, turn: &Turn) -> Result<(), CallError> {
    if !sim.spend_work_budget() {
        return Ok(());
    }
    let args = some_hand_off(sim, Some(turn));
    let answer = call_tool(sim, turn.id, Tool::CoordinateBots, json!(args), marks(&args)).await?;
    for receipt in answer["receipts"].as_array().into_iter().flatten() {
        let delivery = receipt["delivery"].as_str().filter(|_| receipt["duplicate"] == false);
        sim.count("bot's message", delivery.unwrap_or("duplicate"));
    }
    Ok(())
}

/// Random `coordinate_bots` arguments for a turn, or for an external runtime's job if `turn` is `None`.
pub fn some_hand_off(sim: &Sim, turn: Option<&Turn>) -> Coordinate {
    let dice = &sim.dice;
    let observer = sim.observer.borrow();
    let to = |node: &Node| Coordinate {
        bot_ids: vec![node.work.assignee.bot.clone()],
        message: sim.unique_text("Also"),
        ..Coordinate::default()
    };
    let asked = |node: &&Node| turn.is_some_and(|turn| turn.asked.iter().any(|asker| asker.id == node.id));
    let own = |node: &&Node| turn.is_some_and(|turn| node.work.parent_id == Some(turn.assignment_id));
    let others = || observer.nodes().filter(|node| turn.is_none_or(|turn| node.work.assignee.bot != turn.bot));
    let handed_on = |node: &&Node| {
        node.is_live()
            && node.work.requester.conversation().is_some_and(|(bot, _)| turn.is_some_and(|turn| turn.bot == *bot))
    };
    let aimed = match dice.between(0, 11) {
        0..=8 if let Some(node) = dice.pick(others().filter(asked)) => {
            Some(Coordinate { answers: dice.chance(50).then_some(node.id), ..to(node) })
        }
        0..=1 => dice
            .pick(others().filter(|node| !node.open_cards.is_empty()))
            .map(|node| Coordinate { answers: Some(node.id), ..to(node) }),
        roll @ (2..=4 | 6) => dice
            .pick(others().filter(|node| handed_on(node) || (roll == 6 && node.is_live())))
            .map(|node| Coordinate { thread: Some(node.work.assignee.thread_id.to_string()), ..to(node) }),
        5 => dice.pick(others().filter(own).filter(|node| node.work.retry_of.is_none())).map(|node| Coordinate {
            message: node.work.brief.whole().clone(),
            rework: Some(dice.chance(30)),
            ..to(node)
        }),
        _ => None,
    };
    aimed.unwrap_or_else(|| {
        let mut bot_ids = vec![sim.some_bot(if turn.is_some_and(|turn| *turn.bot == *BOTS[1]) { 2 } else { 1 })];
        bot_ids.extend(Some(sim.some_bot(2)).filter(|bot| *bot != bot_ids[0] && dice.chance(25)));
        let (consult, reply) = dice.one_of(&[
            (false, None),
            (false, None),
            (false, None),
            (false, Some(ReplyChoice::Resume)),
            (true, None),
            (false, Some(ReplyChoice::None)),
        ]);
        Coordinate {
            bot_ids,
            message: if dice.chance(60) { common_request(sim) } else { sim.unique_text("Work on") },
            thread: dice.one_of(&[None, None, None, Some("standing"), Some("new")]).map(Into::into),
            consult: Some(consult),
            reply,
            ..Coordinate::default()
        }
    })
}

/// A request with the same words every time, made unique by its punctuation alone.
fn common_request(sim: &Sim) -> Text {
    format!("{COMMON_REQUEST}{}", format!("{:b}", sim.next_serial()).replace('0', ".").replace('1', "!")).into()
}

pub async fn calls_random_tool(sim: &Rc<Sim>, turn: &Turn) -> Result<(), CallError> {
    let chiefs = [Tool::RetryThread, Tool::AnswerQuestion];
    let tool = sim.dice.one_of(if *turn.bot == *BOTS[0] && sim.dice.chance(40) { &chiefs } else { Tool::ALL });
    let tool = if sim.dice.chance(15) { Tool::WaitUntil } else { tool };
    let Some((args, marks)) = arguments(sim, turn, tool) else { return Ok(()) };
    call_tool(sim, turn.id, tool, args, marks).await.map(drop)
}

fn arguments(sim: &Sim, turn: &Turn, tool: Tool) -> Option<(Value, Vec<LogMark>)> {
    let dice = &sim.dice;
    let observer = sim.observer.borrow();
    let thread = |node: &Node| node.work.assignee.thread_id;
    let args = match tool {
        Tool::CoordinateBots => match dice.between(0, 3) {
            0 => json!({ "bot_ids": vec!["ada"; 17], "message": "All of you." }),
            1 => json!({ "bot_ids": ["nobody"], "message": "Anyone?" }),
            2 => json!({ "bot_ids": ["ada"], "message": "Briefly.", "reason": "x".repeat(1 << 14) }),
            _ => json!({ "bot_ids": "ada" }),
        },
        Tool::AssignmentStatus => {
            json!({ "id": dice.pick(observer.nodes()).filter(|_| dice.chance(50)).map(|node| node.id) })
        }
        Tool::ListBots
        | Tool::ListModels
        | Tool::UsageLimits
        | Tool::ListThreads
        | Tool::ListQuestions
        | Tool::ListWaits => json!({}),
        // No unit asked for these turns, so both are refused.
        Tool::SubmitWork => json!({ "title": "Done" }),
        Tool::SubmitReview => json!({ "verdict": "approve" }),
        // No room asked for these turns either.
        Tool::ListRooms => json!({}),
        Tool::PostToRoom | Tool::OpenRoom | Tool::DecideGoal => json!({ "decision": "completed" }),
        Tool::CloseThread => json!({ "thread_id": thread(dice.pick(observer.nodes().filter(|node| node.depth > 0))?) }),
        Tool::SelectComputer => json!({ "computer": dice.one_of(&RESOURCES) }),
        Tool::WaitUntil => {
            // Each wait must time out within the calm, since the run lasts until it does.
            let note = sim.spend_work_budget().then(|| sim.unique_text("Look again"))?;
            let span = format!("{}ms", dice.between(1, 4000));
            let args = match dice.between(0, 2) {
                0 => json!({ "after": span, "note": note }),
                1 => json!({ "idle": sim.some_bot(1), "timeout": span, "note": note }),
                _ => json!({ "signal": SIGNAL, "timeout": span, "note": note }),
            };
            return Some((args, vec![LogMark::WaitSet(note)]));
        }
        Tool::CancelWait => json!({ "wait_id": dice.pick(observer.trees.values().flat_map(Tree::open_waits))?.id }),
        Tool::StartThread => {
            let message = sim.spend_work_budget().then(|| sim.unique_text("Meanwhile"))?;
            let args = json!({ "message": message, "report_back": dice.chance(60) });
            return Some((args, vec![LogMark::Said(turn.bot.clone(), message)]));
        }
        Tool::RetryThread => {
            let failed = observer.nodes().filter(|node| matches!(node.status(), Status::Failed | Status::Cancelled));
            let thread = thread(dice.pick(failed).filter(|_| sim.spend_work_budget())?);
            return Some((json!({ "thread_id": thread }), vec![LogMark::RetriedIn(thread)]));
        }
        Tool::AnswerQuestion => {
            let cards = observer.trees.values().flat_map(|tree| &tree.cards).map(|raised| &raised.card);
            let card = dice.pick(cards.filter(|card| card.state.awaits_answer()))?;
            let text = sim.unique_text("They want");
            return Some((
                json!({ "question_id": card.id, "text": text }),
                vec![LogMark::Said(card.bot.clone(), text)],
            ));
        }
    };
    Some((args, Vec::new()))
}

async fn call_tool(
    sim: &Rc<Sim>,
    turn: TurnId,
    tool: Tool,
    args: Value,
    marks: Vec<LogMark>,
) -> Result<Value, CallError> {
    let call = async move |services: &Services, idempotency_key: IdempotencyKey| {
        let answer =
            services.tools.call_tool(&Caller::Turn(turn), turn, tool.as_str(), args.clone(), idempotency_key).await?;
        answer["code"].as_str().map(|code| CallError::Refused(code.into())).map_or(Ok(answer), Err)
    };
    let answer = if marks.is_empty() {
        sim.call(async move |services: &Services| call(services, services.context.idempotency_keys().unkeyed()).await)
            .await
    } else {
        sim.call_with_marks(marks, call).await
    };
    answer.inspect(|_| sim.count("tool", tool.as_str()))
}
