//! The tools with which a unit's runs hand their work back.

use serde_json::{Value, json};
use wardroom_core::Result;
use wardroom_schema::{
    Refusal, TurnId,
    runtime::{Requester, Tool},
};

use super::{Tools, parse_args};
use crate::access::{Caller, IdempotencyKey};

impl Tools {
    pub(super) async fn submit(
        &self,
        caller: &Caller,
        turn: TurnId,
        tool: Tool,
        args: Value,
        idempotency_key: IdempotencyKey,
    ) -> Result<Value> {
        let unit =
            self.actors.in_turn(caller, turn, true, move |tx| match tx.running_assignment(turn)?.work.requester {
                Requester::Unit { unit_id, .. } => Ok(unit_id),
                _ => Err(Refusal::not_allowed(
                    "no unit asked for this assignment, so there is nothing to submit to; answer in words",
                )
                .into()),
            });
        let answer = json!({"ok": true, "next": "It is recorded, and takes effect when you end your turn."});
        match (tool, unit.await?, idempotency_key.save_answer(&answer)) {
            (Tool::SubmitReview, unit, kept) => {
                self.units.submit_review(unit, turn.root, parse_args(args)?, kept).await?
            }
            (_, unit, kept) => self.units.submit_work(unit, turn.root, parse_args(args)?, kept).await?,
        }
        Ok(answer)
    }
}
