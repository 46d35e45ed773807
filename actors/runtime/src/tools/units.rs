//! The tools with which a unit's runs hand their work back.

use serde_json::{Value, json};
use wardroom_core::Result;
use wardroom_schema::{
    Refusal, TurnId,
    runtime::{Requester, Tool, UnitRole},
};

use super::{Tools, TurnToolCall, parse_args};
use crate::{access::Caller, units::UnitRun};

impl Tools {
    /// `None` unless a unit itself asked for the turn's assignment, to code or to review. Work that a run hands on is
    /// no run, and neither is a fork of one.
    pub async fn unit_run(&self, caller: &Caller, turn: TurnId) -> Result<Option<UnitRun>> {
        let requester =
            self.actors.in_turn(caller, turn, false, move |tx| Ok(tx.running_assignment(turn)?.work.requester.clone()));
        let Requester::Unit { unit_id, role: role @ (UnitRole::Code | UnitRole::Resolve | UnitRole::Review) } =
            requester.await?
        else {
            return Ok(None);
        };
        self.units.describe_run(unit_id, role).await.map(Some)
    }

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
