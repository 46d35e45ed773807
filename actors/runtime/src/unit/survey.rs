//! Going through the live units, for a reload or a revocation.

use wardroom_core::Result;
use wardroom_schema::{runtime::Origin, unit::Repo};

use crate::runtime::Runtime;

impl Runtime {
    /// The origin and repository of each live unit. Like any command, this also ends a unit whose access has closed.
    pub(crate) async fn survey_units(&self) -> Result<Vec<(Origin, Repo)>> {
        let mut found = Vec::new();
        for shipment in self.store().unfinished_shipments()? {
            let read = self.on_unit(shipment.unit(0), |rules| {
                let mut live = Vec::new();
                rules.each(0..rules.draft.units.len() as u32, |rules| {
                    if rules.is_active() {
                        rules.advance();
                    }
                    // A plan's own entry has no branch, and is no unit of work.
                    if !rules.has_ended() && rules.job.branch.is_some() {
                        live.push((rules.origin.clone(), rules.order.repo.clone()));
                    }
                });
                Ok(live)
            });
            match read.await {
                Ok(live) => found.extend(live),
                Err(fault) if fault.is_passing() => return Err(fault),
                // The unit's driver reports a stream that cannot be read.
                Err(_) => {}
            }
        }
        Ok(found)
    }
}
