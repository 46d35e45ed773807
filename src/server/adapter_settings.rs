//! The channels through which each adapter gets its current settings.

use std::sync::Arc;

use tokio::sync::watch::Sender;
use wardroom_adapters::{forge::ForgeSettings, notify::Notify, turn::EngineSettings};

use crate::config::Config;

#[derive(Clone)]
pub struct AdapterSettings {
    pub engines: Sender<Arc<EngineSettings>>,
    pub forges: Sender<Arc<ForgeSettings>>,
    pub notify: Sender<Option<Notify>>,
}

impl AdapterSettings {
    pub fn new(config: &Config) -> Self {
        Self {
            engines: Sender::new(Arc::new(config.engine_settings())),
            forges: Sender::new(Arc::new(config.forge_settings())),
            notify: Sender::new(config.notify.clone()),
        }
    }

    pub fn replace(&self, config: &Config) {
        self.engines.send_replace(Arc::new(config.engine_settings()));
        self.forges.send_replace(Arc::new(config.forge_settings()));
        self.notify.send_replace(config.notify.clone());
    }

    /// Wakes the adapters that wait for a reload, and changes no setting.
    pub fn wake(&self) {
        self.engines.send_modify(|_| ());
        self.notify.send_modify(|_| ());
    }
}
