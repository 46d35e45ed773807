//! Deleting streams and expired keys. Retention deletes in batches small enough not to delay other writes.

use rusqlite::{Transaction, params};
use wardroom_core::{Log, write::Write};
use wardroom_schema::{RoomId, Timestamp, chain::Head};

use super::{charges::refund, erasure::ErasureStep, search_index::delete_part_batch};
use crate::sql::events_table;

/// The most events, or idempotent answers, that one append deletes.
const MAX_ROWS_PER_DELETE: u32 = 500;
/// The most bodies that one append deletes. Each is overwritten, and may be as large as a result.
const MAX_BODIES_PER_DELETE: usize = 16;
/// Each token is on a page of its own in the index of hashes.
const MAX_TOKENS_PER_DELETE: u32 = 64;
const MAX_PICTURES_PER_DELETE: u32 = 2;

/// One step of retention, or of erasing a person.
pub(crate) enum Cleanup {
    /// Removes a stream, and one batch of its events. Fails unless the stream's head is still `head`.
    PruneStream {
        stream: String,
        head: Head,
    },
    /// Deletes another batch of a pruned stream's events.
    DeletePrunedEvents {
        stream: String,
    },
    /// Deletes one batch of the idempotent answers that were stored before `before`.
    ExpireIdempotencyKeys {
        before: Timestamp,
    },
    Erase(ErasureStep),
}

impl Cleanup {
    pub(super) fn run(&self, transaction: &Transaction) -> rusqlite::Result<()> {
        match self {
            Self::PruneStream { stream, .. } => {
                remove_stream(transaction, stream)?;
                delete_batch(transaction, stream).map(drop)
            }
            Self::DeletePrunedEvents { stream } => delete_batch(transaction, stream).map(drop),
            Self::Erase(step) => step.run(transaction),
            Self::ExpireIdempotencyKeys { before } => {
                let sql = "DELETE FROM idempotency WHERE rowid IN (SELECT rowid FROM idempotency WHERE at < ? LIMIT ?)";
                transaction.prepare_cached(sql)?.execute(params![before.0, MAX_ROWS_PER_DELETE]).map(drop)
            }
        }
    }
}

/// Whether what a write deletes must also leave the files. `secure_delete` zeroes it in the pages that the commit
/// writes, and the older copies of those pages disappear when the write-ahead log is truncated.
pub(super) fn erases(write: &Write) -> bool {
    matches!(write, Write::EraseVaults { .. } | Write::EraseRoomKeys { .. } | Write::DeleteRoom { .. })
}

/// Removes a room, and one batch of its rows. That is all of a usual room.
pub(super) fn delete_room(transaction: &Transaction, room: RoomId) -> rusqlite::Result<()> {
    let stream = room.to_string();
    remove_stream(transaction, &stream)?;
    delete_batch(transaction, &stream).map(drop)
}

/// The log of a stream, by its id's prefix.
fn log_of(stream: &str) -> Log {
    match stream.get(..3) {
        Some("rm_") => Log::Rooms,
        Some("un_") => Log::Units,
        _ => Log::Assignments,
    }
}

/// The statements that remove the stream `?1` from every table but those of `batched_tables`.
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
            "DELETE FROM cards WHERE stream = ?1",
            "DELETE FROM card_records WHERE stream = ?1",
            "DELETE FROM inbox WHERE stream = ?1",
            "DELETE FROM waits WHERE stream = ?1",
            "DELETE FROM held_roots WHERE stream = ?1",
            "DELETE FROM thread_steps WHERE stream = ?1",
            "DELETE FROM root_records WHERE stream = ?1",
            "DELETE FROM root_metadata WHERE stream = ?1",
            "DELETE FROM conversation_roots WHERE stream = ?1",
            "DELETE FROM forks WHERE stream = ?1",
            "DELETE FROM unsuccessful_assignments WHERE stream = ?1",
            "UPDATE routine_runs SET root = NULL WHERE root = ?1",
        ],
        Log::Rooms => &[
            "DELETE FROM rooms WHERE stream = ?1",
            "DELETE FROM holds WHERE stream = ?1",
            "DELETE FROM room_keys WHERE stream = ?1",
            "DELETE FROM vault_papers WHERE stream = ?1",
        ],
        Log::Units => &[
            "DELETE FROM units WHERE stream = ?1",
            "DELETE FROM unit_effects WHERE stream = ?1",
            "DELETE FROM claims WHERE stream = ?1",
        ],
    }
}

