//! `[models.NAME]`, and the settings of model bots.

use wardroom_adapters::providers::Model;
use wardroom_core::policy::{Bot, Capabilities, Engine, InvalidSetting};

use super::{
    settings::Config,
    validate::{InvalidKey, check_variable_name, parse_base_url},
};

const MIN_CONTEXT_TOKENS: u32 = 1024;
const MAX_RETRIES: u32 = 10;
/// The fields of a request that the engine itself must write.
const RESERVED_FIELDS: [&str; 6] = ["model", "messages", "system", "tools", "stream", "n"];

fn resolve_model(model: &mut Model) -> Result<(), InvalidKey> {
    if model.base_url.is_empty()
        && let Some(default) = model.default_base_url()
    {
        model.base_url = default.into();
    }
    model.base_url = parse_base_url("base_url", &model.base_url)?;
    let suffix = model.base_url_suffix();
    if !model.base_url.ends_with(suffix) {
        model.base_url.push_str(suffix);
    }
    model.api_key_env.iter().try_for_each(|name| check_variable_name("api_key_env", name))?;
    InvalidKey::ensure(
        !model.model.trim().is_empty(),
        "model",
        "must be the name by which its server knows the model",
    )?;
    InvalidKey::ensure(
        model.context >= MIN_CONTEXT_TOKENS,
        "context",
        format!("must be at least {MIN_CONTEXT_TOKENS}"),
    )?;
    let fits_context = (1..model.context).contains(&model.answer_tokens());
    InvalidKey::ensure(fits_context, "max_tokens", "must be at least 1, and less than context")?;
    InvalidKey::ensure(model.retries <= MAX_RETRIES, "retries", format!("must be at most {MAX_RETRIES}"))?;
    for (key, price) in [
        ("price_in", model.price_in),
        ("price_out", model.price_out),
        ("price_cache_read", model.price_cache_read),
        ("price_cache_write", model.price_cache_write),
    ] {
        InvalidKey::ensure(price.is_none_or(|price| price.is_finite() && price >= 0.0), key, "must be 0 or more")?;
    }
    let reserved = RESERVED_FIELDS.into_iter().find(|&field| model.extra.contains_key(field));
    match reserved.map(|field| (field, "which the engine writes")).or(model.extra_problem()) {
        Some((field, why)) => Err(InvalidKey("extra", format!("cannot set {field}, {why}"))),
        None => Ok(()),
    }
}

pub(super) fn resolve(config: &mut Config) -> Result<(), InvalidSetting> {
    for (name, model) in &mut config.models {
        resolve_model(model).map_err(|invalid| invalid.in_table("models", name))?;
    }
    for (id, bot) in &config.policy.bots {
        check_bot(bot, config).map_err(|invalid| invalid.in_table("bots", id))?;
    }
    for bot in config.policy.bots.values_mut().filter(|bot| bot.engine == Engine::Model) {
        // `resume` stays off: history is trimmed and shared by a thread's assignments, so each turn needs its brief.
        bot.capabilities = Capabilities { step_cap: true, ask_tool: true, ..Capabilities::default() };
    }
    Ok(())
}

fn check_bot(bot: &Bot, config: &Config) -> Result<(), InvalidKey> {
    if bot.engine != Engine::Model {
        return [("model", bot.model.is_none()), ("tools", bot.tools.is_empty()), ("steps", bot.steps.is_none())]
            .into_iter()
            .try_for_each(|(key, unset)| InvalidKey::ensure(unset, key, "is only for a bot with engine = \"model\""));
    }
    for (key, unset) in [
        ("command", bot.command.is_empty()),
        ("modes", bot.modes.is_empty()),
        ("env", bot.env.is_empty()),
        ("capabilities", bot.capabilities == Capabilities::default()),
    ] {
        InvalidKey::ensure(unset, key, "is not for a bot with engine = \"model\"")?;
    }
    let model =
        bot.model.as_ref().ok_or_else(|| InvalidKey("engine", "needs model, the name of a [models.NAME]".into()))?;
    InvalidKey::ensure(config.models.contains_key(model), "model", format!("there is no [models.{model}]"))?;
    for server in bot.mcp_servers() {
        InvalidKey::ensure(config.mcp.contains_key(&server), "tools", format!("there is no [mcp.{server}]"))?;
    }
    for (n, entry) in bot.tools.iter().enumerate() {
        InvalidKey::ensure(!bot.tools[..n].contains(entry), "tools", format!("names {entry} twice"))?;
    }
    InvalidKey::ensure(bot.steps != Some(0), "steps", "must be at least 1")
}
