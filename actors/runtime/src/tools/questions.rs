//! The tools with which a Chief answers questions in the person's place.

use serde_json::{Value, json};
use wardroom_core::{Result, text::check_message};
use wardroom_schema::runtime::{AnswerQuestion, Empty, Speaker};
use wardroom_tree::{CrossTreeIntent, CrossTreeMessage};

use super::{ToolCaller, Tools, TurnToolCall};
use crate::trees::{receipts, run_and_save_answer};

impl Tools {
    pub(super) async fn list_questions(&self, call: &TurnToolCall<'_>, _: Empty) -> Result<Value> {
        let turn = call.turn;
        let reads = self.trees.reads.clone();
        let questions = self.actors.in_turn(call.caller, turn, true, move |tx| {
            let n = tx.running_assignment(turn)?.id.n;
            tx.check_speaks_for_person(n)?;
            reads.questions_for(tx, n)
        });
        let questions: Value = self.context.long_texts().whole(&questions.await?).await?;
        Ok(json!({ "ok": true, "questions": questions }))
    }

    pub(super) async fn answer_question(
        &self,
        call: &TurnToolCall<'_>,
        sender: ToolCaller,
        AnswerQuestion { question_id, text }: AnswerQuestion,
    ) -> Result<Value> {
        check_message(&text)?;
        let card = self
            .read_for(&sender, question_id.root.assignment(), move |tx| Ok(tx.find_card(question_id)?.card.clone()))
            .await?;
        let turn = call.turn;
        let bot = card.bot.clone();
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
