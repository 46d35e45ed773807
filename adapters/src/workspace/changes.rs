//! What differs from the last commit, whose work it is, and staging it.
//!
//! Changes are staged by name with `update-index`. `git add` would run git inside each submodule, under settings that a
//! command may have written.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{
    Workspace,
    folder::{Folder, check_plain_file},
    path::one_line,
    repository::{STAGING_INDEX, path_of},
};
use crate::forge::{Edit, EditLog, SetupNote};

const MAX_NAMED_FILES: usize = 20;
const UNTRACKED: [u8; 2] = *b"??";
const DELETED: [u8; 2] = *b" D";

/// A file that differs from the last commit.
pub struct Change {
    pub path: PathBuf,
    /// Its two letters in `git status --porcelain`.
    code: [u8; 2],
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ChangeKind {
    /// The coder's work, which a commit takes.
    Work,
    /// The `setup` command left it so. A commit takes it only by its own name.
    FromSetup,
    /// The tools put it at a path that git ignores. A commit takes it only by its own name.
    Ignored,
    /// Another repository, or a file in one. No commit takes it.
    OtherRepository,
}

impl Change {
    pub fn is_conflict(&self) -> bool {
        self.code.contains(&b'U') || matches!(&self.code, b"AA" | b"DD")
    }

    pub fn is_untracked(&self) -> bool {
        self.code == UNTRACKED
    }

    pub fn is_deleted(&self) -> bool {
        self.code.contains(&b'D')
    }

    pub fn describe(&self) -> String {
        let what = match &self.code {
            b"DU" => "conflict (the base deleted it, and the branch changed it)",
            b"UD" => "conflict (the branch deleted it, and the base changed it)",
            _ if self.is_conflict() => "conflict",
            _ if self.kind == ChangeKind::OtherRepository => "of another repository, which cannot be committed",
            _ if self.kind == ChangeKind::Ignored => "ignored by git, and committed only if named",
            _ if self.is_deleted() => "deleted",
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
        let (folder, setup, edits) = (self.folder()?, SetupNote::read(&self.setup_note), self.repository.edits()?);
        let changes = listed.split(|&byte| byte == 0).filter_map(|line| {
            let [first, second, b' ', name @ ..] = line else { return None };
            let path = path_of(name);
            let kind = match () {
                () if setup.explains(&path, folder.modified(&path), &edits) => ChangeKind::FromSetup,
                // Git names a folder only if it is a repository of its own.
                () if name.ends_with(b"/") => ChangeKind::OtherRepository,
                () => ChangeKind::Work,
            };
            Some(Change { code: [*first, *second], kind, path })
        });
        let mut changes: Vec<_> = changes.collect();
        changes.extend(self.changes_that_git_omits(&folder, &edits, &changes).await?);
        Ok(changes)
    }

    /// What the tools did to submodules, in other repositories and at ignored paths.
    async fn changes_that_git_omits(&self, folder: &Folder, edits: &EditLog, listed: &[Change]) -> Result<Vec<Change>> {
        let listed: HashSet<&Path> = listed.iter().map(|change| &*change.path).collect();
        let tracked = self.repository.tracked().await?;
        // A submodule that is restored, like one that was never checked out, is an empty folder.
        let is_deleted = |path: &Path| edits.covers(Edit::Deleted, path) && !folder.has_empty_folder(path);
        let deleted = tracked.submodules.iter().filter(|path| is_deleted(path) && !listed.contains(path.as_path()));
        let mut changes: Vec<_> =
            deleted.map(|path| Change { path: path.clone(), code: DELETED, kind: ChangeKind::Work }).collect();
        for path in edits.files() {
            let is_known =
                listed.contains(&**path) || tracked.files.contains(path) || tracked.submodules.contains(path);
            if is_known || folder.metadata(path).is_none_or(|found| found.is_dir()) {
                continue;
            }
            let kind = match tracked.submodule_of(path) {
                Some(submodule) if is_deleted(submodule) => ChangeKind::Work,
                Some(_) => ChangeKind::OtherRepository,
                None if folder.is_in_other_repository(path) => ChangeKind::OtherRepository,
                None if edits.has(Edit::Tracked, path) => ChangeKind::Work,
                None => ChangeKind::Ignored,
            };
            changes.push(Change { path: path.clone(), code: UNTRACKED, kind });
        }
        Ok(changes)
    }

    /// Forgets what the tools did to every path but those of the changes that are `left`.
    pub(super) fn forget_edits_except(&self, left: &[Change]) -> Result<()> {
        let mut edits = self.repository.edits()?;
        let mut kept = HashSet::new();
        for change in left {
            // A deletion may have been that of a folder above the file.
            kept.extend(change.path.ancestors().take(if change.is_deleted() { usize::MAX } else { 1 }));
        }
        edits.forget(|path| !kept.contains(path));
        Ok(edits.save()?)
    }

    /// Makes the staging index hold the last commit with these changes.
    pub(super) async fn stage(&self, folder: &Folder, changes: &[Change]) -> Result<()> {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for change in changes {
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
}
