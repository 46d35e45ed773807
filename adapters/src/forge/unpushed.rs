//! Finds the work in a workspace that a given commit lacks, other than what its `.gitignore` names.

use std::{collections::BTreeSet, path::Path};

use wardroom_unit::{OutsideError, OutsideResult};

use super::git::{Git, Mirror};

fn is_populated(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

impl Mirror {
    /// The files and new folders that differ from `commit`.
    async fn changes(&self, path: &Path, commit: &str) -> OutsideResult<Vec<String>> {
        let index = self.side_file("index", path);
        // An interrupted git may have left its lock behind.
        std::fs::remove_file(index.with_extension("lock")).ok();
        let git = || Git::new(path).env("GIT_DIR", &self.0).env("GIT_WORK_TREE", path).env("GIT_INDEX_FILE", &index);
        git().run_local(&["read-tree", commit]).await?;
        git().try_run(&["update-index", "-q", "--ignore-submodules", "--refresh"]).await?;
        let changed = git().run_local(&["diff-files", "--name-only", "--ignore-submodules"]).await?;
        let added = git()
            .run_local(&["ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory"])
            .await?;
        std::fs::remove_file(&index).ok();
        Ok(changed.lines().chain(added.lines()).map(Into::into).collect())
    }

    /// Notes what `setup` changed, which is not the coder's to commit.
    pub async fn record_setup_changes(&self, path: &Path, commit: &str) -> OutsideResult<()> {
        let note = self.side_files(path).setup_note;
        let changes = self.changes(path, commit).await?;
        std::fs::write(&note, changes.join("\n"))
            .map_err(|error| OutsideError::transient(format!("{}: {error}", note.display())))
    }

    /// The first uncommitted change that `setup` did not make.
    pub(super) async fn first_uncommitted_change(&self, path: &Path, commit: &str) -> OutsideResult<Option<String>> {
        let noted = std::fs::read_to_string(self.side_files(path).setup_note).unwrap_or_default();
        let noted: BTreeSet<_> = noted.lines().collect();
        Ok(self.changes(path, commit).await?.into_iter().find(|file| !noted.contains(&**file)))
    }

    /// A repository or a checkout inside the workspace. Only running git there could show what it holds.
    async fn nested_repository(&self, path: &Path, commit: &str) -> OutsideResult<Option<String>> {
        let folders = self.git().run_local(&["ls-tree", "-r", "-d", "-z", commit]).await?;
        let nested = folders.split('\0').filter_map(|entry| entry.split_once('\t')).find(|(kind, name)| {
            let folder = path.join(name);
            if kind.starts_with("160000") { is_populated(&folder) } else { folder.join(".git").exists() }
        });
        let stored = || [".git/modules", ".git/worktrees"].into_iter().find(|name| is_populated(&path.join(name)));
        Ok(nested.map(|(_, name)| name).or_else(stored).map(Into::into))
    }

    /// Why a workspace may hold something that the commit `pushed` does not.
    pub async fn unpushed_reason(&self, path: &Path, pushed: &str) -> OutsideResult<Option<String>> {
        let refs = self.refs_of(path).await?;
        for (name, commit) in &refs {
            // An annotated tag is listed once more, with its commit.
            let is_tag_object = refs.contains_key(&format!("{name}^{{}}"));
            if !name.starts_with("refs/remotes/") && !is_tag_object && !self.descends_from(pushed, commit).await? {
                let name = name.trim_start_matches("refs/").trim_end_matches("^{}");
                return Ok(Some(format!("Its {name} has commits that were not pushed.")));
            }
        }
        if let Some(folder) = self.nested_repository(path, pushed).await? {
            return Ok(Some(format!(
                "Its {folder} holds another repository or checkout, which Wardroom does not push."
            )));
        }
        let changes = self.changes(path, pushed).await?;
        Ok(changes.first().map(|file| format!("It has changes that were not committed, such as {file}.")))
    }
}
