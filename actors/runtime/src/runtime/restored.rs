//! The first boot of a restored backup, which holds all its unfinished work, and the operator's release of that work.

use wardroom_core::{
    Result,
    write::{RoutinePlace, Write},
};
use wardroom_schema::{AssignmentId, Timestamp, runtime::Record};

use super::Runtime;
use crate::access::Caller;

impl Runtime {
    /// Holds the units and the outbox's roots, and advances the routines. Call once the trees are held. The backup's
    /// mark is cleared last, so an interrupted boot is repeated.
    pub(super) async fn hold_the_rest(&self, taken_at: Timestamp) -> Result<()> {
        self.hold_units(taken_at).await?;
        // One delivery may enqueue another.
        while self.deliver_outbox(Some(taken_at)).await? > 0 {}
        let now = self.world().now();
        // The original server may have made the runs that have fallen due since the backup.
        let moved_on = self.store().routine_places()?.into_iter().map(|(name, place)| Write::Routine {
            name,
            place: Some(RoutinePlace { through: place.through.max(now), ..place }),
        });
        self.journal().write(moved_on.chain([Write::Restored]).collect()).await
    }

    /// Lets the whole of an assignment's tree go on, if a restore holds it.
    pub async fn release(&self, id: AssignmentId) -> Result<Record> {
        self.decide_own(&Caller::Operator, id, move |rules| {
            rules.release();
            Ok(rules.record(id.n))
        })
        .await
    }
}
