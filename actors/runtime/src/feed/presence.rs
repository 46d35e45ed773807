//! Who is in each chat room now. It is kept in memory only, and changes at most twice a second, so neither a flapping
//! connection nor a crowd's arrival floods the room's viewers.

use std::{collections::BTreeMap, time::Duration};

use dashmap::{DashMap, Entry};
use tokio::time::{Instant, sleep};
use wardroom_schema::{RoomId, SeatId};

use super::{Feeds, actor::FeedMessage};

/// Changes within this time reach the viewers as one.
const UPDATE_INTERVAL: Duration = Duration::from_millis(500);
/// How long a seat stays present after its last feed has closed, so that a reload or a reconnection goes unseen.
const LINGER: Duration = Duration::from_secs(5);

/// Has an entry only for a room in which someone is present.
#[derive(Default)]
pub(super) struct Presence(DashMap<RoomId, RoomPresence>);

#[derive(Default)]
struct RoomPresence {
    seats: BTreeMap<SeatId, SeatPresence>,
    /// The seats that viewers are shown.
    shown: Vec<SeatId>,
    /// A task is running `update`.
    is_updating: bool,
}

struct SeatPresence {
    /// A seat's new feed actor may start before its old one has stopped.
    guards: usize,
    last_dropped: Instant,
}

/// Keeps a seat present until it is dropped.
pub(super) struct PresenceGuard {
    feeds: Feeds,
    room: RoomId,
    seat: SeatId,
}

impl Drop for PresenceGuard {
    fn drop(&mut self) {
        self.feeds.change_presence(self.room, self.seat, |seat| {
            seat.guards -= 1;
            seat.last_dropped = Instant::now();
        });
    }
}

impl Feeds {
    /// The seats that are present in a chat room, in order.
    pub fn present(&self, room: RoomId) -> Vec<SeatId> {
        self.0.presence.0.get(&room).map(|presence| presence.shown.clone()).unwrap_or_default()
    }

    pub(super) fn mark_present(&self, room: RoomId, seat: SeatId) -> PresenceGuard {
        self.change_presence(room, seat, |seat| seat.guards += 1);
        PresenceGuard { feeds: self.clone(), room, seat }
    }

    fn change_presence(&self, room: RoomId, seat: SeatId, change: impl FnOnce(&mut SeatPresence)) {
        let mut presence = self.0.presence.0.entry(room).or_default();
        change(presence.seats.entry(seat).or_insert(SeatPresence { guards: 0, last_dropped: Instant::now() }));
        let was_updating = std::mem::replace(&mut presence.is_updating, true);
        drop(presence);
        if !was_updating {
            let feeds = self.clone();
            self.0.arbiter.spawn(async move {
                sleep(UPDATE_INTERVAL).await;
                while feeds.update_presence(room) {
                    sleep(UPDATE_INTERVAL).await;
                }
            });
        }
    }

    /// Tells the room's feeds if the seats that are present have changed. Returns whether a seat still lingers.
    fn update_presence(&self, room: RoomId) -> bool {
        let Entry::Occupied(mut entry) = self.0.presence.0.entry(room) else { return false };
        let presence = entry.get_mut();
        presence.seats.retain(|_, seat| seat.guards > 0 || seat.last_dropped.elapsed() < LINGER);
        let has_changed = !presence.seats.keys().eq(&presence.shown);
        let lingers = presence.seats.values().any(|seat| seat.guards == 0);
        presence.shown = presence.seats.keys().copied().collect();
        presence.is_updating = lingers;
        if presence.seats.is_empty() {
            drop(entry.remove())
        } else {
            drop(entry)
        }
        if has_changed {
            self.broadcast(room, |_| FeedMessage::PresenceChanged);
        }
        lingers
    }
}
