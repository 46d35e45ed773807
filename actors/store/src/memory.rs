//! A database without files, for scenarios and the simulator.

use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use wardroom_core::{Result, lock};
use wardroom_schema::Timestamp;

use crate::{
    backup, folder,
    read::{Readers, Store},
    sql::fault_of,
};

/// An in-memory database that lasts as long as this value, through any number of journals.
#[derive(Clone)]
pub struct MemoryDatabase(pub(crate) Arc<Mutex<Connection>>);

impl MemoryDatabase {
    pub fn new() -> Result<Self> {
        let mut connection = Connection::open_in_memory().map_err(fault_of)?;
        folder::migrate(&mut connection).map_err(fault_of)?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// Changes a stream's snapshot as a failing disk might, leaving its checksum as it was. `None` deletes it.
    pub fn overwrite_snapshot(&self, stream: &str, state: Option<&str>) -> Result<()> {
        let connection = lock(&self.0);
        let written = match state {
            Some(state) => connection.execute("UPDATE snapshots SET state = ? WHERE stream = ?", [state, stream]),
            None => connection.execute("DELETE FROM snapshots WHERE stream = ?", [stream]),
        };
        written.map(drop).map_err(fault_of)
    }

    /// Marks the database as a backup, so that the next boot treats it as restored.
    pub fn mark_as_backup(&self, taken_at: Timestamp) -> Result<()> {
        backup::mark(&lock(&self.0), taken_at).map_err(fault_of)
    }

    pub fn store(&self) -> Store {
        Store::new(Readers::Shared(self.0.clone()))
    }
}
