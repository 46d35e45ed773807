//! A server whose data folder is on a small file system: a tmpfs in a mount namespace of its own.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use super::{OPERATOR, TestServer};

/// Unmounted when dropped.
pub struct SmallDisk {
    /// The process that keeps the namespace alive.
    holder: Child,
    home: PathBuf,
}

impl SmallDisk {
    /// Restarts `server` on an empty disk. `None` on a system that gives its users no namespaces.
    pub fn mount(server: &mut TestServer, mebibytes: u32) -> Option<Self> {
        let home = server.home.path().to_owned();
        fs::create_dir(home.join("disk")).unwrap();
        let script = format!("mount -t tmpfs -o size={mebibytes}m tmpfs disk && echo mounted && exec cat");
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", &script]).current_dir(&home);
        let disk = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map(|holder| Self { holder, home });
        let Some(disk) = disk.ok().and_then(Self::await_mount) else {
            eprintln!("skipped: a small disk cannot be mounted here");
            return None;
        };
        server.kill();
        fs::remove_dir_all(server.data()).unwrap();
        std::os::unix::fs::symlink(disk.path("data"), server.data()).unwrap();
        disk.boot(server);
        Some(disk)
    }

    fn await_mount(mut self) -> Option<Self> {
        BufReader::new(self.holder.stdout.take()?).lines().next().map(|_| self)
    }

    /// A file on the disk, as it is reached from outside the namespace.
    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/disk/{name}", self.holder.id(), self.home.display()).into()
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("nsenter");
        command.args([
            "--target",
            &self.holder.id().to_string(),
            "--user",
            "--mount",
            "--preserve-credentials",
            "--wd",
        ]);
        command.arg(env!("CARGO_BIN_EXE_wardroom")).args(args).args(["--data", "disk/data"]);
        command.env("WARDROOM_ADMIN_TOKEN", OPERATOR).env_remove("WARDROOM_LOG");
        command
    }

    /// Kills the server if it runs, and starts it on this disk.
    pub fn boot(&self, server: &mut TestServer) {
        server.restart_with(|command| {
            *command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
            command.stdout(Stdio::null()).stderr(File::create(self.home.join("log")).unwrap())
        });
    }

    /// Takes every free byte, as another program might.
    pub fn fill(&self) {
        let mut file = File::options().create(true).append(true).open(self.path("filler")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut file).unwrap_err().kind(), io::ErrorKind::StorageFull);
    }

    /// Undoes `fill`.
    pub fn free(&self) {
        fs::remove_file(self.path("filler")).unwrap();
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let output = self.command(&["verify"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        self.holder.kill().ok();
        self.holder.wait().ok();
    }
}
