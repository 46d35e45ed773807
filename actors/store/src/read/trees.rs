//! Finding work through the indexes. These queries return ids; the records themselves are read from their trees.

use rusqlite::{params, params_from_iter, types::Value};
use wardroom_core::{Result, thread::ThreadFacts};
use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, ItemId, Person, RootId, ThreadId,
    runtime::{EffectQuery, EffectState, Origin, Outcome, RootQuery},
};

use super::{Store, parse_column};

/// The conditions of a query, with their values bound and never spliced in.
#[derive(Default)]
pub(super) struct Filter {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Filter {
    fn and(&mut self, condition: &str) {
        self.sql.push_str(" AND ");
        self.sql.push_str(condition);
    }

    pub fn and_value(&mut self, condition: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.and(condition);
            self.values.push(value.to_string().into());
        }
    }

    fn and_cursor(&mut self, comparison: &str, place: Option<(RootId, u32)>) {
        if let Some((root, n)) = place {
            self.and(&format!("(stream, n) {comparison} (?, ?)"));
            self.values.extend([root.to_string().into(), n.into()]);
        }
    }
}

fn row_key(row: &rusqlite::Row) -> rusqlite::Result<(RootId, u32)> {
    Ok((parse_column(row, 0)?, row.get(1)?))
}

impl Store {
    fn row_keys(&self, table: &str, mut filter: Filter, order: &str, limit: u32) -> Result<Vec<(RootId, u32)>> {
        filter.values.push(limit.into());
        let sql = format!("SELECT stream, n FROM {table} WHERE TRUE{} ORDER BY {order} LIMIT ?", filter.sql);
        self.query_all(&sql, params_from_iter(filter.values), row_key)
    }

    /// The roots that match `query`, newest first.
    pub fn roots(&self, query: &RootQuery, limit: u32) -> Result<Vec<RootId>> {
        let mut filter = Filter::default();
        filter.and_value("status = ?", query.status);
        filter.and_value("outcome = ?", query.outcome);
        filter.and_value("bot = ?", query.bot.as_ref());
        filter.and_value("person = ?", query.person.as_ref());
        filter.and_value("stream < ?", query.after);
        filter.and_value("stream IN (SELECT stream FROM assignments WHERE thread_id = ? AND n = 0)", query.thread);
        // The partial indexes are used only by a query that spells out their conditions.
        if query.live == Some(true) || query.status.is_some_and(|status| !status.is_terminal()) {
            filter.and("live = 1");
        }
        if query.live == Some(false) {
            filter.and("live = 0");
        }
        match query.held {
            Some(true) => filter.and("stream IN (SELECT stream FROM held_roots)"),
            Some(false) => filter.and("stream NOT IN (SELECT stream FROM held_roots)"),
            None => {}
        }
        let done = Outcome::Done;
        if query.outcome.is_some_and(|outcome| outcome != done)
            || query.status.is_some_and(|status| status.is_terminal() && status != done.status())
        {
            filter.and("outcome <> 'done'");
        }
        Ok(self.row_keys("roots", filter, "stream DESC", limit)?.into_iter().map(|(root, _)| root).collect())
    }

    pub fn live_roots(&self) -> Result<Vec<RootId>> {
        self.query_all("SELECT stream FROM roots WHERE live = 1 ORDER BY stream", [], |row| parse_column(row, 0))
    }

    /// The effects that match `query`, newest first.
    pub fn effects(&self, query: &EffectQuery, person: Option<&Person>, limit: u32) -> Result<Vec<EffectId>> {
        let mut filter = Filter::default();
        filter.and_value("state = ?", query.state);
        filter.and_value("person = ?", person);
        filter.and_cursor("<", query.after.map(|effect| (effect.root, effect.n)));
        Ok(self
            .row_keys("effects", filter, "stream DESC, n DESC", limit)?
            .into_iter()
            .map(|(root, n)| EffectId { root, n })
            .collect())
    }

    pub fn effect_state(&self, id: EffectId) -> Result<Option<EffectState>> {
        self.query_first(
            "SELECT state FROM effects WHERE stream = ? AND n = ?",
            params![id.root.to_string(), id.n],
            |row| parse_column(row, 0),
        )
    }

