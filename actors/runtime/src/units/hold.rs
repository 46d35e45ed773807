//! Holding the units of a restored backup, and releasing them.

use wardroom_core::{Fault, Result};
use wardroom_schema::{Timestamp, UnitId, unit::UnitRecord};

use super::{Outside, UnitRegistry, UnitService};

impl UnitRegistry {
    pub(crate) async fn hold_all(&self, taken_at: Timestamp) -> Result<()> {
        for shipment in self.context.store().units().unfinished_shipments(None)? {
            let held = self.on_unit(shipment.unit(0), move |tx| {
                tx.hold_all(taken_at);
                Ok(())
            });
            match held.await {
                // The shipment's driver will not be able to read it either.
                Err(Fault::Damaged { .. }) | Ok(()) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(())
    }
}

impl<O: Outside> UnitService<O> {
    /// Releases a held unit or a whole plan, and then its trees,
    /// so repeating the call finishes a release that a crash interrupted.
    pub async fn release(&self, id: UnitId) -> Result<UnitRecord> {
        let released = self.command(id, move |tx| {
            let roots = tx.release();
            Ok((tx.draft.record(id.n), roots))
        });
        let (record, roots) = released.await?;
        for root in roots {
            match self.trees.release(root.assignment()).await {
                // A tree that has not begun was queued after the restore, and is not held.
                Ok(_) | Err(Fault::Refused(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        Ok(record)
    }
}
