//! The tools that list, close and retry threads.

use serde_json::{Value, json};
use wardroom_core::Result;
use wardroom_schema::{
    Refusal,
    runtime::{ListThreads, NamedThread},
};

use super::{MAX_LISTED_ITEMS, ToolCaller, Tools, TurnToolCall};
use crate::trees::run_and_save_answer;

impl Tools {
    pub(super) fn list_threads(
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
                let latest = self.context.store().threads().assignments(id, None, 1)?.pop();
                let busy = self.context.supervisor().has_live_work(id);
                threads.push(json!({ "id": id, "bot": facts.bot, "kind": facts.kind, "busy": busy, "latest": latest }));
            }
        }
        Ok(json!({ "ok": true, "threads": threads, "next": next }))
    }

    pub(super) async fn close_thread(
        &self,
        call: &TurnToolCall<'_>,
        NamedThread { thread_id }: NamedThread,
    ) -> Result<Value> {
        let turn = call.turn;
        let idempotency_key = call.idempotency_key.clone();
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

    pub(super) async fn retry_thread(
        &self,
        call: &TurnToolCall<'_>,
        sender: ToolCaller,
        NamedThread { thread_id }: NamedThread,
    ) -> Result<Value> {
        self.trees.retry_thread(call.caller, call.turn, sender.origin, thread_id, call.idempotency_key.clone()).await
    }
}
