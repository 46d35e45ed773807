//! The tools with which a unit's runs hand their work back.

use serde_json::{Value, json};
use wardroom_core::Result;
use wardroom_schema::{
    Refusal,
    runtime::{Requester, Tool},
};

use super::{Tools, TurnToolCall, parse_args};

impl Tools {
    pub(super) async fn submit(&self, call: &TurnToolCall<'_>, tool: Tool, args: Value) -> Result<Value> {
        let &TurnToolCall { caller, turn, .. } = call;
        let unit =
            self.actors.in_turn(caller, turn, true, move |tx| match tx.running_assignment(turn)?.work.requester {
                Requester::Unit { unit_id, .. } => Ok(unit_id),
                _ => Err(Refusal::not_allowed(
                    "no unit asked for this assignment, so there is nothing to submit to; answer in words",
                )
                .into()),
            });
        let answer = json!({"ok": true, "next": "It is recorded, and takes effect when you end your turn."});
        let unit = unit.await?;
        let save_answer = call.idempotency_key.save_answer(&answer);
        if tool == Tool::SubmitReview {
            self.units.submit_review(unit, turn.root, parse_args(args)?, save_answer).await?;
        } else {
            self.units.submit_work(unit, turn.root, parse_args(args)?, save_answer).await?;
        }
        Ok(answer)
    }
}
