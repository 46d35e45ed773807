//! What the tools tell a bot of models: which it may choose, and the limits that their providers last reported.

use std::{collections::BTreeMap, sync::Mutex};

use serde_json::{Value, json};
use wardroom_core::{Result, lock, policy::Engine};
use wardroom_schema::{
    BotId, Refusal, Text, Timestamp,
    runtime::{Allowance, AllowanceStatus, Empty, ModelAllowances},
};

use super::{ToolCaller, Tools};

/// What each model's provider last said of its limits, and when.
pub(super) type Allowances = Mutex<BTreeMap<Text, (Timestamp, Vec<Allowance>)>>;

impl Tools {
    /// Records the rate limits in a provider's response. An empty list means that the provider reports none.
    pub fn note_allowances(&self, model: &Text, limits: Vec<Allowance>) {
        lock(&self.allowances).insert(model.clone(), (self.context.world().now(), limits));
    }

    pub(super) fn list_models(&self, sender: &ToolCaller, _: Empty) -> Value {
        let models = self.models_for(&sender.assignee.bot);
        let models: Vec<_> = models.iter().map(|(id, name)| json!({ "id": id, "name": name })).collect();
        json!({ "ok": true, "models": models })
    }

    pub(super) fn usage_limits(&self, sender: &ToolCaller, _: Empty) -> Result<Value> {
        if sender.origin.is_outside() || sender.origin.customer {
            let why = "an outsider's or a customer's work may not read the providers' limits; go on without them";
            return Err(Refusal::not_allowed(why).into());
        }
        Ok(json!({ "ok": true, "models": self.allowances() }))
    }

    fn allowances(&self) -> Vec<ModelAllowances> {
        let policy = self.context.policy();
        let noted = lock(&self.allowances);
        let of = |model: &Text| {
            let (checked_at, limits) = noted.get(model).cloned().unzip();
            let status = match &limits {
                None => AllowanceStatus::Unknown,
                Some(limits) if limits.is_empty() => AllowanceStatus::Unsupported,
                Some(_) => AllowanceStatus::Known,
            };
            ModelAllowances { model: model.clone(), status, limits: limits.unwrap_or_default(), checked_at }
        };
        policy.models.keys().map(of).collect()
    }

    /// The models that a bot may choose from. An ACP agent brings its own model, so it has none.
    pub(super) fn models_for(&self, bot: &BotId) -> BTreeMap<Text, Text> {
        let policy = self.context.policy();
        let chooses = policy.bots.get(bot).is_some_and(|bot| bot.engine != Engine::Acp);
        if chooses { policy.models.clone() } else { BTreeMap::new() }
    }
}
