//! Checks that a room's or a shipment's snapshot loses nothing, wherever in its log it is taken.

use std::{fmt::Debug, fs, path::Path, slice};

use serde_json::json;
use wardroom_core::{Fold, History};
use wardroom_room::{Room, Viewer, view::state_for};
use wardroom_runtime::shell::read_history;
use wardroom_schema::body::stored_json;
use wardroom_store::Store;
use wardroom_unit::Shipment;

/// Checks every room and shipment in `store`, with a snapshot at every `stride`th event and at the last. Returns how
/// many streams it checked.
pub fn check_snapshots(store: &Store, stride: u32) -> usize {
    let mut checked = 0;
    for stream in store.audit().stream_ids("", u32::MAX).unwrap() {
        if let Ok(room) = stream.parse() {
            check_history(&read_history::<Room>(store, room).unwrap(), stride, |room| {
                let seats = room.work().seats.keys().map(|seat| Viewer::Seat(*seat));
                seats.chain([Viewer::Watchers]).map(|viewer| json!(state_for(room, viewer))).collect()
            });
            checked += 1;
        } else if let Ok(shipment) = stream.parse() {
            check_history(&read_history::<Shipment>(store, shipment).unwrap(), stride, |units| {
                stored_json(&units.records()).0.into()
            });
            checked += 1;
        }
    }
    checked
}

/// Folds a history twice: plainly, and with the state replaced again and again by its decoded snapshot.
fn check_history<S: Fold + Debug>(history: &History<S>, stride: u32, views: impl Fn(&S) -> serde_json::Value) {
    let snapshot = |state: &S| stored_json(state).0;
    let mut resumed = S::initial_state(history.id, &history.events[0].event).unwrap();
    let plain = history.walk(None, |plain, logged| {
        let place = format!("{} at event {}", history.id, logged.seq);
        resumed.apply(logged);
        if logged.seq % stride == 0 || logged.seq == history.head.version {
            resumed = S::decode_snapshot(&snapshot(&resumed)).expect(&place);
            // Unlike the snapshot itself, `Debug` shows a field that serde skips or rounds.
            assert_eq!(format!("{resumed:?}"), format!("{plain:?}"), "{place}");
        }
        let rows = |state: &S| {
            Vec::from_iter(state.index_rows(slice::from_ref(logged)).into_iter().map(|row| (row.n, row.cells)))
        };
        assert_eq!(rows(&resumed), rows(plain), "{place}");
    });
    let plain = plain.unwrap();
    assert_eq!(snapshot(&resumed), snapshot(&plain), "{}", history.id);
    assert_eq!(views(&resumed), views(&plain), "{}", history.id);
}

#[test]
fn snapshots_of_the_stored_format_1_folder_lose_nothing() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/stored/format-1");
    let copy = tempfile::tempdir().unwrap();
    fs::copy(stored.join("wardroom.db"), copy.path().join("wardroom.db")).unwrap();
    assert_ne!(check_snapshots(&Store::open(copy.path()).unwrap(), 1), 0);
}
