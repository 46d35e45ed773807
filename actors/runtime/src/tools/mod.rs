//! Calling a tool. Whatever a bot sends, it gets `{ok: true, ...}` or a refusal that says what to do instead.

mod catalog;
mod models;
mod rooms;
mod units;
mod waits;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, Refusal, TurnId,
    runtime::{
        AnswerQuestion, Assignee, Coordinate, Empty, ListThreads, NamedThread, Origin, Receipt, Record, ReplyChoice,
        SelectComputer, Speaker, StartThread, StatusQuery, ThreadChoice, Tool, ToolList,
    },
    unit::UnitRole,
};
use wardroom_tree::{CoordinateOutcome, CrossTreeIntent, CrossTreeMessage, HandOff, TreeTransaction};

use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    rooms::Rooms,
    trees::{TreeActors, Trees, not_found_as, receipts, run_and_save_answer},
    units::UnitRegistry,
};

/// A tool lists at most this many things, since a model reads them all.
const MAX_LISTED_ITEMS: usize = 100;

/// One tool call, by a turn that was still running when last checked.
struct TurnToolCall<'a> {
    caller: &'a Caller,
    turn: TurnId,
    idempotency_key: IdempotencyKey,
}

/// The bot, origin and unit role behind a tool call.
struct ToolCaller {
    assignee: Assignee,
    origin: Origin,
    unit_role: Option<UnitRole>,
}

fn parse_args<T: DeserializeOwned>(args: Value) -> Result<T, Refusal> {
    if !args.is_object() {
        return Err(Refusal::invalid("a tool's arguments are a JSON object"));
    }
    serde_path_to_error::deserialize(args)
        .map_err(|error| Refusal::invalid(format!("{error}; see this tool's input_schema")))
}

/// The service that lists and runs a turn's tools, which reach trees, rooms and units.
#[derive(Clone)]
pub struct Tools {
    context: RuntimeContext,
    actors: TreeActors,
    trees: Trees,
    rooms: Arc<Rooms>,
    units: UnitRegistry,
    allowances: Arc<models::Allowances>,
    wait_locks: Arc<waits::WaitLocks>,
}

impl Tools {
    pub(crate) fn new(trees: Trees, rooms: Arc<Rooms>, units: UnitRegistry) -> Self {
        Self {
            context: trees.context.clone(),
            actors: trees.actors.clone(),
            trees,
            rooms,
            units,
            allowances: Arc::default(),
            wait_locks: Arc::default(),
        }
    }

    pub async fn tools(&self, caller: &Caller, turn: TurnId) -> Result<ToolList> {
        self.actors
            .in_turn(caller, turn, false, move |tx| {
                Ok(ToolList { tools: catalog::tools(tx.policy, &tx.running_assignment(turn)?.work)? })
            })
            .await
    }

    /// Calls a tool. Fails only if the turn is not the caller's or is over, or on a server fault.
    pub async fn call_tool(
        &self,
        caller: &Caller,
        turn: TurnId,
        name: &str,
        args: Value,
        idempotency_key: IdempotencyKey,
    ) -> Result<Value> {
        // If the whole answer was not stored, the key holds only the receipts that other trees gave an interrupted
        // call.
        if let Some(answer) = idempotency_key.stored_answer::<Value>()?.filter(|answer| answer["ok"] == true) {
            return Ok(answer);
        }
        let call = TurnToolCall { caller, turn, idempotency_key };
        match self.run_tool(&call, name, args).await {
            Err(Fault::Refused(refusal)) => {
                self.tool_caller(&call).await?;
                Ok(json!({ "ok": false, "code": refusal.code(), "reason": refusal.to_string() }))
            }
            answer => answer,
        }
    }

