//! The private repositories, and the files about a workspace that are kept in them, where no bot can reach.

use std::path::{Path, PathBuf};

use wardroom_schema::{chain::Digest, unit::Repo};
use wardroom_unit::OutsideResult;

use super::git::Mirror;

/// The folder that holds a mirror of each repository.
pub struct Mirrors(pub(super) PathBuf);

pub struct SideFiles {
    /// Lists what the `setup` command changed.
    pub setup_note: PathBuf,
    /// The git folder of a model's tools.
    pub git_folder: PathBuf,
}

impl Mirrors {
    pub(super) async fn open(&self, repo: &Repo) -> OutsideResult<Mirror> {
        Mirror::open(self.0.join(&*repo.forge).join(format!("{}.git", repo.name.to_lowercase()))).await
    }

    pub(crate) async fn side_files(&self, repo: &Repo, workspace: &Path) -> OutsideResult<SideFiles> {
        Ok(self.open(repo).await?.side_files(workspace))
    }
}

impl Mirror {
    pub(super) fn side_file(&self, kind: &str, workspace: &Path) -> PathBuf {
        self.0.join(format!("{kind}-{}", Digest::of(workspace.as_os_str().as_encoded_bytes())))
    }

    pub(super) fn side_files(&self, workspace: &Path) -> SideFiles {
        SideFiles { setup_note: self.side_file("setup", workspace), git_folder: self.side_file("tools", workspace) }
    }

    pub(super) fn remove_side_files(&self, workspace: &Path) {
        let SideFiles { setup_note, git_folder } = self.side_files(workspace);
        std::fs::remove_file(setup_note).ok();
        std::fs::remove_dir_all(git_folder).ok();
    }
}
