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
use futures_util::{
    FutureExt,
    future::{FusedFuture, OptionFuture},
};
use tokio::signal::unix::{Signal, SignalKind, signal};
use wardroom_adapters::{keys::TOKEN_VARIABLE, traces::TraceExporter};
use wardroom_runtime::{Services, access::ServerSecrets, system_world};
use wardroom_schema::chain::Digest;
use wardroom_store::{Folder, Journal};

use crate::{
    config::ConfigSource,
    http,
    server::{
        Server, TOKEN_FILE, URL_FILE, memory, token_from_environment, warn_of_environment_problems,
        warn_of_missing_bots,
    },
};

const MIN_SAFE_TOKEN_BYTES: usize = 16;

/// How long a server that has drained waits for its last requests, and for its engines to clean up.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(2200);
/// This long after the drain, the server exits whatever it is doing. Like a crash, that loses nothing.
const EXIT_TIMEOUT: Duration = Duration::from_millis(2700);

pub fn serve(data: &Path, listen: SocketAddr, config: Option<PathBuf>) -> anyhow::Result<()> {
    let mut source = ConfigSource::new(config);
    let config = source.load()?;
    let folder = Folder::lock(data)?;
    let listener =
        http::listen(listen).map_err(|error| anyhow!("cannot listen on {listen}: {error}; choose another --listen"))?;
    let journal = Journal::open(&folder)?;
    let listening_url = url_of(&listener)?;

    System::new().block_on(async {
        let world = system_world();
        let new_secret = || format!("wr_{}", Digest(world.random()));
        let operator = token_from_environment().map_or_else(|| folder.secret(TOKEN_FILE, new_secret), Ok)?;
        let secrets = ServerSecrets { operator, turn_key: folder.secret("turn.key", new_secret)? };
        let services =
            Services::new(Arbiter::current(), journal.clone(), world.clone(), config.policy.clone(), secrets)?;
        let server = Server::new(services, config, source, folder.path(), listening_url)?;
        let result = run(Arc::new(server), listener, &folder).await;
        journal.close().await;
        result
    })
}

fn url_of(listener: &TcpListener) -> std::io::Result<String> {
    let mut address = listener.local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(format!("http://{address}"))
}

async fn run(server: Arc<Server>, listener: TcpListener, folder: &Folder) -> anyhow::Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut stop = StopSignals::new()?;
    // Once this is caught, a limit on the size of files fails a write as a full disk does, and kills nothing.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    let web = http::start(server.clone(), listener)?;
    let handle = web.handle();
    let mut web = actix::spawn(web);

    let live = tokio::select! {
        booted = server.services.boot() => booted?,
        () = stop.next() => {
            exit_after(EXIT_TIMEOUT);
            return Ok(());
        }
    };
    let traces = server.start_exporting_traces();
    let engines = server.start_engines();
    actix::spawn(memory::release_periodically());
    server.start_posting_notices();
    server.start_pruning();
    server.services.context.indexer().start()?;
    let for_alarms = server.clone();
    actix::spawn(async move { for_alarms.services.rooms.run_alarm_loop().await });
    let for_units = server.clone();
    let units = actix::spawn(async move {
        for_units.units.run().await.inspect_err(|fault| tracing::error!(%fault, "no unit can run"))
    });
    warn_of_environment_problems(&server.config.get());
    if token_from_environment().is_some_and(|token| token.len() < MIN_SAFE_TOKEN_BYTES) {
        tracing::warn!("{TOKEN_VARIABLE} is short enough to be guessed; make one with `openssl rand -hex 24`");
    }
    folder.write(URL_FILE, server.urls.local())?;
    tracing::info!(live, "reconciled the live trees");
    if let held @ 1.. = server.services.count_held()? {
        tracing::warn!(held, "restored work waits for `wardroom release`; see `wardroom roots --held`");
    }
    warn_of_missing_bots(&server.services.reloader);
    if server.config.get().is_file_absent {
        tracing::warn!(
            "there is no wardroom.toml here, so there are no bots, and any live work waits; rooms need none"
        );
    }
    let token = match token_from_environment() {
        Some(_) => TOKEN_VARIABLE.into(),
        None => folder.path().join(TOKEN_FILE).display().to_string(),
    };
    // A closed stdout is no reason to stop.
    writeln!(
        std::io::stdout(),
        "Wardroom is listening on {}\nThe operator's token is in {token}\n\
         Sign in with this link, which works once and for ten minutes (`wardroom signin` prints another):\n{}",
        server.urls.local(),
        server.sign_in_links.issue(None).url
    )
    .ok();

    loop {
        tokio::select! {
            _ = hangup.recv() => drop(server.config_reloader.reload(false).await),
            () = stop.next() => break,
            stopped = &mut web => return Ok(stopped??),
        }
    }
    let drain = server.services.context.policy().limits.drain;
    exit_after(drain.0 + EXIT_TIMEOUT);
    tracing::info!(%drain, "stopping, once the outward calls and agents' turns under way have ended");
    let mut drained = std::pin::pin!(async { tokio::join!(server.services.drain(), engines.stopped(), units) }.fuse());
    tokio::select! {
        _ = &mut drained => {}
        () = tokio::time::sleep(drain.0) => tracing::warn!("the drain has run out; what is still under way is cut"),
        () = stop.next() => tracing::warn!("asked again, so what is still under way is cut"),
    }
    exit_after(EXIT_TIMEOUT);
    server.close();
    let cleaned_up = OptionFuture::from((!drained.is_terminated()).then_some(drained));
    let traced = OptionFuture::from(traces.map(TraceExporter::finish));
    tokio::time::timeout(CLOSE_TIMEOUT, async { tokio::join!(handle.stop(true), cleaned_up, traced) }).await.ok();
    Ok(())
}

/// SIGTERM and SIGINT.
struct StopSignals([Signal; 2]);

impl StopSignals {
    fn new() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

fn exit_after(timeout: Duration) {
    std::thread::spawn(move || {
        std::thread::sleep(timeout);
        std::process::exit(0);
    });
}
