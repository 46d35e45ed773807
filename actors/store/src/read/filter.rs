//! Building the listings whose conditions depend on a request.

use std::{error::Error, str::FromStr};

use rusqlite::{params_from_iter, types::Value};
use wardroom_core::Result;

use super::pool::Readers;
use crate::sql::parse_column;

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
