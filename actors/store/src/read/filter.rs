//! Building the listings whose conditions depend on a request.

use std::{error::Error, str::FromStr};

use rusqlite::{params_from_iter, types::Value};
use ulid::Ulid;
use wardroom_core::{Log, Result, search::RowKey};
use wardroom_schema::Timestamp;

use super::pool::Readers;
use crate::sql::{events_table, listing_table, parse_column};

/// How much older the time in a stream's id is taken to be, at most, than its first event.
const MAX_ID_LEAD_MILLIS: i64 = 5000;

/// The part of a listing that a page is taken from.
#[derive(Clone, Copy, Default)]
pub struct RowRange {
    pub below: Option<RowKey>,
    /// The bounds on the time of a stream's first event. `until` is exclusive.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl RowRange {
    pub(super) fn least_ulid(&self) -> Option<Ulid> {
        self.since.map(|since| first_ulid_at(since.0.saturating_sub(MAX_ID_LEAD_MILLIS)))
    }

    pub(super) fn greatest_ulid(&self) -> Option<Ulid> {
        self.end().map(|end| end.ulid)
    }

    /// The key that all rows of the range are less than.
    fn end(&self) -> Option<RowKey> {
        let until = self.until.map(|until| RowKey::of_stream(first_ulid_at(until.0)));
        self.below.into_iter().chain(until).min()
    }
}

fn first_ulid_at(millis: i64) -> Ulid {
    Ulid::from_parts(millis.clamp(0, (1 << Ulid::TIME_BITS) - 1) as u64, 0)
}

/// The conditions of a query, with their values bound and never spliced in.
#[derive(Default)]
pub(super) struct Filter {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Filter {
    pub fn and(&mut self, condition: &str) {
        self.sql.push_str(" AND ");
        self.sql.push_str(condition);
    }

    pub fn and_value(&mut self, condition: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.and(condition);
            self.values.push(value.to_string().into());
        }
    }

    /// Keeps the rows of `log`'s listing that are in `range`. The ids narrow it down, and the first events decide.
    pub fn and_range(&mut self, log: Log, range: &RowRange) {
        match range.end() {
            Some(end @ RowKey { n: 1.., .. }) if log == Log::Units => {
                self.and_cursor("<", Some((end.stream(log), end.n)))
            }
            Some(end @ RowKey { n: 1.., .. }) => self.and_value("stream <= ?", Some(end.stream(log))),
            end => self.and_value("stream < ?", end.map(|end| end.stream(log))),
        }
        self.and_value("stream >= ?", range.least_ulid().map(|ulid| RowKey::of_stream(ulid).stream(log)));
        for (comparison, bound) in [(">=", range.since), ("<", range.until)] {
            if let Some(Timestamp(millis)) = bound {
                let (events, listing) = (events_table(log), listing_table(log).name);
                self.and(&format!(
                    "(SELECT at FROM {events} WHERE stream = {listing}.stream AND seq = 1) {comparison} ?"
                ));
                self.values.push(millis.into());
            }
        }
    }

    /// Keeps the rows on one side of the row with this stream and number.
    pub fn and_cursor(&mut self, comparison: &str, key: Option<(impl ToString, u32)>) {
        if let Some((stream, n)) = key {
            self.and(&format!("(stream, n) {comparison} (?, ?)"));
            self.values.extend([stream.to_string().into(), n.into()]);
        }
    }
}

/// An index row's stream and number.
pub(super) fn row_key<Id>(row: &rusqlite::Row) -> rusqlite::Result<(Id, u32)>
where
    Id: FromStr<Err: Error + Send + Sync + 'static>,
{
    Ok((parse_column(row, 0)?, row.get(1)?))
}

impl Readers {
    pub(super) fn row_keys<Id>(
        &self,
        table: &str,
        mut filter: Filter,
        order: &str,
        limit: u32,
    ) -> Result<Vec<(Id, u32)>>
    where
        Id: FromStr<Err: Error + Send + Sync + 'static>,
    {
        filter.values.push(limit.into());
        let sql = format!("SELECT stream, n FROM {table} WHERE TRUE{} ORDER BY {order} LIMIT ?", filter.sql);
        self.query_all(&sql, params_from_iter(filter.values), row_key)
    }
}
