//! Programs that the server starts: agents, and MCP servers on stdio. None outlives its handle, or the server.

mod environment;
mod tether;

use std::{
    io,
    os::{fd::OwnedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

pub(crate) use environment::secrets;
pub use tether::Tether;
use tokio::{
    io::AsyncReadExt,
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::watch,
};

use crate::{secrets::Redactor, timeout::timeout};

/// How much of a program's standard error is kept. It ends up in an assignment's detail.
const MAX_STDERR_TAIL_BYTES: usize = 1500;
/// How long a program that has closed its output is given to exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// A running program. Dropping this kills the program and all that it started.
pub(crate) struct ChildProcess {
    tether: Child,
    /// The tether ends the program when this closes, which the kernel sees to if the server is killed.
    lifeline: Option<OwnedWriteHalf>,
    stderr_tail: watch::Receiver<Vec<u8>>,
}

impl ChildProcess {
    /// Starts `command` in `folder`, with only the variables that `env` names and a harmless few.
    pub fn start(command: &[String], folder: &Path, env: &[String]) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let program = locate(command, folder)?;
        let started = spawn_tethered(&program, folder, |tether| {
            tether.args(&command[1..]).envs(environment::inherited_variables(env)).stdin(Stdio::piped())
        });
        let (mut tether, socket) =
            started.map_err(|error| io::Error::new(error.kind(), format!("cannot start {}: {error}", command[0])))?;
        let (errors, lifeline) = socket.into_split();
        let (input, output) = tether.stdin.take().zip(tether.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (tail_sender, tail) = watch::channel(Vec::new());
        tokio::spawn(read_stderr_tail(errors, secrets(env), tail_sender));
        Ok((Self { tether, lifeline: Some(lifeline), stderr_tail: tail }, input, output))
    }

    /// Describes how the program ended, with the tail of its standard error.
    pub async fn exit_report(&mut self) -> String {
        let exit = self.wait_for_exit().await.map_or_else(|| "it was still running".into(), describe_exit);
        match String::from_utf8_lossy(&self.stderr_tail.borrow()).trim() {
            "" => exit,
            words => format!("{exit}, and last wrote: {words}"),
        }
    }

    /// Waits up to `EXIT_TIMEOUT` for the program to exit by itself.
    pub async fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        let exited = timeout(EXIT_TIMEOUT, async {
            while self.stderr_tail.changed().await.is_ok() {}
            self.tether.wait().await
        });
        exited.await.ok()?.ok()
    }

    /// Kills the program as a drop does, but returns only once all its processes are gone.
    pub async fn kill(mut self) {
        self.lifeline.take();
        self.tether.wait().await.ok();
    }
}

/// Starts `program` under a tether, with its output piped and no variables but those that `prepare` sets. The socket
/// gives its standard error, and closing it ends the program.
pub(crate) fn spawn_tethered(
    program: &Path,
    folder: &Path,
    prepare: impl FnOnce(&mut Command) -> &mut Command,
) -> io::Result<(Child, UnixStream)> {
    // Safe code can hand a child only its three standard streams, so its standard error is a two-way socket.
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let socket = UnixStream::from_std(ours)?;
    let mut tether = Command::new(own_executable()?);
    tether.arg0("wardroom").args(["tether", "--"]).arg(program).current_dir(folder).env_clear();
    // The tether gets its own process group, so that it survives a signal to the server's group and can clean up.
    tether.process_group(0).stdout(Stdio::piped()).stderr(OwnedFd::from(theirs));
    Ok((prepare(&mut tether).spawn()?, socket))
}

/// The file that `command` would run in `folder`. The error says which of the two is missing.
pub fn locate(command: &[String], folder: &Path) -> io::Result<PathBuf> {
    let missing = |why: String| io::Error::new(io::ErrorKind::NotFound, why);
    let name = command.first().ok_or_else(|| missing("the command is empty".into()))?;
    if !folder.is_dir() {
        return Err(missing(format!("there is no folder {}", folder.display())));
    }
    let folder = std::path::absolute(folder)?;
    let runs = |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    if name.contains('/') {
        return Some(folder.join(name))
            .filter(runs)
            .ok_or_else(|| missing(format!("{name} is not an executable file")));
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry would find whatever the folder holds under that name.
    let found =
        std::env::split_paths(&path).filter(|entry| entry.is_absolute()).map(|entry| entry.join(name)).find(runs);
    found.ok_or_else(|| missing(format!("the command {name} is not on the server's PATH")))
}

/// On Linux this is the running program, even after an upgrade has replaced its file.
fn own_executable() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.into()) } else { std::env::current_exe() }
}

fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) if code > tether::SIGNAL_EXIT_BASE => {
            format!("it was ended by signal {}", code - tether::SIGNAL_EXIT_BASE)
        }
        Some(code) => format!("it exited with status {code}"),
        None => "it was killed".into(),
    }
}

/// Secrets are redacted before the tail is cut, so that a cut never leaves half of one.
async fn read_stderr_tail(mut errors: OwnedReadHalf, secrets: Redactor, tail_sender: watch::Sender<Vec<u8>>) {
    let mut chunk = vec![0; 16 << 10];
    let mut tail = Vec::new();
    while let Ok(read @ 1..) = errors.read(&mut chunk).await {
        tail.extend(&chunk[..read]);
        tail = secrets.redact_bytes(tail);
        tail.drain(..tail.len().saturating_sub(MAX_STDERR_TAIL_BYTES.max(secrets.max_secret_len())));
        tail_sender.send_replace(tail[tail.len().saturating_sub(MAX_STDERR_TAIL_BYTES)..].into());
    }
}
