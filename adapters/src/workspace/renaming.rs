//! `rename_file`. A file is at its new path what it was at the old: tracked, the coder's, or left by `setup`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::{
    Workspace,
    changes::{Change, ChangeKind, name_some},
    folder::Folder,
    path::{RepoPath, one_line},
    repository::Tracked,
};
use crate::forge::Edit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RenameFile {
    path: String,
    new_path: String,
}

/// Refuses a move of which a commit could record only the deletion.
fn check_no_submodule(folder: &Folder, tracked: &Tracked, path: &RepoPath, new_path: &RepoPath) -> Result<()> {
    if let Some(submodule) = tracked.submodules.iter().find(|submodule| submodule.starts_with(&**path)) {
        bail!("{} is a submodule, which these tools cannot move.", one_line(submodule));
    }
    let is_in_submodule = tracked.submodules.iter().any(|it| new_path.starts_with(it) && folder.metadata(it).is_some());
    ensure!(
        !is_in_submodule && !folder.is_in_other_repository(new_path),
        "{new_path} is in another repository, where it could not be committed."
    );
    Ok(())
}

impl Workspace {
    pub(super) async fn rename_file(&self, args: RenameFile) -> Result<String> {
        let (path, new_path) = (self.path(&args.path)?, self.path(&args.new_path)?);
        let folder = self.folder()?;
        let from = folder.entry(&path)?;
        let is_folder = from.existing()?.is_dir();
        ensure!(!new_path.starts_with(&*path), "{path} cannot be moved to itself, or into itself.");
        ensure!(folder.metadata(&new_path).is_none(), "{new_path} exists. Delete it first, if it is to be replaced.");
        let tracked = self.repository.tracked().await?;
        check_no_submodule(&folder, &tracked, &path, &new_path)?;
        let mut changes = self.changes().await?;
        changes.retain(|change| change.path.starts_with(&*path));
        let (from_setup, own): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| is_folder && change.kind == ChangeKind::FromSetup);
        let altered = name_some(from_setup.iter().filter(|change| !change.is_untracked()));
        ensure!(
            altered.is_empty(),
            "The setup command changed these files, and the move would commit its changes. Restore them first: {altered}"
        );
        let to = folder.new_entry(&new_path)?;
        self.log_move(&path, &new_path, is_folder, &tracked, &own)?;
        from.parent.rename(from.name, &to.parent, to.name).with_context(|| format!("{path} cannot be renamed"))?;
        folder.remove_empty_parents(&path);
        // A named pipe may have become a `.gitignore`.
        self.repository.distrust();
        let warning = match from_setup.is_empty() {
            true => self.left_out_warning(&new_path).await.into(),
            false => {
                format!(" What the setup command left is still committed only if named: {}", name_some(&from_setup))
            }
        };
        Ok(format!("Renamed {path} to {new_path}.{warning}"))
    }

    /// Logs a move before it is made, so that no crash leaves a moved file unknown. `own` is the coder's work in `path`.
    fn log_move(&self, path: &Path, new_path: &Path, is_folder: bool, tracked: &Tracked, own: &[Change]) -> Result<()> {
        let mut edits = self.repository.edits()?;
        let moved = |file: &PathBuf| -> Option<PathBuf> {
            Some(new_path.iter().chain(file.strip_prefix(path).ok()?).collect())
        };
        let moved_before = edits.files().filter(|file| edits.has(Edit::Tracked, file));
        for file in tracked.files.iter().chain(moved_before).filter_map(moved).collect::<Vec<_>>() {
            edits.add(Edit::Tracked, &file);
        }
        for file in own.iter().filter(|change| !change.is_deleted()).filter_map(|change| moved(&change.path)) {
            edits.add(Edit::Written, &file);
        }
        edits.add(if is_folder { Edit::MovedFolder } else { Edit::Written }, new_path);
        edits.add(Edit::Deleted, path);
        Ok(edits.save()?)
    }
}
