//! The clones in which bots work. Once a bot has had one, git is never run in it again: its commits are fetched from
//! outside, and its files are compared under the mirror's configuration. So no hook or setting that a bot wrote takes effect.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use tokio::io::AsyncReadExt;
use wardroom_unit::{CollectedWork, OutsideError, OutsideResult};

use super::{
    git::{Git, IDENTITY, Mirror, is_commit, keep_ref},
    inspect,
};
use crate::process::ChildProcess;

/// The sending side of a local fetch gets none of our settings, and a bot may run as another user.
const UPLOAD_PACK: &str = "--upload-pack=git -c safe.directory='*' upload-pack --strict";

/// How much is kept of what `setup` prints.
const MAX_OUTPUT_TAIL_BYTES: usize = 1500;

pub async fn remove(path: PathBuf) -> OutsideResult<()> {
    let removed = tokio::task::spawn_blocking(move || match std::fs::remove_dir_all(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(format!("{}: {error}", path.display())),
        _ => Ok(()),
    });
    removed.await.unwrap_or_else(|error| Err(error.to_string())).map_err(OutsideError::Permanent)
}

/// Runs the `setup` command in a workspace, with none of the server's secrets.
pub async fn set_up(command: &[String], folder: &Path) -> OutsideResult<()> {
    let failed = |why: String| OutsideError::Permanent(format!("The setup command failed: {why}"));
    let (mut process, input, mut output) =
        ChildProcess::start(command, folder, &[]).map_err(|error| failed(error.to_string()))?;
    drop(input);
    let mut tail = Vec::new();
    while let Ok(1..) = output.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(MAX_OUTPUT_TAIL_BYTES));
        tail.reserve(16 << 10);
    }
    let printed = match String::from_utf8_lossy(&tail).trim() {
        "" => String::new(),
        words => format!("\nIts output ended: {words}"),
    };
    loop {
        match process.wait_for_exit().await {
            Some(status) if status.success() => return Ok(()),
            Some(_) => return Err(failed(process.exit_report().await + &printed)),
            None => {}
        }
    }
}

impl Mirror {
    fn path(&self) -> String {
        self.0.display().to_string()
    }

    /// The objects are copied and not linked, so that nothing done in the clone can reach the mirror.
    pub async fn clone_to(
        &self,
        path: &Path,
        (branch, commit): (&str, &str),
        (base, base_commit): (&str, &str),
    ) -> OutsideResult<()> {
        remove(path.into()).await?;
        std::fs::create_dir_all(path)
            .map_err(|error| OutsideError::Permanent(format!("{}: {error}", path.display())))?;
        let git = || Git::new(path);
        git().run_local(&["init", "--quiet", &format!("--initial-branch={branch}")]).await?;
        let base = format!("{}:refs/remotes/origin/{base}", keep_ref(base_commit));
        git()
            .run_local(&[
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                &self.path(),
                &base,
                &keep_ref(commit),
            ])
            .await?;
        git().run_local(&["reset", "--quiet", "--hard", commit]).await?;
        for (key, value) in IDENTITY {
            git().run_local(&["config", key, value]).await?;
        }
        Ok(())
    }

    /// Each of a workspace's refs, with its commit.
    pub(super) async fn refs_of(&self, path: &Path) -> OutsideResult<BTreeMap<String, String>> {
        let root = path.to_owned();
        let inspected = tokio::task::spawn_blocking(move || inspect(&root)).await;
        inspected.unwrap_or_else(|error| Err(error.to_string())).map_err(OutsideError::Permanent)?;
        let listed =
            self.git().run_local(&["ls-remote", UPLOAD_PACK, &path.join(".git").display().to_string()]).await?;
        let refs = listed.lines().filter_map(|line| line.split_once('\t')).filter(|(commit, _)| is_commit(commit));
        Ok(refs.map(|(commit, name)| (name.into(), commit.into())).collect())
    }

    pub(super) async fn fetch_head(&self, path: &Path, refs: &BTreeMap<String, String>) -> OutsideResult<String> {
        let commit = refs
            .get("HEAD")
            .ok_or_else(|| OutsideError::Permanent("The workspace has no commit checked out.".into()))?;
        if !self.has_commit(commit).await? {
            let source = path.join(".git").display().to_string();
            let wanted = format!("{commit}:{}", keep_ref(commit));
            let git = self.git().set("fetch.fsckObjects", "true");
            git.run_local(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", UPLOAD_PACK, &source, &wanted])
                .await?;
        }
        Ok(commit.clone())
    }

    pub async fn collect(&self, path: &Path, branch: &str, from: &str, base: &str) -> OutsideResult<CollectedWork> {
        let refs = self.refs_of(path).await?;
        let commit = self.fetch_head(path, &refs).await?;
        let off_branch = match refs.get(&format!("refs/heads/{branch}")) {
            Some(tip) => !self.descends_from(&commit, tip).await?,
            None => false,
        };
        Ok(CollectedWork {
            descends: self.descends_from(&commit, from).await?,
            in_base: self.descends_from(base, &commit).await?,
            off_branch,
            uncommitted: self.first_uncommitted_change(path, &commit).await?.map(Into::into),
            commit: commit.into(),
        })
    }
}
