//! Retention: deleting idempotency keys after their lifetime, and finished streams after the age that the operator
//! chose.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use wardroom_core::{Fault, Log, Result, decode};
use wardroom_schema::{
    RootId, Timestamp,
    runtime::{Change, Requester},
};
use wardroom_store::PrunableStream;
use wardroom_tree::Tree;

use super::expired_tokens::delete_expired_customer_tokens;
use crate::{context::RuntimeContext, rooms::Rooms, trees::TreeActors, units::UnitRegistry};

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
    /// Deletes expired keys and tokens, and old streams, and returns how many streams it pruned. Blocks while reading the journal.
    pub async fn apply_retention(&self, retention: Option<Retention>) -> Result<usize> {
        let store = self.context.journal().retention();
        store.expire_idempotency_keys(self.context.world().now()).await?;
        delete_expired_customer_tokens(&self.context).await?;
        let mut pruned = 0;
        if let Some(retention) = retention {
            for log in Log::ALL {
                pruned += self.prune_log(log, retention).await?;
            }
        }
        store.reclaim_space().await?;
        Ok(pruned)
    }

    async fn prune_log(&self, log: Log, Retention { keep, posts_notices }: Retention) -> Result<usize> {
        let now = self.context.world().now();
        let idle_since = Timestamp(now.0.saturating_sub(keep.as_millis().try_into().unwrap_or(i64::MAX)).max(0));
        let mut search = self.context.journal().retention().search(log, idle_since, now, posts_notices)?;
        let mut pruned = 0;
        while self.context.is_ready()
            && let Some(page) = search.next_page()?
        {
            for result in join_all(page.into_iter().map(|stream| self.prune(stream))).await {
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
    async fn prune(&self, stream: PrunableStream) -> Result<bool> {
        let store = self.context.journal().retention();
        if let Ok(root) = stream.id.parse() {
            if self.has_open_requester(root)? {
                return Ok(false);
            }
            store.prune(stream).await.map(|()| self.actors.registry().forget(root))?;
        } else if let Ok(room) = stream.id.parse() {
            store.prune(stream).await?;
            self.rooms.forget_callback(room)();
        } else if let Ok(shipment) = stream.id.parse() {
            let shipments = &self.units.shipments;
            // The unit's record is the only pointer to a workspace with work that was never pushed.
            if shipments.committed_state(shipment, None)?.records().iter().any(|unit| !unit.workspaces.is_empty()) {
                return Ok(false);
            }
            store.prune(stream).await.map(|()| shipments.forget(shipment))?;
        }
        Ok(true)
    }

    /// Whether a room or a unit that has yet to end began this tree, and so may read it again.
    fn has_open_requester(&self, root: RootId) -> Result<bool> {
        let stream = root.to_string();
        let first = self.context.store().streams().checked_links(Log::Assignments, &stream, 0, 1)?;
        let first = first.first().and_then(|link| decode::<Tree>(root, link).ok()).map(|logged| logged.event.change);
        let Some(Change::Enqueued { work, .. }) = first else {
            return Err(Fault::Damaged { stream, why: "event 1 begins nothing".into() });
        };
        let store = self.context.journal().retention();
        match (work.requester, work.room_id) {
            (Requester::Unit { unit_id, .. }, _) => store.is_open_room_or_shipment(&unit_id.shipment().to_string()),
            (_, Some(room)) => store.is_open_room_or_shipment(&room.to_string()),
            (_, None) => Ok(false),
        }
    }
}
