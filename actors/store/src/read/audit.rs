//! What `verify` and `replay` read: data as it is stored, and the store's check of its own tables.

use std::collections::HashMap;

use rusqlite::{params, types::Value};
use wardroom_core::{
    Log, Result,
    index::{Cell, IndexTable},
};
use wardroom_schema::{
    RoomId, SeatId,
    chain::{Digest, Link},
    notice::NewNotice,
    room::Sender,
};

use super::{pool::Readers, rooms::read_keys, streams::read_links};
use crate::sql::{events_table, parse_column};

const NOTICE_PAGE_SIZE: u32 = 1000;
/// The tables that hold a room's data outside its log and its indexes.
const ROOM_SIDE_TABLES: [&str; 4] = ["room_keys", "room_media", "vaults", "vault_papers"];

/// Something that is wrong with the tables, whatever the events say.
pub enum TableProblem {
    /// What the database finds wrong with its own file, in its own words.
    Corrupt(String),
    /// A row of `table` names a stream that has no head.
    HeadlessStream {
        stream: String,
        table: &'static str,
    },
    /// No stream refers to a body, so nothing would ever delete it.
    UnusedBody {
        digest: Digest,
    },
    ContestedClaim {
        target: String,
    },
    /// Two rooms' holds on one resource overlap.
    DoubleBooking {
        one: String,
        other: String,
    },
    MissingNotice {
        seq: u64,
    },
    RepeatedNotice {
        seq: u64,
        earlier: u64,
    },
    RunWithoutRoot {
        routine: String,
        n: u64,
    },
}

/// The stored notices that no event has yet accounted for: each one's number, by the hash of its person and body.
pub struct UnmatchedNotices(HashMap<Digest, u64>);

impl UnmatchedNotices {
    /// Accounts for a notice. Returns whether it was stored, exactly so.
    pub fn take(&mut self, notice: &NewNotice) -> bool {
        let body = serde_json::to_string(notice).expect("a notice is plain data");
        self.0.remove(&Digest::of_parts(&[&notice.person, &body])).is_some()
    }

    /// The numbers of the notices that are left, in order.
    pub fn into_numbers(self) -> Vec<u64> {
        let mut numbers: Vec<_> = self.0.into_values().collect();
        numbers.sort();
        numbers
    }
}

/// What a room has outside its log, without the content of its vaults.
pub struct RoomInventory {
    pub seats_with_tokens: Vec<SeatId>,
    pub keys: Vec<(Sender, [u8; 32])>,
    /// The event number and seat of each row in the vaults.
    pub vault_rows: Vec<(u32, Sender)>,
}

/// Stored data, unchecked.
pub struct AuditStore<'a>(pub(super) &'a Readers);

