//! Finding the streams that retention may remove, and deleting them in batches small enough not to delay other writes.

use rusqlite::{Transaction, params};
use wardroom_core::{Log, Result};
use wardroom_schema::{
    Timestamp,
    chain::{Digest, Head},
};

use super::Store;

/// The most events, or idempotent answers, that one append deletes.
const MAX_ROWS_PER_DELETE: u32 = 500;

/// The log of a stream, by its id's prefix.
fn log_of(stream: &str) -> Log {
    match stream.get(..3) {
        Some("rm_") => Log::Rooms,
        Some("un_") => Log::Units,
        _ => Log::Assignments,
    }
}

/// The statements that remove the stream `?1` from every table but its log.
fn removal_statements(log: Log) -> &'static [&'static str] {
    match log {
        Log::Assignments => &[
            "DELETE FROM thread_memory WHERE thread_id IN (SELECT thread_id FROM assignments own WHERE stream = ?1
             AND NOT EXISTS (SELECT 1 FROM assignments WHERE thread_id = own.thread_id AND stream <> ?1))",
            // A child's id is its root's, a hyphen and a number.
            "DELETE FROM worker_state WHERE assignment_id >= ?1 AND assignment_id < ?1 || '.'",
            "DELETE FROM assignments WHERE stream = ?1",
            "DELETE FROM roots WHERE stream = ?1",
            "DELETE FROM closed_threads WHERE stream = ?1",
            "DELETE FROM effects WHERE stream = ?1",
            "UPDATE routine_runs SET root = NULL WHERE root = ?1",
        ],
        Log::Rooms => &[
            "DELETE FROM rooms WHERE stream = ?1",
            "DELETE FROM holds WHERE stream = ?1",
            "DELETE FROM room_media WHERE stream = ?1",
            "DELETE FROM room_keys WHERE stream = ?1",
            "DELETE FROM vaults WHERE stream = ?1",
            "DELETE FROM vault_papers WHERE stream = ?1",
            "DELETE FROM tokens WHERE room_id = ?1",
        ],
        Log::Units => &["DELETE FROM units WHERE stream = ?1", "DELETE FROM unit_effects WHERE stream = ?1"],
    }
}

/// The index table that has a first row for each stream, and the SQL condition under which nothing needs the stream
/// `s.id` at the time `:now`.
fn finished_condition(log: Log) -> (&'static str, &'static str) {
    match log {
        // While an attempt is stored, its retry is what keeps it from being tried a second time.
        Log::Assignments => (
            "roots",
            "first.live = 0
             AND NOT EXISTS (SELECT 1 FROM inbox WHERE stream = s.id)
             AND NOT EXISTS (SELECT 1 FROM waits WHERE stream = s.id)
             AND NOT EXISTS (SELECT 1 FROM effects WHERE stream = s.id AND +state IN ('begun', 'uncertain'))
             AND NOT EXISTS (SELECT 1 FROM assignments WHERE stream = s.id AND EXISTS (
                 SELECT 1 FROM streams WHERE id = substr(retry_of, 1, length(s.id)) AND id <> s.id))",
        ),
        Log::Rooms => {
            ("rooms", "first.alarm IS NULL AND NOT EXISTS (SELECT 1 FROM holds WHERE stream = s.id AND ends > :now)")
        }
        Log::Units => ("units", "NOT EXISTS (SELECT 1 FROM units WHERE stream = s.id AND state <> 'ended')"),
    }
}

/// Removes a stream's head and index rows. Its events stay, unread, until `delete_event_batch` has deleted them all.
pub(super) fn remove_stream(transaction: &Transaction, stream: &str) -> rusqlite::Result<()> {
    let always = [
        "DELETE FROM streams WHERE id = ?1",
        "UPDATE notices SET person = '', stream = NULL, body = NULL WHERE stream = ?1",
        "INSERT OR IGNORE INTO pruned VALUES (?1)",
    ];
    let mut statements = removal_statements(log_of(stream)).iter().chain(&always);
    statements.try_for_each(|sql| transaction.prepare_cached(sql)?.execute([stream]).map(drop))
}

/// Deletes one batch of a removed stream's events. Returns whether none remain.
pub(super) fn delete_event_batch(transaction: &Transaction, stream: &str) -> rusqlite::Result<bool> {
    let log = log_of(stream).table();
    let sql = format!(
        "DELETE FROM {log} WHERE rowid IN (SELECT rowid FROM {log} WHERE stream = ? LIMIT {MAX_ROWS_PER_DELETE})"
    );
    let gone = transaction.prepare_cached(&sql)?.execute([stream])? < MAX_ROWS_PER_DELETE as usize;
    if gone {
        transaction.prepare_cached("DELETE FROM pruned WHERE stream = ?")?.execute([stream])?;
    }
    Ok(gone)
}

pub(super) fn expire_idempotency_keys(transaction: &Transaction, before: Timestamp) -> rusqlite::Result<()> {
    let sql = "DELETE FROM idempotency WHERE rowid IN (SELECT rowid FROM idempotency WHERE at < ? LIMIT ?)";
    transaction.prepare_cached(sql)?.execute(params![before.0, MAX_ROWS_PER_DELETE]).map(drop)
}

/// Selects a page of the streams between two ids that have had no event since `idle_since`.
pub struct RetentionQuery<'a> {
    pub after: &'a str,
    pub below: &'a str,
    pub idle_since: Timestamp,
    pub now: Timestamp,
    /// Notices past this one have yet to be posted.
    pub last_posted_notice: Option<u64>,
    pub limit: u32,
}

impl Store {
    /// The finished streams in which the indexes show nothing unread, uncertain or undelivered.
    pub fn prunable_streams(&self, log: Log, aged: &RetentionQuery) -> Result<Vec<(String, Head)>> {
        let ((table, finished), events) = (finished_condition(log), log.table());
        let sql = format!(
            "SELECT s.id, s.version, s.hash FROM {table} first JOIN streams s ON s.id = first.stream
             WHERE first.n = 0 AND first.stream > :after AND first.stream < :below AND length(s.hash) = 32 AND {finished}
             AND (SELECT at FROM {events} WHERE stream = s.id AND seq = s.version) < min(:still_since, :now)
             AND NOT EXISTS (SELECT 1 FROM notices WHERE stream = s.id AND seq > :posted)
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE instr(body, s.id))
             ORDER BY first.stream LIMIT :limit"
        );
        let values = rusqlite::named_params! {
            ":after": aged.after, ":below": aged.below, ":still_since": aged.idle_since.0, ":now": aged.now.0,
            ":posted": aged.last_posted_notice, ":limit": aged.limit,
        };
        self.query_all(&sql, values, |row| Ok((row.get(0)?, Head { version: row.get(1)?, hash: Digest(row.get(2)?) })))
    }

    /// Whether `stream` is a room or a shipment that has not ended.
    pub fn is_open_room_or_shipment(&self, stream: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM rooms WHERE stream = ?1 AND alarm IS NOT NULL
                   UNION ALL SELECT 1 FROM units WHERE stream = ?1 AND state <> 'ended'";
        Ok(self.query_first(sql, [stream], |_| Ok(()))?.is_some())
    }

    /// A removed stream that still has events.
    pub fn partly_pruned_stream(&self) -> Result<Option<String>> {
        self.query_first("SELECT stream FROM pruned LIMIT 1", [], |row| row.get(0))
    }

    pub fn has_idempotency_keys_before(&self, time: Timestamp) -> Result<bool> {
        Ok(self.query_first("SELECT 1 FROM idempotency WHERE at < ? LIMIT 1", [time.0], |_| Ok(()))?.is_some())
    }
}
