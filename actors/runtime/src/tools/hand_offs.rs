//! The tools that hand out work: to teammates, or to a new thread of the bot's own.

use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    Refusal,
    runtime::{Coordinate, Receipt, ReplyChoice, StartThread, ThreadChoice},
};
use wardroom_tree::{CoordinateOutcome, CrossTreeMessage, HandOff};

use super::{ToolCaller, Tools, TurnToolCall};
use crate::{
    access::IdempotencyKey,
    trees::{not_found_as, receipts},
};

impl Tools {
    /// Runs `coordinate_bots`. A message that another tree has accepted cannot be withdrawn, so a later refusal still
    /// reports its receipt.
    pub(super) async fn coordinate(&self, call: &TurnToolCall<'_>, mut hand_off: HandOff) -> Result<Value> {
        if let Some(room) = hand_off.args.room_id {
            self.check_room_hand_off(call.caller, call.turn, room, &hand_off.args.bot_ids).await?;
        }
        let stored = call.idempotency_key.stored_answer_parts::<Receipt>()?.into_iter();
        hand_off.delivered.extend(stored.map(|receipt| (receipt.bot.clone(), Some(receipt))));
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
            let (request, idempotency_key) = (hand_off.clone(), call.idempotency_key.clone());
            let context = self.context.clone();
            let coordinated = self.actors.in_turn(call.caller, turn, true, move |tx| {
                // An answer lets work that is under way finish.
                if request.args.answers.is_none() {
                    context.check_storage(&tx.origin.person)?;
                }
                let coordinated = tx.coordinate(tx.running_assignment(turn)?.id.n, &request)?;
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

    pub(super) async fn start_thread(
        &self,
        call: &TurnToolCall<'_>,
        sender: ToolCaller,
        StartThread { message, report_back, done_when, model_selection: model }: StartThread,
    ) -> Result<Value> {
        if model.as_ref().is_some_and(|model| !self.models_for(&sender.assignee.bot).contains_key(model)) {
            let why = "model_selection is not one of yours; take an id from list_models, or leave it out";
            return Err(Refusal::invalid(why).into());
        }
        let reply = Some(if report_back == Some(true) { ReplyChoice::Resume } else { ReplyChoice::None });
        let bot_ids = vec![sender.assignee.bot];
        let thread = Some(ThreadChoice::New.to_string());
        let args = Coordinate { bot_ids, message, thread, reply, done_when, ..Coordinate::default() };
        self.coordinate(call, HandOff { model, ..self.actors.hand_off(args)? }).await
    }
}
