//! The hold on units that were restored from a backup. A held unit keeps its branch, and has no driver.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    RootId, Timestamp, UnitId,
    unit::{UnitChange, UnitRecord},
};

use super::{Outside, UnitRegistry, UnitService, lifetime::UnitTransaction};

impl UnitTransaction<'_, '_> {
    fn hold_all(&mut self, taken_at: Timestamp) {
        self.for_each_unit(0..self.draft.units.len() as u32, |tx| {
            if tx.holds_claims() && tx.held.is_none() {
                tx.mark_pending_call_uncertain();
                tx.emit(UnitChange::Held { taken_at });
            }
        });
    }

    /// Releases the unit's hold. Returns whether it was held.
    pub(super) fn lift_hold(&mut self) -> bool {
        let held = self.held.is_some();
        if held {
            self.emit(UnitChange::Released);
        }
        held
    }

    /// The trees that the unit, or a plan's units, wait for.
    fn awaited_roots(&self) -> Vec<RootId> {
        let units = self.members().map(|n| self.draft.unit(n));
        let roots = units.flat_map(|unit| {
            [unit.open_run().map(|run| run.root), unit.report.as_ref().and_then(|report| report.pending_root)]
        });
        roots.flatten().collect()
    }
}

impl UnitRegistry {
    pub(crate) async fn hold_all(&self, taken_at: Timestamp) -> Result<()> {
        for shipment in self.context.store().unfinished_shipments()? {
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
            tx.for_each_unit(tx.members(), |tx| {
                tx.lift_hold();
            });
            let roots = tx.awaited_roots();
            tx.propagate();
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
