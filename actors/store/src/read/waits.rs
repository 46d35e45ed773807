//! Reading the open waits.

use rusqlite::params;
use wardroom_core::{Result, index::OpenWait};
use wardroom_schema::{Person, ThreadId, Timestamp, WaitId};

use super::pool::Readers;
use crate::sql::parse_column;

/// Which open waits to find.
pub enum WaitFilter<'a> {
    Thread(ThreadId),
    /// A `person` of `None` matches everyone, and an `outsider` of `None` every audience.
    Signal {
        name: &'a str,
        person: Option<&'a str>,
        outsider: Option<&'a str>,
    },
}

fn wait_id(row: &rusqlite::Row) -> rusqlite::Result<WaitId> {
    Ok(WaitId { root: parse_column(row, 0)?, n: row.get(1)? })
}

/// The waits that are open.
pub struct WaitStore<'a>(pub(super) &'a Readers);

impl WaitStore<'_> {
    pub fn all_open(&self) -> Result<Vec<OpenWait>> {
        self.0.query_all("SELECT stream, n, idle, deadline FROM waits ORDER BY stream, n", [], |row| {
            let idle = row.get::<_, Option<String>>(2)?.map(Into::into);
            Ok(OpenWait { id: wait_id(row)?, idle, deadline: Timestamp(row.get(3)?) })
        })
    }

    pub fn find(&self, filter: WaitFilter) -> Result<Vec<WaitId>> {
        match filter {
            WaitFilter::Thread(thread) => {
                let sql = "SELECT stream, n FROM waits WHERE thread_id = ? ORDER BY stream, n";
                self.0.query_all(sql, [thread.to_string()], wait_id)
            }
            WaitFilter::Signal { name, person, outsider } => {
                // A condition that may match everyone could not use the index.
                let of_person = if person.is_some() { "person = ?2" } else { "?2 IS NULL" };
                let sql = &format!(
                    "SELECT stream, n FROM waits WHERE signal = ?1 AND {of_person}
                     AND (?3 IS NULL OR outsider = ?3) ORDER BY stream, n"
                );
                self.0.query_all(sql, params![name, person, outsider], wait_id)
            }
        }
    }

    /// How many waits one audience has open.
    pub fn count(&self, person: &Person, outsider: &str) -> Result<usize> {
        let sql = "SELECT count(*) FROM waits WHERE person = ? AND outsider = ?";
        Ok(self.0.query_first(sql, [person, outsider], |row| row.get(0))?.unwrap_or(0))
    }
}
