//! Reading threads. A thread has no stream of its own, so all but its memory comes from the indexes.

use rusqlite::{params, params_from_iter};
use wardroom_core::{Result, thread::ThreadFacts};
use wardroom_schema::{
    AssignmentId, BotId, Person, RootId, Text, ThreadId, Timestamp,
    body::from_stored_json,
    runtime::{Origin, StepRecord, ThreadCursor, ThreadListQuery},
};

use super::{filter::Filter, pool::Readers};
use crate::sql::parse_column;

/// One of a person's own conversations.
#[derive(Clone)]
pub struct Conversation {
    pub place: ThreadCursor,
    pub bot: BotId,
    pub name: Option<Text>,
    /// The oldest of its trees that is still stored.
    pub first_root: RootId,
}

/// Threads, their assignments and their memory.
pub struct ThreadStore<'a>(pub(super) &'a Readers);

impl ThreadStore<'_> {
    pub fn facts(&self, id: ThreadId) -> Result<Option<ThreadFacts>> {
        let sql = "SELECT bot, thread_kind, person, outsider, sender FROM assignments WHERE thread_id = ? ORDER BY created_at LIMIT 1";
        self.0.query_first(sql, [id.to_string()], |row| {
            Ok(ThreadFacts {
                id,
                bot: row.get::<_, String>(0)?.into(),
                kind: parse_column(row, 1)?,
                person: row.get::<_, String>(2)?.into(),
                outsider: row.get(3)?,
                opener: row.get::<_, Option<String>>(4)?.map(Into::into),
            })
        })
    }

    /// A thread's assignments, newest first.
    pub fn assignments(&self, id: ThreadId, before: Option<AssignmentId>, limit: u32) -> Result<Vec<AssignmentId>> {
        let mut filter = Filter::default();
        filter.and_value("thread_id = ?", Some(id));
        if let Some(AssignmentId { root, n }) = before {
            filter.and(
                "(created_at, stream, n) < (SELECT created_at, stream, n FROM assignments WHERE stream = ? AND n = ?)",
            );
            filter.values.extend([root.to_string().into(), n.into()]);
        }
        let keys = self.0.row_keys("assignments", filter, "created_at DESC, stream DESC, n DESC", limit)?;
        Ok(keys.into_iter().map(|(root, n)| AssignmentId { root, n }).collect())
    }

    /// A person's own conversations, the one with the latest activity first.
    pub fn conversations(&self, person: &Person, query: &ThreadListQuery, limit: u32) -> Result<Vec<Conversation>> {
        let mut filter = Filter::default();
        filter.and_value("person = ?", Some(person));
        filter.and_value("bot = ?", query.bot.as_ref());
        if let Some(ThreadCursor { updated_at, id }) = query.after {
            filter.and("(updated_at, thread_id) < (?, ?)");
            filter.values.extend([updated_at.0.into(), id.to_string().into()]);
        }
        filter.values.push(limit.into());
        let sql = format!(
            "SELECT thread_id, updated_at, bot, name,
                    (SELECT min(stream) FROM conversation_roots WHERE thread_id = conversations.thread_id)
             FROM conversations WHERE TRUE{} ORDER BY updated_at DESC, thread_id DESC LIMIT ?",
            filter.sql
        );
        self.0.query_all(&sql, params_from_iter(filter.values), |row| {
            Ok(Conversation {
                place: ThreadCursor { id: parse_column(row, 0)?, updated_at: Timestamp(row.get(1)?) },
                bot: row.get::<_, String>(2)?.into(),
                name: row.get::<_, Option<String>>(3)?.map(Into::into),
                first_root: parse_column(row, 4)?,
            })
        })
    }

    /// A thread is closed until more work is sent to it.
    pub fn is_closed(&self, id: ThreadId) -> Result<bool> {
        let sql = "SELECT 1 FROM closed_threads WHERE thread_id = ?1 AND at >= (SELECT max(created_at) FROM assignments WHERE thread_id = ?1)";
        self.0.exists(sql, [id.to_string()])
    }

    /// The threads to which a bot has sent work for this audience.
    pub fn messaged_by(
        &self,
        sender: &BotId,
        origin: &Origin,
        after: Option<ThreadId>,
        limit: u32,
    ) -> Result<Vec<ThreadId>> {
        let sql = "SELECT DISTINCT thread_id FROM assignments WHERE sender = ? AND person = ? AND outsider = ? AND thread_id < ?
                   ORDER BY thread_id DESC LIMIT ?";
        let after = after.map_or_else(|| "~".into(), |thread| thread.to_string());
        self.0.query_all(sql, params![&**sender, &*origin.person, origin.outsider(), after, limit], |row| {
            parse_column(row, 0)
        })
    }

    /// Up to `limit` of a thread's steps that lie before a position, latest first. An unreadable row is left out.
    pub fn steps_before(&self, id: ThreadId, position: u64, limit: u32) -> Result<Vec<StepRecord>> {
        let sql = "SELECT record FROM thread_steps WHERE thread_id = ? AND position < ? ORDER BY position DESC LIMIT ?";
        let read = |row: &rusqlite::Row| Ok(from_stored_json(row.get_ref(0)?.as_str()?).ok());
        Ok(self.0.query_all(sql, params![id.to_string(), position, limit], read)?.into_iter().flatten().collect())
    }

    /// The memory entries that an engine has stored for a thread, in order.
    pub fn memory(&self, id: ThreadId) -> Result<Vec<(u64, String)>> {
        let sql = "SELECT n, body FROM thread_memory WHERE thread_id = ? ORDER BY n";
        self.0.query_all(sql, [id.to_string()], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
