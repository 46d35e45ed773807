//! Reading the trace cursor, and which of the trees' events lie past it.

use wardroom_core::Result;

use super::Store;

/// Where an event stands among those of all trees, which are in the order of their commits.
pub struct EventRow {
    pub rowid: i64,
    pub stream: String,
    pub seq: u32,
    pub hash: Vec<u8>,
}

impl Store {
    pub fn trace_cursor(&self) -> Result<Option<i64>> {
        self.readers.query_first("SELECT through FROM trace_cursor", [], |row| row.get(0))
    }

    pub fn untraced_events(&self, limit: usize) -> Result<Vec<EventRow>> {
        let sql = "SELECT rowid, stream, seq, hash FROM assignment_events \
                   WHERE rowid > (SELECT through FROM trace_cursor) ORDER BY rowid LIMIT ?";
        self.readers.query_all(sql, [limit], |row| {
            Ok(EventRow { rowid: row.get(0)?, stream: row.get(1)?, seq: row.get(2)?, hash: row.get(3)? })
        })
    }
}
