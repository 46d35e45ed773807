//! `[webhooks.NAME]` and `[notify]`.

use wardroom_adapters::{keys::secret, notify::Signer};
use wardroom_core::policy::{Mistake, schedule::check_trigger};

use super::{
    flaw::{Flaw, variable, web_address},
    settings::Config,
};

pub fn check(config: &Config) -> Result<(), Mistake> {
    for (name, hook) in &config.webhooks {
        check_trigger(&config.policy, "webhooks", name, &hook.bot, &hook.person)?;
        variable("secret_env", &hook.secret_env).map_err(|flaw| flaw.within("webhooks", name))?;
    }
    let Some(notify) = &config.notify else { return Ok(()) };
    let sound = web_address("url", &notify.url).and_then(|_| variable("secret_env", &notify.secret_env));
    sound.map_err(|Flaw(key, why)| Mistake::at(&["notify", key], why))
}

/// What this environment lacks for the webhooks and for `[notify]`.
pub fn probe(config: &Config) -> Vec<String> {
    let unset = config.webhooks.iter().filter(|(_, hook)| secret(&hook.secret_env).is_none());
    let hooks = unset
        .map(|(name, hook)| format!("webhooks.{name}: {} is unset or empty, so it lets nobody in", hook.secret_env));
    let signer = config.notify.as_ref().and_then(|notify| Signer::from_variable(&notify.secret_env).err());
    hooks.chain(signer.map(|why| format!("notify: {why}, so no notice is posted"))).collect()
}
