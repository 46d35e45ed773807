//! Reading the outbox. A row's `seq` gives the order of its commit.

use rusqlite::params;
use wardroom_core::Result;

use super::{Store, pool::Readers};

/// The rows that have yet to be delivered. A column that is not text is returned empty, so that only its row fails.
pub struct OutboxStore<'a>(&'a Readers);

impl Store {
    pub fn outbox(&self) -> OutboxStore<'_> {
        OutboxStore(&self.readers)
    }
}

fn seq_and_text(row: &rusqlite::Row) -> rusqlite::Result<(i64, String)> {
    Ok((row.get(0)?, row.get(1).unwrap_or_default()))
}

impl OutboxStore<'_> {
    /// The `seq` and the receiver of each of the first `limit` rows after `after`.
    pub fn receivers(&self, after: i64, limit: u32) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT seq, receiver FROM outbox WHERE seq > ? ORDER BY seq LIMIT ?";
        self.0.query_all(sql, params![after, limit], seq_and_text)
    }

    /// The `seq` and the body of a receiver's first row after `after`.
    pub fn next_for(&self, receiver: &str, after: i64) -> Result<Option<(i64, String)>> {
        let sql = "SELECT seq, body FROM outbox WHERE receiver = ? AND seq > ? ORDER BY seq LIMIT 1";
        self.0.query_first(sql, params![receiver, after], seq_and_text)
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(!self.0.exists("SELECT 1 FROM outbox", [])?)
    }
}
