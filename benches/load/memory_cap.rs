//! A cap on a server's resident memory. A cgroup would need privileges, and an rlimit counts memory that is only reserved.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::process::ProcStats;

const CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Kills a child process whose peak has passed the cap. Drop it before the child is waited for, after which its id may
/// be another's.
pub struct MemoryWatchdog {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl MemoryWatchdog {
    pub fn start(child: &std::process::Child, cap_mebibytes: f64) -> Self {
        let (stop, stopped) = mpsc::channel();
        let (stats, pid) = (ProcStats(child.id()), Pid::from_child(child));
        let watch = move || {
            while stopped.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Some(peak) = stats.peak_memory().ok().filter(|&peak| peak > cap_mebibytes) {
                    println!("  the server is killed: it took {peak:.0} MiB, under a cap of {cap_mebibytes}");
                    kill_process(pid, Signal::KILL).ok();
                    return;
                }
            }
        };
        Self { stop, thread: Some(std::thread::spawn(watch)) }
    }
}

impl Drop for MemoryWatchdog {
    fn drop(&mut self) {
        self.stop.send(()).ok();
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}
