//! The running server: the runtime's services, the adapters and the configuration, wired together.

mod adapter_settings;
mod current_config;
pub mod memory;
mod reload;
mod retention;
mod sign_in;
mod urls;

use std::{path::Path, sync::Arc};

use actix::Arbiter;
use adapter_settings::AdapterSettings;
pub use current_config::CurrentConfig;
pub use reload::{ConfigReloader, ReloadError, warn_of_environment_problems, warn_of_missing_bots};
pub use sign_in::SignInLinks;
pub use urls::ServerUrls;
use wardroom_adapters::{
    engines::{self, Engines},
    forge::Forges,
    keys::{TOKEN_VARIABLE, secret},
    notify,
    services::ServiceClients,
    traces::{self, TraceExporter},
    turn::EngineContext,
};
use wardroom_runtime::{Services, units::UnitService};

use crate::config::{Config, ConfigSource};

/// The files through which the commands find a server and act as its operator.
pub const URL_FILE: &str = "server.url";
pub const TOKEN_FILE: &str = "admin.token";

pub type Units = UnitService<Forges>;

/// Owns every service. A route's handler never sees it, and borrows only the services that it names.
pub struct Server {
    pub services: Services,
    pub units: Units,
    pub service_clients: Arc<ServiceClients>,
    pub config: CurrentConfig,
    pub config_reloader: ConfigReloader,
    pub urls: ServerUrls,
    pub sign_in_links: SignInLinks,
    adapters: AdapterSettings,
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
        let adapters = AdapterSettings::new(&config);
        let config = CurrentConfig::new(config);
        let urls = ServerUrls { listening_url, config: config.clone() };
        Ok(Self {
            units: services.unit_service(Forges::new(adapters.forges.subscribe(), data)?),
            service_clients: Arc::default(),
            config_reloader: ConfigReloader {
                source: source.into(),
                config: config.clone(),
                adapters: adapters.clone(),
                runtime: services.reloader.clone(),
            },
            sign_in_links: SignInLinks::new(urls.clone(), services.context.world().clone()),
            services,
            config,
            urls,
            adapters,
        })
    }

    pub fn start_engines(&self) -> Engines {
        let context = EngineContext {
            runtime: self.services.context.clone(),
            turns: self.services.turns.clone(),
            tools: self.services.tools.clone(),
            tree_reads: self.services.tree_reads.clone(),
            room_steps: self.services.room_steps.clone(),
            service_clients: self.service_clients.clone(),
            mirrors: self.units.outside.mirrors(),
            local_url: self.urls.local().into(),
        };
        engines::start(context, self.adapters.engines.subscribe())
    }

    pub fn start_posting_notices(&self) {
        let Services { notices, context, .. } = &self.services;
        actix::spawn(notify::run(notices.clone(), context.clone(), self.adapters.notify.subscribe()));
    }

    pub fn start_exporting_traces(&self) -> Option<TraceExporter> {
        traces::start(self.services.context.clone(), self.adapters.engines.subscribe())
    }

    /// Pruning blocks on reads, so it has a thread of its own.
    pub fn start_pruning(&self) {
        let pruner = self.services.pruner.clone();
        let context = self.services.context.clone();
        let changes = self.config.changes();
        Arbiter::new().spawn_fn(|| drop(actix::spawn(retention::run(pruner, context, changes))));
    }

    /// Ends whatever would keep a connection open.
    pub fn close(&self) {
        self.services.close();
        // Wake the tasks that wait for a reload, so that they see the server stopping.
        self.config.wake();
        self.adapters.wake();
    }
}

/// The operator's token, if the environment sets it.
pub fn token_from_environment() -> Option<String> {
    secret(TOKEN_VARIABLE)
}
