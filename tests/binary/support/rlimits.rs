//! A server under the kernel's limits.

use std::process::{Command, Stdio};

use super::{OPERATOR, TestServer};

impl TestServer {
    /// Restarts it under the shell's `ulimit` with these arguments.
    pub fn restart_under(&mut self, limit: &str) {
        let mut limited = Command::new("sh");
        limited
            .args(["-c", &format!("ulimit {limit} && exec \"$0\" serve --listen 127.0.0.1:0")])
            .arg(env!("CARGO_BIN_EXE_wardroom"))
            .current_dir(self.home.path())
            .envs([("WARDROOM_ADMIN_TOKEN", OPERATOR), ("WARDROOM_LOG", "error,actix_http=off")])
            .stdout(Stdio::null());
        self.restart_with(|command| {
            *command = limited;
            command
        });
    }

    /// The most that it has had resident, in MiB.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.as_ref().unwrap().id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
    }
}