    /// The cards that wait on a person, oldest first.
    pub fn open_card_ids(
        &self,
        person: Option<&Person>,
        for_chiefs: bool,
        after: Option<CardId>,
        limit: u32,
    ) -> Result<Vec<CardId>> {
        let mut filter = Filter::default();
        filter.and_value("person = ?", person);
        filter.and_cursor(">", after.map(|card| (card.root, card.n)));
        if for_chiefs {
            filter.and("for_chiefs = 1");
        }
        Ok(self
            .row_keys("cards", filter, "stream, n", limit)?
            .into_iter()
            .map(|(root, n)| CardId { root, n })
            .collect())
    }

    /// An external runtime's unacknowledged items, oldest first.
    pub fn inbox(&self, reader: &Origin, limit: u32) -> Result<Vec<ItemId>> {
        let mut filter = Filter::default();
        filter.and_value("person = ?", Some(&reader.person));
        filter.and_value("outsider = ?", Some(reader.outsider()));
        Ok(self
            .row_keys("inbox", filter, "stream, n", limit)?
            .into_iter()
            .map(|(root, n)| ItemId { root, n })
            .collect())
    }

    /// The assignment that retries `id`, if any.
    pub fn retried_by(&self, id: AssignmentId) -> Result<Option<AssignmentId>> {
        let found =
            self.query_first("SELECT stream, n FROM assignments WHERE retry_of = ?", [id.to_string()], row_key)?;
        Ok(found.map(|(root, n)| AssignmentId { root, n }))
    }

    pub fn thread(&self, id: ThreadId) -> Result<Option<ThreadFacts>> {
        let sql = "SELECT bot, thread_kind, person, outsider, sender FROM assignments WHERE thread_id = ? ORDER BY created_at LIMIT 1";
        self.query_first(sql, [id.to_string()], |row| {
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
    pub fn thread_assignments(
        &self,
        id: ThreadId,
        before: Option<AssignmentId>,
        limit: u32,
    ) -> Result<Vec<AssignmentId>> {
        let mut filter = Filter::default();
        filter.and_value("thread_id = ?", Some(id));
        if let Some(AssignmentId { root, n }) = before {
            filter.and(
                "(created_at, stream, n) < (SELECT created_at, stream, n FROM assignments WHERE stream = ? AND n = ?)",
            );
            filter.values.extend([root.to_string().into(), n.into()]);
        }
        let places = self.row_keys("assignments", filter, "created_at DESC, stream DESC, n DESC", limit)?;
        Ok(places.into_iter().map(|(root, n)| AssignmentId { root, n }).collect())
    }

    /// A thread is closed until more work is sent to it.
    pub fn thread_is_closed(&self, id: ThreadId) -> Result<bool> {
        let sql = "SELECT 1 FROM closed_threads WHERE thread_id = ?1 AND at >= (SELECT max(created_at) FROM assignments WHERE thread_id = ?1)";
        Ok(self.query_first(sql, [id.to_string()], |_| Ok(()))?.is_some())
    }

    /// The threads to which a bot has sent work for this audience.
    pub fn threads_messaged_by(
        &self,
        sender: &BotId,
        origin: &Origin,
        after: Option<ThreadId>,
        limit: u32,
    ) -> Result<Vec<ThreadId>> {
        let sql = "SELECT DISTINCT thread_id FROM assignments WHERE sender = ? AND person = ? AND outsider = ? AND thread_id < ?
                   ORDER BY thread_id DESC LIMIT ?";
        let after = after.map_or_else(|| "~".into(), |thread| thread.to_string());
        self.query_all(sql, params![&**sender, &*origin.person, origin.outsider(), after, limit], |row| {
            parse_column(row, 0)
        })
    }

    /// The memory entries that an engine has stored for a thread, in order.
    pub fn thread_memory(&self, id: ThreadId) -> Result<Vec<(u64, String)>> {
        let sql = "SELECT n, body FROM thread_memory WHERE thread_id = ? ORDER BY n";
        self.query_all(sql, [id.to_string()], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn worker_state(&self, id: AssignmentId) -> Result<Option<String>> {
        self.query_first("SELECT state FROM worker_state WHERE assignment_id = ?", [id.to_string()], |row| row.get(0))
    }
}
