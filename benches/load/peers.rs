//! Restate and nchan. They run only where `benches/run` has named them, which is in a network with nothing but loopback.

use std::{
    env::var_os,
    net::TcpStream,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::json;
use tempfile::TempDir;

use crate::{
    client::BenchClient,
    process::{KillOnDrop, ProcStats, disk_temp_dir},
};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");
const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

/// Fails unless loopback is the only interface, since Restate's update check cannot be turned off.
fn check_isolated() -> Result<()> {
    let interfaces = std::fs::read_to_string("/proc/net/dev")?;
    let names: Vec<_> = interfaces.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    ensure!(names == ["lo"], "the peers run only where there is nothing but loopback; use benches/run");
    Ok(())
}

fn await_port(address: &str) -> Result<()> {
    let began = Instant::now();
    while TcpStream::connect(address).is_err() {
        ensure!(began.elapsed() < STARTUP_TIMEOUT, "nothing listens on {address}");
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Retries `attempt` until it succeeds or `STARTUP_TIMEOUT` passes.
async fn retry<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(_) if began.elapsed() < STARTUP_TIMEOUT => tokio::time::sleep(Duration::from_millis(5)).await,
            done => return done,
        }
    }
}

pub struct Restate {
    server: KillOnDrop,
    _handlers: KillOnDrop,
    client: BenchClient,
    home: TempDir,
}

impl Restate {
    const INGRESS: &str = "127.0.0.1:8080";

    fn serve(home: &TempDir) -> Result<KillOnDrop> {
        let mut command = Command::new(var_os("RESTATE").context("RESTATE is unset")?);
        command.current_dir(home).args(["--config-file", &format!("{PEERS}/restate.toml")]);
        Ok(KillOnDrop(command.env("RESTATE_DISABLE_TELEMETRY", "true").stdout(Stdio::null()).spawn()?))
    }

    pub async fn start() -> Result<Option<Self>> {
        let Some(node) = var_os("NODE").filter(|_| var_os("RESTATE").is_some()) else { return Ok(None) };
        check_isolated()?;
        let home = disk_temp_dir()?;
        let mut handlers = Command::new(node);
        let handlers = KillOnDrop(handlers.arg(format!("{PEERS}/tree.mjs")).env("RESTATE_LOGGING", "ERROR").spawn()?);
        let restate =
            Self { server: Self::serve(&home)?, _handlers: handlers, client: BenchClient::new(Self::INGRESS), home };
        let admin = BenchClient::new("127.0.0.1:9070");
        let deployment = json!({"uri": "http://127.0.0.1:9080"});
        retry(async || admin.post::<IgnoredAny>("", "/deployments", deployment.clone()).await).await?;
        retry(async || restate.tree(0).await).await?;
        Ok(Some(restate))
    }

    /// The statistics of the server alone, without its handlers.
    pub fn stats(&self) -> ProcStats {
        self.server.stats()
    }

    pub async fn tree(&self, n: usize) -> Result<()> {
        let text = format!("tree {n}");
        crate::trees::check(&text, Some(&self.client.post::<String>("", "/lead/run", json!(text)).await?))
    }

    /// Kills the server with `kill -9`, starts a new one on the same folder, and runs one tree.
    pub async fn recover(&mut self) -> Result<()> {
        self.server.kill();
        (self.server, self.client) = (Self::serve(&self.home)?, BenchClient::new(Self::INGRESS));
        retry(async || self.tree(0).await).await
    }
}

pub struct Nchan {
    server: KillOnDrop,
    pub client: BenchClient,
    _home: TempDir,
}

impl Nchan {
    pub fn start() -> Result<Option<Self>> {
        let Some(nginx) = var_os("NCHAN") else { return Ok(None) };
        check_isolated()?;
        let home = disk_temp_dir()?;
        let address = "127.0.0.1:8090";
        let mut command = Command::new(nginx);
        command.arg("-p").arg(home.path()).args(["-e", "stderr", "-c", &format!("{PEERS}/nginx.conf")]);
        let server = KillOnDrop(command.spawn()?);
        await_port(address)?;
        Ok(Some(Self { server, client: BenchClient::new(address), _home: home }))
    }

    pub fn stats(&self) -> ProcStats {
        self.server.stats()
    }
}
