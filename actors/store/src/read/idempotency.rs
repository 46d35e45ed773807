//! Reading the answers that are kept under idempotency keys.

use rusqlite::params;
use wardroom_core::{Result, write::IDEMPOTENCY_KEY_TTL_MILLIS};
use wardroom_schema::{Timestamp, chain::Digest};

use super::Store;

/// One part of the first answer to a request that carried an idempotency key.
pub struct IdempotentAnswer {
    pub fingerprint: Digest,
    pub salt: [u8; 32],
    pub answer: String,
}

impl Store {
    pub fn idempotent_answers(&self, key: Digest, now: Timestamp) -> Result<Vec<IdempotentAnswer>> {
        let sql = "SELECT fingerprint, salt, answer FROM idempotency WHERE key = ? AND at >= ? ORDER BY part";
        self.readers.query_all(sql, params![key.0, now.0 - IDEMPOTENCY_KEY_TTL_MILLIS], |row| {
            Ok(IdempotentAnswer { fingerprint: Digest(row.get(0)?), salt: row.get(1)?, answer: row.get(2)? })
        })
    }
}
