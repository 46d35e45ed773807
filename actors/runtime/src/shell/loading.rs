//! Reading a stream back from the store: all of its events, or its state from a snapshot and the events since. All of
//! this blocks.

use wardroom_core::{Fault, Fold, History, Result, apply_stored, begin_stored, decode};
use wardroom_schema::chain::Head;
use wardroom_store::{Store, StoredSnapshot};

use super::snapshots::{SnapshotLag, snapshot_version};

/// Bounds the events that are in memory beside the state.
const PAGE_SIZE: u32 = 256;

/// A fold after the event `head`.
pub struct LoadedState<S> {
    pub state: S,
    pub head: Head,
    pub(crate) lag: SnapshotLag,
}

/// Reads all of a stream's events, checked against their chain.
pub fn read_history<S: Fold>(store: &Store, id: S::Id) -> Result<History<S>> {
    let stream = id.to_string();
    let streams = store.streams();
    streams.unless_damaged(&stream, || History::decode_all(id, &streams.checked_links(S::LOG, &stream, 0, u32::MAX)?))
}

/// A stream's state after the event `until`, or after its last. No later event is read.
pub fn read_state<S: Fold>(store: &Store, id: S::Id, until: Option<u32>) -> Result<LoadedState<S>> {
    let stream = id.to_string();
    let until = until.unwrap_or(u32::MAX).max(1);
    store.streams().unless_damaged(&stream, || {
        let snapshot = match store.snapshot(&stream, until)? {
            StoredSnapshot::Missing => return fold_on(store, id, None, until),
            StoredSnapshot::Damaged => None,
            StoredSnapshot::Sound(snapshot) => Some(snapshot),
        };
        if let Some(snapshot) = snapshot
            && snapshot.version == snapshot_version::<S>()
            && store.streams().has_event(S::LOG, &stream, snapshot.head)?
            && let Ok(state) = S::decode_snapshot(&snapshot.state)
        {
            let start = LoadedState { state, head: snapshot.head, lag: SnapshotLag::after(snapshot.state.len()) };
            drop(snapshot);
            // If the events do not follow from the snapshot, only the log can say which of them is wrong.
            match fold_on(store, id, Some(start), until) {
                Err(Fault::Damaged { .. }) => {}
                loaded => return loaded,
            }
        }
        tracing::debug!(stream, "this stream's snapshot is damaged or of another version, and is rebuilt");
        Ok(LoadedState { lag: SnapshotLag::UNUSABLE, ..fold_on(store, id, None, until)? })
    })
}

fn fold_on<S: Fold>(
    store: &Store,
    id: S::Id,
    mut loaded: Option<LoadedState<S>>,
    until: u32,
) -> Result<LoadedState<S>> {
    let stream = id.to_string();
    loop {
        let after = loaded.as_ref().map_or(0, |loaded| loaded.head.version);
        let wanted = PAGE_SIZE.min(until - after);
        let links = store.streams().checked_links(S::LOG, &stream, after, wanted)?;
        for link in &links {
            let logged = decode::<S>(id, link)?;
            let loaded = match &mut loaded {
                Some(loaded) => loaded,
                None => loaded.insert(LoadedState {
                    state: begin_stored(id, &logged.event)?,
                    head: link.head(),
                    lag: SnapshotLag::default(),
                }),
            };
            apply_stored(id, &mut loaded.state, &logged)?;
            loaded.head = link.head();
            loaded.lag.add(link);
        }
        if links.len() < PAGE_SIZE as usize {
            // A stream that is deleted between two pages just stops.
            let exists = !links.is_empty() || (after > 0 && store.streams().head(&stream)?.is_some());
            return loaded.filter(|_| exists).ok_or(Fault::not_found(S::NOUN));
        }
    }
}
