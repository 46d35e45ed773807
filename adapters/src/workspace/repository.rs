//! Running git on a workspace without reading the workspace's settings.
//!
//! Git is given a private git folder, which no bot can reach. That has its own `HEAD`, index and rebase state, and no
//! configuration, so no hook, filter or other program is defined. Only its objects and refs are the clone's, by links.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    process::Stdio,
    sync::Mutex,
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};
use wardroom_core::lock;

use super::folder::Folder;
use crate::forge::{EditLog, Git, GitOutput, Inspection, inspect};

const SHARED_WITH_CLONE: [&str; 3] = ["objects", "refs", "packed-refs"];
/// These outrank the repository's `.gitattributes`, which could otherwise hide a file's changes from the reviewer.
const ATTRIBUTES: &str = "* !diff !conflict-marker-size\n";
const SETTINGS: [(&str, &str); 3] = [
    // A commit is recorded as done, so it must outlast a loss of power.
    ("core.fsync", "committed"),
    ("core.fsyncMethod", "batch"),
    ("merge.conflictStyle", "diff3"),
];
/// Bounds what is read of git's output: the names of about a million files.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
const SUBMODULE_MODE: &[u8] = b"160000";
const INDEX: &str = "index";
/// A copy of the index in which changes are staged, so that a call which is cut leaves the index as it was.
pub const STAGING_INDEX: &str = "staging";

pub struct Repository {
    root: PathBuf,
    private: PathBuf,
    pub branch: String,
    pub base: String,
    /// Set once the clone has been found safe for git, until a command has had the chance to change it.
    inspection: Mutex<Option<Inspection>>,
}

/// The paths in the index.
#[derive(Default)]
pub struct Tracked {
    pub files: BTreeSet<PathBuf>,
    pub submodules: BTreeSet<PathBuf>,
}

impl Tracked {
    /// The submodule in whose folder `path` is.
    pub fn submodule_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().skip(1).find(|above| self.submodules.contains(*above))
    }
}

/// A git command that has yet to run.
pub struct GitCall {
    command: Command,
    input: Vec<u8>,
}

impl Repository {
    pub fn new(root: PathBuf, private: PathBuf, branch: &str, base: &str) -> Self {
        Self { root, private, branch: branch.into(), base: base.into(), inspection: Mutex::default() }
    }

    /// A coder's clone outlasts a change of the pull request's base, and then has only the base that it was made with.
    pub async fn base_ref(&self) -> Result<String> {
        let wanted = format!("refs/remotes/origin/{}", self.base);
        let refs = self.run(&["for-each-ref", "--format=%(refname)", "refs/remotes/origin"]).await?;
        let found = refs.lines().find(|name| *name == wanted).or_else(|| refs.lines().next());
        Ok(found.context("The clone has no base branch.")?.into())
    }

    pub fn is_rebasing(&self) -> bool {
        self.private.join("rebase-merge").exists()
    }

    /// When the rebase stopped at a conflict. Git writes this file after those of the working tree.
    pub fn rebase_stopped_at(&self) -> Option<SystemTime> {
        fs::metadata(self.private.join("REBASE_HEAD")).and_then(|file| file.modified()).ok()
    }

    pub fn edits(&self) -> Result<EditLog> {
        EditLog::read(&self.private).context("The log of edits cannot be read")
    }

    pub async fn tracked(&self) -> Result<Tracked> {
        let mut tracked = Tracked::default();
        for entry in self.git(&["ls-files", "--stage", "-z"]).await?.bytes().await?.split(|&byte| byte == 0) {
            let Some(tab) = memchr::memchr(b'\t', entry) else { continue };
            let paths = if entry.starts_with(SUBMODULE_MODE) { &mut tracked.submodules } else { &mut tracked.files };
            paths.insert(path_of(&entry[tab + 1..]));
        }
        Ok(tracked)
    }

    pub fn forget_rebase(&self) -> Result<()> {
        fs::remove_dir_all(self.private.join("rebase-merge"))?;
        Ok(fs::write(self.private.join("HEAD"), self.head_on_branch())?)
    }

    /// Has the clone checked again before git next runs.
    pub fn distrust(&self) {
        lock(&self.inspection).take();
    }

    pub async fn git(&self, args: &[&str]) -> Result<GitCall> {
        self.git_with_index(INDEX, args).await
    }

    pub async fn git_with_index(&self, index: &str, args: &[&str]) -> Result<GitCall> {
        self.prepare().await?;
        Ok(self.unprepared_git(index, args))
    }

    /// Runs git, and returns what it printed.
    pub async fn run(&self, args: &[&str]) -> Result<String> {
        self.git(args).await?.text().await
    }

