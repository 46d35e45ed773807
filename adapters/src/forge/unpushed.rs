//! Finds the work in a workspace that a given commit lacks, other than what its `.gitignore` names.

use std::path::Path;

use wardroom_unit::{OutsideError, OutsideResult};

use super::{
    Edit, EditLog, SetupNote, SideFiles,
    git::{Git, Mirror},
};

struct TrackedFolder {
    name: String,
    is_submodule: bool,
}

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
        let changed = git().run_local(&["diff-files", "-z", "--name-only", "--ignore-submodules"]).await?;
        let added = git()
            .run_local(&["ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"])
            .await?;
        std::fs::remove_file(&index).ok();
        Ok(changed.split_terminator('\0').chain(added.split_terminator('\0')).map(Into::into).collect())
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
        let SideFiles { setup_note, git_folder } = self.side_files(path);
        let setup = SetupNote::read(&setup_note);
        let edits = EditLog::read(&git_folder)
            .map_err(|error| OutsideError::transient(format!("{}: {error}", git_folder.display())))?;
        let is_from_setup = |changed: &Path| {
            let modified = path.join(changed).symlink_metadata().and_then(|found| found.modified()).ok();
            // A build may write again what `setup` made, so for what the note names a later time proves nothing.
            let is_as_left = (modified.is_some() && setup.names(changed)) || setup.explains(changed, modified, &edits);
            is_as_left && !edits.files().any(|file| file.starts_with(changed))
        };
        if let Some(changed) = self.changes(path, commit).await?.into_iter().find(|it| !is_from_setup(it.as_ref())) {
            return Ok(Some(changed));
        }
        // `changes` passes over submodules, and the tools can delete one.
        let is_deleted = |name: &str| edits.covers(Edit::Deleted, name.as_ref()) && !path.join(name).exists();
        let folders = self.folders(commit).await?;
        Ok(folders.into_iter().find(|it| it.is_submodule && is_deleted(&it.name)).map(|folder| folder.name))
    }

    async fn folders(&self, commit: &str) -> OutsideResult<Vec<TrackedFolder>> {
        let listed = self.git().run_local(&["ls-tree", "-r", "-d", "-z", commit]).await?;
        let entries = listed.split('\0').filter_map(|entry| entry.split_once('\t'));
        Ok(entries
            .map(|(kind, name)| TrackedFolder { name: name.into(), is_submodule: kind.starts_with("160000") })
            .collect())
    }

    /// A repository or a checkout inside the workspace. Only running git there could show what it holds.
    async fn nested_repository(&self, path: &Path, commit: &str) -> OutsideResult<Option<String>> {
        let nested = self.folders(commit).await?.into_iter().find(|TrackedFolder { name, is_submodule }| {
            let folder = path.join(name);
            if *is_submodule { is_populated(&folder) } else { folder.join(".git").exists() }
        });
        let stored = || [".git/modules", ".git/worktrees"].into_iter().find(|name| is_populated(&path.join(name)));
        Ok(nested.map(|folder| folder.name).or_else(|| stored().map(Into::into)))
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
