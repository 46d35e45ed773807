//! Reading routines' cursors and runs.

use rusqlite::params;
use wardroom_core::{Result, write::RoutineCursor};
use wardroom_schema::{RootId, Text, Timestamp, routine::RoutineRun};

use super::pool::Readers;
use crate::sql::parse_column;

fn root(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Option<RootId>> {
    row.get_ref(column)?.as_str_or_null()?.map(|_| parse_column(row, column)).transpose()
}

/// How far each routine has come, and its latest runs.
pub struct RoutineStore<'a>(pub(super) &'a Readers);

impl RoutineStore<'_> {
    pub fn cursors(&self) -> Result<Vec<(Text, RoutineCursor)>> {
        self.0.query_all("SELECT name, schedule, through, last_root, runs FROM routines ORDER BY name", [], |row| {
            let schedule = row.get(1)?;
            let through = Timestamp(row.get(2)?);
            let cursor = RoutineCursor { schedule, through, last_root: root(row, 3)?, runs: row.get(4)? };
            Ok((row.get::<_, String>(0)?.into(), cursor))
        })
    }

    /// A routine's runs with their numbers, newest first.
    pub fn runs(&self, name: &str, before: Option<u64>, limit: u32) -> Result<Vec<(u64, RoutineRun)>> {
        let sql = "SELECT n, due, first_due, at, state, root FROM routine_runs WHERE name = ? AND n < ?
                   ORDER BY n DESC LIMIT ?";
        let before = before.and_then(|before| i64::try_from(before).ok()).unwrap_or(i64::MAX);
        self.0.query_all(sql, params![name, before, limit], |row| {
            let (due, first_due, at) = (Timestamp(row.get(1)?), Timestamp(row.get(2)?), Timestamp(row.get(3)?));
            Ok((row.get(0)?, RoutineRun { due, first_due, at, state: parse_column(row, 4)?, root_id: root(row, 5)? }))
        })
    }
}
