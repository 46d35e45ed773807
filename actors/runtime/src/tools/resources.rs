//! The tool with which a bot chooses the resource that its next turns hold.

use serde_json::{Value, json};
use wardroom_core::Result;
use wardroom_schema::runtime::SelectComputer;

use super::{Tools, TurnToolCall};
use crate::trees::run_and_save_answer;

impl Tools {
    pub(super) async fn select_computer(
        &self,
        call: &TurnToolCall<'_>,
        SelectComputer { computer }: SelectComputer,
    ) -> Result<Value> {
        let turn = call.turn;
        let idempotency_key = call.idempotency_key.clone();
        let next = "It is yours from this assignment's next turn. End this turn with `continue` to wait for it.";
        let answer = json!({ "ok": true, "computer": computer, "next": next });
        self.actors
            .in_turn(call.caller, turn, true, move |tx| {
                run_and_save_answer(tx, &idempotency_key, |tx| tx.select_resource(turn, computer).map(|()| answer))
            })
            .await
    }
}
