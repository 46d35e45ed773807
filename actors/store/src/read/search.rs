//! What the indexer reads of the logs, and the candidates that the search index has for a query.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::RangeInclusive,
};

use rusqlite::params;
use wardroom_core::{
    Log, Result,
    search::{LogPosition, Phrase, RowKey, Term, stream_ulid},
};
use wardroom_schema::{Person, Timestamp, chain::Link};

use super::{filter::RowRange, pool::Readers};
use crate::sql::{events_table, listing_table, part_ids, part_ids_around, read_hash_and_seal, terms_table};

/// How many of a phrase's parts are read from the index at once.
const PARTS_PER_READ: u32 = 128;

/// An event that has yet to be indexed.
pub struct UnindexedEvent {
    pub position: LogPosition,
    /// Its stream and its link, which is not checked against the chain. `None` if the row cannot be read.
    pub content: Option<(String, Link)>,
}

/// How far a log is indexed, in the numbers of `LogPosition`.
#[derive(Clone, Copy)]
pub struct IndexProgress {
    pub indexed: i64,
    pub committed: i64,
}

/// The search index.
pub struct SearchStore<'a>(pub(super) &'a Readers);

impl<'a> SearchStore<'a> {
    pub fn progress(&self, log: Log) -> Result<IndexProgress> {
        let events = events_table(log);
        let sql = format!(
            "SELECT (SELECT through FROM search_progress WHERE events = '{events}'), coalesce(max(rowid), 0) FROM {events}"
        );
        self.0.with_connection(|connection| {
            let progress = |row: &rusqlite::Row| Ok(IndexProgress { indexed: row.get(0)?, committed: row.get(1)? });
            connection.prepare_cached(&sql)?.query_row([], progress)
        })
    }

    /// The first events of a log that are not indexed, in the order of their commits.
    pub fn unindexed_events(&self, log: Log, limit: u32) -> Result<Vec<UnindexedEvent>> {
        let events = events_table(log);
        let sql = format!(
            "SELECT rowid, stream, seq, at, hash, body FROM {events}
             WHERE rowid > (SELECT through FROM search_progress WHERE events = '{events}') ORDER BY rowid LIMIT ?"
        );
        let content = |row: &rusqlite::Row| -> rusqlite::Result<_> {
            let (hash, seal) = read_hash_and_seal(row, 4)?;
            Ok((row.get(1)?, Link { seq: row.get(2)?, at: Timestamp(row.get(3)?), hash, seal, json: row.get(5)? }))
        };
        self.0.query_all(&sql, [limit], |row| {
            let position = LogPosition { number: row.get(0)?, hash: row.get(4)? };
            Ok(UnindexedEvent { position, content: content(row).ok() })
        })
    }

    /// Whose work a stream is, unless it has been deleted.
    pub fn owner(&self, log: Log, stream: &str) -> Result<Option<Person>> {
        let sql = format!("SELECT person FROM {} WHERE stream = ? AND n = 0", listing_table(log).name);
        self.0.query_first(&sql, [stream], |row| Ok(row.get_ref(0)?.as_str()?.into()))
    }

    /// The rows in `range` that may hold every phrase. If there are `readers`, only parts that one of them marks count.
    /// With `in_names`, a phrase may also be a part of a name.
    pub fn candidates(
        &self,
        log: Log,
        phrases: &[Phrase],
        readers: Option<&[Term]>,
        in_names: bool,
        range: &RowRange,
    ) -> Candidates<'a> {
        let cursor = |phrase: &Phrase| {
            let mut expression = group(&phrase.word_terms, " AND ");
            if in_names && !phrase.fragment_terms.is_empty() {
                expression = format!("({expression} OR {})", group(&phrase.fragment_terms, " AND "));
            }
            if let Some(readers) = readers {
                expression = format!("{expression} AND {}", group(readers, " OR "));
            }
            PartCursor { expression, ids: VecDeque::new(), has_more: true }
        };
        Candidates {
            readers: self.0,
            log,
            cursors: phrases.iter().map(cursor).collect(),
            min_id: range.least_ulid().map_or(0, |ulid| *part_ids(ulid).start()),
            max_id: range.greatest_ulid().map_or(i64::MAX, |ulid| *part_ids(ulid).end()),
            found: BTreeMap::new(),
        }
    }
}

