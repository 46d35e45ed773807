//! Reading the logs, and what `verify` compares them with.

use rusqlite::{Connection, OptionalExtension, params};
use wardroom_core::{
    Fault, Log, Result, check_chain,
    index::{Cell, IndexTable, tables},
};
use wardroom_schema::{
    Timestamp,
    chain::{Digest, Head, Link},
};

use super::{Store, cells};

/// Some of a stream's events and its stored head, as of one commit.
struct StreamRead {
    head: Option<Head>,
    links: Vec<Link>,
    /// Whether an index lists the stream although it has no head.
    orphaned: bool,
}

pub(super) fn read_head(connection: &Connection, stream: &str) -> rusqlite::Result<Option<Head>> {
    let mut select = connection.prepare_cached("SELECT version, hash FROM streams WHERE id = ?")?;
    select.query_row([stream], |row| Ok(Head { version: row.get(0)?, hash: Digest(row.get(1)?) })).optional()
}

fn read_links(connection: &Connection, log: Log, stream: &str, after: u32, limit: u32) -> rusqlite::Result<Vec<Link>> {
    let mut select = connection.prepare_cached(&format!(
        "SELECT seq, at, hash, body FROM {} WHERE stream = ?1 AND seq > ?2
         AND NOT EXISTS (SELECT 1 FROM pruned WHERE stream = ?1) ORDER BY seq LIMIT ?3",
        log.table()
    ))?;
    let links = select.query_map(params![stream, after, limit], |row| {
        Ok(Link { seq: row.get(0)?, at: Timestamp(row.get(1)?), hash: Digest(row.get(2)?), body: row.get(3)? })
    })?;
    links.collect()
}

/// The index table that lists a log's streams.
fn index_of(log: Log) -> &'static IndexTable {
    match log {
        Log::Assignments => &tables::ROOTS,
        Log::Rooms => &tables::ROOMS,
        Log::Units => &tables::UNITS,
    }
}

fn read_snapshot(
    connection: &Connection,
    log: Log,
    stream: &str,
    after: u32,
    limit: u32,
) -> rusqlite::Result<StreamRead> {
    let read = || {
        let head = read_head(connection, stream)?;
        let listed = || format!("SELECT 1 FROM {} WHERE stream = ?", index_of(log).name);
        let orphaned = head.is_none() && connection.prepare_cached(&listed())?.exists([stream])?;
        Ok(StreamRead { head, links: read_links(connection, log, stream, after, limit)?, orphaned })
    };
    // Unlike BEGIN, a savepoint also works inside the transaction of `Store::with_snapshot`.
    connection.prepare_cached("SAVEPOINT snapshot")?.execute([])?;
    let snapshot = read();
    let released = connection.prepare_cached("RELEASE snapshot").and_then(|mut release| release.execute([]));
    snapshot.and_then(|snapshot| released.map(|_| snapshot))
}

impl StreamRead {
    /// Returns the events past `after`, or what is wrong with them. The read begins at event `after`, which anchors the
    /// chain.
    fn check(self, stream: &str, after: u32, limit: u32) -> Result<Vec<Link>, String> {
        let Self { head, mut links, orphaned } = self;
        let Some(head) = head else {
            return if orphaned || !links.is_empty() { Err("its head is missing".into()) } else { Ok(links) };
        };
        let start = match links.first() {
            _ if after == 0 => Head::empty(stream),
            None if after > head.version => return Ok(links),
            Some(anchor) if anchor.seq == after => Head { version: after, hash: links.remove(0).hash },
            _ => return Err(format!("event {after} is missing")),
        };
        let end = check_chain(start, &links)?;
        if end.version < head.version && links.len() < limit as usize {
            return Err(format!(
                "event {} is missing: the stream should have {} events",
                end.version + 1,
                head.version
            ));
        }
        if end.version >= head.version && end != head {
            return Err(format!("event {} is not the one on which the stream is recorded to end", end.version));
        }
        Ok(links)
    }
}

impl Store {
    /// Up to `limit` of a stream's events, from the one after `after`, checked against their chain and the stored head.
    /// A chain that has lost its end is sound by itself, so only the head shows that loss.
    pub fn checked_links(&self, log: Log, stream: &str, after: u32, limit: u32) -> Result<Vec<Link>> {
        let (from, count) = if after == 0 { (0, limit) } else { (after - 1, limit.saturating_add(1)) };
        self.unless_damaged(stream, || {
            let snapshot = self.with_connection(|connection| read_snapshot(connection, log, stream, from, count))?;
            snapshot.check(stream, after, limit).map_err(|why| Fault::Damaged { stream: stream.into(), why })
        })
    }

    /// All of a stream's events as they are stored, unchecked.
    pub fn unchecked_links(&self, log: Log, stream: &str) -> Result<Vec<Link>> {
        self.with_connection(|connection| read_links(connection, log, stream, 0, u32::MAX))
    }

    pub fn head(&self, stream: &str) -> Result<Option<Head>> {
        self.with_connection(|connection| read_head(connection, stream))
    }

    /// A page of the streams' ids, in order.
    pub fn stream_ids(&self, after: &str, limit: u32) -> Result<Vec<String>> {
        self.query_all("SELECT id FROM streams WHERE id > ? ORDER BY id LIMIT ?", params![after, limit], |row| {
            row.get(0)
        })
    }

    /// The streams that a log or an index table names, and that have no head.
    pub fn streams_without_head(&self, table: &str) -> Result<Vec<String>> {
        self.query_all(
            &format!(
                "SELECT DISTINCT stream FROM {table} WHERE stream NOT IN (SELECT id FROM streams)
                      AND stream NOT IN (SELECT stream FROM pruned)"
            ),
            [],
            |row| row.get(0),
        )
    }

    pub fn index_rows(&self, table: &IndexTable, stream: &str) -> Result<Vec<(u32, Vec<Cell>)>> {
        let columns = table.columns();
        let sql = format!("SELECT n, {} FROM {} WHERE stream = ? ORDER BY n", columns.join(", "), table.name);
        self.query_all(&sql, [stream], |row| {
            Ok((row.get(0)?, (1..=columns.len()).map(|at| cells::read(row, at)).collect::<Result<_, _>>()?))
        })
    }

    /// How many outward actions are uncertain, and how many roots and units a restore holds.
    pub fn count_awaiting_operator(&self) -> Result<(i64, i64)> {
        let sql = "SELECT (SELECT count(*) FROM effects WHERE state = 'uncertain')
                        + (SELECT count(*) FROM unit_effects WHERE state = 'uncertain'),
                          (SELECT count(*) FROM held_roots) + (SELECT count(*) FROM units WHERE state = 'held')";
        Ok(self.query_first(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
    }

    /// What SQLite finds wrong with the file itself.
    pub fn integrity_problems(&self) -> Result<Vec<String>> {
        let findings: Vec<String> = self.query_all("PRAGMA integrity_check", [], |row| row.get(0))?;
        Ok(findings.into_iter().filter(|finding| finding != "ok").collect())
    }

    /// A page of outbox rows, as keys and bodies. A body that is not text is returned empty, so that only its row
    /// fails.
    pub fn outbox(&self, after: &str, limit: u32) -> Result<Vec<(String, String)>> {
        self.query_all(
            "SELECT key, body FROM outbox WHERE key > ? ORDER BY key LIMIT ?",
            params![after, limit],
            |row| Ok((row.get(0)?, row.get(1).unwrap_or_default())),
        )
    }
}
