//! Reading bodies, checked against their digests.

use std::{io::Read, sync::Arc};

use rusqlite::{MAIN_DB, OptionalExtension};
use wardroom_core::{BodyReader, Fault, Result};
use wardroom_schema::{body::BodyContent, chain::Digest};

use super::{Store, damage::DamagedStreams, pool::Readers};

pub(super) fn body_reader(readers: Arc<Readers>, damaged: Arc<DamagedStreams>) -> BodyReader {
    BodyReader::new(move |digest| {
        let found = readers.query_first("SELECT owner, json FROM bodies WHERE digest = ?", [digest.0], |row| {
            Ok(BodyContent { owner: row.get_ref(0)?.as_str()?.into(), json: row.get(1)? })
        });
        let is_missing = matches!(found, Ok(None));
        let what = match found {
            Ok(Some(content)) if content.digest() == digest => return Ok(content),
            Ok(Some(_)) | Err(Fault::Damaged { .. }) => "was changed: it does not match its digest",
            Ok(None) => "is missing",
            Err(fault) => return Err(fault),
        };
        // Every stream that refers to the body is damaged. If none does, it was deleted with the last of them.
        let why = format!("body {digest} {what}");
        // A body that was deleted may since have been stored again, for another stream.
        let sql = "SELECT stream FROM body_references WHERE digest = ?1 \
                   AND NOT (?2 AND EXISTS (SELECT 1 FROM bodies WHERE digest = ?1))";
        let mut streams: Vec<String> = readers.query_all(sql, (digest.0, is_missing), |row| row.get(0))?;
        for stream in &streams {
            damaged.report(stream, &why);
        }
        Err(streams.pop().map_or(Fault::not_found("text"), |stream| Fault::Damaged { stream, why }))
    })
}

impl Store {
    pub fn bodies(&self) -> &BodyReader {
        &self.bodies
    }

    /// The first `max_bytes` of a body's JSON, unchecked. Reads no more of it than that.
    pub fn start_of_body(&self, digest: Digest, max_bytes: u64) -> Result<Vec<u8>> {
        let start = self.readers.with_connection(|connection| {
            let mut select = connection.prepare_cached("SELECT rowid FROM bodies WHERE digest = ?")?;
            let read = |row: &rusqlite::Row| {
                let mut start = Vec::new();
                let json = connection.blob_open(MAIN_DB, c"bodies", c"json", row.get(0)?, true)?;
                Ok(json.take(max_bytes).read_to_end(&mut start).map(|_| start))
            };
            select.query_row([digest.0], read).optional()
        })?;
        start.ok_or(Fault::not_found("text"))?.map_err(|error| Fault::Storage(error.to_string()))
    }
}
