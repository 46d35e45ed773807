//! Opening and replacing a workspace's files.
//!
//! `cap-std` keeps each operation beneath the workspace. It would follow a link that stays inside, which could lead into
//! `.git`, so each folder of a path is opened by itself and no link is followed at all.

use std::{
    ffi::OsStr,
    io::{ErrorKind, Write},
    path::Path,
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::{
    ambient_authority,
    fs::{Dir, File, Metadata, MetadataExt, OpenOptions, Permissions, PermissionsExt},
};

use super::path::one_line;

/// Where a file's new content is written first. It is in `.git`, so that a crash leaves nothing that could be committed.
const TEMPORARY_FILE: &str = "wardroom-edit";

pub struct Folder(Dir);

/// A name in an open folder. There may be nothing by that name yet.
pub struct Entry<'a> {
    pub parent: Dir,
    pub name: &'a OsStr,
    path: &'a Path,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        let open = || {
            let above = Dir::open_ambient_dir(root.parent().unwrap_or(root), ambient_authority())?;
            above.open_dir_nofollow(root.file_name().unwrap_or_default())
        };
        open().map(Self).context("The workspace cannot be opened")
    }

    pub fn subfolder(&self, path: &Path) -> Result<Dir> {
        self.descend(path, false)
    }

    pub fn entry<'a>(&self, path: &'a Path) -> Result<Entry<'a>> {
        self.entry_in(path, false)
    }

    /// As `entry`, and makes the folders above it.
    pub fn new_entry<'a>(&self, path: &'a Path) -> Result<Entry<'a>> {
        self.entry_in(path, true)
    }

    fn entry_in<'a>(&self, path: &'a Path, makes_folders: bool) -> Result<Entry<'a>> {
        let (parent, name) = path.parent().zip(path.file_name()).context("Name a file, not the whole workspace.")?;
        Ok(Entry { parent: self.descend(parent, makes_folders)?, name, path })
    }

    fn descend(&self, path: &Path, makes_folders: bool) -> Result<Dir> {
        let mut folder = self.0.try_clone()?;
        for (depth, name) in path.iter().enumerate() {
            if makes_folders && folder.symlink_metadata(name).is_err() {
                folder.create_dir(name).with_context(|| format!("{} cannot be made", one_line(path)))?;
            }
            folder = match folder.open_dir_nofollow(name) {
                Ok(inner) => inner,
                Err(error) => {
                    let path: std::path::PathBuf = path.iter().take(depth + 1).collect();
                    let entry = Entry { parent: folder, name, path: &path };
                    entry.existing_unless_link()?;
                    bail!("{} cannot be opened as a folder: {error}.", one_line(&path))
                }
            };
        }
        Ok(folder)
    }

    /// What is at `path`, if it can be reached without following a link.
    pub fn metadata(&self, path: &Path) -> Option<Metadata> {
        self.entry(path).ok()?.metadata().ok()?
    }

    pub fn modified(&self, path: &Path) -> Option<SystemTime> {
        Some(self.metadata(path)?.modified().ok()?.into_std())
    }

    pub fn has_empty_folder(&self, path: &Path) -> bool {
        self.subfolder(path).is_ok_and(|folder| folder.entries().is_ok_and(|mut entries| entries.next().is_none()))
    }

    pub fn is_in_other_repository(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty());
        folders.any(|above| self.metadata(&above.join(".git")).is_some())
    }

    /// Gives `entry` this content, all at once. The old file is never written to, so neither is any hard link to it.
    pub fn replace(&self, entry: &Entry, content: &[u8], mode: Option<u32>) -> Result<()> {
        let git = self.subfolder(".git".as_ref())?;
        let write = || {
            git.remove_file(TEMPORARY_FILE).ok();
            let mut file = git.open_with(TEMPORARY_FILE, OpenOptions::new().write(true).create_new(true))?;
            file.write_all(content)?;
            if let Some(mode) = mode {
                file.set_permissions(Permissions::from_mode(mode & 0o777))?;
            }
            file.sync_all()?;
            git.rename(TEMPORARY_FILE, &entry.parent, entry.name)
        };
        write().with_context(|| format!("{} cannot be written", one_line(entry.path)))
    }

    /// Removes the folders above `path` that have become empty, as git does.
    pub fn remove_empty_parents(&self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if !self.entry(folder).is_ok_and(|entry| entry.parent.remove_dir(entry.name).is_ok()) {
                break;
            }
        }
    }
}

impl Entry<'_> {
    /// What is there, if anything. A link is described, and not followed.
    pub fn metadata(&self) -> Result<Option<Metadata>> {
        match self.parent.symlink_metadata(self.name) {
            Ok(metadata) => Ok(Some(metadata)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(anyhow!("{} cannot be read: {error}.", one_line(self.path))),
        }
    }

    pub fn existing(&self) -> Result<Metadata> {
        self.metadata()?.with_context(|| format!("There is no {}.", one_line(self.path)))
    }

    fn existing_unless_link(&self) -> Result<Metadata> {
        let metadata = self.existing()?;
        if metadata.is_symlink() {
            let target = one_line(&self.parent.read_link_contents(self.name)?);
            bail!("{} is a symbolic link to {target}, and these tools follow no link.", one_line(self.path));
        }
        Ok(metadata)
    }

    pub fn open_file(&self) -> Result<(File, Metadata)> {
        open_plain_file(&self.parent, self.name).or_else(|error| {
            self.existing_unless_link()?;
            Err(error.context(format!("{} cannot be opened", one_line(self.path))))
        })
    }
}

/// Opens a file for reading, unless it is a link or something such as a named pipe, on which a read would wait for ever.
pub fn open_plain_file(folder: &Dir, name: &OsStr) -> Result<(File, Metadata)> {
    let file = folder.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
    let metadata = file.metadata()?;
    check_plain_file(&metadata)?;
    Ok((file, metadata))
}

pub fn check_plain_file(metadata: &Metadata) -> Result<()> {
    ensure!(!metadata.is_dir(), "it is a folder.");
    ensure!(metadata.is_file(), "it is no ordinary file.");
    ensure!(metadata.nlink() == 1, "it is a hard link, whose other name may be outside the workspace.");
    Ok(())
}
