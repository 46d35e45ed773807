//! Finding work through the indexes, and the records that they hold for listings.

use rusqlite::params;
use wardroom_core::{Result, index::IndexTable};
use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, ItemId, Person, RootId,
    runtime::{EffectQuery, EffectState, Origin},
};

use super::{
    filter::{Filter, row_key},
    pool::Readers,
};
use crate::sql::parse_column;

/// The trees' indexes, and the state that workers save.
pub struct TreeStore<'a>(pub(super) &'a Readers);

impl TreeStore<'_> {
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

    /// The cards that wait on a person, or on anyone, oldest first. `approves_for` are the bots whose approver they are.
    pub fn open_cards(
        &self,
        person: Option<&Person>,
        approves_for: &[BotId],
        after: Option<CardId>,
        limit: u32,
    ) -> Result<Vec<CardId>> {
        let cursor = after.map(|card| (card.root, card.n));
        let mut own = Filter::default();
        own.and_value("person = ?", person);
        if person.is_some() {
            own.and(
                "NOT EXISTS (SELECT 1 FROM card_records record
                             WHERE record.stream = cards.stream AND record.n = cards.n AND for_approvers = 1)",
            );
        }
        own.and_cursor(">", cursor);
        let mut keys: Vec<(RootId, u32)> = self.0.row_keys("cards", own, "stream, n", limit)?;
        if !approves_for.is_empty() {
            let mut others = Filter::default();
            others.and("for_approvers = 1");
            others.and_value("bot IN (SELECT value FROM json_each(?))", Some(serde_json::json!(approves_for)));
            others.and_value("person <> ?", person);
            others.and_cursor(">", cursor);
            keys.extend(self.0.row_keys(
                "card_records CROSS JOIN cards USING (stream, n)",
                others,
                "stream, n",
                limit,
            )?);
            keys.sort();
        }
        Ok(keys.into_iter().take(limit as usize).map(|(root, n)| CardId { root, n }).collect())
    }

    /// The oldest open questions of `person`'s work that a Chief might answer, each with the bot that asks.
    pub fn questions_for_chiefs(&self, person: &Person, limit: u32) -> Result<Vec<(CardId, BotId)>> {
        let sql = "SELECT stream, n, bot FROM cards JOIN card_records USING (stream, n) \
                   WHERE person = ? AND for_chiefs = 1 ORDER BY stream, n LIMIT ?";
        self.0.query_all(sql, params![&**person, limit], |row| {
            let (root, n) = row_key(row)?;
            Ok((CardId { root, n }, row.get_ref(2)?.as_str()?.into()))
        })
    }

    /// The JSON of a root's record, a card or an effect, if `table` has it.
    pub fn record(&self, table: &IndexTable, root: RootId, n: u32) -> Result<Option<String>> {
        let sql = format!("SELECT record FROM {} WHERE stream = ? AND n = ?", table.name);
        self.0.query_first(&sql, params![root.to_string(), n], |row| row.get(0))
    }

    /// The effects of a root's own turns, oldest first.
    pub fn effects_of_root(&self, root: RootId) -> Result<Vec<EffectId>> {
        let sql = "SELECT n FROM effect_records INDEXED BY effect_records_of_roots \
                   WHERE stream = ? AND assignment = 0 ORDER BY n";
        self.0.query_all(sql, [root.to_string()], |row| Ok(EffectId { root, n: row.get(0)? }))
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

    pub fn bot_of(&self, id: AssignmentId) -> Result<Option<BotId>> {
        let sql = "SELECT bot FROM assignments WHERE stream = ? AND n = ?";
        self.0.query_first(sql, params![id.root.to_string(), id.n], |row| Ok(row.get_ref(0)?.as_str()?.into()))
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
