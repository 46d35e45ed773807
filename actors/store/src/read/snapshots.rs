//! Reading snapshots.

use wardroom_core::{Fault, Result, write::Snapshot};
use wardroom_schema::chain::{Digest, Head};

use super::Store;
use crate::sql::snapshot_checksum;

/// What the store has in place of a stream's snapshot.
pub enum StoredSnapshot {
    Missing,
    Damaged,
    Sound(Snapshot),
}

impl Store {
    /// A stream's snapshot, unless it is of an event past `until`.
    pub fn snapshot(&self, stream: &str, until: u32) -> Result<StoredSnapshot> {
        let sql = "SELECT seq, hash, version, state, checksum FROM snapshots WHERE stream = ? AND seq <= ?";
        let found = self.readers.query_first(sql, rusqlite::params![stream, until], |row| {
            let head = Head { version: row.get(0)?, hash: Digest(row.get(1)?) };
            Ok((Snapshot { head, version: row.get(2)?, state: row.get(3)? }, Digest(row.get(4)?)))
        });
        Ok(match found {
            Ok(None) => StoredSnapshot::Missing,
            Ok(Some((snapshot, checksum))) if snapshot_checksum(&snapshot) == checksum => {
                StoredSnapshot::Sound(snapshot)
            }
            Ok(Some(_)) | Err(Fault::Damaged { .. }) => StoredSnapshot::Damaged,
            Err(fault) => return Err(fault),
        })
    }
}
