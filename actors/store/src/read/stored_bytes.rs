//! What each person stores, and the check of those counts against the rows.

use wardroom_core::{Log, Result};
use wardroom_schema::{Person, body::whole_length};

use super::Store;
use crate::sql::{ROW_OVERHEAD_BYTES, TOKEN_BYTES, events_table, listing_table};

/// Besides the logs, the tables whose rows are charged to their stream, each with a row's size.
const CHARGED_TABLES: [(&str, &str); 4] = [
    ("body_references", "step_bytes"),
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
    /// The size of a person's trees, rooms and units, and of the answers that are kept for their signals.
    pub fn stored_bytes(&self, person: &Person) -> Result<u64> {
        let sql = "SELECT max(coalesce((SELECT bytes FROM stored_bytes WHERE person = ?1), 0), 0)
                   + coalesce((SELECT bytes FROM answer_bytes WHERE person = ?1), 0)";
        Ok(self.readers.query_first(sql, [&**person], |row| row.get(0))?.unwrap_or(0))
    }

    /// Compares each stream's count with its rows, and each person's with their streams'. Format 1 has no counts.
    pub fn miscounts(&self) -> Result<Vec<Miscount>> {
        if self.format()?.tables < 2 {
            return Ok(Vec::new());
        }
        let event_bytes = format!("octet_length(body) + {ROW_OVERHEAD_BYTES}");
        let tables = Log::ALL.map(|log| (events_table(log), &*event_bytes)).into_iter().chain(CHARGED_TABLES);
        let sum = |(table, size)| format!("(SELECT coalesce(sum({size}), 0) FROM {table} WHERE stream = streams.id)");
        let stream_size = tables.map(sum).collect::<Vec<_>>().join(" + ");
        let stream_size =
            format!("{stream_size} + (SELECT count(*) * {TOKEN_BYTES} FROM tokens WHERE room_id = streams.id)");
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
        let miscount =
            |row: &rusqlite::Row| Ok(Miscount { name: row.get(0)?, counted: row.get(1)?, stored: row.get(2)? });
        let mut miscounts = self.readers.query_all(&sql, [], miscount)?;
        for miscount in &mut miscounts {
            miscount.stored += self.bytes_in_bodies(&miscount.name)?;
        }
        miscounts.retain(|miscount| miscount.counted != miscount.stored);
        Ok(miscounts)
    }

    /// How much longer a stream's events are with their bodies filled in.
    fn bytes_in_bodies(&self, stream: &str) -> Result<i64> {
        let sealed = |log| format!("SELECT body FROM {} WHERE stream = ?1 AND length(hash) > 32", events_table(log));
        let added = self.readers.query_all(&Log::ALL.map(sealed).join(" UNION ALL "), [stream], |row| {
            let json = row.get_ref(0)?.as_str()?;
            Ok(whole_length(json) as i64 - json.len() as i64)
        })?;
        Ok(added.into_iter().sum())
    }
}
