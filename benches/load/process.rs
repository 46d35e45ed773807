//! The servers under test, and what `/proc` says of them.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::OnceLock,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{client::BenchClient, memory_cap::MemoryWatchdog};

pub const OPERATOR: &str = "the-operator-of-a-benchmark-on-loopback";

#[derive(Clone, Copy)]
pub struct ProcStats(pub u32);

impl ProcStats {
    /// User and system time, which Linux counts in hundredths of a second.
    pub fn cpu(self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0))?;
        let (_, fields) = stat.rsplit_once(") ").context("an unfamiliar /proc/PID/stat")?;
        let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok(Duration::from_millis(ticks * 10))
    }

    fn mebibytes(self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let size =
            status.lines().find_map(|line| line.strip_prefix(field)).context("an unfamiliar /proc/PID/status")?;
        Ok(size.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// Resident memory, in MiB.
    pub fn memory(self) -> Result<f64> {
        self.mebibytes("VmRSS:")
    }

    pub fn peak_memory(self) -> Result<f64> {
        self.mebibytes("VmHWM:")
    }

    pub fn descriptors(self) -> Result<usize> {
        Ok(std::fs::read_dir(format!("/proc/{}/fd", self.0))?.count())
    }
}

/// A child process that gets `kill -9` when dropped.
pub struct KillOnDrop(pub Child);

impl KillOnDrop {
    pub fn stats(&self) -> ProcStats {
        ProcStats(self.0.id())
    }

    pub fn kill(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A temporary folder under `target`. The system's own may be in memory, where an fsync costs nothing.
pub fn disk_temp_dir() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

static BINARY: OnceLock<PathBuf> = OnceLock::new();

/// Has every server and command run this binary. Call before starting any.
pub fn use_binary(path: &Path) -> Result<()> {
    let path = path.canonicalize().with_context(|| format!("{} cannot be found", path.display()))?;
    BINARY.get_or_init(|| path);
    Ok(())
}

struct ServerProcess {
    /// Before `child`, so that it is dropped first.
    watchdog: Option<MemoryWatchdog>,
    child: KillOnDrop,
}

impl ServerProcess {
    fn kill(&mut self) {
        self.watchdog.take();
        self.child.kill();
    }
}

pub struct Wardroom {
    process: ServerProcess,
    pub client: BenchClient,
    binary: PathBuf,
    home: TempDir,
    memory_cap: Option<f64>,
}

fn command(binary: &Path, home: &TempDir) -> Command {
    let mut command = Command::new(binary);
    command.current_dir(home).env("WARDROOM_ADMIN_TOKEN", OPERATOR).env("WARDROOM_LOG", "warn");
    command
}

/// Starts the server, and returns once it is ready.
fn serve(binary: &Path, home: &TempDir, memory_cap: Option<f64>) -> Result<(ServerProcess, BenchClient)> {
    let child =
        KillOnDrop(command(binary, home).args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn()?);
    let mut process = ServerProcess { watchdog: memory_cap.map(|cap| MemoryWatchdog::start(&child.0, cap)), child };
    let mut greeting = String::new();
    BufReader::new(process.child.0.stdout.as_mut().context("no pipe")?).read_line(&mut greeting)?;
    let (_, address) = greeting.trim().split_once("http://").context("the server did not start")?;
    Ok((process, BenchClient::new(address)))
}

impl Wardroom {
    pub fn start(configuration: &str) -> Result<Self> {
        Self::start_with_cap(configuration, None)
    }

    /// The server is killed if its resident memory passes `memory_cap` MiB, in this boot or a later one.
    pub fn start_with_cap(configuration: &str, memory_cap: Option<f64>) -> Result<Self> {
        Self::start_binary(
            BINARY.get_or_init(|| env!("CARGO_BIN_EXE_wardroom").into()).clone(),
            configuration,
            memory_cap,
        )
    }

    /// Starts another build than the one under test.
    pub fn start_other(binary: &Path, configuration: &str) -> Result<Self> {
        Self::start_binary(binary.canonicalize()?, configuration, None)
    }

    fn start_binary(binary: PathBuf, configuration: &str, memory_cap: Option<f64>) -> Result<Self> {
        let home = disk_temp_dir()?;
        std::fs::write(home.path().join("wardroom.toml"), configuration)?;
        let (process, client) = serve(&binary, &home, memory_cap)?;
        Ok(Self { process, client, binary, home, memory_cap })
    }

    /// Replaces the configuration file, for a reload.
    pub fn configure(&self, configuration: &str) -> Result<()> {
        Ok(std::fs::write(self.home.path().join("wardroom.toml"), configuration)?)
    }

    pub fn stats(&self) -> ProcStats {
        self.process.child.stats()
    }

    /// Sends SIGTERM, and returns how long the server took to exit.
    pub async fn stop(&mut self) -> Result<Duration> {
        let (began, child) = (Instant::now(), &mut self.process.child.0);
        kill_process(Pid::from_child(child), Signal::TERM)?;
        while child.try_wait()?.is_none() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(began.elapsed())
    }

    /// The bytes of the database's pages that are in use.
    pub fn stored_bytes(&self) -> Result<f64> {
        let database = rusqlite::Connection::open(self.home.path().join("wardroom-data/wardroom.db"))?;
        let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(database.query_row(sql, [], |row| row.get(0))?)
    }

    /// Kills the server with `kill -9` if it still runs, and starts a new one on the same folder.
    pub fn restart(&mut self) -> Result<()> {
        self.process.kill();
        (self.process, self.client) = serve(&self.binary, &self.home, self.memory_cap)?;
        Ok(())
    }

    /// The size of a file in the data folder, in bytes.
    pub fn size_of(&self, file: &str) -> Result<f64> {
        Ok(self.home.path().join("wardroom-data").join(file).metadata()?.len() as f64)
    }

    /// Runs a `wardroom` command. Returns what it printed, and how long it took.
    pub fn run(&self, args: &[&str]) -> Result<(String, Duration)> {
        let began = Instant::now();
        let ran = command(&self.binary, &self.home).args(args).output()?;
        ensure!(ran.status.success(), "{args:?} failed: {}", String::from_utf8_lossy(&ran.stderr));
        Ok((String::from_utf8(ran.stdout)?, began.elapsed()))
    }

    /// Kills the server and runs `verify`, as every workload does at its end. Returns the events checked a second.
    pub fn verify(mut self) -> Result<f64> {
        self.stats().peak_memory().context("the server has died")?;
        self.process.kill();
        let (said, took) = self.run(&["verify"])?;
        let (before, _) = said.split_once(" event").context("verify counted no events")?;
        Ok(before.rsplit(' ').next().unwrap_or_default().parse::<f64>()? / took.as_secs_f64())
    }
}