/// An FTS5 expression of terms. They are digits and lower-case letters, so none can be an operator.
fn group(terms: &[Term], operator: &str) -> String {
    let mut expression = String::from("(");
    for (index, term) in terms.iter().enumerate() {
        expression.push_str(if index > 0 { operator } else { "" });
        term.write_to(&mut expression);
    }
    expression + ")"
}

/// A row that may hold every phrase of a query.
pub struct Candidate {
    pub row: RowKey,
    /// For each phrase, the runs of events in which it may be.
    pub events: Vec<Vec<RangeInclusive<u32>>>,
}

/// A query's candidates, newest first. A row's phrases may be in different parts, so each phrase has its own cursor, and
/// the cursors skip ahead to the milliseconds in which all of them have a part.
pub struct Candidates<'a> {
    readers: &'a Readers,
    log: Log,
    cursors: Vec<PartCursor>,
    /// The ids of the parts that are left to look at.
    min_id: i64,
    max_id: i64,
    /// The candidates of one millisecond.
    found: BTreeMap<RowKey, Vec<Vec<RangeInclusive<u32>>>>,
}

/// The ids of the parts that match one phrase, greatest first.
struct PartCursor {
    expression: String,
    ids: VecDeque<i64>,
    has_more: bool,
}

impl Candidates<'_> {
    /// The next candidate whose key is less than `below`.
    pub fn next_below(&mut self, below: Option<RowKey>) -> Result<Option<Candidate>> {
        if let Some(below) = below {
            self.max_id = self.max_id.min(*part_ids(below.ulid).end());
        }
        loop {
            while let Some((row, events)) = self.found.pop_last() {
                if below.is_none_or(|below| row < below) && events.iter().all(|runs| !runs.is_empty()) {
                    return Ok(Some(Candidate { row, events }));
                }
            }
            let Some(ids) = self.next_shared_millisecond()? else { return Ok(None) };
            self.read_parts(&ids)?;
            self.max_id = ids.start() - 1;
        }
    }

    /// The part ids of the next millisecond in which every cursor has a part.
    fn next_shared_millisecond(&mut self) -> Result<Option<RangeInclusive<i64>>> {
        let mut shared = None;
        let mut agreeing = 0;
        for cursor in (0..self.cursors.len()).cycle() {
            let Some(id) = self.seek(cursor, self.max_id)? else { return Ok(None) };
            let ids = part_ids_around(id);
            self.max_id = *ids.end();
            agreeing = if shared.as_ref() == Some(&ids) { agreeing + 1 } else { 1 };
            shared = Some(ids);
            if agreeing == self.cursors.len() {
                break;
            }
        }
        Ok(shared)
    }

    fn read_parts(&mut self, ids: &RangeInclusive<i64>) -> Result<()> {
        let phrases = self.cursors.len();
        for cursor in 0..phrases {
            let mut max_id = *ids.end();
            while let Some(id) = self.seek(cursor, max_id)?.filter(|id| ids.contains(id)) {
                let sql = "SELECT stream, n, first_seq, last_seq FROM search_parts WHERE id = ?";
                let part = self.readers.query_first(sql, [id], |row| {
                    Ok((stream_ulid(row.get_ref(0)?.as_str()?), row.get(1)?, row.get(2)?..=row.get(3)?))
                })?;
                if let Some((Some(ulid), n, events)) = part {
                    self.found.entry(RowKey { ulid, n }).or_insert_with(|| vec![Vec::new(); phrases])[cursor]
                        .push(events);
                }
                max_id = id - 1;
            }
        }
        Ok(())
    }

    /// Moves a cursor to its greatest id that is at most `max_id`, and returns that.
    fn seek(&mut self, cursor: usize, max_id: i64) -> Result<Option<i64>> {
        let cursor = &mut self.cursors[cursor];
        while cursor.ids.pop_front_if(|id| *id > max_id).is_some() {}
        if cursor.ids.is_empty() && cursor.has_more {
            let table = terms_table(self.log);
            let sql = format!(
                "SELECT rowid FROM {table} WHERE {table} MATCH ? AND rowid >= ? AND rowid <= ? ORDER BY rowid DESC LIMIT ?"
            );
            let values = params![cursor.expression, self.min_id, max_id, PARTS_PER_READ];
            cursor.ids = self.readers.query_all(&sql, values, |row| row.get(0))?.into();
            cursor.has_more = cursor.ids.len() == PARTS_PER_READ as usize;
        }
        Ok(cursor.ids.front().copied())
    }
}
