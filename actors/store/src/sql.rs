//! What reading and writing share: the logs' tables, a stream's head, and turning columns and errors into our types.

use std::ops::RangeInclusive;

use rusqlite::{Connection, OptionalExtension};
use ulid::Ulid;
use wardroom_core::{
    Fault, Log,
    index::{IndexTable, tables},
    write::Snapshot,
};
use wardroom_schema::chain::{Digest, Head, Link};

/// What an event is charged beyond its JSON: about what its key, its hash and its index rows take.
pub(crate) const ROW_OVERHEAD_BYTES: u64 = 250;
/// What a room is charged for each of its tokens.
pub(crate) const TOKEN_BYTES: u64 = 400;

pub(crate) fn events_table(log: Log) -> &'static str {
    match log {
        Log::Assignments => "assignment_events",
        Log::Rooms => "room_events",
        Log::Units => "unit_events",
    }
}

/// The index table that lists a log's streams.
pub(crate) fn listing_table(log: Log) -> &'static IndexTable {
    match log {
        Log::Assignments => &tables::ROOTS,
        Log::Rooms => &tables::ROOMS,
        Log::Units => &tables::UNITS,
    }
}

/// The FTS5 table that indexes a log.
pub(crate) fn terms_table(log: Log) -> &'static str {
    match log {
        Log::Assignments => "root_terms",
        Log::Rooms => "room_terms",
        Log::Units => "unit_terms",
    }
}

/// The low bits of a search part's id count the parts of all the streams that began in one millisecond.
const PART_NUMBER_BITS: u32 = 20;

/// The ids that a stream's search parts may have. They sort as the streams' ids do, to the millisecond.
pub(crate) fn part_ids(stream: Ulid) -> RangeInclusive<i64> {
    part_ids_around((stream.timestamp_ms() as i64).min(i64::MAX >> PART_NUMBER_BITS) << PART_NUMBER_BITS)
}

/// The part ids of the same millisecond as `id`.
pub(crate) fn part_ids_around(id: i64) -> RangeInclusive<i64> {
    let number_mask = (1 << PART_NUMBER_BITS) - 1;
    id & !number_mask..=id | number_mask
}

pub(crate) fn read_head(connection: &Connection, stream: &str) -> rusqlite::Result<Option<Head>> {
    let mut select = connection.prepare_cached("SELECT version, hash FROM streams WHERE id = ?")?;
    select.query_row([stream], |row| Ok(Head { version: row.get(0)?, hash: Digest(row.get(1)?) })).optional()
}

/// An event's `hash` column: its hash, followed by its seal if it has one.
pub(crate) fn hash_and_seal(link: &Link) -> Vec<u8> {
    [&link.hash.0[..], link.seal.as_ref().map_or(&[], |seal| &seal.0)].concat()
}

pub(crate) fn read_hash_and_seal(row: &rusqlite::Row, column: usize) -> rusqlite::Result<(Digest, Option<Digest>)> {
    match row.get_ref(column)?.as_blob()?.as_chunks() {
        (&[hash, seal], []) => Ok((Digest(hash), Some(Digest(seal)))),
        _ => Ok((Digest(row.get(column)?), None)),
    }
}

pub(crate) fn snapshot_checksum(Snapshot { head, version, state }: &Snapshot) -> Digest {
    Digest::of_parts(&[&head.version.to_string(), &head.hash.to_string(), version, state])
}

/// Parses a text column as an id or an enum.
pub(crate) fn parse_column<T>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T>
where
    T: std::str::FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    row.get_ref(column)?.as_str()?.parse().map_err(|error| conversion_error(column, error))
}

pub(crate) fn conversion_error(
    column: usize,
    error: impl std::error::Error + Send + Sync + 'static,
) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(error))
}

pub(crate) fn fault_of(error: rusqlite::Error) -> Fault {
    use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
    // Retrying does not help when the stored data is invalid.
    let is_unreadable = error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseCorrupt)
        || matches!(
            error,
            FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..) | Utf8Error(..)
        );
    if is_unreadable {
        return Fault::Damaged { stream: "the database".into(), why: format!("a row cannot be read: {error}") };
    }
    Fault::Storage(error.to_string())
}