    async fn run_tool(&self, call: &TurnToolCall<'_>, name: &str, args: Value) -> Result<Value> {
        let unknown = || Refusal::UnknownTool { name: name.chars().take(80).collect() };
        let tool = name.parse().map_err(|_| unknown())?;
        // This tool is offered to every bot and called most, so it takes just one command to the tree.
        if tool == Tool::CoordinateBots {
            return self.coordinate(call, self.actors.hand_off(parse_args(args)?)?).await;
        }
        let (sender, turn, idempotency_key) = (self.tool_caller(call).await?, call.turn, call.idempotency_key.clone());
        if !catalog::is_offered(&self.context.policy(), &sender.assignee, sender.unit_role, tool)? {
            return Err(unknown().into());
        }
        match tool {
            Tool::CoordinateBots => self.coordinate(call, self.actors.hand_off(parse_args(args)?)?).await,
            Tool::AssignmentStatus => self.status(&sender, parse_args(args)?).await,
            Tool::StartThread => {
                let StartThread { message, report_back, done_when, model_selection: model } = parse_args(args)?;
                if model.as_ref().is_some_and(|model| !self.models_for(&sender.assignee.bot).contains_key(model)) {
                    let why = "model_selection is not one of yours; take an id from list_models, or leave it out";
                    return Err(Refusal::invalid(why).into());
                }
                let reply = Some(if report_back == Some(true) { ReplyChoice::Resume } else { ReplyChoice::None });
                let (bot_ids, thread) = (vec![sender.assignee.bot], Some(ThreadChoice::New.to_string()));
                let args = Coordinate { bot_ids, message, thread, reply, done_when, ..Coordinate::default() };
                self.coordinate(call, HandOff { model, ..self.actors.hand_off(args)? }).await
            }
            Tool::ListBots => {
                let Empty {} = parse_args(args)?;
                let policy = self.context.policy();
                let own = policy.bot(&sender.assignee.bot)?;
                let mut bots = self.context.supervisor().bot_loads(&policy);
                bots.retain(|bot| bot.id != sender.assignee.bot && own.may_reach(&bot.id));
                Ok(json!({ "ok": true, "bots": bots }))
            }
            Tool::ListModels => {
                let Empty {} = parse_args(args)?;
                let models = self.models_for(&sender.assignee.bot);
                let models: Vec<_> = models.iter().map(|(id, name)| json!({ "id": id, "name": name })).collect();
                Ok(json!({ "ok": true, "models": models }))
            }
            Tool::UsageLimits => {
                let Empty {} = parse_args(args)?;
                if sender.origin.is_outside() {
                    let why = "work from outside may not read the person's limits; go on without them";
                    return Err(Refusal::not_allowed(why).into());
                }
                Ok(json!({ "ok": true, "models": self.allowances() }))
            }
            Tool::WaitUntil => {
                let place = (sender.assignee.thread_id, &sender.origin);
                self.wait_until(call.caller, turn, place, parse_args(args)?, idempotency_key).await
            }
            Tool::ListWaits => {
                let Empty {} = parse_args(args)?;
                self.list_waits(sender.assignee.thread_id).await
            }
            Tool::CancelWait => self.cancel_wait(call.caller, turn, sender.assignee.thread_id, parse_args(args)?).await,
            Tool::ListThreads => self.list_threads(&sender, parse_args(args)?),
            Tool::CloseThread => {
                let NamedThread { thread_id } = parse_args(args)?;
                let thread = self.context.store().threads().facts(thread_id)?.ok_or(Refusal::UnknownThread)?;
                let supervisor = self.context.supervisor().clone();
                self.actors
                    .in_turn(call.caller, turn, true, move |tx| {
                        let busy = supervisor.has_live_work(thread_id);
                        run_and_save_answer(tx, &idempotency_key, |tx| {
                            tx.close_thread(turn, &thread, busy).map(|()| json!({ "ok": true }))
                        })
                    })
                    .await
            }
            Tool::SelectComputer => {
                let SelectComputer { computer } = parse_args(args)?;
                let next =
                    "It is yours from this assignment's next turn. End this turn with `continue` to wait for it.";
                let answer = json!({ "ok": true, "computer": computer, "next": next });
                self.actors
                    .in_turn(call.caller, turn, true, move |tx| {
                        run_and_save_answer(tx, &idempotency_key, |tx| {
                            tx.select_resource(turn, computer).map(|()| answer)
                        })
                    })
                    .await
            }
            Tool::RetryThread => {
                let NamedThread { thread_id } = parse_args(args)?;
                self.trees.retry_thread(call.caller, turn, sender.origin, thread_id, idempotency_key).await
            }
            Tool::ListQuestions => {
                let Empty {} = parse_args(args)?;
                let reads = self.trees.reads.clone();
                self.actors
                    .in_turn(call.caller, turn, true, move |tx| {
                        let n = tx.running_assignment(turn)?.id.n;
                        tx.check_speaks_for_person(n)?;
                        Ok(json!({ "ok": true, "questions": reads.questions_for(tx, n)? }))
                    })
                    .await
            }
            Tool::SubmitWork | Tool::SubmitReview => self.submit(call.caller, turn, tool, args, idempotency_key).await,
            Tool::ListRooms | Tool::PostToRoom | Tool::OpenRoom | Tool::DecideGoal => {
                self.room_tool(call.caller, turn, tool, args).await
            }
            Tool::AnswerQuestion => self.answer_question(call, sender, parse_args(args)?).await,
        }
    }

