//! Reading open waits, routines' cursors and runs, and notices.

use rusqlite::params;
use wardroom_core::{Result, index::OpenWait, write::RoutineCursor};
use wardroom_schema::{Person, RootId, Text, ThreadId, Timestamp, WaitId, notice::NumberedNotice, routine::RoutineRun};

use super::{Store, conversion_error, parse_column};

fn wait_id(row: &rusqlite::Row) -> rusqlite::Result<WaitId> {
    Ok(WaitId { root: parse_column(row, 0)?, n: row.get(1)? })
}

fn root(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Option<RootId>> {
    row.get_ref(column)?.as_str_or_null()?.map(|_| parse_column(row, column)).transpose()
}

fn notice(row: &rusqlite::Row) -> rusqlite::Result<NumberedNotice> {
    let notice = serde_json::from_str(row.get_ref(1)?.as_str()?).map_err(|error| conversion_error(1, error))?;
    Ok(NumberedNotice { seq: row.get(0)?, notice })
}

impl Store {
    pub fn open_waits(&self) -> Result<Vec<OpenWait>> {
        self.query_all("SELECT stream, n, idle, deadline FROM waits ORDER BY stream, n", [], |row| {
            let idle = row.get::<_, Option<String>>(2)?.map(Into::into);
            Ok(OpenWait { id: wait_id(row)?, idle, deadline: Timestamp(row.get(3)?) })
        })
    }

    pub fn waits_in(&self, thread: ThreadId) -> Result<Vec<WaitId>> {
        self.query_all(
            "SELECT stream, n FROM waits WHERE thread_id = ? ORDER BY stream, n",
            [thread.to_string()],
            wait_id,
        )
    }

    pub fn count_waits(&self, person: &Person, outsider: &str) -> Result<usize> {
        let sql = "SELECT count(*) FROM waits WHERE person = ? AND outsider = ?";
        Ok(self.query_first(sql, [person, outsider], |row| row.get(0))?.unwrap_or(0))
    }

    /// The open waits on a signal. A `person` of `None` matches everyone, and an `outsider` of `None` every audience.
    pub fn waits_on_signal(&self, name: &str, person: Option<&str>, outsider: Option<&str>) -> Result<Vec<WaitId>> {
        let sql = "SELECT stream, n FROM waits WHERE signal = ?1 AND (?2 IS NULL OR person = ?2)
                   AND (?3 IS NULL OR outsider = ?3) ORDER BY stream, n";
        self.query_all(sql, params![name, person, outsider], wait_id)
    }

    pub fn is_root_live(&self, root: RootId) -> Result<bool> {
        // A damaged tree never ends, and must not keep its routine from running again.
        if self.is_damaged(&root.to_string()) {
            return Ok(false);
        }
        Ok(self
            .query_first("SELECT 1 FROM roots WHERE stream = ? AND live = 1", [root.to_string()], |_| Ok(()))?
            .is_some())
    }

    pub fn routine_cursors(&self) -> Result<Vec<(Text, RoutineCursor)>> {
        self.query_all("SELECT name, schedule, through, last_root, runs FROM routines ORDER BY name", [], |row| {
            let (schedule, through) = (row.get(1)?, Timestamp(row.get(2)?));
            let place = RoutineCursor { schedule, through, last_root: root(row, 3)?, runs: row.get(4)? };
            Ok((row.get::<_, String>(0)?.into(), place))
        })
    }

    /// A routine's runs with their numbers, newest first.
    pub fn routine_runs(&self, name: &str, before: Option<u64>, limit: u32) -> Result<Vec<(u64, RoutineRun)>> {
        let sql = "SELECT n, due, first_due, at, state, root FROM routine_runs WHERE name = ? AND n < ?
                   ORDER BY n DESC LIMIT ?";
        let before = before.and_then(|before| i64::try_from(before).ok()).unwrap_or(i64::MAX);
        self.query_all(sql, params![name, before, limit], |row| {
            let (due, first_due, at) = (Timestamp(row.get(1)?), Timestamp(row.get(2)?), Timestamp(row.get(3)?));
            Ok((row.get(0)?, RoutineRun { due, first_due, at, state: parse_column(row, 4)?, root_id: root(row, 5)? }))
        })
    }

    /// The runs that name a root which is not in the logs.
    pub fn runs_with_missing_root(&self) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT name, n FROM routine_runs WHERE root IS NOT NULL AND root NOT IN (SELECT id FROM streams)";
        self.query_all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// One person's notices, or everyone's, oldest first.
    pub fn notices(&self, person: Option<&Person>, after: u64, limit: u32) -> Result<Vec<NumberedNotice>> {
        let after = i64::try_from(after).unwrap_or(i64::MAX);
        match person {
            Some(person) => {
                let sql = "SELECT seq, body FROM notices WHERE person = ? AND seq > ? ORDER BY seq LIMIT ?";
                self.query_all(sql, params![&**person, after, limit], notice)
            }
            None => self.query_all(
                "SELECT seq, body FROM notices WHERE seq > ? AND body IS NOT NULL ORDER BY seq LIMIT ?",
                [after, limit.into()],
                notice,
            ),
        }
    }

    /// Notices as they are stored: number, person and, unless its stream has gone, body.
    pub fn stored_notices(&self, after: u64, limit: u32) -> Result<Vec<(u64, String, Option<String>)>> {
        let sql = "SELECT seq, person, body FROM notices WHERE seq > ? ORDER BY seq LIMIT ?";
        self.query_all(sql, params![after, limit], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }

    /// The number of the last notice that the configured receiver has accepted.
    pub fn last_posted_notice(&self) -> Result<u64> {
        Ok(self.query_first("SELECT seq FROM notices_posted", [], |row| row.get(0))?.unwrap_or(0))
    }
}
