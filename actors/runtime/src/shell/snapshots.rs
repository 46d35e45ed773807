//! When a snapshot is worth its write, and making one.

use wardroom_core::{
    Fold,
    write::{Snapshot, Write},
};
use wardroom_schema::{
    body::stored_json,
    chain::{Head, Link},
};
use wardroom_store::Append;

use crate::context::RuntimeContext;

/// How far a stream's snapshot is behind its log.
#[derive(Clone, Copy, Default)]
pub(crate) struct SnapshotLag {
    snapshot_bytes: usize,
    event_bytes: usize,
}

impl SnapshotLag {
    /// That of a snapshot which must be replaced, however short its stream.
    pub const UNUSABLE: Self = Self { snapshot_bytes: 0, event_bytes: usize::MAX };

    pub fn after(snapshot_bytes: usize) -> Self {
        Self { snapshot_bytes, event_bytes: 0 }
    }

    pub fn add(&mut self, link: &Link) {
        self.event_bytes = self.event_bytes.saturating_add(link.json.len());
    }

    /// Notes the size of the snapshot that was taken last, which is known only once it is encoded.
    pub fn set_snapshot_bytes(&mut self, bytes: usize) {
        self.snapshot_bytes = bytes;
    }

    /// Call when a snapshot is taken.
    pub fn reset(&mut self) {
        self.event_bytes = 0;
    }

    /// For an actor that is going to sleep. Its next wake then reads little more than the snapshot.
    pub fn is_due_at_rest(self, spacing: usize) -> bool {
        self.event_bytes > spacing.max(self.snapshot_bytes / 4)
    }

    /// For a busy actor, whose snapshot matters only after a restart. Snapshots then write less than its events do.
    pub fn is_due_while_busy(self, spacing: usize) -> bool {
        self.event_bytes > (4 * spacing).max(2 * self.snapshot_bytes)
    }
}

pub fn snapshot_version<S: Fold>() -> String {
    format!("{}/{}", env!("CARGO_PKG_VERSION"), S::SNAPSHOT_VERSION)
}

/// The snapshot of `state`, which is the fold up to `head`.
pub fn snapshot_of<S: Fold>(state: &S, head: Head) -> Snapshot {
    Snapshot { head, version: snapshot_version::<S>(), state: stored_json(state).0 }
}

/// Encodes a committed state off the actors' thread, and queues it for the journal. Returns its size. Nothing depends on
/// the write, so its failure is not reported.
pub(super) async fn save_snapshot<S: Fold>(
    context: RuntimeContext,
    stream: String,
    state: S,
    head: Head,
) -> Option<usize> {
    let snapshot = context.waking_threads().run(move |_| Ok(snapshot_of(&state, head))).await.ok()?;
    let bytes = snapshot.state.len();
    // The disk's reserve is for what cannot be rebuilt.
    if context.journal().disk_room().is_none_or(|room| room > 2 * bytes as u64) {
        let writes = vec![Write::StoreSnapshot { stream, snapshot }];
        context.journal().submit(Append { extension: None, writes }, drop);
    }
    Some(bytes)
}
