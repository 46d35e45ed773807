//! `wardroom tether`: the parent process of each child program, which kills that program when the server is gone.

use std::{
    ffi::OsString,
    io,
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::Context;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

/// As in a shell, a program that a signal ended is reported as this plus the signal's number.
pub(super) const SIGNAL_EXIT_BASE: i32 = 128;
/// How long a program has between SIGTERM and SIGKILL.
const TERM_TIMEOUT: Duration = Duration::from_millis(500);
/// A process that is stuck in the kernel, or runs as another user, is given up on after this.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The hidden command that stands between the server and a program.
pub struct Tether {
    pub program: OsString,
    pub args: Vec<OsString>,
}

impl Tether {
    pub fn run(self) -> anyhow::Result<()> {
        let code = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.supervise())?;
        std::process::exit(code)
    }

    async fn supervise(self) -> anyhow::Result<i32> {
        // Processes that leave the group, as an agent's shell commands often do, are reparented here when orphaned.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid())).ok();
        let (mut exits, mut terminate) = (signal(SignalKind::child())?, signal(SignalKind::terminate())?);
        let mut server_gone = watch_lifeline()?;
        let mut child = Command::new(&self.program)
            .args(&self.args)
            .process_group(0)
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", self.program.display()))?;
        let mut processes = ProcessTree { program: Pid::from_child(&child), code: None };
        let mut errors = child.stderr.take().context("the program has no standard error")?;
        let relay = thread::spawn(move || io::copy(&mut errors, &mut io::stderr()));

        while processes.reap() && processes.code.is_none() {
            tokio::select! {
                _ = exits.recv() => {}
                _ = terminate.recv() => break,
                _ = &mut server_gone => break,
            }
        }
        processes.kill();
        wait_until(TERM_TIMEOUT, || relay.is_finished());
        Ok(processes.code.unwrap_or(SIGNAL_EXIT_BASE + Signal::KILL.as_raw()))
    }
}

/// Standard error is a socket on which the server never writes, so a read ends when the server closes it.
fn watch_lifeline() -> io::Result<oneshot::Receiver<()>> {
    let mut lifeline = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let (holding, gone) = oneshot::channel();
    thread::spawn(move || {
        io::copy(&mut lifeline, &mut io::sink()).ok();
        drop(holding);
    });
    Ok(gone)
}

/// A program and all that it started.
struct ProcessTree {
    program: Pid,
    code: Option<i32>,
}

impl ProcessTree {
    /// Reaps the children that have exited, and returns whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.program => {
                    self.code =
                        status.exit_status().or(status.terminating_signal().map(|signal| SIGNAL_EXIT_BASE + signal));
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn kill(&mut self) {
        kill_process_group(self.program, Signal::TERM).ok();
        wait_until(TERM_TIMEOUT, || !self.reap());
        kill_process_group(self.program, Signal::KILL).ok();
        // Each round orphans the next generation.
        wait_until(KILL_TIMEOUT, || {
            let any_left = self.reap();
            if any_left {
                for child in children() {
                    kill_process(child, Signal::KILL).ok();
                }
            }
            !any_left
        });
    }
}

/// This process's children. Empty on a system without `/proc`, where only the program's group is killed.
fn children() -> impl Iterator<Item = Pid> {
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The parent is the second field after the name, which may hold any bytes.
        let parent = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        (Pid::from_raw(parent) == Some(getpid())).then_some(pid)
    })
}

fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !done() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
}