impl AuditStore<'_> {
    /// A page of the streams' ids, in order.
    pub fn stream_ids(&self, after: &str, limit: u32) -> Result<Vec<String>> {
        self.0.query_all("SELECT id FROM streams WHERE id > ? ORDER BY id LIMIT ?", params![after, limit], |row| {
            row.get(0)
        })
    }

    /// All of a stream's events as they are stored, unchecked.
    pub fn unchecked_links(&self, log: Log, stream: &str) -> Result<Vec<Link>> {
        self.0.with_connection(|connection| read_links(connection, log, stream, 0, u32::MAX))
    }

    /// The bodies that are kept for a stream's own events.
    pub fn kept_bodies(&self, stream: &str) -> Result<Vec<Digest>> {
        let sql = "SELECT digest FROM body_references WHERE stream = ? AND step_bytes IS NOT 0";
        self.0.query_all(sql, [stream], |row| row.get(0).map(Digest))
    }

    pub fn index_rows(&self, table: &IndexTable, stream: &str) -> Result<Vec<(u32, Vec<Cell>)>> {
        let columns = table.columns();
        let sql = format!("SELECT n, {} FROM {} WHERE stream = ? ORDER BY n", columns.join(", "), table.name);
        self.0.query_all(&sql, [stream], |row| {
            Ok((row.get(0)?, (1..=columns.len()).map(|at| read_cell(row, at)).collect::<Result<_, _>>()?))
        })
    }

    pub fn room_inventory(&self, room: RoomId) -> Result<RoomInventory> {
        let seats = "SELECT DISTINCT seat FROM tokens WHERE room_id = ? AND seat IS NOT NULL";
        let rows = "SELECT seq, seat FROM vaults WHERE stream = ?1 UNION ALL SELECT seq, seat FROM vault_papers WHERE stream = ?1";
        Ok(RoomInventory {
            seats_with_tokens: self.0.query_all(seats, [room.to_string()], |row| parse_column(row, 0))?,
            keys: read_keys(self.0, room)?,
            vault_rows: self.0.query_all(rows, [room.to_string()], |row| Ok((row.get(0)?, parse_column(row, 1)?)))?,
        })
    }

    /// Checks the file, and the tables against each other, including the folds' `indexes`. Returns the problems, and
    /// every stored notice for the caller to match with its event.
    pub fn check_tables(&self, indexes: &[&'static IndexTable]) -> Result<(Vec<TableProblem>, UnmatchedNotices)> {
        let findings: Vec<String> = self.0.query_all("PRAGMA integrity_check", [], |row| row.get(0))?;
        let mut problems: Vec<_> =
            findings.into_iter().filter(|finding| finding != "ok").map(TableProblem::Corrupt).collect();

        let format = self.0.with_connection(crate::folder::format_version)?;
        let mut tables = [&Log::ALL.map(events_table)[..], &ROOM_SIDE_TABLES].concat();
        tables.extend(indexes.iter().filter(|table| table.since_format <= format).map(|table| table.name));
        if format > 1 {
            tables.extend(["body_references", "snapshots"]);
            let sql = "SELECT digest FROM bodies WHERE digest NOT IN (SELECT digest FROM body_references)";
            problems
                .extend(self.0.query_all(sql, [], |row| Ok(TableProblem::UnusedBody { digest: Digest(row.get(0)?) }))?);
        }
        for table in tables {
            let sql = format!(
                "SELECT DISTINCT stream FROM {table} WHERE stream NOT IN (SELECT id FROM streams)
                 AND stream NOT IN (SELECT stream FROM pruned)"
            );
            problems.extend(
                self.0.query_all(&sql, [], |row| Ok(TableProblem::HeadlessStream { stream: row.get(0)?, table }))?,
            );
        }
        let sql = "SELECT DISTINCT room_id FROM tokens WHERE room_id IS NOT NULL AND room_id NOT IN (SELECT id FROM streams) \
             AND room_id NOT IN (SELECT stream FROM pruned)";
        problems.extend(
            self.0
                .query_all(sql, [], |row| Ok(TableProblem::HeadlessStream { stream: row.get(0)?, table: "tokens" }))?,
        );

        let sql = "SELECT target FROM claims GROUP BY target HAVING count(*) > 1";
        problems.extend(self.0.query_all(sql, [], |row| Ok(TableProblem::ContestedClaim { target: row.get(0)? }))?);

        let sql = "SELECT a.stream, b.stream FROM holds a JOIN holds b USING (person, resource) \
            WHERE (a.stream, a.n) < (b.stream, b.n) AND a.starts < b.ends AND b.starts < a.ends";
        problems.extend(
            self.0
                .query_all(sql, [], |row| Ok(TableProblem::DoubleBooking { one: row.get(0)?, other: row.get(1)? }))?,
        );

        let notices = self.check_notices(&mut problems)?;

        let sql = "SELECT name, n FROM routine_runs WHERE root IS NOT NULL AND root NOT IN (SELECT id FROM streams)";
        problems.extend(
            self.0
                .query_all(sql, [], |row| Ok(TableProblem::RunWithoutRoot { routine: row.get(0)?, n: row.get(1)? }))?,
        );
        Ok((problems, notices))
    }

    fn check_notices(&self, problems: &mut Vec<TableProblem>) -> Result<UnmatchedNotices> {
        let sql = "SELECT seq, person, body FROM notices WHERE seq > ? ORDER BY seq LIMIT ?";
        let mut notices = HashMap::new();
        let mut last = 0;
        loop {
            let page: Vec<(u64, String, Option<String>)> =
                self.0.query_all(sql, params![last, NOTICE_PAGE_SIZE], |row| {
                    Ok((row.get(0)?, row.get(1)?, row.get(2)?))
                })?;
            if page.is_empty() {
                return Ok(UnmatchedNotices(notices));
            }
            for (seq, person, body) in page {
                if seq != last + 1 {
                    problems.push(TableProblem::MissingNotice { seq: last + 1 });
                }
                // A notice whose stream was deleted keeps its number, and has no body.
                if let Some(earlier) = body.and_then(|body| notices.insert(Digest::of_parts(&[&person, &body]), seq)) {
                    problems.push(TableProblem::RepeatedNotice { seq, earlier });
                }
                last = seq;
            }
        }
    }
}

fn read_cell(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Cell> {
    Ok(match row.get(column)? {
        Value::Null => Cell::Null,
        Value::Integer(number) => Cell::Integer(number),
        Value::Text(text) => Cell::Text(text),
        Value::Real(number) => Cell::Real(number),
        Value::Blob(bytes) => Cell::Blob(bytes),
    })
}