    fn unprepared_git(&self, index: &str, args: &[&str]) -> GitCall {
        let git = SETTINGS.iter().fold(Git::new(&self.root), |git, (key, value)| git.set(key, value));
        let mut command = git.into_command();
        command.env("GIT_DIR", &self.private).env("GIT_WORK_TREE", &self.root);
        command.env("GIT_INDEX_FILE", self.private.join(index));
        command.envs([("GIT_LITERAL_PATHSPECS", "1"), ("GIT_ATTR_NOSYSTEM", "1"), ("GIT_EDITOR", ":")]).args(args);
        GitCall { command, input: Vec::new() }
    }

    /// Checks the clone, and brings the private folder up to date with it.
    pub async fn prepare(&self) -> Result<Inspection> {
        if let Some(inspection) = lock(&self.inspection).clone() {
            return Ok(inspection);
        }
        let inspection = inspect(&self.root).map_err(|why| anyhow!(why))?;
        self.write_private_folder().context("Git's private folder cannot be written")?;
        if !self.is_rebasing() {
            // A command may have committed. This keeps what the index knows of files that have not changed.
            self.unprepared_git(INDEX, &["read-tree", "--reset", "HEAD"]).bytes().await?;
        }
        *lock(&self.inspection) = Some(inspection.clone());
        Ok(inspection)
    }

    fn write_private_folder(&self) -> io::Result<()> {
        fs::create_dir_all(self.private.join("info"))?;
        fs::write(self.private.join("info/attributes"), ATTRIBUTES)?;
        for name in SHARED_WITH_CLONE {
            if !self.private.join(name).is_symlink() {
                symlink(self.root.join(".git").join(name), self.private.join(name))?;
            }
        }
        // A git that was killed leaves its locks behind.
        for name in [INDEX, STAGING_INDEX, "HEAD", &format!("refs/heads/{}", self.branch)] {
            fs::remove_file(self.private.join(format!("{name}.lock"))).ok();
        }
        if self.is_rebasing() { Ok(()) } else { fs::write(self.private.join("HEAD"), self.head_on_branch()) }
    }

    fn head_on_branch(&self) -> String {
        format!("ref: refs/heads/{}\n", self.branch)
    }

    /// Makes the staging index a copy of the index. A link keeps the time from which git tells which entries to doubt.
    pub async fn begin_staging(&self) -> Result<()> {
        self.prepare().await?;
        fs::remove_file(self.private.join(STAGING_INDEX)).ok();
        Ok(fs::hard_link(self.private.join(INDEX), self.private.join(STAGING_INDEX))?)
    }

    pub fn keep_staged(&self) -> Result<()> {
        Ok(fs::rename(self.private.join(STAGING_INDEX), self.private.join(INDEX))?)
    }

    /// Checks the branch out in the clone's own `.git`, from which the unit collects it and which a command's git reads.
    pub fn update_clone(&self, folder: &Folder) -> Result<()> {
        let index = fs::read(self.private.join(INDEX))?;
        folder.replace(&folder.entry(".git/index".as_ref())?, &index, None)?;
        folder.replace(&folder.entry(".git/HEAD".as_ref())?, self.head_on_branch().as_bytes(), None)
    }
}

impl GitCall {
    /// Adds a last argument, which need not be UTF-8.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    pub async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end().into())
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        let output = self.first_bytes(MAX_OUTPUT_BYTES).await?;
        ensure!(output.len() < MAX_OUTPUT_BYTES, "There are too many files. Have git ignore those that do not belong.");
        Ok(output)
    }

    /// What git prints, up to `limit`. There it is stopped.
    pub async fn first_bytes(mut self, limit: usize) -> Result<Vec<u8>> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().context("git cannot be started")?;
        let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), mut stderr) = streams.context("git has no standard streams")?;
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let write = async {
            // If git stops reading, its exit status says why.
            stdin.write_all(&self.input).await.ok();
            drop(stdin);
            Ok(0)
        };
        // Once its output is closed, git ends by itself.
        let read = async { stdout.take(limit as u64).read_to_end(&mut out).await };
        tokio::try_join!(write, read, stderr.read_to_end(&mut err))?;
        let ok = child.wait().await?.success() || out.len() == limit;
        let ran = GitOutput { ok, out, err: String::from_utf8_lossy(&err).into() };
        ensure!(ran.ok, "{}", ran.error_message());
        Ok(ran.out)
    }
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    Path::new(OsStr::from_bytes(bytes)).into()
}

/// The paths in the output of a command with `-z`.
pub fn paths_in(output: &[u8]) -> impl Iterator<Item = PathBuf> {
    output.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(path_of)
}
