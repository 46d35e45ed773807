//! Reading notices.

use rusqlite::params;
use wardroom_core::Result;
use wardroom_schema::{BotId, Person, notice::NumberedNotice};

use super::pool::Readers;
use crate::sql::conversion_error;

/// The expression in the condition of the index `notices_for_approvers`.
const APPROVERS_OF: &str = "CASE WHEN json_valid(body) THEN json_extract(body, '$.approvers_of') END";

fn notice(row: &rusqlite::Row) -> rusqlite::Result<NumberedNotice> {
    let notice = serde_json::from_str(row.get_ref(1)?.as_str()?).map_err(|error| conversion_error(1, error))?;
    Ok(NumberedNotice { seq: row.get(0)?, notice })
}

/// The notices, and how far they have been posted.
pub struct NoticeStore<'a>(pub(super) &'a Readers);

impl NoticeStore<'_> {
    /// One person's notices, or everyone's, oldest first. `approves_for` are the bots whose approver they are.
    pub fn list(
        &self,
        person: Option<&Person>,
        approves_for: &[BotId],
        after: u64,
        limit: u32,
    ) -> Result<Vec<NumberedNotice>> {
        let after = i64::try_from(after).unwrap_or(i64::MAX);
        match person {
            Some(person) => {
                // One statement reads both kinds at one moment, so that the cursor passes neither.
                let sql = format!(
                    "SELECT seq, body FROM notices WHERE person = ?1 AND seq > ?2 AND {APPROVERS_OF} IS NULL
                     UNION ALL SELECT seq, body FROM notices INDEXED BY notices_for_approvers
                     WHERE ?4 <> '[]' AND {APPROVERS_OF} IS NOT NULL AND seq > ?2 AND person <> ?1
                         AND {APPROVERS_OF} IN (SELECT value FROM json_each(?4))
                     ORDER BY seq LIMIT ?3"
                );
                let bots = serde_json::json!(approves_for).to_string();
                self.0.query_all(&sql, params![&**person, after, limit, bots], notice)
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
