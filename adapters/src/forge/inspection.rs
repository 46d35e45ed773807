//! Checks that git can be pointed at a clone which a bot has had, without being led out of it or made to wait for ever.

use std::{
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

/// Each of these sends git to another repository for its objects or refs.
const REDIRECTIONS: [&str; 2] = [".git/commondir", ".git/objects/info/alternates"];

#[derive(Clone)]
pub struct Inspection {
    /// A folder of the clone that holds a repository of its own, such as a submodule, or that may hold one.
    pub nested_repository: Option<PathBuf>,
}

/// Walks the whole clone, and so blocks. The error says what is wrong with it.
pub fn inspect(root: &Path) -> Result<Inspection, String> {
    let refuse =
        |path: &Path, what| Err(format!("Git is not run on the workspace, since its {} {what}.", path.display()));
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_dir());
    if !is_folder(root) || !is_folder(&root.join(".git")) {
        return refuse(".git".as_ref(), "is no folder");
    }
    if let Some(name) = REDIRECTIONS.iter().find(|name| root.join(name).symlink_metadata().is_ok()) {
        return refuse(name.as_ref(), "points to another repository");
    }
    let mut inspection = Inspection { nested_repository: None };
    for entry in WalkDir::new(root).min_depth(1) {
        let entry = match entry {
            Ok(entry) => entry,
            // A folder that cannot be listed may still be entered, so what it holds is unknown.
            Err(error) => match error.path().and_then(|path| path.strip_prefix(root).ok()) {
                Some(path) if path.starts_with(".git") => return refuse(path, "cannot be read"),
                path => {
                    inspection.nested_repository = Some(path.unwrap_or(root).into());
                    continue;
                }
            },
        };
        let (kind, path) = (entry.file_type(), || entry.path().strip_prefix(root).unwrap_or(entry.path()));
        // No hook is ever run, and tools such as pre-commit install theirs as links.
        if kind.is_symlink() && path().starts_with(".git") && !path().starts_with(".git/hooks") {
            return refuse(path(), "is a symbolic link");
        }
        // Git opens `.gitignore`, `.gitattributes` and the like without asking what they are.
        if kind.is_fifo() && path().iter().any(|name| name.as_encoded_bytes().starts_with(b".git")) {
            return refuse(path(), "is a named pipe");
        }
        if entry.depth() > 1 && entry.file_name().eq_ignore_ascii_case(".git") {
            inspection.nested_repository = path().parent().map(Into::into);
        }
    }
    Ok(inspection)
}
