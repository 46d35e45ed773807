//! Live views, as AG-UI events. Each viewer of a room has one actor, whose frames all its connections share. A reader
//! of a tree follows its log instead.

mod actor;
mod chat;
mod connection;
mod document;
mod frames;
mod interrupts;
mod narrator;
mod patch;
#[cfg(test)]
mod tests;
mod trail;
mod tree;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use actix::{Actor, Addr, ArbiterHandle};
use actor::{Attach, Feed, Notify};
pub use chat::Chat;
pub use connection::Connection;
use connection::Piece;
use dashmap::{DashMap, Entry};
pub use frames::{Run, run_error};
pub use interrupts::Resumed;
use tokio::sync::mpsc;
pub use tree::TreeFeed;
use wardroom_core::{Fault, Result, world::World};
use wardroom_schema::{Refusal, RoomId};

use crate::{
    room::{Moment, Room, Viewer},
    shell::Registry,
};

/// Enough for every tab and device of one person.
const MOST_FOR_SEAT: usize = 32;
/// Bounded because one actor sends each frame to every watcher, on the thread that also runs the rooms.
const MOST_WATCHERS: usize = 10_000;

#[derive(Clone)]
pub struct Feeds(Arc<Shared>);

struct Shared {
    open: DashMap<RoomId, HashMap<Viewer, Open>>,
    arbiter: ArbiterHandle,
    world: World,
    connections_made: AtomicU64,
    closed: AtomicBool,
}

struct Open {
    feed: Addr<Feed>,
    connections: usize,
}

impl Feeds {
    pub fn new(arbiter: ArbiterHandle, world: World) -> Self {
        let (connections_made, closed) = Default::default();
        Self(Arc::new(Shared { open: DashMap::new(), arbiter, world, connections_made, closed }))
    }

    /// Call after each of a room's commits.
    pub fn publish(&self, moment: &Moment) {
        self.tell(moment.scene.room, |viewer| Notify::Committed(moment.sight(viewer)));
    }

    /// Call when a room has gone to sleep, so that its feeds drop its state too.
    pub fn rest(&self, room: RoomId) {
        self.tell(room, |_| Notify::Slept);
    }

    /// Call when a room has woken, so that its feeds have the state which its next commit changes.
    pub fn wake(&self, moment: &Moment) {
        self.tell(moment.scene.room, |viewer| Notify::Woke(moment.sight(viewer)));
    }

    /// Ends the connections whose tokens were revoked. Call after that commit, and before it is published.
    pub fn recheck(&self, room: RoomId) {
        self.tell(room, |_| Notify::Recheck);
    }

    fn tell(&self, room: RoomId, notify: impl Fn(Viewer) -> Notify) {
        if let Some(viewers) = self.0.open.get(&room) {
            for (viewer, open) in viewers.iter() {
                open.feed.do_send(notify(*viewer));
            }
        }
    }

    /// A feed is listed here before it first reads its room, so a commit is either in what it reads or sent to it after.
    pub async fn connect(&self, rooms: &Registry<Room>, room: RoomId, viewer: Viewer) -> Result<Connection> {
        Connection::open(self.take_place(rooms, room, viewer)?).await
    }

    pub fn close(&self) {
        self.0.closed.store(true, Ordering::SeqCst);
        for viewers in &self.0.open {
            for open in viewers.values() {
                open.feed.do_send(Notify::Stop);
            }
        }
    }

    fn take_place(&self, rooms: &Registry<Room>, room: RoomId, viewer: Viewer) -> Result<Place, Refusal> {
        let mut viewers = self.0.open.entry(room).or_default();
        let open = viewers.entry(viewer).or_insert_with(|| {
            let feed = Feed::new(room, viewer, rooms.clone(), self.0.world.clone());
            Open { feed: Feed::start_in_arbiter(&self.0.arbiter, |_| feed), connections: 0 }
        });
        let limit = viewer.seat().map_or(MOST_WATCHERS, |_| MOST_FOR_SEAT);
        if open.connections >= limit {
            return Err(Refusal::TooManyFeeds { limit });
        }
        open.connections += 1;
        let number = self.0.connections_made.fetch_add(1, Ordering::Relaxed);
        Ok(Place { feeds: self.clone(), room, viewer, number, feed: open.feed.clone() })
    }
}

/// One connection's subscription to a feed. Dropping the last one stops the feed's actor.
struct Place {
    feeds: Feeds,
    room: RoomId,
    viewer: Viewer,
    number: u64,
    feed: Addr<Feed>,
}

impl Place {
    async fn attach(&self) -> Result<mpsc::Receiver<Piece>> {
        if self.feeds.0.closed.load(Ordering::SeqCst) {
            return Err(Fault::Unavailable);
        }
        self.feed.send(Attach(self.number)).await.unwrap_or(Err(Fault::Unavailable))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let Entry::Occupied(mut viewers) = self.feeds.0.open.entry(self.room) else { return };
        let Some(open) = viewers.get_mut().get_mut(&self.viewer) else { return };
        open.connections -= 1;
        if open.connections > 0 {
            return self.feed.do_send(Notify::Left(self.number));
        }
        self.feed.do_send(Notify::Stop);
        viewers.get_mut().remove(&self.viewer);
        if viewers.get().is_empty() {
            viewers.remove();
        }
    }
}
