//! `show_status`, `commit` and `restore_file`.
//!
//! Changes are staged by name with `update-index`. `git add` would run git inside each submodule, under settings that a
//! command may have written.

use std::{
    collections::HashSet,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    Workspace,
    folder::{Folder, check_plain_file},
    paging::Page,
    path::one_line,
    repository::{STAGING_INDEX, path_of},
};

const MAX_LISTED_COMMITS: &str = "--max-count=50";
const MAX_NAMED_FILES: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShowStatus {
    page: Page,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    message: String,
    #[serde(default)]
    paths: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestoreFile {
    path: String,
    #[serde(default)]
    from: Version,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Version {
    #[default]
    Head,
    Base,
    Branch,
}

/// A file that differs from the last commit.
pub struct Change {
    pub path: PathBuf,
    /// Its two letters in `git status --porcelain`.
    code: [u8; 2],
    /// Whether the `setup` command left it so, in which case it is not the coder's work.
    pub is_from_setup: bool,
}

impl Change {
    pub fn is_conflict(&self) -> bool {
        self.code.contains(&b'U') || matches!(&self.code, b"AA" | b"DD")
    }

    pub fn is_untracked(&self) -> bool {
        &self.code == b"??"
    }

    /// Git names a folder only if it is a repository of its own.
    fn is_repository(&self) -> bool {
        self.path.as_os_str().as_encoded_bytes().ends_with(b"/")
    }

    pub fn describe(&self) -> String {
        let what = match &self.code {
            b"DU" => "conflict (the base deleted it, and the branch changed it)",
            b"UD" => "conflict (the branch deleted it, and the base changed it)",
            _ if self.is_conflict() => "conflict",
            _ if self.is_repository() => "another repository, which cannot be committed",
            code if code.contains(&b'D') => "deleted",
            b"??" | [b'A', _] => "new",
            _ => "changed",
        };
        format!("{what}: {}", one_line(&self.path))
    }
}

/// Some of the changes' paths, for a sentence.
pub fn name_some<'a>(changes: impl IntoIterator<Item = &'a Change>) -> String {
    let mut names: Vec<_> = changes.into_iter().take(MAX_NAMED_FILES + 1).map(|it| one_line(&it.path)).collect();
    if let Some(past_limit) = names.get_mut(MAX_NAMED_FILES) {
        *past_limit = "…".into();
    }
    names.join(", ")
}

impl Workspace {
    pub(super) async fn changes(&self) -> Result<Vec<Change>> {
        let args = ["status", "--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=all", "--no-renames"];
        let listed = self.repository.git(&args).await?.bytes().await?;
        let noted = fs::read_to_string(&self.setup_note).unwrap_or_default();
        let noted: HashSet<_> = noted.lines().map(Path::new).collect();
        let setup_ended = fs::metadata(&self.setup_note).and_then(|note| note.modified()).ok();
        let folder = self.folder()?;
        let is_from_setup = |path: &Path| {
            let modified = || folder.entry(path).ok()?.metadata().ok()??.modified().ok().map(|time| time.into_std());
            path.ancestors().any(|above| noted.contains(above)) && modified() <= setup_ended
        };
        let changes = listed.split(|&byte| byte == 0).filter_map(|line| {
            let [first, second, b' ', name @ ..] = line else { return None };
            let path = path_of(name);
            Some(Change { code: [*first, *second], is_from_setup: is_from_setup(&path), path })
        });
        Ok(changes.collect())
    }

    /// Makes the staging index hold the last commit with these changes.
    pub(super) async fn stage(&self, folder: &Folder, changes: &[Change]) -> Result<()> {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for change in changes.iter().filter(|change| !change.is_repository()) {
            // A file beneath a link is gone, as far as git is concerned.
            let metadata = folder.entry(&change.path).ok().map(|entry| entry.metadata()).transpose()?.flatten();
            let names = match metadata {
                // A submodule's conflict, which git will go on reporting.
                Some(metadata) if metadata.is_dir() && change.is_conflict() => continue,
                Some(metadata) if metadata.is_symlink() => &mut added,
                Some(metadata) if !metadata.is_dir() => {
                    check_plain_file(&metadata).with_context(|| format!("Delete {}", one_line(&change.path)))?;
                    &mut added
                }
                Some(_) | None => &mut removed,
            };
            names.extend(change.path.as_os_str().as_encoded_bytes().iter().chain(b"\0"));
        }
        self.repository.begin_staging().await?;
        for (option, names) in [("--force-remove", removed), ("--add", added)] {
            if !names.is_empty() {
                let args = ["update-index", option, "--replace", "-z", "--stdin"];
                self.repository.git_with_index(STAGING_INDEX, &args).await?.input(names).bytes().await?;
            }
        }
        Ok(())
    }

    pub(super) async fn show_status(&self, args: ShowStatus) -> Result<String> {
        let repository = &self.repository;
        let mut text = match repository.is_rebasing() {
            true => format!("{} is being rebased onto origin/{}.\n", repository.branch, repository.base),
            false => format!("On {}, whose base is origin/{}.\n", repository.branch, repository.base),
        };
        let range = format!("{}..HEAD", repository.base_ref().await?);
        let commits = repository.run(&["log", MAX_LISTED_COMMITS, "--format=%h %s", &range, "--"]).await?;
        let (from_setup, own): (Vec<_>, Vec<_>) = self.changes().await?.into_iter().partition(|it| it.is_from_setup);
        let own: Vec<_> = own.iter().map(Change::describe).collect();
        for (heading, lines) in [("Commits since the base, newest first", commits), ("Not committed", own.join("\n"))] {
            writeln!(text, "\n{heading}:\n{}", if lines.is_empty() { "none" } else { &lines })?;
        }
        if !from_setup.is_empty() {
            write!(text, "\nLeft by the setup command, and committed only if named: {}", name_some(&from_setup))?;
        }
        args.page.of(&text)
    }

    pub(super) async fn commit(&self, args: Commit) -> Result<String> {
        let (repository, folder) = (&self.repository, self.folder()?);
        ensure!(!args.message.trim().is_empty(), "Give the commit a message.");
        ensure!(!repository.is_rebasing(), "A rebase is under way. Call rebase, which commits what you have resolved.");
        let paths = args.paths.iter().map(|path| self.path(path)).collect::<Result<Vec<_>>>()?;
        let is_chosen = |change: &Change| {
            let is_named = |path: &Path| change.path.starts_with(path) && !path.as_os_str().is_empty();
            let is_all = paths.is_empty() || paths.iter().any(|path| path.is_root());
            !change.is_repository() && (paths.iter().any(|path| is_named(path)) || (is_all && !change.is_from_setup))
        };
        let (chosen, mut left): (Vec<_>, Vec<_>) = self.changes().await?.into_iter().partition(is_chosen);
        for path in paths.iter().filter(|path| !path.is_root()) {
            let is_changed = chosen.iter().any(|change| change.path.starts_with(&**path));
            ensure!(is_changed, "Nothing was committed, since {path} has no change, or git ignores it.");
        }
        self.stage(&folder, &chosen).await?;
        let tree = repository.git_with_index(STAGING_INDEX, &["write-tree"]).await?.text().await?;
        let mut text = if tree == repository.run(&["rev-parse", "HEAD^{tree}"]).await? {
            "There was nothing to commit. Files that git ignores are never committed.".to_owned()
        } else {
            let message = format!("{}\n", args.message.trim()).into();
            let commit = repository.git(&["commit-tree", "-p", "HEAD", &tree]).await?.input(message).text().await?;
            repository.run(&["update-ref", "HEAD", &commit]).await?;
            format!("Committed {commit:.7}: {}", name_some(&chosen))
        };
        repository.keep_staged()?;
        repository.update_clone(&folder)?;
        left.retain(|change| !change.is_from_setup);
        if !left.is_empty() {
            write!(text, "\nStill not committed: {}", name_some(&left))?;
        }
        Ok(text)
    }

    pub(super) async fn restore_file(&self, args: RestoreFile) -> Result<String> {
        let (repository, path) = (&self.repository, self.path(&args.path)?);
        let source = match args.from {
            Version::Branch if repository.is_rebasing() => "REBASE_HEAD".into(),
            Version::Head | Version::Branch => "HEAD".into(),
            Version::Base => self.merge_base().await?,
        };
        // The staging index takes whatever git notes of it, so a conflict stays one until the rebase goes on.
        repository.begin_staging().await?;
        let args = ["restore", "--worktree", "--source", &source, "--", path.pathspec()];
        repository.git_with_index(STAGING_INDEX, &args).await?.bytes().await?;
        Ok(format!("Restored {path}."))
    }
}
