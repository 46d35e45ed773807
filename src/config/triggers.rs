//! `[webhooks.NAME]` and `[notify]`.

use wardroom_adapters::{keys::secret, notify::WebhookSigner};
use wardroom_core::policy::{InvalidSetting, schedule::check_trigger};

use super::{
    settings::Config,
    validate::{InvalidKey, check_variable_name, parse_http_url},
};

pub fn check(config: &Config) -> Result<(), InvalidSetting> {
    for (name, hook) in &config.webhooks {
        check_trigger(&config.policy, "webhooks", name, &hook.bot, &hook.person)?;
        check_variable_name("secret_env", &hook.secret_env).map_err(|invalid| invalid.in_table("webhooks", name))?;
    }
    let Some(notify) = &config.notify else { return Ok(()) };
    let checked =
        parse_http_url("url", &notify.url).and_then(|_| check_variable_name("secret_env", &notify.secret_env));
    checked.map_err(|InvalidKey(key, why)| InvalidSetting::at(&["notify", key], why))
}

/// What this environment lacks for the webhooks and for `[notify]`.
pub fn probe(config: &Config) -> Vec<String> {
    let unset = config.webhooks.iter().filter(|(_, hook)| secret(&hook.secret_env).is_none());
    let hooks = unset
        .map(|(name, hook)| format!("webhooks.{name}: {} is unset or empty, so it lets nobody in", hook.secret_env));
    let signer = config.notify.as_ref().and_then(|notify| WebhookSigner::from_variable(&notify.secret_env).err());
    hooks.chain(signer.map(|why| format!("notify: {why}, so no notice is posted"))).collect()
}
