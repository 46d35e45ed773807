//! The tools that show how work stands, and how busy teammates are.

use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, Refusal,
    runtime::{BotLoad, Empty, Record, StatusQuery},
};
use wardroom_tree::TreeTransaction;

use super::{MAX_LISTED_ITEMS, ToolCaller, Tools};
use crate::trees::not_found_as;

impl Tools {
    /// Reads work of the sender's own audience.
    pub(super) async fn read_for<T, F>(&self, sender: &ToolCaller, id: AssignmentId, read: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&TreeTransaction) -> Result<T, Refusal> + Send + 'static,
    {
        let origin = sender.origin.clone();
        let read = self.actors.decide(id.root, move |tx| {
            if tx.find(id).is_err() || !tx.origin.has_same_audience(&origin) {
                return Err(Fault::not_found("assignment"));
            }
            Ok(read(tx)?)
        });
        read.await.map_err(not_found_as("assignment"))
    }

    pub(super) async fn status(&self, sender: &ToolCaller, StatusQuery { id }: StatusQuery) -> Result<Value> {
        let awaited = || self.context.supervisor().awaited_by(sender.assignee.thread_id, MAX_LISTED_ITEMS);
        let mut assignments: Vec<Record> = Vec::new();
        for id in id.map_or_else(awaited, |id| vec![id]) {
            assignments.push(self.read_for(sender, id, move |tx| Ok(tx.record_under_policy(tx.policy, id.n))).await?);
        }
        let assignments: Vec<Value> = self.context.long_texts().whole(&assignments).await?;
        Ok(json!({ "ok": true, "assignment": id.and(assignments.first()), "assignments": assignments }))
    }

    pub(super) fn list_bots(&self, sender: &ToolCaller, _: Empty) -> Result<Value> {
        let policy = self.context.policy();
        let own = policy.bot(&sender.assignee.bot)?;
        let mut bots = self.context.supervisor().bot_loads(&policy);
        bots.retain(|bot| bot.id != sender.assignee.bot && own.may_reach(&bot.id));
        if sender.origin.customer {
            bots.iter_mut().for_each(BotLoad::hide_load);
        }
        Ok(json!({ "ok": true, "bots": bots }))
    }
}
