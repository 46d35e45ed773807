//! `wardroom serve`: taking the folder and the port, booting, reloading and stopping.

use std::{
    io::Write,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use actix::{Arbiter, System};
use anyhow::anyhow;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};
use wardroom_actors::{
    Fault,
    access::{Secrets, SignInCodes},
    journal::{Folder, Journal},
    room::Rooms,
    runtime::Runtime,
    unit::Units,
    world::World,
};
use wardroom_schema::{TokenId, token::SignInLink};

use crate::{
    config::{Config, ConfigError, Source, secret},
    engines,
    forge::Forges,
    http, memory, notify, retention,
    services::Services,
};

/// The files through which the commands find a server and act as its operator.
pub const URL_FILE: &str = "server.url";
pub const TOKEN_FILE: &str = "admin.token";
pub const TOKEN_VARIABLE: &str = "WARDROOM_ADMIN_TOKEN";

const SHORTEST_SAFE_TOKEN: usize = 16;

/// How long a stopping server waits for requests, engines and units' writes. A write that is cut is left uncertain.
const LONGEST_DRAIN: Duration = Duration::from_millis(2200);
/// After this long it exits whatever it is doing, which loses no more than a crash does: nothing.
const LONGEST_STOP: Duration = Duration::from_millis(2700);

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error(transparent)]
    BadFile(#[from] ConfigError),
    #[error(transparent)]
    Runtime(#[from] Fault),
}

/// What every request can reach.
pub struct Server {
    pub runtime: Runtime,
    pub rooms: Arc<Rooms>,
    pub services: Services,
    pub units: Units<Forges>,
    pub sign_in_codes: SignInCodes,
    listening_url: String,
    config: watch::Sender<Arc<Config>>,
    /// Locked for the whole of a reload, so that two take effect in the order in which they read the file.
    source: tokio::sync::Mutex<Source>,
}

impl Server {
    /// The base of every link.
    pub fn url(&self) -> String {
        self.config().public_url.clone().unwrap_or_else(|| self.listening_url.clone())
    }

    /// The code is in the fragment, which a browser sends to no server and no proxy. `issuer` is `None` for the admin token.
    pub fn sign_in_link(&self, issuer: Option<TokenId>) -> SignInLink {
        let world = self.runtime.world();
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

    /// Changes at each reload, and once more when the server stops being ready.
    pub fn config_changes(&self) -> watch::Receiver<Arc<Config>> {
        self.config.subscribe()
    }

    /// A file that is refused leaves the old configuration in force. With `force`, the work of what it drops ends.
    pub async fn reload(&self, force: bool) -> Result<(), ReloadError> {
        let mut source = self.source.lock().await;
        let reloaded = async {
            let config = source.load()?;
            let policy = config.policy.clone();
            // The engines and forges go first, so that they have whatever the new policy lets work use.
            let accepted = || drop(self.config.send_replace(Arc::new(config)));
            Ok::<_, ReloadError>(self.runtime.reload_with(policy, force, accepted).await?)
        };
        reloaded.await.inspect_err(|error| tracing::error!("the configuration stays as it was: {error}"))?;
        warn_of_lacks(&self.config());
        warn_of_missing_bots(&self.runtime);
        tracing::info!(force, "reloaded the configuration");
        Ok(())
    }

    /// Ends whatever would keep a connection open.
    fn close(&self) {
        self.runtime.close();
        // Whatever waits for a reload looks again, and finds the server stopping.
        self.config.send_modify(|_| ());
        self.rooms.close();
    }
}

/// The operator's token, if the environment sets it.
pub fn token_from_environment() -> Option<String> {
    secret(TOKEN_VARIABLE)
}

pub fn serve(data: &Path, listen: SocketAddr, config: Option<PathBuf>) -> anyhow::Result<()> {
    let mut source = Source::new(config);
    let config = source.load()?;
    let folder = Folder::lock(data)?;
    let listener =
        http::listen(listen).map_err(|error| anyhow!("cannot listen on {listen}: {error}; choose another --listen"))?;
    let journal = Journal::open(&folder)?;
    let listening_url = url_of(&listener)?;

    System::new().block_on(async {
        let world = World::real();
        let fresh = || format!("wr_{}", wardroom_schema::chain::Digest(world.random()));
        let operator = token_from_environment().map_or_else(|| folder.secret(TOKEN_FILE, fresh), Ok)?;
        let secrets = Secrets { operator, turn_key: folder.secret("turn.key", fresh)? };
        let runtime = Runtime::new(Arbiter::current(), journal.clone(), world.clone(), config.policy.clone(), secrets)?;
        let rooms = Rooms::new(runtime.clone());
        let config = watch::Sender::new(Arc::new(config));
        let units = Units::new(runtime.clone(), Forges::new(config.subscribe(), folder.path())?);
        let server = Server {
            runtime,
            rooms,
            services: Services::default(),
            units,
            sign_in_codes: SignInCodes::default(),
            listening_url,
            config,
            source: source.into(),
        };
        let result = run(Arc::new(server), listener, &folder).await;
        journal.close().await;
        result
    })
}

fn warn_of_lacks(config: &Config) {
    config.lacks().iter().for_each(|lack| tracing::warn!("{lack}"));
}

fn warn_of_missing_bots(runtime: &Runtime) {
    for bot in runtime.missing_bots() {
        tracing::warn!("work waits for [bots.{bot}], which the configuration lacks; put it back, or force a reload");
    }
}

fn url_of(listener: &TcpListener) -> std::io::Result<String> {
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}"))
}

async fn run(server: Arc<Server>, listener: TcpListener, folder: &Folder) -> anyhow::Result<()> {
    let (mut hangup, mut stop) = (signal(SignalKind::hangup())?, std::pin::pin!(asked_to_stop()?));
    // Once this is caught, a limit on the size of files fails a write as a full disk does, and kills nothing.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let web = http::start(server.clone(), listener)?;
    let handle = web.handle();
    let mut web = actix::spawn(web);

    let live = tokio::select! {
        booted = server.runtime.boot() => booted?,
        () = &mut stop => return Ok(()),
    };
    let engines = engines::start(server.clone());
    actix::spawn(memory::give_back());
    actix::spawn(notify::run(server.clone()));
    let pruner = server.clone();
    Arbiter::new().spawn_fn(|| drop(actix::spawn(retention::run(pruner))));
    let keeper = server.clone();
    actix::spawn(async move { keeper.rooms.keep_time().await });
    let shipper = server.clone();
    let units = actix::spawn(async move {
        shipper.units.run().await.inspect_err(|fault| tracing::error!(%fault, "no unit can run"))
    });
    warn_of_lacks(&server.config());
    if token_from_environment().is_some_and(|token| token.len() < SHORTEST_SAFE_TOKEN) {
        tracing::warn!("{TOKEN_VARIABLE} is short enough to be guessed; make one with `openssl rand -hex 24`");
    }
    folder.write(URL_FILE, &server.listening_url)?;
    tracing::info!(live, "reconciled the live trees");
    if let (_, held @ 1..) = server.runtime.store().awaiting_the_operator()? {
        tracing::warn!(held, "restored work waits for `wardroom release`; see `wardroom roots --held`");
    }
    warn_of_missing_bots(&server.runtime);
    if server.runtime.policy().absent {
        tracing::warn!(
            "there is no wardroom.toml here, so there are no bots, and any live work waits; rooms need none"
        );
    }
    let token = match token_from_environment() {
        Some(_) => TOKEN_VARIABLE.into(),
        None => folder.path().join(TOKEN_FILE).display().to_string(),
    };
    // Nobody may be reading, and that is no reason to stop.
    writeln!(
        std::io::stdout(),
        "Wardroom is listening on {}\nThe operator's token is in {token}\n\
         Sign in with this link, which works once and for ten minutes (`wardroom signin` prints another):\n{}",
        server.listening_url,
        server.sign_in_link(None).url
    )
    .ok();

    loop {
        tokio::select! {
            _ = hangup.recv() => drop(server.reload(false).await),
            () = &mut stop => break,
            stopped = &mut web => return Ok(stopped??),
        }
    }
    server.close();
    let drained = async { tokio::join!(handle.stop(true), engines.stopped(), units) };
    tokio::time::timeout(LONGEST_DRAIN, drained).await.ok();
    Ok(())
}

/// Resolves at SIGTERM or SIGINT, from when the process has `LONGEST_STOP` left.
fn asked_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        std::thread::spawn(|| {
            std::thread::sleep(LONGEST_STOP);
            std::process::exit(0);
        });
        tracing::info!("stopping");
    })
}
