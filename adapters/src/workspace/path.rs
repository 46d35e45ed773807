//! A path within a workspace, as a model may name it.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use gix_validate::path::component::Options;

/// Refuses each name that some file system takes for `.git`. Names that only Windows cannot hold are allowed.
const NAME_RULES: Options = Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };

/// A relative path with no `..` and no `.git` in it. The empty one is the workspace itself.
#[derive(Clone, Debug, PartialEq)]
pub struct RepoPath(PathBuf);

impl RepoPath {
    /// An absolute path is taken only if it begins with `root`, which the brief names.
    pub fn parse(text: &str, root: &Path) -> Result<Self> {
        let given = Path::new(text);
        let mut path = PathBuf::new();
        for component in given.strip_prefix(root).unwrap_or(given).components() {
            match component {
                Component::CurDir => {}
                Component::Normal(name) => {
                    let is_allowed = gix_validate::path::component(name.as_encoded_bytes().into(), None, NAME_RULES);
                    ensure!(is_allowed.is_ok(), "{text} is in git's own folder, which these tools do not open.");
                    path.push(name);
                }
                Component::ParentDir | Component::RootDir | Component::Prefix(_) => {
                    bail!("{text} may lead out of the workspace. Give a path from its top folder, with no `..`.")
                }
            }
        }
        Ok(Self(path))
    }

    pub fn is_root(&self) -> bool {
        self.0.as_os_str().is_empty()
    }

    /// The path as git's commands take it.
    pub fn pathspec(&self) -> &str {
        self.0.to_str().filter(|path| !path.is_empty()).unwrap_or(".")
    }
}

impl std::ops::Deref for RepoPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&one_line(self.pathspec().as_ref()))
    }
}

/// A path for a listing, where a line break in its name would look like another entry.
pub fn one_line(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(char::is_control) { format!("{name:?}") } else { name.into() }
}
