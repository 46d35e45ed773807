//! `[models.NAME]`, and the settings of model bots.

use serde::Deserialize;
use serde_json::{Map, Value};
use wardroom_core::policy::{Bot, Capabilities, Engine, Mistake};
use wardroom_schema::{Text, time::Period};

use super::{
    Config,
    flaw::{Flaw, base_address, variable},
};

const SMALLEST_CONTEXT: u32 = 1024;
const MOST_RETRIES: u32 = 10;
/// The fields of a request that the engine itself must write.
const OWN_FIELDS: [&str; 6] = ["model", "messages", "system", "tools", "stream", "n"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    OpenAi,
    Anthropic,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(default)]
    pub provider: Provider,
    /// Once settled, what goes before a route such as `/models`.
    #[serde(default)]
    pub base_url: String,
    pub model: String,
    pub api_key_env: Option<String>,
    /// In tokens: what the model can hold, and the most in one answer.
    #[serde(default = "usual_context")]
    pub context: u32,
    pub max_tokens: Option<u32>,
    /// The longest silence, before an answer or within one.
    #[serde(default = "usual_timeout")]
    pub timeout: Period,
    #[serde(default = "usual_retries")]
    pub retries: u32,
    /// For a million tokens.
    pub price_in: Option<f64>,
    pub price_out: Option<f64>,
    pub price_cache_read: Option<f64>,
    pub price_cache_write: Option<f64>,
    /// For each recording or picture of a room.
    pub price_call: Option<f64>,
    pub currency: Option<Text>,
    /// Further fields of each request, such as `temperature`.
    #[serde(default)]
    pub extra: Map<String, Value>,
}

fn usual_context() -> u32 {
    128_000
}

fn usual_timeout() -> Period {
    Period::seconds(120)
}

fn usual_retries() -> u32 {
    3
}

impl Model {
    /// The room that an answer is given in the context.
    pub fn answer_tokens(&self) -> u32 {
        self.max_tokens.unwrap_or((self.context / 4).min(8192))
    }

    fn settle(&mut self) -> Result<(), Flaw> {
        if self.base_url.is_empty() && self.provider == Provider::Anthropic {
            self.base_url = "https://api.anthropic.com".into();
        }
        self.base_url = base_address("base_url", &self.base_url)?;
        if self.provider == Provider::Anthropic && !self.base_url.ends_with("/v1") {
            self.base_url.push_str("/v1");
        }
        self.api_key_env.iter().try_for_each(|name| variable("api_key_env", name))?;
        Flaw::unless(!self.model.trim().is_empty(), "model", "must be the name by which its server knows the model")?;
        Flaw::unless(self.context >= SMALLEST_CONTEXT, "context", format!("must be at least {SMALLEST_CONTEXT}"))?;
        let fits = (1..self.context).contains(&self.answer_tokens());
        Flaw::unless(fits, "max_tokens", "must be at least 1, and less than context")?;
        Flaw::unless(self.retries <= MOST_RETRIES, "retries", format!("must be at most {MOST_RETRIES}"))?;
        for (key, price) in [
            ("price_in", self.price_in),
            ("price_out", self.price_out),
            ("price_cache_read", self.price_cache_read),
            ("price_cache_write", self.price_cache_write),
        ] {
            Flaw::unless(price.is_none_or(|price| price.is_finite() && price >= 0.0), key, "must be 0 or more")?;
        }
        match OWN_FIELDS.iter().find(|&&field| self.extra.contains_key(field)) {
            Some(field) => Err(Flaw("extra", format!("cannot set {field}, which the engine writes"))),
            None => Ok(()),
        }
    }
}

pub(super) fn settle(config: &mut Config) -> Result<(), Mistake> {
    for (name, model) in &mut config.models {
        model.settle().map_err(|flaw| flaw.within("models", name))?;
    }
    for (id, bot) in &config.policy.bots {
        check_bot(bot, config).map_err(|flaw| flaw.within("bots", id))?;
    }
    for bot in config.policy.bots.values_mut().filter(|bot| bot.engine == Engine::Model) {
        // `resume` stays off: history is trimmed and shared by a thread's assignments, so each turn needs its brief.
        bot.capabilities = Capabilities { step_cap: true, ask_tool: true, ..Capabilities::default() };
    }
    Ok(())
}

fn check_bot(bot: &Bot, config: &Config) -> Result<(), Flaw> {
    if bot.engine != Engine::Model {
        return [("model", bot.model.is_none()), ("tools", bot.tools.is_empty()), ("steps", bot.steps.is_none())]
            .into_iter()
            .try_for_each(|(key, unset)| Flaw::unless(unset, key, "is only for a bot with engine = \"model\""));
    }
    for (key, unset) in [
        ("command", bot.command.is_empty()),
        ("modes", bot.modes.is_empty()),
        ("env", bot.env.is_empty()),
        ("capabilities", bot.capabilities == Capabilities::default()),
    ] {
        Flaw::unless(unset, key, "is not for a bot with engine = \"model\"")?;
    }
    let model = bot.model.as_ref().ok_or_else(|| Flaw("engine", "needs model, the name of a [models.NAME]".into()))?;
    Flaw::unless(config.models.contains_key(model), "model", format!("there is no [models.{model}]"))?;
    for (n, server) in bot.tools.iter().enumerate() {
        Flaw::unless(config.mcp.contains_key(server), "tools", format!("there is no [mcp.{server}]"))?;
        Flaw::unless(!bot.tools[..n].contains(server), "tools", format!("names {server} twice"))?;
    }
    Flaw::unless(bot.steps != Some(0), "steps", "must be at least 1")
}
