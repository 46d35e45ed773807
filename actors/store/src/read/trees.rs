//! Finding work through the indexes. These queries return ids; the records themselves are read from their trees.

use rusqlite::params;
use wardroom_core::Result;
use wardroom_schema::{
    AssignmentId, CardId, EffectId, ItemId, Person, RootId,
    runtime::{EffectQuery, EffectState, Origin, Outcome, RootQuery},
};

use super::{
    filter::{Filter, row_key},
    pool::Readers,
};
use crate::sql::parse_column;

/// The trees' indexes, and the state that workers save.
pub struct TreeStore<'a>(pub(super) &'a Readers);

impl TreeStore<'_> {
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
        Ok(self.0.row_keys("roots", filter, "stream DESC", limit)?.into_iter().map(|(root, _)| root).collect())
    }

    pub fn live_roots(&self) -> Result<Vec<RootId>> {
        self.0.query_all("SELECT stream FROM roots WHERE live = 1 ORDER BY stream", [], |row| parse_column(row, 0))
    }

    pub fn is_root_live(&self, root: RootId) -> Result<bool> {
        self.0.exists("SELECT 1 FROM roots WHERE stream = ? AND live = 1", [root.to_string()])
    }

    /// The effects that match `query`, newest first.
    pub fn effects(&self, query: &EffectQuery, person: Option<&Person>, limit: u32) -> Result<Vec<EffectId>> {
        let mut filter = Filter::default();
        filter.and_value("state = ?", query.state);
        filter.and_value("person = ?", person);
        filter.and_cursor("<", query.after.map(|effect| (effect.root, effect.n)));
        Ok(self
            .0
            .row_keys("effects", filter, "stream DESC, n DESC", limit)?
            .into_iter()
            .map(|(root, n)| EffectId { root, n })
            .collect())
    }

    pub fn effect_state(&self, id: EffectId) -> Result<Option<EffectState>> {
        self.0.query_first(
            "SELECT state FROM effects WHERE stream = ? AND n = ?",
            params![id.root.to_string(), id.n],
            |row| parse_column(row, 0),
        )
    }

    /// The cards that wait on a person, oldest first.
    pub fn open_cards(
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
            .0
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
            .0
            .row_keys("inbox", filter, "stream, n", limit)?
            .into_iter()
            .map(|(root, n)| ItemId { root, n })
            .collect())
    }

    /// The assignment that retries `id`, if any.
    pub fn retried_by(&self, id: AssignmentId) -> Result<Option<AssignmentId>> {
        let found =
            self.0.query_first("SELECT stream, n FROM assignments WHERE retry_of = ?", [id.to_string()], row_key)?;
        Ok(found.map(|(root, n)| AssignmentId { root, n }))
    }

    pub fn worker_state(&self, id: AssignmentId) -> Result<Option<String>> {
        self.0.query_first("SELECT state FROM worker_state WHERE assignment_id = ?", [id.to_string()], |row| row.get(0))
    }
}
