//! `write_file`, `edit_file`, `delete_file` and `rename_file`.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use cap_std::fs::MetadataExt;
use serde::Deserialize;

use super::{
    Workspace,
    folder::Entry,
    text::{self, MAX_EDITED_BYTES},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    path: String,
    content: String,
    executable: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeleteFile {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RenameFile {
    path: String,
    new_path: String,
}

/// A text file's content and mode.
pub fn read_text(entry: &Entry, path: &impl std::fmt::Display) -> Result<(Vec<u8>, u32)> {
    let (mut file, metadata) = entry.open_file()?;
    let limit = MAX_EDITED_BYTES >> 20;
    ensure!(metadata.len() <= MAX_EDITED_BYTES as u64, "{path} has over {limit} MiB, which is too much to edit.");
    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    ensure!(!text::is_binary(&content), "{path} is binary or UTF-16. It can be deleted or renamed, but not edited.");
    Ok((content, metadata.mode()))
}

impl Workspace {
    pub(super) fn write_file(&self, args: WriteFile) -> Result<String> {
        let (path, folder) = (self.path(&args.path)?, self.folder()?);
        let entry = folder.new_entry(&path)?;
        let old = entry.metadata()?.map(|_| read_text(&entry, &path)).transpose()?;
        let content = text::rewrite(old.as_ref().map_or(&[], |(content, _)| content), &args.content)?;
        let old_mode = old.as_ref().map(|&(_, mode)| mode);
        let mode = match args.executable {
            Some(true) => Some(old_mode.unwrap_or(0o644) | 0o111),
            Some(false) => old_mode.map(|mode| mode & !0o111),
            None => old_mode,
        };
        folder.replace(&entry, &content, mode)?;
        Ok(format!("{} {path}.", if old.is_some() { "Rewrote" } else { "Created" }))
    }

    pub(super) fn edit_file(&self, args: EditFile) -> Result<String> {
        let (path, folder) = (self.path(&args.path)?, self.folder()?);
        let entry = folder.entry(&path)?;
        let (content, mode) = read_text(&entry, &path)?;
        let replaced = text::replace(&content, &args.old_text, &args.new_text, args.replace_all)?;
        folder.replace(&entry, &replaced.content, Some(mode))?;
        Ok(match replaced.lines[..] {
            [line] => format!("Edited {path} at line {line}."),
            _ => format!("Edited {path} in {} places.", replaced.lines.len()),
        })
    }

    /// Of a link, it deletes the link itself.
    pub(super) fn delete_file(&self, args: DeleteFile) -> Result<String> {
        let (path, folder) = (self.path(&args.path)?, self.folder()?);
        let entry = folder.entry(&path)?;
        let removed = match entry.existing()?.is_dir() {
            true => entry.parent.remove_dir_all(entry.name),
            false => entry.parent.remove_file(entry.name),
        };
        removed.with_context(|| format!("{path} cannot be deleted"))?;
        folder.remove_empty_parents(&path);
        Ok(format!("Deleted {path}."))
    }

    pub(super) fn rename_file(&self, args: RenameFile) -> Result<String> {
        let (path, new_path) = (self.path(&args.path)?, self.path(&args.new_path)?);
        let folder = self.folder()?;
        let from = folder.entry(&path)?;
        from.existing()?;
        ensure!(!new_path.starts_with(&*path), "{path} cannot be moved to itself, or into itself.");
        let to = folder.new_entry(&new_path)?;
        ensure!(to.metadata()?.is_none(), "{new_path} exists. Delete it first, if it is to be replaced.");
        from.parent.rename(from.name, &to.parent, to.name).with_context(|| format!("{path} cannot be renamed"))?;
        folder.remove_empty_parents(&path);
        // A named pipe may have become a `.gitignore`.
        self.repository.distrust();
        Ok(format!("Renamed {path} to {new_path}."))
    }
}
