//! `[webhooks.NAME]` and `[notify]`.

use wardroom_adapters::{
    keys::secret,
    standard_webhooks::{WebhookSigner, WebhookVerifier, is_public_key},
};
use wardroom_core::policy::{InvalidSetting, schedule::check_trigger};

use super::{
    settings::{Config, Webhook},
    validate::{InvalidKey, check_variable_name, parse_http_url},
};

pub fn check(config: &Config) -> Result<(), InvalidSetting> {
    for (name, hook) in &config.webhooks {
        check_trigger(&config.policy, "webhooks", name, &hook.bot, &hook.person)?;
        check_variable_name("secret_env", &hook.secret_env).map_err(|invalid| invalid.in_table("webhooks", name))?;
        if hook.endpoint_id.as_ref().is_some_and(|id| id.is_empty() || id.contains('.')) {
            let why = "is the id that the sender gave with its public key, which is not empty and has no dot";
            return Err(InvalidSetting::at(&["webhooks", name, "endpoint_id"], why));
        }
    }
    let Some(notify) = &config.notify else { return Ok(()) };
    let checked =
        parse_http_url("url", &notify.url).and_then(|_| check_variable_name("secret_env", &notify.secret_env));
    checked.map_err(|InvalidKey(key, why)| InvalidSetting::at(&["notify", key], why))
}

/// What this environment lacks for the webhooks and for `[notify]`.
pub fn probe(config: &Config) -> Vec<String> {
    let hooks = config.webhooks.iter().filter_map(|(name, hook)| {
        secret_problem(hook).map(|why| format!("webhooks.{name}: {} {why}", hook.secret_env))
    });
    let signer = config.notify.as_ref().and_then(|notify| WebhookSigner::from_variable(&notify.secret_env).err());
    hooks.chain(signer.map(|why| format!("notify: {why}, so no notice is posted"))).collect()
}

fn secret_problem(hook: &Webhook) -> Option<&'static str> {
    let Some(secret) = secret(&hook.secret_env) else { return Some("is unset or empty, so it lets nobody in") };
    if hook.endpoint_id.is_some() && !is_public_key(&secret) {
        return Some("holds no whpk_ public key, which is what endpoint_id goes with");
    }
    WebhookVerifier::candidates(&secret, None).err()
}
