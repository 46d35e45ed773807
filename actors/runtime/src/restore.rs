//! The first boot of a restored backup, which holds all its unfinished work, and the operator's release of that work.

use wardroom_core::{
    Result,
    write::{RoutineCursor, Write},
};
use wardroom_schema::{AssignmentId, Timestamp, runtime::Record};

use super::Runtime;
use crate::access::Caller;

impl Runtime {
    /// Holds the units and the outbox's roots, and advances the routines. Call once the trees are held. The backup's
    /// mark is cleared last, so an interrupted boot is repeated.
    pub(super) async fn finish_restore(&self, taken_at: Timestamp) -> Result<()> {
        self.hold_units(taken_at).await?;
        // One delivery may enqueue another.
        while self.deliver_outbox(Some(taken_at)).await? > 0 {}
        let now = self.world().now();
        // The original server may have made the runs that have fallen due since the backup.
        let moved_on = self.store().routine_cursors()?.into_iter().map(|(name, place)| Write::SetRoutineCursor {
            name,
            cursor: Some(RoutineCursor { through: place.through.max(now), ..place }),
        });
        self.journal().write(moved_on.chain([Write::ClearBackupMark]).collect()).await
    }

    /// Lets the whole of an assignment's tree go on, if a restore holds it.
    pub async fn release(&self, id: AssignmentId) -> Result<Record> {
        self.decide_as_owner(&Caller::Operator, id, move |tx| {
            tx.release();
            Ok(tx.record(id.n))
        })
        .await
    }
}