    async fn tool_caller(&self, &TurnToolCall { caller, turn, .. }: &TurnToolCall<'_>) -> Result<ToolCaller> {
        self.actors
            .in_turn(caller, turn, true, move |tx| {
                let work = &tx.running_assignment(turn)?.work;
                Ok(ToolCaller {
                    assignee: work.assignee.clone(),
                    origin: tx.origin.clone(),
                    unit_role: catalog::unit_role(work),
                })
            })
            .await
    }

    /// Runs `coordinate_bots`. A message that another tree has accepted cannot be withdrawn, so a later refusal still
    /// reports its receipt.
    async fn coordinate(&self, call: &TurnToolCall<'_>, mut hand_off: HandOff) -> Result<Value> {
        if let Some(room) = hand_off.args.room_id {
            self.check_room_hand_off(call.caller, call.turn, room, &hand_off.args.bot_ids).await?;
        }
        let kept = call.idempotency_key.stored_answer_parts::<Receipt>()?.into_iter();
        hand_off.delivered.extend(kept.map(|receipt| (receipt.bot.clone(), Some(receipt))));
        let answer = self.deliver_to_all(call, &mut hand_off).await;
        let bots = &hand_off.args.bot_ids;
        let taken: Vec<_> = bots.iter().filter_map(|bot| hand_off.delivered.get(bot)?.clone()).collect();
        match answer {
            Err(Fault::Refused(_)) if taken.len() == bots.len() => Ok(receipts(&taken)),
            Err(Fault::Refused(refusal)) if !taken.is_empty() => {
                let reason = format!("it reached only the teammates in `receipts`; for the rest, {refusal}");
                Ok(json!({ "ok": false, "code": refusal.code(), "reason": reason, "receipts": taken }))
            }
            answer => answer,
        }
    }

    /// Delivers a hand-off to every teammate. Only the receiving tree decides what goes into its work, and a message
    /// that arrives there too late becomes new work here.
    async fn deliver_to_all(&self, call: &TurnToolCall<'_>, hand_off: &mut HandOff) -> Result<Value> {
        let turn = call.turn;
        loop {
            let (asked, idempotency_key) = (hand_off.clone(), call.idempotency_key.clone());
            let coordinated = self.actors.in_turn(call.caller, turn, true, move |tx| {
                let coordinated = tx.coordinate(tx.running_assignment(turn)?.id.n, &asked)?;
                if let (CoordinateOutcome::Done(done), true) = (&coordinated, idempotency_key.is_keyed()) {
                    tx.draft.write(idempotency_key.save_answer(&receipts(done)));
                }
                Ok(coordinated)
            });
            match coordinated.await? {
                CoordinateOutcome::Done(done) => return Ok(receipts(&done)),
                CoordinateOutcome::Elsewhere(messages) => {
                    for (bot, message) in messages {
                        let part = hand_off.args.bot_ids.iter().take_while(|named| **named != bot).count() as u32 + 1;
                        hand_off
                            .delivered
                            .insert(bot, self.send_cross_tree(message, call.idempotency_key.clone(), part).await?);
                    }
                }
            }
        }
    }

