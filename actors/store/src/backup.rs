//! Backup and restore. A backup is an ordinary database with a mark, which tells the first server that opens it to hold
//! its unfinished work.

use std::{
    fs::{self, File},
    path::Path,
};

use rusqlite::Connection;
use tempfile::NamedTempFile;
use wardroom_schema::Timestamp;

use crate::{
    folder::{self, DATABASE, Folder, LOCK, OpenError},
    read::{Readers, Store},
};

/// Copies one snapshot of `source` and marks it as a backup. The copy is removed when it is dropped.
fn copy_with_mark(source: &Path, into: &Path, now: Timestamp) -> Result<NamedTempFile, OpenError> {
    let io = |source| OpenError::Io { path: into.into(), source };
    let draft = tempfile::Builder::new().prefix(".wardroom-").suffix(".partial").tempfile_in(into).map_err(io)?;
    let fill = || {
        let name = draft.path().as_os_str().as_encoded_bytes();
        folder::open_for_reading(source)?.execute("VACUUM INTO CAST(? AS TEXT)", [name])?;
        mark(&Connection::open(draft.path())?, now)
    };
    fill().map_err(|error| OpenError::Copy { from: source.into(), into: into.into(), why: error.to_string() })?;
    draft.as_file().sync_all().map_err(io)?;
    Ok(draft)
}

/// Copies a data folder's database to `file`, which appears whole or not at all. A server may be writing meanwhile.
pub fn back_up(data: &Path, file: &Path, now: Timestamp) -> Result<(), OpenError> {
    let database = folder::existing_database(data)?;
    let io = |source| OpenError::Io { path: file.into(), source };
    if file.symlink_metadata().is_ok() {
        return Err(OpenError::BackupExists(file.into()));
    }
    let beside = std::path::absolute(file).map_err(io)?.with_file_name("");
    copy_with_mark(&database, &beside, now)?.persist_noclobber(file).map_err(|failure| io(failure.error))?;
    File::open(beside).and_then(|folder| folder.sync_all()).map_err(io)
}

/// A backup that has been copied into an empty data folder, and is not yet its database.
pub struct PendingRestore {
    draft: NamedTempFile,
    folder: Folder,
}

impl PendingRestore {
    pub fn begin(file: &Path, data: &Path, now: Timestamp) -> Result<Self, OpenError> {
        fs::metadata(file).map_err(|source| OpenError::Io { path: file.into(), source })?;
        match folder::supported_format_version(file) {
            Ok(1..) => {}
            Ok(0) => {
                return Err(OpenError::InvalidBackup { path: file.into(), why: "it holds no Wardroom data".into() });
            }
            Err(OpenError::Database { path, why }) => {
                return Err(OpenError::InvalidBackup { path, why });
            }
            Err(other) => return Err(other),
        }
        // Ignore the files that a refused restore leaves, and those that a new file system comes with.
        let counts = |entry: &fs::DirEntry| match entry.file_name().to_str() {
            Some(LOCK | "lost+found") => false,
            Some(DATABASE) => entry.metadata().is_ok_and(|database| database.len() > 0),
            _ => true,
        };
        let is_used = || fs::read_dir(data).into_iter().flatten().flatten().any(|entry| counts(&entry));
        // Check before taking the lock, which writes to the folder, and again after, when no server can start any more.
        let check_unused = || if is_used() { Err(OpenError::NotEmpty(data.into())) } else { Ok(()) };
        check_unused()?;
        let folder = Folder::lock(data)?;
        check_unused()?;
        let draft = copy_with_mark(file, data, now)?;
        let migrated = Connection::open(draft.path()).and_then(|mut connection| {
            folder::migrate(&mut connection)?;
            // A damaged snapshot must not keep a sound backup from being restored. Each is rebuilt when it is needed.
            connection.execute("DELETE FROM snapshots", [])
        });
        migrated.map_err(|error| OpenError::Database { path: file.into(), why: error.to_string() })?;
        Ok(Self { draft, folder })
    }

    pub fn store(&self) -> Store {
        Store::new(Readers::pool(self.draft.path().into()))
    }

    pub fn finish(self) -> Result<(), OpenError> {
        let io = |source| OpenError::Io { path: self.folder.database(), source };
        self.draft.persist(self.folder.database()).map_err(|failure| io(failure.error))?;
        File::open(self.folder.path()).and_then(|folder| folder.sync_all()).map_err(io)
    }
}

/// Records in a database that it is a backup, taken at this time.
pub(crate) fn mark(connection: &Connection, taken_at: Timestamp) -> rusqlite::Result<()> {
    connection.execute("INSERT OR IGNORE INTO backup VALUES (1, ?)", [taken_at.0]).map(drop)
}
