//! Rejecting a claim on a target that another unit owns. Only the writer sees every stream's claims in one order.

use std::collections::BTreeMap;

use rusqlite::Transaction;
use wardroom_core::index::{Cell, Row, tables};
use wardroom_schema::UnitId;

use super::append::StreamExtension;
use crate::sql::conversion_error;

/// A claim's owner and target.
fn claim_of(row: &Row) -> Option<(&str, &str)> {
    if row.table.name != tables::CLAIMS.name {
        return None;
    }
    match row.cells.as_deref()? {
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
        let unchanged =
            stored.iter().filter(|(stream, n, _)| !unwritten.contains_key(&(tables::CLAIMS.name, &**stream, *n)));
        let unwritten_claims = unwritten.values().filter_map(|row| claim_of(row)).filter(|(_, other)| *other == target);
        let mut owners = unchanged.map(|(.., owner)| &**owner).chain(unwritten_claims.map(|(owner, _)| owner));
        if let Some(owner) = owners.find(|owner| *owner != claimant) {
            return owner.parse().map(Some).map_err(|error| conversion_error(2, error));
        }
    }
    Ok(None)
}
