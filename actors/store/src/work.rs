//! Finding work through the indexes. These queries return ids; the records themselves are read from their trees.

use rusqlite::{params, params_from_iter, types::Value};
use wardroom_core::{Result, thread::ThreadFacts};
use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, ItemId, Person, RootId, ThreadId,
    runtime::{EffectQuery, EffectState, Origin, Outcome, RootQuery},
};

use super::{Store, parsed};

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

    pub fn with(&mut self, condition: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.and(condition);
            self.values.push(value.to_string().into());
        }
    }

    fn past(&mut self, comparison: &str, place: Option<(RootId, u32)>) {
        if let Some((root, n)) = place {
            self.and(&format!("(stream, n) {comparison} (?, ?)"));
            self.values.extend([root.to_string().into(), n.into()]);
        }
    }
}

fn place(row: &rusqlite::Row) -> rusqlite::Result<(RootId, u32)> {
    Ok((parsed(row, 0)?, row.get(1)?))
}

impl Store {
    fn places(&self, table: &str, mut filter: Filter, order: &str, limit: u32) -> Result<Vec<(RootId, u32)>> {
        filter.values.push(limit.into());
        let sql = format!("SELECT stream, n FROM {table} WHERE TRUE{} ORDER BY {order} LIMIT ?", filter.sql);
        self.all(&sql, params_from_iter(filter.values), place)
    }

    /// The roots that match `query`, newest first.
    pub fn roots(&self, query: &RootQuery, limit: u32) -> Result<Vec<RootId>> {
        let mut filter = Filter::default();
        filter.with("status = ?", query.status);
        filter.with("outcome = ?", query.outcome);
        filter.with("bot = ?", query.bot.as_ref());
        filter.with("person = ?", query.person.as_ref());
        filter.with("stream < ?", query.after);
        filter.with("stream IN (SELECT stream FROM assignments WHERE thread_id = ? AND n = 0)", query.thread);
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
        Ok(self.places("roots", filter, "stream DESC", limit)?.into_iter().map(|(root, _)| root).collect())
    }

    pub fn live_roots(&self) -> Result<Vec<RootId>> {
        self.all("SELECT stream FROM roots WHERE live = 1 ORDER BY stream", [], |row| parsed(row, 0))
    }

    /// The effects that match `query`, newest first.
    pub fn effects(&self, query: &EffectQuery, person: Option<&Person>, limit: u32) -> Result<Vec<EffectId>> {
        let mut filter = Filter::default();
        filter.with("state = ?", query.state);
        filter.with("person = ?", person);
        filter.past("<", query.after.map(|effect| (effect.root, effect.n)));
        Ok(self
            .places("effects", filter, "stream DESC, n DESC", limit)?
            .into_iter()
            .map(|(root, n)| EffectId { root, n })
            .collect())
    }

    pub fn effect_state(&self, id: EffectId) -> Result<Option<EffectState>> {
        self.first("SELECT state FROM effects WHERE stream = ? AND n = ?", params![id.root.to_string(), id.n], |row| {
            parsed(row, 0)
        })
    }

    /// The cards that wait on a person, oldest first.
    pub fn cards(
        &self,
        person: Option<&Person>,
        for_chiefs: bool,
        after: Option<CardId>,
        limit: u32,
    ) -> Result<Vec<CardId>> {
        let mut filter = Filter::default();
        filter.with("person = ?", person);
        filter.past(">", after.map(|card| (card.root, card.n)));
        if for_chiefs {
            filter.and("for_chiefs = 1");
        }
        Ok(self.places("cards", filter, "stream, n", limit)?.into_iter().map(|(root, n)| CardId { root, n }).collect())
    }

    /// An external runtime's unacknowledged items, oldest first.
    pub fn inbox(&self, reader: &Origin, limit: u32) -> Result<Vec<ItemId>> {
        let mut filter = Filter::default();
        filter.with("person = ?", Some(&reader.person));
        filter.with("outsider = ?", Some(reader.outsider()));
        Ok(self.places("inbox", filter, "stream, n", limit)?.into_iter().map(|(root, n)| ItemId { root, n }).collect())
    }

    /// The assignment that retries `id`, if any.
    pub fn retried_by(&self, id: AssignmentId) -> Result<Option<AssignmentId>> {
        let found = self.first("SELECT stream, n FROM assignments WHERE retry_of = ?", [id.to_string()], place)?;
        Ok(found.map(|(root, n)| AssignmentId { root, n }))
    }

    pub fn thread(&self, id: ThreadId) -> Result<Option<ThreadFacts>> {
        let sql = "SELECT bot, thread_kind, person, outsider, sender FROM assignments WHERE thread_id = ? ORDER BY created_at LIMIT 1";
        self.first(sql, [id.to_string()], |row| {
            Ok(ThreadFacts {
                id,
                bot: row.get::<_, String>(0)?.into(),
                kind: parsed(row, 1)?,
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
        filter.with("thread_id = ?", Some(id));
        if let Some(AssignmentId { root, n }) = before {
            filter.and(
                "(created_at, stream, n) < (SELECT created_at, stream, n FROM assignments WHERE stream = ? AND n = ?)",
            );
            filter.values.extend([root.to_string().into(), n.into()]);
        }
        let places = self.places("assignments", filter, "created_at DESC, stream DESC, n DESC", limit)?;
        Ok(places.into_iter().map(|(root, n)| AssignmentId { root, n }).collect())
    }

    /// A thread is closed until more work is sent to it.
    pub fn thread_is_closed(&self, id: ThreadId) -> Result<bool> {
        let sql = "SELECT 1 FROM closed_threads WHERE thread_id = ?1 AND at >= (SELECT max(created_at) FROM assignments WHERE thread_id = ?1)";
        Ok(self.first(sql, [id.to_string()], |_| Ok(()))?.is_some())
    }

    /// The threads to which a bot has sent work for this audience.
    pub fn threads_reached(
        &self,
        sender: &BotId,
        origin: &Origin,
        after: Option<ThreadId>,
        limit: u32,
    ) -> Result<Vec<ThreadId>> {
        let sql = "SELECT DISTINCT thread_id FROM assignments WHERE sender = ? AND person = ? AND outsider = ? AND thread_id < ?
                   ORDER BY thread_id DESC LIMIT ?";
        let after = after.map_or_else(|| "~".into(), |thread| thread.to_string());
        self.all(sql, params![&**sender, &*origin.person, origin.outsider(), after, limit], |row| parsed(row, 0))
    }

    /// The memory entries that an engine has stored for a thread, in order.
    pub fn memory(&self, id: ThreadId) -> Result<Vec<(u64, String)>> {
        let sql = "SELECT n, body FROM thread_memory WHERE thread_id = ? ORDER BY n";
        self.all(sql, [id.to_string()], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn worker_state(&self, id: AssignmentId) -> Result<Option<String>> {
        self.first("SELECT state FROM worker_state WHERE assignment_id = ?", [id.to_string()], |row| row.get(0))
    }
}
