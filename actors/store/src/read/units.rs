//! Reading the units' indexes, and rejecting a claim on a target that another unit owns.

use std::collections::BTreeMap;

use rusqlite::{Transaction, params, params_from_iter};
use wardroom_core::{
    Result,
    index::{Cell, Row, tables},
};
use wardroom_schema::{
    EffectId, Person, ShipmentId, UnitId,
    runtime::EffectQuery,
    unit::{Repo, UnitQuery},
};

use super::{Store, StreamExtension, parse_column, trees::Filter};

fn unit_id(row: &rusqlite::Row) -> rusqlite::Result<UnitId> {
    Ok(parse_column::<ShipmentId>(row, 0)?.unit(row.get(1)?))
}

/// A claim's owner and target.
fn claim_of(row: &Row) -> Option<(&str, &str)> {
    match row.cells.as_deref().filter(|_| row.table.name == tables::CLAIMS.name)? {
        [Cell::Text(owner), Cell::Text(target)] => Some((owner, target)),
        _ => None,
    }
}

/// Another unit that owns something which this append claims. `unwritten` holds the batch's earlier rows.
pub(super) fn conflicting_owner(
    transaction: &Transaction,
    unwritten: &BTreeMap<(&'static str, &str, u32), &Row>,
    extension: &StreamExtension,
) -> rusqlite::Result<Option<UnitId>> {
    for (claimant, target) in extension.rows.iter().filter_map(claim_of) {
        let mut stored = transaction.prepare_cached("SELECT stream, n, unit FROM claims WHERE target = ?")?;
        let stored =
            stored.query_map([target], |row| Ok((row.get::<_, String>(0)?, row.get(1)?, row.get::<_, String>(2)?)))?;
        let stored = stored.collect::<rusqlite::Result<Vec<_>>>()?;
        let standing =
            stored.iter().filter(|(stream, n, _)| !unwritten.contains_key(&(tables::CLAIMS.name, &**stream, *n)));
        let fresh = unwritten.values().filter_map(|row| claim_of(row)).filter(|(_, other)| *other == target);
        let mut owners = standing.map(|(.., owner)| &**owner).chain(fresh.map(|(owner, _)| owner));
        if let Some(owner) = owners.find(|owner| *owner != claimant) {
            return owner.parse().map(Some).map_err(|error| super::conversion_error(2, error));
        }
    }
    Ok(None)
}

impl Store {
    /// The unit that has claimed `target`. Only for routing a request: who may write is decided when a claim is
    /// committed.
    pub fn claim_owner(&self, target: &str) -> Result<Option<UnitId>> {
        self.query_first("SELECT unit FROM claims WHERE target = ?", [target], |row| parse_column(row, 0))
    }

    pub fn contested_claims(&self) -> Result<Vec<String>> {
        self.query_all("SELECT target FROM claims GROUP BY target HAVING count(*) > 1", [], |row| row.get(0))
    }

    pub fn active_units(&self) -> Result<Vec<UnitId>> {
        self.query_all("SELECT stream, n FROM units WHERE active = 1", [], unit_id)
    }

    pub fn unfinished_shipments(&self) -> Result<Vec<ShipmentId>> {
        self.query_all("SELECT DISTINCT stream FROM units WHERE state <> 'ended'", [], |row| parse_column(row, 0))
    }

    pub fn units(&self, query: &UnitQuery, person: Option<&Person>, limit: u32) -> Result<Vec<UnitId>> {
        let mut filter = Filter::default();
        filter.and_value("state = ?", query.state);
        filter.and_value("ending = ?", query.ending);
        filter.and_value("repo = ?", query.repo.as_ref().map(|repo| repo.to_lowercase()));
        filter.and_value("person = ?", person);
        self.newest_row_keys("units", filter, query.after, limit)
    }

    pub fn unit_effects(&self, query: &EffectQuery, person: Option<&Person>, limit: u32) -> Result<Vec<EffectId>> {
        let mut filter = Filter::default();
        filter.and_value("state = ?", query.state);
        filter.and_value("person = ?", person);
        let after = query.after.map(|EffectId { root, n }| UnitId { root, n });
        let places = self.newest_row_keys("unit_effects", filter, after, limit)?.into_iter();
        Ok(places.map(|UnitId { root, n }| EffectId { root, n }).collect())
    }

    /// The keys of a table's rows, newest first.
    fn newest_row_keys(
        &self,
        table: &str,
        mut filter: Filter,
        after: Option<UnitId>,
        limit: u32,
    ) -> Result<Vec<UnitId>> {
        if let Some(after) = after {
            filter.sql += " AND (stream, n) < (?, ?)";
            filter.values.extend([after.shipment().to_string().into(), after.n.into()]);
        }
        filter.values.push(limit.into());
        let sql =
            format!("SELECT stream, n FROM {table} WHERE TRUE{} ORDER BY stream DESC, n DESC LIMIT ?", filter.sql);
        self.query_all(&sql, params_from_iter(filter.values), unit_id)
    }

    pub fn last_unit_of(&self, repo: &Repo, pr: u64) -> Result<Option<UnitId>> {
        let sql = "SELECT stream, n FROM units WHERE repo = ? AND pr = ? AND forge = ? ORDER BY stream DESC LIMIT 1";
        self.query_first(sql, params![repo.name.to_lowercase(), pr, &*repo.forge], unit_id)
    }

    /// The last unit of each pull request into `base` that was open when it was last read.
    pub fn units_targeting_base(&self, repo: &Repo, base: &str) -> Result<Vec<UnitId>> {
        let sql =
            "SELECT max(stream), n, open, base FROM units WHERE repo = ? AND pr IS NOT NULL AND forge = ? GROUP BY pr";
        let sql = format!("SELECT * FROM ({sql}) WHERE open = 1 AND base = ?");
        self.query_all(&sql, params![repo.name.to_lowercase(), &*repo.forge, base], unit_id)
    }
}
