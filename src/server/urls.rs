//! The URLs at which the server is reached.

use super::current_config::CurrentConfig;

#[derive(Clone)]
pub struct ServerUrls {
    pub(super) listening_url: String,
    pub(super) config: CurrentConfig,
}

impl ServerUrls {
    /// The base of every link.
    pub fn public(&self) -> String {
        self.config.get().public_url.clone().unwrap_or_else(|| self.listening_url.clone())
    }

    /// Where a program on this machine reaches the server.
    pub fn local(&self) -> &str {
        &self.listening_url
    }
}
