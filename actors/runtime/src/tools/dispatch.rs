//! Passing a call to its tool. Whatever a bot sends, it gets `{ok: true, ...}` or a refusal that says what to do instead.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_schema::{Refusal, TurnId, runtime::Tool};

use super::{ToolCaller, Tools, TurnToolCall, catalog, parse_args};
use crate::access::{Caller, IdempotencyKey};

impl Tools {
    /// Calls a tool. Fails only if the turn is not the caller's or is over, or on a server fault.
    ///
    /// The future is boxed, so that the tools are compiled here and not again in each crate that awaits them.
    pub fn call_tool<'a>(
        &'a self,
        caller: &'a Caller,
        turn: TurnId,
        name: &'a str,
        args: Value,
        idempotency_key: IdempotencyKey,
    ) -> BoxFuture<'a, Result<Value>> {
        Box::pin(async move {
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
        })
    }

    async fn run_tool(&self, call: &TurnToolCall<'_>, name: &str, args: Value) -> Result<Value> {
        let unknown = || Refusal::UnknownTool { name: name.chars().take(80).collect() };
        let tool = name.parse().map_err(|_| unknown())?;
        // This tool is offered to every bot and called most, so it takes just one command to the tree.
        if tool == Tool::CoordinateBots {
            return self.coordinate(call, self.actors.hand_off(parse_args(args)?)?).await;
        }
        let sender = self.tool_caller(call).await?;
        if !catalog::is_offered(&self.context.policy(), &sender.assignee, sender.unit_role, tool)? {
            return Err(unknown().into());
        }
        match tool {
            Tool::CoordinateBots => self.coordinate(call, self.actors.hand_off(parse_args(args)?)?).await,
            Tool::AssignmentStatus => self.status(&sender, parse_args(args)?).await,
            Tool::StartThread => self.start_thread(call, sender, parse_args(args)?).await,
            Tool::ListBots => self.list_bots(&sender, parse_args(args)?),
            Tool::ListModels => Ok(self.list_models(&sender, parse_args(args)?)),
            Tool::UsageLimits => self.usage_limits(&sender, parse_args(args)?),
            Tool::WaitUntil => self.wait_until(call, &sender, parse_args(args)?).await,
            Tool::ListWaits => self.list_waits(&sender, parse_args(args)?).await,
            Tool::CancelWait => self.cancel_wait(call, &sender, parse_args(args)?).await,
            Tool::ListThreads => self.list_threads(&sender, parse_args(args)?),
            Tool::CloseThread => self.close_thread(call, parse_args(args)?).await,
            Tool::SelectComputer => self.select_computer(call, parse_args(args)?).await,
            Tool::RetryThread => self.retry_thread(call, sender, parse_args(args)?).await,
            Tool::ListQuestions => self.list_questions(call, parse_args(args)?).await,
            Tool::SubmitWork | Tool::SubmitReview => self.submit(call, tool, args).await,
            Tool::ListRooms | Tool::PostToRoom | Tool::OpenRoom | Tool::DecideGoal => {
                self.room_tool(call.caller, call.turn, tool, args).await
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
}
