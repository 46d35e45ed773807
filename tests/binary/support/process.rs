//! Starting and stopping a server in ways other than the usual.

use std::{
    fs::{self, File},
    process::{Command, ExitStatus, Stdio},
};

use super::{OPERATOR, TestServer, eventually};

impl TestServer {
    /// Restarts it with a command of the test's making, and keeps its log.
    pub fn restart_with(&mut self, adjust: impl FnOnce(&mut Command) -> &mut Command) {
        self.kill();
        let announced = self.data().join("server.url");
        fs::remove_file(&announced).ok();
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let log = File::create(self.home.path().join("log")).unwrap();
        command.env_remove("WARDROOM_LOG").stdout(Stdio::null()).stderr(log);
        self.process = Some(adjust(&mut command).spawn().unwrap());
        let announced = || {
            let exit = self.process.as_mut()?.try_wait().unwrap();
            assert!(exit.is_none(), "the server exited: {}", self.log());
            fs::read_to_string(&announced).ok()
        };
        self.url = eventually(announced).trim().into();
    }

    /// Kills the server, and boots one to which the workers never come back.
    pub fn restart_without_workers(&mut self) {
        self.restart();
        self.lapse_leases();
    }

    /// Lets the lease of every running turn lapse at once.
    pub fn lapse_leases(&self) {
        let config = fs::read_to_string(self.home.path().join("wardroom.toml")).unwrap();
        let mut hurried: toml::Table = config.parse().unwrap();
        let limits = hurried.entry("limits").or_insert(toml::Table::new().into());
        limits.as_table_mut().unwrap().insert("worker_lease".into(), "1ms".into());
        self.reload(&hurried.to_string()).ok();
        eventually(|| self.get(OPERATOR, "/v1/roots?any_status=running").ok()["roots"][0].is_null().then_some(()));
        self.reload(&config).ok();
    }

    /// What it has logged since `restart_with`.
    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap()
    }

    /// Sends a signal such as `HUP`, through the shell because `kill(2)` takes unsafe code.
    pub fn send_signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Has every write fail that would take a file past this size, as on a full disk.
    #[cfg(target_os = "linux")]
    pub fn limit_files(&self, bytes: Option<u64>) {
        use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
        let (pid, ours) = (Pid::from_child(self.process.as_ref().unwrap()), getrlimit(Resource::Fsize));
        prlimit(Some(pid), Resource::Fsize, Rlimit { current: bytes.or(ours.current), ..ours }).unwrap();
    }

    /// Stops the server, and boots it on what `fill` puts in place of its data folder.
    pub fn replace_data(&mut self, fill: impl FnOnce(&Self)) {
        self.kill();
        fs::remove_dir_all(self.data()).unwrap();
        fill(self);
        self.boot();
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        eventually(|| self.process.as_mut().unwrap().try_wait().unwrap())
    }
}
