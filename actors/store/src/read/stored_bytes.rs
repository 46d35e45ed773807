//! What each person stores, and the check of those counts against the rows.

use wardroom_core::{Log, Result};
use wardroom_schema::Person;

use super::Store;
use crate::sql::{events_table, listing_table};

/// What a row of a log is charged, in SQL. `event_bytes` must give the same for an event that is being stored.
const EVENT_BYTES: &str = "octet_length(body)";
/// The other tables whose rows are charged to their stream, each with a row's size.
const CHARGED_TABLES: [(&str, &str); 3] = [
    ("room_media", "octet_length(room_media.bytes)"),
    ("vaults", "octet_length(text)"),
    ("vault_papers", "octet_length(body)"),
];

/// A stream or a person whose count of bytes differs from what is stored.
pub struct Miscount {
    pub name: String,
    pub counted: i64,
    pub stored: i64,
}

impl Store {
    /// The size of a person's trees, rooms and units.
    pub fn stored_bytes(&self, person: &Person) -> Result<u64> {
        let sql = "SELECT max(bytes, 0) FROM stored_bytes WHERE person = ?";
        Ok(self.readers.query_first(sql, [&**person], |row| row.get(0))?.unwrap_or(0))
    }

    /// Compares each stream's count with its rows, and each person's with their streams'. Format 1 has no counts.
    pub fn miscounts(&self) -> Result<Vec<Miscount>> {
        if !self.readers.exists("SELECT 1 FROM sqlite_schema WHERE name = 'stored_bytes'", [])? {
            return Ok(Vec::new());
        }
        let tables = Log::ALL.map(|log| (events_table(log), EVENT_BYTES)).into_iter().chain(CHARGED_TABLES);
        let sum = |(table, size)| format!("(SELECT coalesce(sum({size}), 0) FROM {table} WHERE stream = streams.id)");
        let stream_size = tables.map(sum).collect::<Vec<_>>().join(" + ");
        let owners = Log::ALL.map(|log| format!("SELECT stream, person FROM {} WHERE n = 0", listing_table(log).name));
        let owners = owners.join(" UNION ALL ");
        let sql = format!(
            "SELECT id, bytes, {stream_size} AS stored FROM streams WHERE bytes <> stored
             UNION ALL
             SELECT person, sum(counted), sum(stored) FROM (
                 SELECT person, bytes AS counted, 0 AS stored FROM stored_bytes
                 UNION ALL SELECT person, 0, bytes FROM ({owners}) JOIN streams ON id = stream
             ) GROUP BY person HAVING sum(counted) <> sum(stored)"
        );
        self.readers
            .query_all(&sql, [], |row| Ok(Miscount { name: row.get(0)?, counted: row.get(1)?, stored: row.get(2)? }))
    }
}
