//! Going through the live units, for a reload or a revocation.

use wardroom_core::Result;
use wardroom_schema::{runtime::Origin, unit::Repo};

use super::UnitRegistry;

impl UnitRegistry {
    /// The origin and repository of each live unit. Like any command, this also ends a unit whose access has closed.
    pub(crate) async fn survey(&self) -> Result<Vec<(Origin, Repo)>> {
        let mut found = Vec::new();
        for shipment in self.context.store().unfinished_shipments()? {
            let read = self.on_unit(shipment.unit(0), |tx| {
                let mut live = Vec::new();
                tx.for_each_unit(0..tx.draft.units.len() as u32, |tx| {
                    if tx.is_active() {
                        tx.advance();
                    }
                    // A plan's own entry has no branch, and is no unit of work.
                    if !tx.has_ended() && tx.job.branch.is_some() {
                        live.push((tx.origin.clone(), tx.order.repo.clone()));
                    }
                });
                Ok(live)
            });
            match read.await {
                Ok(live) => found.extend(live),
                Err(fault) if fault.is_retryable() => return Err(fault),
                // The unit's driver reports a stream that cannot be read.
                Err(_) => {}
            }
        }
        Ok(found)
    }
}
