//! Reading the outbox.

use rusqlite::params;
use wardroom_core::Result;

use super::Store;

impl Store {
    /// A page of outbox rows, as keys and bodies. A body that is not text is returned empty, so that only its row
    /// fails.
    pub fn outbox(&self, after: &str, limit: u32) -> Result<Vec<(String, String)>> {
        self.readers.query_all(
            "SELECT key, body FROM outbox WHERE key > ? ORDER BY key LIMIT ?",
            params![after, limit],
            |row| Ok((row.get(0)?, row.get(1).unwrap_or_default())),
        )
    }
}
