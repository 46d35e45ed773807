//! The configuration that is in force.

use std::sync::Arc;

use tokio::sync::watch;

use crate::config::Config;

#[derive(Clone)]
pub struct CurrentConfig(watch::Sender<Arc<Config>>);

impl CurrentConfig {
    pub(super) fn new(config: Config) -> Self {
        Self(watch::Sender::new(Arc::new(config)))
    }

    pub fn get(&self) -> Arc<Config> {
        self.0.borrow().clone()
    }

    /// A receiver that is notified at each reload, and once more when the server stops being ready.
    pub(super) fn changes(&self) -> watch::Receiver<Arc<Config>> {
        self.0.subscribe()
    }

    pub(super) fn replace(&self, config: Config) {
        self.0.send_replace(Arc::new(config));
    }

    /// Wakes the tasks that wait for a reload, and changes no setting.
    pub(super) fn wake(&self) {
        self.0.send_modify(|_| ());
    }
}
