//! The part of a migration that needs each stream folded: moving long values into bodies, and filling the new indexes
//! and the snapshots. No event's hash changes. Every step can be repeated, so a kill at any point loses only time.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::try_join_all;
use wardroom_core::{Fault, Fold, Result, apply_stored, begin_stored, decode, write::Write};
use wardroom_room::Room;
use wardroom_schema::{
    body::may_hold_body,
    chain::{Head, Link, Logged},
};
use wardroom_store::{Append, StreamExtension};
use wardroom_tree::Tree;
use wardroom_unit::Shipment;

use crate::{
    context::RuntimeContext,
    shell::{SnapshotLag, snapshot_of},
};

/// How many streams are done between two records of the progress.
const STREAMS_PER_PAGE: u32 = 500;
/// An old event may hold a whole result, so this bounds what is read at once.
const EVENTS_PER_PAGE: u32 = 32;
/// What is waiting to be written is committed once it was made from this many bytes of events.
const MAX_UNCOMMITTED_BYTES: usize = 4 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// Migrates the streams that remain, if any do. Nothing else may write meanwhile.
pub(crate) async fn migrate_streams(context: &RuntimeContext) -> Result<()> {
    let store = context.store();
    let format = store.format()?;
    let Some(mut through) = format.migrated_through else { return Ok(()) };
    let total = store.count_streams("")?;
    let mut done = total - store.count_streams(&through)?;
    let mut migration = Migration { context, format: format.tables, uncommitted: Vec::new(), uncommitted_bytes: 0 };
    let mut next_report = Duration::ZERO;
    loop {
        if context.world().monotonic() >= next_report {
            tracing::info!(done, total, "migrating the streams to format {}", format.tables);
            next_report = context.world().monotonic() + PROGRESS_INTERVAL;
        }
        let page = store.streams_to_migrate(&through, STREAMS_PER_PAGE)?;
        for stream in &page {
            let migrated = match (stream.parse(), stream.parse(), stream.parse()) {
                (Ok(root), ..) => migration.migrate::<Tree>(root).await,
                (_, Ok(room), _) => migration.migrate::<Room>(room).await,
                (.., Ok(shipment)) => migration.migrate::<Shipment>(shipment).await,
                (Err(_), Err(_), Err(_)) => Ok(()),
            };
            // A damaged stream is logged, and gets no new index row that could be wrong.
            store.streams().unless_damaged(stream, || migrated).or_else(Fault::skip_damaged)?;
        }
        migration.commit().await?;
        context.journal().write(vec![Write::SetMigrationProgress { through: page.last().cloned() }]).await?;
        let Some(last) = page.last() else {
            tracing::info!(total, "migrated the streams to format {}", format.tables);
            return Ok(());
        };
        (through, done) = (last.clone(), done + page.len() as u64);
    }
}

struct Migration<'a> {
    context: &'a RuntimeContext,
    format: usize,
    uncommitted: Vec<Append>,
    uncommitted_bytes: usize,
}

impl Migration<'_> {
    async fn migrate<S: Fold>(&mut self, id: S::Id) -> Result<()> {
        let stream = id.to_string();
        let streams = self.context.store().streams();
        let mut folded = None::<S>;
        let (mut head, mut lag) = (Head::empty(&stream), SnapshotLag::default());
        let mut changing_rows = BTreeMap::new();
        let end = streams.head(&stream)?.unwrap_or(head);
        while head.version < end.version {
            let (mut events, mut writes) = (Vec::new(), Vec::new());
            for link in streams.checked_links(S::LOG, &stream, head.version, EVENTS_PER_PAGE)? {
                self.uncommitted_bytes += link.json.len();
                let mut logged = decode::<S>(id, &link)?;
                let state = match &mut folded {
                    Some(state) => state,
                    None => folded.insert(begin_stored(id, &logged.event)?),
                };
                let link = self.move_long_values(id, state, head, link, &mut logged, &mut writes)?;
                apply_stored(id, state, &logged)?;
                head = link.head();
                lag.add(&link);
                events.push(logged);
            }
            let Some(state) = folded.as_ref().filter(|_| !events.is_empty()) else { return Err(Fault::Bug) };
            // A row that later events may change waits for the last of them, since the stream may yet prove damaged.
            let new_rows = state.index_rows(&events).into_iter().filter(|row| row.table.since_format == self.format);
            let (mut rows, changing): (Vec<_>, Vec<_>) = new_rows.partition(|row| row.table.changing.is_empty());
            changing_rows.extend(changing.into_iter().map(|row| ((row.table.name, row.n), row)));
            if head == end {
                rows.extend(std::mem::take(&mut changing_rows).into_values());
            }
            if head == end && lag.is_due_at_rest(self.context.snapshot_spacing()) {
                writes.push(Write::StoreSnapshot { stream: stream.clone(), snapshot: snapshot_of(state, head) });
            }
            let extension = StreamExtension { log: S::LOG, stream: stream.clone(), from: end, links: Vec::new(), rows };
            self.uncommitted.push(Append { extension: Some(extension), writes });
            if self.uncommitted_bytes > MAX_UNCOMMITTED_BYTES {
                self.commit().await?;
            }
        }
        Ok(())
    }

    /// Gives an event the form that it would have if it were written today, and returns its link. An event is left as it
    /// is unless its bodies fill it back to the very bytes that its hash covers.
    fn move_long_values<S: Fold>(
        &self,
        id: S::Id,
        state: &S,
        previous: Head,
        link: Link,
        logged: &mut Logged<S::Event>,
        writes: &mut Vec<Write>,
    ) -> Result<Link> {
        if link.seal.is_some() || !may_hold_body(&link.json) {
            return Ok(link);
        }
        state.store_long_values(&mut logged.event);
        let stream = id.to_string();
        let linked = self.context.store().bodies().link(&stream, previous, link.at, S::encode(&logged.event))?;
        if linked.body_writes.is_empty() {
            return Ok(link);
        }
        if linked.link.hash != link.hash {
            *logged = decode::<S>(id, &link)?;
            return Ok(link);
        }
        writes.extend(linked.body_writes);
        writes.push(Write::ReplaceLink { log: S::LOG, stream, link: linked.link.clone() });
        Ok(linked.link)
    }

    async fn commit(&mut self) -> Result<()> {
        self.uncommitted_bytes = 0;
        let appends: Vec<_> = self.uncommitted.drain(..).map(|append| self.context.journal().append(append)).collect();
        try_join_all(appends).await.map(drop).inspect_err(|fault| {
            tracing::error!(%fault, "the migration has stopped; if the disk is full, make room, and it goes on at the next start");
        })
    }
}
