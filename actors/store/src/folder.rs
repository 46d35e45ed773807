//! The data folder: its lock, its owner-only files, and the database's format version.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write as _},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use rusqlite::{Connection, OpenFlags, config::DbConfig};
use wardroom_schema::MIGRATIONS;

use crate::reserve::Reserve;

pub(super) const DATABASE: &str = "wardroom.db";
pub(super) const WAL: &str = "wardroom.db-wal";
pub(super) const LOCK: &str = "lock";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another Wardroom server is using {}; stop it, or give this one another --data folder", .0.display())]
    InUse(PathBuf),
    #[error("there is no Wardroom database in {}; name the server's folder with --data", .0.display())]
    Missing(PathBuf),
    #[error(
        "{} was written by a newer Wardroom (format {found}; this one reads up to {}). It was left untouched; run the newer release",
        path.display(), MIGRATIONS.len()
    )]
    Newer { path: PathBuf, found: usize },
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot open {}: {why}", path.display())]
    Database { path: PathBuf, why: String },
    #[error("cannot copy {} into {}: {why}", from.display(), into.display())]
    Copy { from: PathBuf, into: PathBuf, why: String },
    #[error("{} exists, and a backup replaces nothing; name a new file", .0.display())]
    BackupExists(PathBuf),
    #[error("{} is not a whole Wardroom backup: {why}", path.display())]
    InvalidBackup { path: PathBuf, why: String },
    #[error("{} is not empty, and a restore replaces nothing; name a new folder with --data", .0.display())]
    NotEmpty(PathBuf),
}

/// A data folder that this process alone may write, for as long as this value lives.
pub struct Folder {
    path: PathBuf,
    _lock: File,
    /// The database file. Closing it drops all of SQLite's locks on it, so it stays open as long as the folder is held.
    pub(super) file: Arc<File>,
    pub(super) reserve: Option<Reserve>,
}

fn open_owner_only(path: &Path, truncate: bool) -> io::Result<File> {
    OpenOptions::new().create(true).write(true).truncate(truncate).mode(0o600).open(path)
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        let io = |source| OpenError::Io { path: path.into(), source };
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(io)?;
        let lock = open_owner_only(&path.join(LOCK), false).map_err(io)?;
        match lock.try_lock() {
            Ok(()) => {
                // SQLite gives the log and its index the mode of the database.
                let file = open_owner_only(&path.join(DATABASE), false).map_err(io)?.into();
                Ok(Self { path: path.into(), _lock: lock, file, reserve: Reserve::of(path) })
            }
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse(path.into())),
            Err(TryLockError::Error(source)) => Err(io(source)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    /// Replaces a file atomically, so that a crash leaves either the old one or the new.
    pub fn write(&self, name: &str, text: &str) -> Result<(), OpenError> {
        let path = self.path.join(name);
        let draft = self.path.join(format!("{name}.new"));
        let replace = || {
            let mut file = open_owner_only(&draft, true)?;
            writeln!(file, "{text}")?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(&self.path)?.sync_all()
        };
        let made_room = |error: &io::Error| {
            error.kind() == io::ErrorKind::StorageFull
                && self.reserve.as_ref().is_some_and(|reserve| reserve.release(reserve.step(), 0))
        };
        loop {
            match replace() {
                Err(error) if made_room(&error) => {}
                result => return result.map_err(|source| OpenError::Io { path: path.clone(), source }),
            }
        }
    }

    /// Reads the secret in a file, creating it on first use.
    pub fn secret(&self, name: &str, make: impl FnOnce() -> String) -> Result<String, OpenError> {
        let path = self.path.join(name);
        match fs::read_to_string(&path) {
            Ok(text) if !text.trim().is_empty() => Ok(text.trim().into()),
            Err(source) if source.kind() != io::ErrorKind::NotFound => Err(OpenError::Io { path, source }),
            Ok(_) | Err(_) => {
                let secret = make();
                self.write(name, &secret).map(|()| secret)
            }
        }
    }

    pub(super) fn open_for_writing(&self) -> Result<Connection, OpenError> {
        let path = self.database();
        if let Some(reserve) = &self.reserve {
            reserve.release_for_boot();
        }
        supported_format_version(&path)?;
        let open = || {
            let mut connection = Connection::open(&path)?;
            connection.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
                 PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -4000;
                 PRAGMA recursive_triggers = ON;",
            )?;
            if let Some(reserve) = &self.reserve {
                connection.pragma_update(None, "journal_size_limit", reserve.max_wal_bytes())?;
            }
            migrate(&mut connection).map(|()| connection)
        };
        open().map_err(|error| OpenError::Database { path, why: error.to_string() })
    }
}

pub(super) fn existing_database(folder: &Path) -> Result<PathBuf, OpenError> {
    let path = folder.join(DATABASE);
    if !path.is_file() || supported_format_version(&path)? == 0 {
        return Err(OpenError::Missing(folder.into()));
    }
    Ok(path)
}

/// Returns the database's format version, and fails if it is newer than this release's. Uses a read-only connection, so
/// that a newer database is not even checkpointed.
pub(super) fn supported_format_version(path: &Path) -> Result<usize, OpenError> {
    match open_for_reading(path).and_then(|connection| format_version(&connection)) {
        Ok(found) if found > MIGRATIONS.len() => Err(OpenError::Newer { path: path.into(), found }),
        Ok(found) => Ok(found),
        Err(error) => Err(OpenError::Database { path: path.into(), why: error.to_string() }),
    }
}

pub(crate) fn format_version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

pub(super) fn open_for_reading(path: &Path) -> rusqlite::Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    configure_statement_cache(&connection).map(|()| connection)
}

/// Without the stability guarantee SQLite plans a statement again whenever a bound `LIMIT` changes.
fn configure_statement_cache(connection: &Connection) -> rusqlite::Result<()> {
    connection.set_prepared_statement_cache_capacity(64);
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map(drop)
}

/// Brings the database to the current format, one migration to a transaction.
pub(super) fn migrate(connection: &mut Connection) -> rusqlite::Result<()> {
    configure_statement_cache(connection)?;
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(format_version(connection)?) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", done + 1)?;
        transaction.commit()?;
    }
    Ok(())
}
