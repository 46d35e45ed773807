//! Reloading the configuration file.

use wardroom_core::Fault;
use wardroom_runtime::admin::Reloader;

use super::{adapter_settings::AdapterSettings, current_config::CurrentConfig};
use crate::config::{Config, ConfigError, ConfigSource};

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error(transparent)]
    BadFile(#[from] ConfigError),
    #[error(transparent)]
    Runtime(#[from] Fault),
}

/// Reads the file again, and gives each part of it to the runtime, the adapters or the routes.
pub struct ConfigReloader {
    /// Locked for the whole of a reload, so that two take effect in the order in which they read the file.
    pub(super) source: tokio::sync::Mutex<ConfigSource>,
    pub(super) config: CurrentConfig,
    pub(super) adapters: AdapterSettings,
    pub(super) runtime: Reloader,
}

impl ConfigReloader {
    /// A refused file leaves the old one in force. With `force`, work that needs something which the new file drops is
    /// ended.
    pub async fn reload(&self, force: bool) -> Result<(), ReloadError> {
        let mut source = self.source.lock().await;
        let reloaded = async {
            let config = source.load()?;
            let policy = config.policy.clone();
            // The engines and forges go first, so that they have whatever the new policy lets work use.
            let on_accepted = || {
                self.adapters.replace(&config);
                self.config.replace(config);
            };
            Ok::<_, ReloadError>(self.runtime.reload_with(policy, force, on_accepted).await?)
        };
        let changed =
            reloaded.await.inspect_err(|error| tracing::error!("the configuration stays as it was: {error}"))?;
        warn_of_environment_problems(&self.config.get());
        if changed {
            warn_of_missing_bots(&self.runtime);
        }
        tracing::info!(force, "reloaded the configuration");
        Ok(())
    }
}

pub fn warn_of_environment_problems(config: &Config) {
    for problem in config.environment_problems().into_iter().chain(config.spend_warning()) {
        tracing::warn!("{problem}");
    }
}

pub fn warn_of_missing_bots(reloader: &Reloader) {
    for bot in reloader.missing_bots() {
        tracing::warn!("work waits for [bots.{bot}], which the configuration lacks; put it back, or force a reload");
    }
}