    /// Sends a message to another tree. The receipt is stored in that tree's commit, so that a repeated call does not
    /// send the message again.
    async fn send_cross_tree(
        &self,
        message: CrossTreeMessage,
        idempotency_key: IdempotencyKey,
        part: u32,
    ) -> Result<Option<Receipt>> {
        let received = self.actors.decide(message.target.root, move |tx| {
            let receipt = tx.receive_message(&message)?;
            tx.draft.write(receipt.as_ref().and_then(|receipt| idempotency_key.save_answer_part(part, receipt)));
            Ok(receipt)
        });
        received.await.map_err(not_found_as("assignment"))
    }

    /// Reads work of the sender's own audience.
    async fn read_for<T, F>(&self, sender: &ToolCaller, id: AssignmentId, read: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&TreeTransaction) -> Result<T, Refusal> + Send + 'static,
    {
        let origin = sender.origin.clone();
        let read = self.actors.decide(id.root, move |tx| {
            tx.find(id).ok().filter(|_| tx.origin.has_same_audience(&origin)).ok_or(Fault::not_found("assignment"))?;
            Ok(read(tx)?)
        });
        read.await.map_err(not_found_as("assignment"))
    }

    async fn status(&self, sender: &ToolCaller, StatusQuery { id }: StatusQuery) -> Result<Value> {
        let awaited = || self.context.supervisor().awaited_by(sender.assignee.thread_id, MAX_LISTED_ITEMS);
        let mut assignments: Vec<Record> = Vec::new();
        for id in id.map_or_else(awaited, |id| vec![id]) {
            assignments.push(self.read_for(sender, id, move |tx| Ok(tx.record_under_policy(tx.policy, id.n))).await?);
        }
        Ok(json!({ "ok": true, "assignment": id.and(assignments.first()), "assignments": assignments }))
    }

    fn list_threads(
        &self,
        ToolCaller { assignee, origin, .. }: &ToolCaller,
        ListThreads { after }: ListThreads,
    ) -> Result<Value> {
        let reached =
            self.context.store().threads().messaged_by(&assignee.bot, origin, after, MAX_LISTED_ITEMS as u32)?;
        let next = if reached.len() == MAX_LISTED_ITEMS { reached.last() } else { None };
        let mut threads = Vec::new();
        for &id in &reached {
            let Some(facts) =
                self.context.store().threads().facts(id)?.filter(|facts| facts.is_open_to(&assignee.bot, origin))
            else {
                continue;
            };
            if !self.context.store().threads().is_closed(id)? {
                let (latest, busy) = (
                    self.context.store().threads().assignments(id, None, 1)?.pop(),
                    self.context.supervisor().has_live_work(id),
                );
                threads.push(json!({ "id": id, "bot": facts.bot, "kind": facts.kind, "busy": busy, "latest": latest }));
            }
        }
        Ok(json!({ "ok": true, "threads": threads, "next": next }))
    }

    async fn answer_question(
        &self,
        call: &TurnToolCall<'_>,
        sender: ToolCaller,
        AnswerQuestion { question_id, text }: AnswerQuestion,
    ) -> Result<Value> {
        wardroom_core::text::check_message(&text)?;
        let card = self
            .read_for(&sender, question_id.root.assignment(), move |tx| Ok(tx.find_card(question_id)?.card.clone()))
            .await?;
        let (turn, bot) = (call.turn, card.bot.clone());
        self.actors
            .in_turn(call.caller, turn, true, move |tx| {
                Ok(tx.check_may_answer_for_person(tx.running_assignment(turn)?.id.n, &bot)?)
            })
            .await?;
        let from = Speaker::Chief { bot: sender.assignee.bot };
        let message = CrossTreeMessage::new(
            card.assignment_id,
            card.bot,
            from,
            sender.origin,
            text,
            CrossTreeIntent::ForPerson(Some(question_id)),
        );
        let idempotency_key = call.idempotency_key.clone();
        self.actors
            .decide(question_id.root, move |tx| {
                run_and_save_answer(tx, &idempotency_key, |tx| {
                    tx.receive_message(&message).map(|receipt| receipts(receipt.as_slice()))
                })
            })
            .await
    }
}
