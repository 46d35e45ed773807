//! What the `setup` command changed in a workspace, which is not the coder's to commit.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::edit_log::{Edit, EditLog};

pub struct SetupNote {
    /// Files, and folders that are new as a whole.
    paths: HashSet<PathBuf>,
    ended: Option<SystemTime>,
}

impl SetupNote {
    /// The file has a path on each line, and was written when `setup` ended. With no `setup` there is none.
    pub fn read(file: &Path) -> Self {
        let paths = fs::read_to_string(file).unwrap_or_default().lines().map(Into::into).collect();
        Self { paths, ended: fs::metadata(file).and_then(|note| note.modified()).ok() }
    }

    pub fn names(&self, path: &Path) -> bool {
        self.paths.contains(path)
    }

    /// Whether a changed path is as `setup` left it. `modified` is the time of what is there, if anything is.
    pub fn explains(&self, path: &Path, modified: Option<SystemTime>, edits: &EditLog) -> bool {
        let is_noted = path.ancestors().any(|above| self.names(above));
        match modified {
            None => is_noted && !edits.explains_absence(path),
            Some(_) => {
                (is_noted || edits.covers(Edit::MovedFolder, path)) && modified <= self.ended && !edits.has_file(path)
            }
        }
    }
}
