//! The connections on which reads run.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rusqlite::{Connection, OptionalExtension};
use wardroom_core::{Result, lock};

use crate::{folder, sql::fault_of};

/// More connections than this are closed after use, since each keeps a page cache.
const MAX_IDLE_CONNECTIONS: usize = 8;

pub(crate) enum Readers {
    Pool {
        path: PathBuf,
        idle: Mutex<Vec<Connection>>,
    },
    /// One connection for every read: an in-memory database, or a snapshot.
    Shared(Arc<Mutex<Connection>>),
}

impl Readers {
    pub fn pool(path: PathBuf) -> Self {
        Self::Pool { path, idle: Mutex::default() }
    }

    pub fn with_connection<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        match self {
            Self::Shared(connection) => read(&lock(connection)).map_err(fault_of),
            Self::Pool { path, idle } => {
                let spare = lock(idle).pop();
                let connection = spare.map_or_else(|| folder::open_for_reading(path), Ok).map_err(fault_of)?;
                let result = read(&connection);
                let mut idle = lock(idle);
                if idle.len() < MAX_IDLE_CONNECTIONS {
                    idle.push(connection);
                }
                result.map_err(fault_of)
            }
        }
    }

    pub fn query_all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        row: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_connection(|connection| connection.prepare_cached(sql)?.query_map(params, row)?.collect())
    }

    pub fn query_first<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        row: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with_connection(|connection| connection.prepare_cached(sql)?.query_row(params, row).optional())
    }

    pub fn exists(&self, sql: &str, params: impl rusqlite::Params) -> Result<bool> {
        Ok(self.query_first(sql, params, |_| Ok(()))?.is_some())
    }
}
