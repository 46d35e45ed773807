//! What a model's tools have done to a workspace's files and not yet committed. It lasts from one run to the next.
//!
//! Git and a file's time cannot tell all of it: git passes over ignored paths and submodules, a moved file keeps its time,
//! and a deleted one has none.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The log's name in the tools' git folder. Each entry is an `Edit`'s digit, a path and a NUL.
const LOG_FILE: &str = "edits";

#[derive(Clone, Copy)]
pub enum Edit {
    /// A file that was written, or moved here while git did not track it.
    Written = 0,
    /// A tracked file that was moved or brought back here. It belongs in a commit even if git ignores the path.
    Tracked = 1,
    /// A file or a whole folder.
    Deleted = 2,
    /// A file or a whole folder.
    Restored = 3,
    /// A folder that was moved here, with whatever `setup` had left in it.
    MovedFolder = 4,
}

pub struct EditLog {
    git_folder: PathBuf,
    /// The paths of each kind of `Edit`.
    paths: [BTreeSet<PathBuf>; 5],
}

impl EditLog {
    pub fn read(git_folder: &Path) -> io::Result<Self> {
        let mut log = Self { git_folder: git_folder.into(), paths: Default::default() };
        let entries = match fs::read(git_folder.join(LOG_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        for entry in entries.split(|&byte| byte == 0) {
            if let [digit @ b'0'..=b'4', path @ ..] = entry {
                log.paths[usize::from(digit - b'0')].insert(OsStr::from_bytes(path).into());
            }
        }
        Ok(log)
    }

    pub fn save(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for (digit, paths) in (b'0'..).zip(&self.paths) {
            for path in paths {
                entries.extend([&[digit], path.as_os_str().as_bytes(), b"\0"].concat());
            }
        }
        fs::create_dir_all(&self.git_folder)?;
        let temporary = self.git_folder.join(LOG_FILE).with_extension("new");
        let mut file = fs::File::create(&temporary)?;
        file.write_all(&entries)?;
        file.sync_all()?;
        fs::rename(temporary, self.git_folder.join(LOG_FILE))
    }

    pub fn add(&mut self, edit: Edit, path: &Path) {
        self.paths[edit as usize].insert(path.into());
    }

    pub fn has(&self, edit: Edit, path: &Path) -> bool {
        self.paths[edit as usize].contains(path)
    }

    /// Whether this was done to `path`, or to a folder above it.
    pub fn covers(&self, edit: Edit, path: &Path) -> bool {
        path.ancestors().any(|above| self.has(edit, above))
    }

    /// Whether the tools put a file at `path`.
    pub fn has_file(&self, path: &Path) -> bool {
        self.has(Edit::Written, path) || self.has(Edit::Tracked, path)
    }

    /// Whether the tools are why there is no file at `path`.
    pub fn explains_absence(&self, path: &Path) -> bool {
        self.covers(Edit::Deleted, path) || self.covers(Edit::Restored, path)
    }

    /// Each path at which the tools put a file.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths[Edit::Written as usize].union(&self.paths[Edit::Tracked as usize])
    }

    /// Forgets the edits of each path that is done with. A moved folder is kept, since `setup`'s files stay in it.
    pub fn forget(&mut self, is_done: impl Fn(&Path) -> bool) {
        for edit in [Edit::Written, Edit::Tracked, Edit::Deleted, Edit::Restored] {
            self.paths[edit as usize].retain(|path| !is_done(path));
        }
    }
}
