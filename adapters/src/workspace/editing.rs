//! `write_file`, `edit_file` and `delete_file`.

use std::{io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use cap_std::fs::MetadataExt;
use serde::Deserialize;

use super::{
    Workspace,
    changes::ChangeKind,
    folder::Entry,
    text::{self, MAX_EDITED_BYTES},
};
use crate::forge::Edit;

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

/// A text file's content and mode.
pub fn read_text(entry: &Entry, path: &impl std::fmt::Display) -> Result<(Vec<u8>, u32)> {
    let (mut file, metadata) = entry.open_file()?;
    let limit = MAX_EDITED_BYTES >> 20;
    ensure!(metadata.len() <= MAX_EDITED_BYTES as u64, "{path} has over {limit} MiB, which is too much to edit.");
    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    ensure!(
        !text::is_binary(&content),
        "{path} is binary or UTF-16, or has NUL bytes. It can be deleted or renamed, but not edited."
    );
    Ok((content, metadata.mode()))
}

impl Workspace {
    pub(super) async fn write_file(&self, args: WriteFile) -> Result<String> {
        let (path, folder) = (self.path(&args.path)?, self.folder()?);
        text::check_has_no_nul(&args.content)?;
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
        self.log_written(&path)?;
        Ok(match old {
            Some(_) => format!("Rewrote {path}."),
            None => format!("Created {path}.{}", self.left_out_warning(&path).await),
        })
    }

    pub(super) fn edit_file(&self, args: EditFile) -> Result<String> {
        let (path, folder) = (self.path(&args.path)?, self.folder()?);
        let entry = folder.entry(&path)?;
        let (content, mode) = read_text(&entry, &path)?;
        text::check_has_no_nul(&args.new_text)?;
        let replaced = text::replace(&content, &args.old_text, &args.new_text, args.replace_all)?;
        folder.replace(&entry, &replaced.content, Some(mode))?;
        self.log_written(&path)?;
        Ok(match replaced.lines[..] {
            [line] => format!("Edited {path} at line {line}."),
            _ => format!("Edited {path} in {} places.", replaced.lines.len()),
        })
    }

    /// Of a link, it deletes the link itself.
    pub(super) fn delete_file(&self, args: DeleteFile) -> Result<String> {
        let (path, folder) = (self.path(&args.path)?, self.folder()?);
        let entry = folder.entry(&path)?;
        let is_folder = entry.existing()?.is_dir();
        let mut edits = self.repository.edits()?;
        edits.forget(|edited| edited.starts_with(&*path));
        edits.add(Edit::Deleted, &path);
        edits.save()?;
        let removed = match is_folder {
            true => entry.parent.remove_dir_all(entry.name),
            false => entry.parent.remove_file(entry.name),
        };
        removed.with_context(|| format!("{path} cannot be deleted"))?;
        folder.remove_empty_parents(&path);
        Ok(format!("Deleted {path}."))
    }

    fn log_written(&self, path: &Path) -> Result<()> {
        let mut edits = self.repository.edits()?;
        edits.add(Edit::Written, path);
        Ok(edits.save()?)
    }

    /// A sentence to add to a result, if `commit` would leave out the file at `path`. If git cannot be run, `commit` says so.
    pub(super) async fn left_out_warning(&self, path: &Path) -> &'static str {
        let changes = self.changes().await.unwrap_or_default();
        match changes.iter().find(|change| change.path == path).map(|change| change.kind) {
            Some(ChangeKind::Ignored) => " Git ignores it, so commit takes it only if paths names it.",
            Some(ChangeKind::OtherRepository) => " It is of another repository, so it cannot be committed.",
            _ => "",
        }
    }
}
