//! Reading the logs, checked against their hash chains.

use rusqlite::{Connection, params};
use wardroom_core::{Fault, Log, Result, check_chain, lock};
use wardroom_schema::{
    Timestamp,
    chain::{Head, Link},
};

use super::{damage::DamagedStreams, pool::Readers};
use crate::sql::{events_table, listing_table, read_hash_and_seal, read_head};

/// The streams' events and heads, and which streams are damaged.
pub struct StreamStore<'a> {
    pub(super) readers: &'a Readers,
    pub(super) damaged: &'a DamagedStreams,
}

impl StreamStore<'_> {
    /// Up to `limit` of a stream's events, from the one after `after`, checked against their chain and the stored head.
    /// A chain that has lost its end is sound by itself, so only the head shows that loss.
    pub fn checked_links(&self, log: Log, stream: &str, after: u32, limit: u32) -> Result<Vec<Link>> {
        let (from, count) = if after == 0 { (0, limit) } else { (after - 1, limit.saturating_add(1)) };
        self.unless_damaged(stream, || {
            let read = self.readers.with_connection(|connection| read_stream(connection, log, stream, from, count))?;
            read.check(stream, after, limit).map_err(|why| Fault::Damaged { stream: stream.into(), why })
        })
    }

    /// Whether the stream has the event that `head` names.
    pub fn has_event(&self, log: Log, stream: &str, head: Head) -> Result<bool> {
        let sql =
            format!("SELECT 1 FROM {} WHERE stream = ? AND seq = ? AND substr(hash, 1, 32) = ?", events_table(log));
        self.readers.exists(&sql, params![stream, head.version, head.hash.0])
    }

    pub fn head(&self, stream: &str) -> Result<Option<Head>> {
        self.readers.with_connection(|connection| read_head(connection, stream))
    }

    /// Runs a read of one stream, unless the stream is known to be damaged. Damage that the read finds is logged once.
    pub fn unless_damaged<T>(&self, stream: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let known = lock(&self.damaged.reasons).get(stream).cloned();
        let why = match known {
            Some(why) => why,
            None => match read() {
                Err(Fault::Damaged { why, .. }) => why,
                other => return other,
            },
        };
        self.damaged.report(stream, &why);
        Err(Fault::Damaged { stream: stream.into(), why })
    }

    /// Sets the one listener, which is given the id of a damaged stream whenever a read is refused for it.
    pub fn on_damage(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.damaged.listener.get_or_init(|| Box::new(listener));
    }

    pub fn is_damaged(&self, stream: &str) -> bool {
        lock(&self.damaged.reasons).contains_key(stream)
    }

    /// Clears a stream's damage record. Call once the stream is deleted.
    pub fn forget_damage(&self, stream: &str) {
        lock(&self.damaged.reasons).remove(stream);
    }
}

/// Some of a stream's events and its stored head, as of one commit.
struct StreamRead {
    head: Option<Head>,
    links: Vec<Link>,
    /// Whether an index lists the stream although it has no head.
    orphaned: bool,
}

pub(super) fn read_links(
    connection: &Connection,
    log: Log,
    stream: &str,
    after: u32,
    limit: u32,
) -> rusqlite::Result<Vec<Link>> {
    let mut select = connection.prepare_cached(&format!(
        "SELECT seq, at, hash, body FROM {} WHERE stream = ?1 AND seq > ?2
         AND NOT EXISTS (SELECT 1 FROM pruned WHERE stream = ?1) ORDER BY seq LIMIT ?3",
        events_table(log)
    ))?;
    let links = select.query_map(params![stream, after, limit], |row| {
        let (hash, seal) = read_hash_and_seal(row, 2)?;
        Ok(Link { seq: row.get(0)?, at: Timestamp(row.get(1)?), hash, seal, json: row.get(3)? })
    })?;
    links.collect()
}

fn read_stream(
    connection: &Connection,
    log: Log,
    stream: &str,
    after: u32,
    limit: u32,
) -> rusqlite::Result<StreamRead> {
    let read = || {
        let head = read_head(connection, stream)?;
        let listed = || format!("SELECT 1 FROM {} WHERE stream = ?", listing_table(log).name);
        let orphaned = head.is_none() && connection.prepare_cached(&listed())?.exists([stream])?;
        Ok(StreamRead { head, links: read_links(connection, log, stream, after, limit)?, orphaned })
    };
    // Unlike BEGIN, a savepoint also works inside the transaction of `Store::in_one_read`.
    connection.prepare_cached("SAVEPOINT reading")?.execute([])?;
    let found = read();
    let released = connection.prepare_cached("RELEASE reading").and_then(|mut release| release.execute([]));
    found.and_then(|found| released.map(|_| found))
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
