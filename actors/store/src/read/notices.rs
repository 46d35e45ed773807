//! Reading notices.

use rusqlite::params;
use wardroom_core::Result;
use wardroom_schema::{Person, notice::NumberedNotice};

use super::pool::Readers;
use crate::sql::conversion_error;

fn notice(row: &rusqlite::Row) -> rusqlite::Result<NumberedNotice> {
    let notice = serde_json::from_str(row.get_ref(1)?.as_str()?).map_err(|error| conversion_error(1, error))?;
    Ok(NumberedNotice { seq: row.get(0)?, notice })
}

/// The notices, and how far they have been posted.
pub struct NoticeStore<'a>(pub(super) &'a Readers);

impl NoticeStore<'_> {
    /// One person's notices, or everyone's, oldest first.
    pub fn list(&self, person: Option<&Person>, after: u64, limit: u32) -> Result<Vec<NumberedNotice>> {
        let after = i64::try_from(after).unwrap_or(i64::MAX);
        match person {
            Some(person) => {
                let sql = "SELECT seq, body FROM notices WHERE person = ? AND seq > ? ORDER BY seq LIMIT ?";
                self.0.query_all(sql, params![&**person, after, limit], notice)
            }
            None => self.0.query_all(
                "SELECT seq, body FROM notices WHERE seq > ? AND body IS NOT NULL ORDER BY seq LIMIT ?",
                [after, limit.into()],
                notice,
            ),
        }
    }

    /// The number of the last notice that the configured receiver has accepted.
    pub fn last_posted(&self) -> Result<u64> {
        Ok(self.0.query_first("SELECT seq FROM notices_posted", [], |row| row.get(0))?.unwrap_or(0))
    }
}
