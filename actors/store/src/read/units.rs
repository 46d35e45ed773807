//! Reading the units' indexes.

use rusqlite::params;
use wardroom_core::{Log, Result};
use wardroom_schema::{
    EffectId, Person, ShipmentId, Text, UnitId,
    runtime::EffectQuery,
    unit::{Repo, UnitQuery},
};

use super::{
    filter::{Filter, RowRange},
    pool::Readers,
};
use crate::sql::parse_column;

fn unit_id(row: &rusqlite::Row) -> rusqlite::Result<UnitId> {
    Ok(parse_column::<ShipmentId>(row, 0)?.unit(row.get(1)?))
}

/// Units, their claims and their effects.
pub struct UnitStore<'a>(pub(super) &'a Readers);

impl UnitStore<'_> {
    pub fn list(
        &self,
        query: &UnitQuery,
        person: Option<&Person>,
        range: &RowRange,
        limit: u32,
    ) -> Result<Vec<UnitId>> {
        let mut filter = Filter::default();
        filter.and_value("state = ?", query.state);
        filter.and_value("ending = ?", query.ending);
        filter.and_value("repo = ?", query.repo.as_ref().map(|repo| repo.to_lowercase()));
        filter.and_value("person = ?", person);
        filter.and_range(Log::Units, range);
        self.newest_row_keys("units", filter, limit)
    }

    /// The name of a unit's repository, in lower case.
    pub fn repo(&self, id: UnitId) -> Result<Option<Text>> {
        let sql = "SELECT repo FROM units WHERE stream = ? AND n = ?";
        self.0.query_first(sql, params![id.shipment().to_string(), id.n], |row| Ok(row.get_ref(0)?.as_str()?.into()))
    }

    pub fn effects(&self, query: &EffectQuery, person: Option<&Person>, limit: u32) -> Result<Vec<EffectId>> {
        let mut filter = Filter::default();
        filter.and_value("state = ?", query.state);
        filter.and_value("person = ?", person);
        filter.and_cursor("<", query.after.map(|after| (ShipmentId(after.root.0), after.n)));
        let keys = self.newest_row_keys("unit_effects", filter, limit)?.into_iter();
        Ok(keys.map(|UnitId { root, n }| EffectId { root, n }).collect())
    }

    pub fn active(&self) -> Result<Vec<UnitId>> {
        self.0.query_all("SELECT stream, n FROM units WHERE active = 1", [], unit_id)
    }

    /// A `person` of `None` matches everyone.
    pub fn unfinished_shipments(&self, person: Option<&Person>) -> Result<Vec<ShipmentId>> {
        let of_person = if person.is_some() { "AND person = ?" } else { "" };
        let sql = format!(
            "SELECT DISTINCT stream FROM units INDEXED BY units_unfinished WHERE state <> 'ended' {of_person} ORDER BY stream"
        );
        self.0.query_all(&sql, rusqlite::params_from_iter(person.map(|person| &**person)), |row| parse_column(row, 0))
    }

    /// The unit that has claimed `target`. Only for routing a request: who may write is decided when a claim is
    /// committed.
    pub fn claim_owner(&self, target: &str) -> Result<Option<UnitId>> {
        self.0.query_first("SELECT unit FROM claims WHERE target = ?", [target], |row| parse_column(row, 0))
    }

    pub fn last_of_pull(&self, repo: &Repo, pr: u64) -> Result<Option<UnitId>> {
        let sql = "SELECT stream, n FROM units WHERE repo = ? AND pr = ? AND forge = ? ORDER BY stream DESC LIMIT 1";
        self.0.query_first(sql, params![repo.name.to_lowercase(), pr, &*repo.forge], unit_id)
    }

    /// The last unit of each pull request into `base` that was open when it was last read, and each unit at work on
    /// `base` that has yet to open one.
    pub fn targeting_base(&self, repo: &Repo, base: &str) -> Result<Vec<UnitId>> {
        let sql = "SELECT max(stream) AS stream, n, open, base FROM units \
                   WHERE repo = ?1 AND pr IS NOT NULL AND forge = ?2 GROUP BY pr";
        let sql = format!(
            "SELECT stream, n FROM ({sql}) WHERE open = 1 AND base = ?3 UNION ALL \
             SELECT stream, n FROM units WHERE repo = ?1 AND pr IS NULL AND forge = ?2 AND base = ?3 AND active = 1"
        );
        self.0.query_all(&sql, params![repo.name.to_lowercase(), &*repo.forge, base], unit_id)
    }

    /// The keys of a table's rows, newest first.
    fn newest_row_keys(&self, table: &str, filter: Filter, limit: u32) -> Result<Vec<UnitId>> {
        let keys = self.0.row_keys::<ShipmentId>(table, filter, "stream DESC, n DESC", limit)?;
        Ok(keys.into_iter().map(|(shipment, n)| shipment.unit(n)).collect())
    }
}
