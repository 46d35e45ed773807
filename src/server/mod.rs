//! The running server: what requests can reach, and reloading its configuration.

mod adapter_settings;
pub mod memory;
pub mod retention;

use std::{path::Path, sync::Arc};

use adapter_settings::AdapterSettings;
use tokio::sync::watch;
use wardroom_adapters::{
    engines::{self, Engines},
    forge::Forges,
    keys::{TOKEN_VARIABLE, secret},
    notify,
    services::ServiceClients,
    turn::EngineContext,
};
use wardroom_core::Fault;
use wardroom_runtime::{Services, access::SignInCodes, rooms::Rooms, unit::UnitService};
use wardroom_schema::{TokenId, token::SignInLink};

use crate::config::{Config, ConfigError, ConfigSource};

/// The files through which the commands find a server and act as its operator.
pub const URL_FILE: &str = "server.url";
pub const TOKEN_FILE: &str = "admin.token";

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error(transparent)]
    BadFile(#[from] ConfigError),
    #[error(transparent)]
    Runtime(#[from] Fault),
}

/// The state that all requests share.
pub struct Server {
    pub services: Services,
    pub rooms: Arc<Rooms>,
    pub service_clients: Arc<ServiceClients>,
    pub units: UnitService<Forges>,
    pub sign_in_codes: SignInCodes,
    listening_url: String,
    config: watch::Sender<Arc<Config>>,
    adapters: AdapterSettings,
    /// Locked for the whole of a reload, so that two take effect in the order in which they read the file.
    source: tokio::sync::Mutex<ConfigSource>,
}

impl Server {
    /// `config` is what `source` gave at boot, and `data` is the data folder.
    pub fn new(
        services: Services,
        config: Config,
        source: ConfigSource,
        data: &Path,
        listening_url: String,
    ) -> std::io::Result<Self> {
        let rooms = services.rooms.clone();
        let adapters = AdapterSettings::new(&config);
        let units = services.unit_service(Forges::new(adapters.forges.subscribe(), data)?);
        Ok(Self {
            services,
            rooms,
            service_clients: Arc::default(),
            units,
            sign_in_codes: SignInCodes::default(),
            listening_url,
            config: watch::Sender::new(Arc::new(config)),
            adapters,
            source: source.into(),
        })
    }

    pub fn start_engines(&self) -> Engines {
        let context = EngineContext {
            services: self.services.clone(),
            service_clients: self.service_clients.clone(),
            local_url: self.listening_url.clone(),
        };
        engines::start(context, self.adapters.engines.subscribe())
    }

    pub fn start_posting_notices(&self) {
        actix::spawn(notify::run(self.services.clone(), self.adapters.notify.subscribe()));
    }

    /// The base of every link.
    pub fn url(&self) -> String {
        self.config().public_url.clone().unwrap_or_else(|| self.listening_url.clone())
    }

    /// The code is in the fragment, which a browser sends to no server and no proxy. `issuer` is `None` for the admin token.
    pub fn sign_in_link(&self, issuer: Option<TokenId>) -> SignInLink {
        let world = self.services.context.world();
        let (code, expires_at) = self.sign_in_codes.issue(issuer, world.random(), world.now());
        SignInLink { url: format!("{}/#signin={code}", self.url()), expires_at }
    }

    /// Where a program on this machine reaches the server.
    pub fn local_url(&self) -> &str {
        &self.listening_url
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    /// A receiver that is notified at each reload, and once more when the server stops being ready.
    pub fn config_changes(&self) -> watch::Receiver<Arc<Config>> {
        self.config.subscribe()
    }

    /// Reloads the configuration. A refused file leaves the old one in force. With `force`, work that needs something
    /// which the new file drops is ended.
    pub async fn reload(&self, force: bool) -> Result<(), ReloadError> {
        let mut source = self.source.lock().await;
        let reloaded = async {
            let config = source.load()?;
            let policy = config.policy.clone();
            // The engines and forges go first, so that they have whatever the new policy lets work use.
            let accepted = || {
                self.adapters.replace(&config);
                self.config.send_replace(Arc::new(config));
            };
            Ok::<_, ReloadError>(self.services.reloader.reload_with(policy, force, accepted).await?)
        };
        reloaded.await.inspect_err(|error| tracing::error!("the configuration stays as it was: {error}"))?;
        warn_of_environment_problems(&self.config());
        warn_of_missing_bots(&self.services);
        tracing::info!(force, "reloaded the configuration");
        Ok(())
    }

    /// Ends whatever would keep a connection open.
    pub fn close(&self) {
        self.services.close();
        // Wake the tasks that wait for a reload, so that they see the server stopping.
        self.config.send_modify(|_| ());
        self.adapters.wake();
    }
}

/// The operator's token, if the environment sets it.
pub fn token_from_environment() -> Option<String> {
    secret(TOKEN_VARIABLE)
}

pub fn warn_of_environment_problems(config: &Config) {
    for lack in config.environment_problems() {
        tracing::warn!("{lack}");
    }
}

pub fn warn_of_missing_bots(services: &Services) {
    for bot in services.reloader.missing_bots() {
        tracing::warn!("work waits for [bots.{bot}], which the configuration lacks; put it back, or force a reload");
    }
}
