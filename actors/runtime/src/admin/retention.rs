//! Retention: deleting idempotency keys after their lifetime, and finished streams after the age that the operator
//! chose.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use ulid::Ulid;
use wardroom_core::{
    Fault, Log, Result, decode,
    write::{IDEMPOTENCY_KEY_TTL_MILLIS, Write},
};
use wardroom_schema::{
    RoomId, RootId, ShipmentId, Timestamp,
    chain::Head,
    runtime::{Change, Requester},
};
use wardroom_store::RetentionQuery;
use wardroom_tree::Tree;

use crate::{context::RuntimeContext, rooms::Rooms, trees::TreeActors, unit::UnitRegistry};

/// The most streams that are pruned in one commit.
const MAX_STREAMS_PER_COMMIT: u32 = 16;

#[derive(Clone, Copy)]
pub struct Retention {
    /// How long a finished stream is kept after its last event.
    pub keep: Duration,
    /// Whether notices are posted to a receiver. If so, a stream is kept until its notices have been posted.
    pub posts_notices: bool,
}

/// The service that deletes what is past its age.
#[derive(Clone)]
pub struct Pruner {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) units: UnitRegistry,
    pub(crate) rooms: Arc<Rooms>,
}

impl Pruner {
    /// Deletes expired keys and old streams, and returns how many streams it pruned. Blocks while reading the journal.
    pub async fn apply_retention(&self, retention: Option<Retention>) -> Result<usize> {
        let before = Timestamp(self.context.world().now().0 - IDEMPOTENCY_KEY_TTL_MILLIS);
        while self.context.store().has_idempotency_keys_before(before)? {
            self.context.journal().write(vec![Write::ExpireIdempotencyKeys { before }]).await?;
        }
        let mut pruned = 0;
        if let Some(retention) = retention {
            for log in Log::ALL {
                pruned += self.prune_log(log, retention).await?;
            }
        }
        while let Some(stream) = self.context.store().partly_pruned_stream()? {
            self.context.journal().write(vec![Write::DeletePrunedEvents { stream }]).await?;
        }
        Ok(pruned)
    }

    async fn prune_log(&self, log: Log, Retention { keep, posts_notices }: Retention) -> Result<usize> {
        let now = self.context.world().now();
        let still_since = Timestamp(now.0.saturating_sub(keep.as_millis().try_into().unwrap_or(i64::MAX)).max(0));
        // An id begins with its stream's time, so the younger ones need not be looked at.
        let youngest = Ulid::from_parts(still_since.0 as u64, 0);
        let below = &match log {
            Log::Assignments => RootId(youngest).to_string(),
            Log::Rooms => RoomId(youngest).to_string(),
            Log::Units => ShipmentId(youngest).to_string(),
        };
        let posted = posts_notices.then(|| self.context.store().last_posted_notice()).transpose()?;
        let (mut after, mut pruned) = (String::new(), 0);
        while self.context.is_ready() {
            let aged = RetentionQuery {
                after: &after,
                below,
                idle_since: still_since,
                now,
                last_posted_notice: posted,
                limit: MAX_STREAMS_PER_COMMIT,
            };
            let page = self.context.store().prunable_streams(log, &aged)?;
            let Some((last, _)) = page.last() else { break };
            after = last.clone();
            for result in join_all(page.into_iter().map(|(stream, head)| self.prune(stream, head))).await {
                match result {
                    Ok(gone) => pruned += usize::from(gone),
                    Err(Fault::Damaged { stream, .. }) => tracing::warn!(stream, "a damaged stream is not pruned"),
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(pruned)
    }

    /// Prunes one stream, unless it is still needed. Returns whether it was pruned.
    async fn prune(&self, stream: String, head: Head) -> Result<bool> {
        let write = self.context.journal().write(vec![Write::PruneStream { stream: stream.clone(), head }]);
        if let Ok(root) = stream.parse() {
            if self.has_open_requester(root)? {
                return Ok(false);
            }
            write.await.map(|()| self.actors.registry().forget(root))?;
        } else if let Ok(room) = stream.parse() {
            write.await?;
            self.rooms.forget_callback(room)();
        } else if let Ok(shipment) = stream.parse() {
            let shipments = &self.units.shipments;
            // The unit's record is the only pointer to a workspace with work that was never pushed.
            if shipments.history(shipment)?.fold(None)?.records().iter().any(|unit| !unit.workspaces.is_empty()) {
                return Ok(false);
            }
            write.await.map(|()| shipments.forget(shipment))?;
        }
        Ok(true)
    }

    /// Whether a room or a unit that has yet to end began this tree, and so may read it again.
    fn has_open_requester(&self, root: RootId) -> Result<bool> {
        let stream = root.to_string();
        let first = self.context.store().checked_links(Log::Assignments, &stream, 0, 1)?;
        let first = first.first().and_then(|link| decode::<Tree>(link).ok()).map(|logged| logged.event.change);
        let Some(Change::Enqueued { work, .. }) = first else {
            return Err(Fault::Damaged { stream, why: "event 1 begins nothing".into() });
        };
        match (work.requester, work.room_id) {
            (Requester::Unit { unit_id, .. }, _) => {
                self.context.store().is_open_room_or_shipment(&unit_id.shipment().to_string())
            }
            (_, Some(room)) => self.context.store().is_open_room_or_shipment(&room.to_string()),
            (_, None) => Ok(false),
        }
    }
}
