//! The hold on units that were restored from a backup. A held unit keeps its branch, and has no driver.

use wardroom_schema::{RootId, Timestamp, unit::UnitChange};

use super::UnitTransaction;

impl UnitTransaction<'_, '_> {
    /// Holds each of the shipment's units that is unfinished. `taken_at` is the time of the backup.
    pub fn hold_all(&mut self, taken_at: Timestamp) {
        self.for_each_unit(0..self.draft.units.len() as u32, |tx| {
            if tx.holds_claims() && tx.held.is_none() {
                tx.mark_pending_call_uncertain();
                tx.emit(UnitChange::Held { taken_at });
            }
        });
    }

    /// Releases the unit's hold. Returns whether it was held.
    pub(crate) fn lift_hold(&mut self) -> bool {
        let held = self.held.is_some();
        if held {
            self.emit(UnitChange::Released);
        }
        held
    }

    /// Releases the unit, or a plan and its units. Returns the trees that they wait for, which may be held too.
    pub fn release(&mut self) -> Vec<RootId> {
        self.for_each_unit(self.members(), |tx| {
            tx.lift_hold();
        });
        let roots = self.awaited_roots();
        self.propagate();
        roots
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
