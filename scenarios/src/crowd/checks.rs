//! What must hold of a seeded room after every move, and at its end.

use serde_json::Value;
use wardroom_core::Log;
use wardroom_room::{
    Viewer,
    view::{ResultDownload, result_download, state_for},
};
use wardroom_runtime::verify::verify;
use wardroom_schema::SeatId;

use super::{RoomSim, vault_marker};
use crate::{room_client, room_client::items};

impl RoomSim {
    /// Asserts that `text` holds no seat's vault marker, except that of `own`.
    pub(super) fn assert_no_foreign_marker(&self, text: &str, own: Option<SeatId>, place: &str) {
        let leaked = self.seats.iter().find(|seat| Some(**seat) != own && text.contains(&vault_marker(**seat)));
        assert_eq!(leaked, None, "a vault's marker is in {place}: {text}");
    }

    /// Checks that a snapshot plus its deltas equals a fresh snapshot. A wrong feed stays wrong, and snapshots take
    /// most of the test's time, so each viewer is compared after a quarter of the moves, and all at a crash.
    pub(super) fn check_feeds(&mut self) {
        for seat in self.readers.keys().copied().collect::<Vec<_>>() {
            let fresh = self.dice.chance(25).then(|| self.follow(seat).state);
            let reader = self.readers.get_mut(&seat).unwrap();
            reader.catch_up().unwrap();
            assert_eq!(&reader.state, fresh.as_ref().unwrap_or(&reader.state), "the feed of {seat:?}");
            let frames = std::mem::take(&mut reader.unread);
            self.assert_no_foreign_marker(&frames, seat, "a feed");
            if seat.is_some_and(|seat| frames.contains(&vault_marker(seat))) {
                self.reached.insert("a marker in its own feed".into());
            }
        }
    }

    /// Checks that no new event holds a marker, or commits a person other than `consenting`, who just asked for it.
    pub(super) fn check_events(&mut self, consenting: Option<SeatId>) {
        let links = self
            .memory
            .store()
            .streams()
            .checked_links(Log::Rooms, &self.room.to_string(), self.checked_events, u32::MAX)
            .unwrap();
        for link in links {
            self.assert_no_foreign_marker(&link.json, None, "the log");
            let event: Value = serde_json::from_str(&link.json).unwrap();
            let seats = items(&self.view(None)["seats"]);
            let by_helper = seats.iter().any(|seat| seat["seat"] == event["sender"] && seat["kind"] != "person");
            if !by_helper && matches!(event["type"].as_str(), Some("coalition.decide" | "coalition.done")) {
                assert_eq!(event["sender"].as_str(), consenting.map(|seat| seat.to_string()).as_deref(), "{event}");
            }
            self.reached.insert(event["type"].as_str().unwrap().into());
            self.reached.extend(match (event["type"].as_str(), event["payload"]["source"].as_str()) {
                (Some("coalition.observe"), Some("set")) => Some("a set".into()),
                (Some("coalition.observe"), Some("device")) => Some("a reading".into()),
                (Some("coalition.ripple"), _) if by_helper => Some("a device's ripple".into()),
                _ => None,
            });
            self.checked_events = link.seq;
        }
    }

    /// Checks that a room which is not yet live shows whom it waits for, and shows those seats what is asked of them.
    pub(super) fn check_waiting(&self) {
        let room = self.view(None);
        let working = items(&room["tools"]).iter().any(|call| call["status"] == "started");
        let awaited = |seat: &&Value| matches!(seat["state"].as_str(), Some("answering" | "deciding" | "committing"));
        let awaited: Vec<_> = items(&room["seats"]).iter().filter(awaited).collect();
        let unsigned = items(&room["seats"]).iter().any(|seat| seat["signed"] == false && seat["state"] != "left");
        let shown = match room["phase"].as_str().unwrap() {
            "live" | "ended" => true,
            "gather" => unsigned,
            "brief" => working || unsigned || !awaited.is_empty(),
            _ => working || !awaited.is_empty(),
        };
        assert!(shown, "the room waits, and does not show on whom: {room}");
        for seat in awaited.into_iter().filter(|seat| seat["busy"].is_null() && !working) {
            let own = self.view(Some(serde_json::from_value(seat["seat"].clone()).unwrap()));
            assert_eq!(own["lights"], "day", "{seat} is awaited, and sees {own}");
        }
    }

    /// Runs `verify`, and checks that exports, replays and the roots of model steps hold no marker.
    pub(super) fn check_final_state(&mut self) {
        let store = self.memory.store();
        assert_eq!(verify(&store).unwrap().problems, Vec::<String>::new());
        assert_eq!(crate::snapshot_checks::check_snapshots(&store, 23), 1);
        let history = room_client::history(&store, self.room).unwrap();
        let room = history.fold(None).unwrap();
        for &seat in &self.seats {
            let replayed = serde_json::to_string(&state_for(&room, Viewer::Seat(seat))).unwrap();
            self.assert_no_foreign_marker(&replayed, None, "a replay");
        }
        for logged in &history.events {
            if let Ok(ResultDownload::Text(file)) = result_download(logged) {
                self.assert_no_foreign_marker(&file.body, None, "an export");
                self.reached.insert("an export".into());
            }
        }
        for stream in store.audit().stream_ids("", u32::MAX).unwrap() {
            for link in store.audit().unchecked_links(Log::Assignments, &stream).unwrap() {
                self.assert_no_foreign_marker(&link.json, None, "a root");
            }
        }
    }
}
