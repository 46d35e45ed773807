//! Reading the logs, and what `verify` compares them with.

use rusqlite::params;
use wardroom_schema::{
    Timestamp,
    chain::{Digest, Head, Link},
};

use super::{Cell, Log, Store, Table};
use crate::Result;

impl Store {
    /// Up to `limit` of a stream's events, from the one after `after`.
    pub fn links(&self, log: Log, stream: &str, after: u32, limit: u32) -> Result<Vec<Link>> {
        let sql = format!(
            "SELECT seq, at, hash, body FROM {} WHERE stream = ?1 AND seq > ?2
             AND NOT EXISTS (SELECT 1 FROM pruned WHERE stream = ?1) ORDER BY seq LIMIT ?3",
            log.table()
        );
        self.all(&sql, params![stream, after, limit], |row| {
            Ok(Link { seq: row.get(0)?, at: Timestamp(row.get(1)?), hash: Digest(row.get(2)?), body: row.get(3)? })
        })
    }

    pub fn history(&self, log: Log, stream: &str) -> Result<Vec<Link>> {
        self.links(log, stream, 0, u32::MAX)
    }

    pub fn head(&self, stream: &str) -> Result<Option<Head>> {
        self.first("SELECT version, hash FROM streams WHERE id = ?", [stream], |row| {
            Ok(Head { version: row.get(0)?, hash: Digest(row.get(1)?) })
        })
    }

    /// A page of the streams' ids, in order.
    pub fn streams(&self, after: &str, limit: u32) -> Result<Vec<String>> {
        self.all("SELECT id FROM streams WHERE id > ? ORDER BY id LIMIT ?", params![after, limit], |row| row.get(0))
    }

    /// The streams that a log or an index table names, and that have no head.
    pub fn headless(&self, table: &str) -> Result<Vec<String>> {
        self.all(
            &format!(
                "SELECT DISTINCT stream FROM {table} WHERE stream NOT IN (SELECT id FROM streams)
                      AND stream NOT IN (SELECT stream FROM pruned)"
            ),
            [],
            |row| row.get(0),
        )
    }

    pub fn rows(&self, table: &Table, stream: &str) -> Result<Vec<(u32, Vec<Cell>)>> {
        let columns = table.columns();
        let sql = format!("SELECT n, {} FROM {} WHERE stream = ? ORDER BY n", columns.join(", "), table.name);
        self.all(&sql, [stream], |row| {
            Ok((row.get(0)?, (1..=columns.len()).map(|at| row.get(at)).collect::<Result<_, _>>()?))
        })
    }

    /// How many outward actions are uncertain, and how many roots and units a restore holds.
    pub fn awaiting_the_operator(&self) -> Result<(i64, i64)> {
        let sql = "SELECT (SELECT count(*) FROM effects WHERE state = 'uncertain')
                        + (SELECT count(*) FROM unit_effects WHERE state = 'uncertain'),
                          (SELECT count(*) FROM held_roots) + (SELECT count(*) FROM units WHERE state = 'held')";
        Ok(self.first(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
    }

    /// What SQLite finds wrong with the file itself.
    pub fn damage(&self) -> Result<Vec<String>> {
        let findings: Vec<String> = self.all("PRAGMA integrity_check", [], |row| row.get(0))?;
        Ok(findings.into_iter().filter(|finding| finding != "ok").collect())
    }

    /// What streams owe each other, as keys and bodies.
    pub fn outbox(&self, after: &str, limit: u32) -> Result<Vec<(String, String)>> {
        self.all("SELECT key, body FROM outbox WHERE key > ? ORDER BY key LIMIT ?", params![after, limit], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }
}