/// The tables in which one stream may have very many rows, or very large ones: each one's name, its key, the column that
/// names the stream, and how many rows go in one batch.
fn batched_tables(log: Log) -> Vec<(&'static str, &'static str, &'static str, u32)> {
    let mut tables = vec![(events_table(log), "rowid", "stream", MAX_ROWS_PER_DELETE)];
    match log {
        Log::Assignments => tables.push(("effect_records", "rowid", "stream", MAX_ROWS_PER_DELETE)),
        Log::Rooms => tables.extend([
            ("room_event_ids", "stream, id", "stream", MAX_ROWS_PER_DELETE),
            ("chat_lines", "stream, n", "stream", MAX_ROWS_PER_DELETE),
            ("vaults", "stream, seat, seq", "stream", MAX_ROWS_PER_DELETE),
            ("tokens", "id", "room_id", MAX_TOKENS_PER_DELETE),
            ("room_media", "rowid", "stream", MAX_PICTURES_PER_DELETE),
        ]),
        Log::Units => {}
    }
    tables
}

/// Removes a stream's head and index rows. The rest stays, unread, until `delete_batch` has deleted it all.
pub(super) fn remove_stream(transaction: &Transaction, stream: &str) -> rusqlite::Result<()> {
    refund(transaction, log_of(stream), stream)?;
    let always = [
        "DELETE FROM streams WHERE id = ?1",
        "DELETE FROM snapshots WHERE stream = ?1",
        "UPDATE notices SET person = '', stream = NULL, body = NULL WHERE stream = ?1",
        "INSERT OR IGNORE INTO pruned VALUES (?1)",
    ];
    for sql in removal_statements(log_of(stream)).iter().chain(&always) {
        transaction.prepare_cached(sql)?.execute([stream])?;
    }
    Ok(())
}

/// Deletes one batch of what a removed stream has left. Returns whether nothing remains.
pub(super) fn delete_batch(transaction: &Transaction, stream: &str) -> rusqlite::Result<bool> {
    let mut gone = release_body_batch(transaction, stream)?;
    for (table, key, column, limit) in batched_tables(log_of(stream)) {
        let sql = format!(
            "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {column} = ? LIMIT {limit})"
        );
        gone &= transaction.prepare_cached(&sql)?.execute([stream])? < limit as usize;
    }
    gone &= delete_part_batch(transaction, log_of(stream), stream)?;
    if gone {
        transaction.prepare_cached("DELETE FROM pruned WHERE stream = ?")?.execute([stream])?;
    }
    // SQLite gives the rowids of a table's last rows out again, and the trace cursor must not be past those events.
    let sql = "UPDATE trace_cursor SET through = min(through, (SELECT coalesce(max(rowid), 0) FROM assignment_events))";
    transaction.prepare_cached(sql)?.execute([])?;
    Ok(gone)
}

/// Drops a batch of a stream's references, and each body to which nothing else refers. Returns whether none remain.
fn release_body_batch(transaction: &Transaction, stream: &str) -> rusqlite::Result<bool> {
    let mut select = transaction.prepare_cached("SELECT digest FROM body_references WHERE stream = ? LIMIT ?")?;
    let digests = select.query_map(params![stream, MAX_BODIES_PER_DELETE], |row| row.get::<_, Vec<u8>>(0))?;
    let digests = digests.collect::<rusqlite::Result<Vec<_>>>()?;
    for digest in &digests {
        let sql = "DELETE FROM body_references WHERE stream = ? AND digest = ?";
        transaction.prepare_cached(sql)?.execute(params![stream, digest])?;
        let sql =
            "DELETE FROM bodies WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM body_references WHERE digest = ?1)";
        transaction.prepare_cached(sql)?.execute([digest])?;
    }
    Ok(digests.len() < MAX_BODIES_PER_DELETE)
}
