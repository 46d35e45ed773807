//! Live views, as AG-UI events. Each viewer of a room has one actor, whose frames all its connections share. The viewers
//! of a tree share its records instead, and read what changed from the tree's own actor.

mod actor;
mod chat;
mod connection;
mod document;
mod frames;
mod patch;
mod presence;
mod record_patch;
mod shared;
mod shared_tree;
#[cfg(test)]
mod tests;
mod tree;
mod tree_snapshot;
mod tree_watch;
mod tree_words;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use actix::{Actor, Addr, ArbiterHandle};
use actor::{Attach, FeedActor, FeedMessage};
pub use chat::{ChatClient, ChatRun, Chats, ClientMessages, Resumed, TextPrint, ToolResult};
pub use connection::FeedConnection;
use connection::FeedItem;
use dashmap::{DashMap, Entry};
pub use frames::{AgUiRun, run_error};
use tokio::sync::mpsc;
pub use tree::{TreeFeed, TreeFeeds};
use wardroom_core::{Fault, Result, world::World};
use wardroom_room::{CommittedRoom, Room, Viewer};
use wardroom_schema::{Refusal, RoomId};

use crate::shell::Registry;

/// Enough for every tab and device of one person.
const MAX_SEAT_CONNECTIONS: usize = 32;
/// Bounded because one actor sends each frame to every watcher, on the thread that also runs the rooms.
const MAX_WATCHER_CONNECTIONS: usize = 10_000;

#[derive(Clone)]
pub struct Feeds(Arc<FeedsInner>);

struct FeedsInner {
    open: DashMap<RoomId, HashMap<Viewer, OpenFeed>>,
    presence: presence::Presence,
    arbiter: ArbiterHandle,
    world: World,
    connections_made: AtomicU64,
    closed: AtomicBool,
}

struct OpenFeed {
    feed: Addr<FeedActor>,
    connections: usize,
}

impl Feeds {
    pub fn new(arbiter: ArbiterHandle, world: World) -> Self {
        Self(Arc::new(FeedsInner {
            open: DashMap::new(),
            presence: Default::default(),
            arbiter,
            world,
            connections_made: AtomicU64::new(0),
            closed: AtomicBool::new(false),
        }))
    }

    /// Call after each of a room's commits.
    pub fn publish(&self, committed: &CommittedRoom) {
        self.broadcast(committed.public.room, |viewer| FeedMessage::Committed(committed.viewer_state(viewer)));
    }

    /// Call when a room has gone to sleep, so that its feeds drop its state too.
    pub fn suspend(&self, room: RoomId) {
        self.broadcast(room, |_| FeedMessage::Slept);
    }

    /// Call when a room has woken, so that its feeds have the state which its next commit changes.
    pub fn resume(&self, committed: &CommittedRoom) {
        self.broadcast(committed.public.room, |viewer| FeedMessage::Woke(committed.viewer_state(viewer)));
    }

    /// Ends the connections whose tokens were revoked. Call after that commit, and before it is published.
    pub(crate) fn recheck_tokens(&self, room: RoomId) {
        self.broadcast(room, |_| FeedMessage::Recheck);
    }

    fn broadcast(&self, room: RoomId, message_for: impl Fn(Viewer) -> FeedMessage) {
        if let Some(viewers) = self.0.open.get(&room) {
            for (viewer, open) in viewers.iter() {
                open.feed.do_send(message_for(*viewer));
            }
        }
    }

    /// A feed is listed here before it first reads its room, so a commit is either in what it reads or sent to it after.
    pub async fn connect(&self, rooms: &Registry<Room>, room: RoomId, viewer: Viewer) -> Result<FeedConnection> {
        FeedConnection::open(self.subscribe(rooms, room, viewer)?).await
    }

    pub fn close(&self) {
        self.0.closed.store(true, Ordering::SeqCst);
        for viewers in &self.0.open {
            for open in viewers.values() {
                open.feed.do_send(FeedMessage::Stop);
            }
        }
    }

    fn subscribe(&self, rooms: &Registry<Room>, room: RoomId, viewer: Viewer) -> Result<FeedSubscription, Refusal> {
        let mut viewers = self.0.open.entry(room).or_default();
        let open = viewers.entry(viewer).or_insert_with(|| {
            let feed = FeedActor::new(room, viewer, rooms.clone(), self.clone());
            OpenFeed { feed: FeedActor::start_in_arbiter(&self.0.arbiter, |_| feed), connections: 0 }
        });
        let limit = viewer.seat().map_or(MAX_WATCHER_CONNECTIONS, |_| MAX_SEAT_CONNECTIONS);
        if open.connections >= limit {
            return Err(Refusal::TooManyFeeds { limit });
        }
        open.connections += 1;
        let number = self.0.connections_made.fetch_add(1, Ordering::Relaxed);
        Ok(FeedSubscription { feeds: self.clone(), room, viewer, number, feed: open.feed.clone() })
    }
}

/// One connection's subscription to a feed. Dropping the last one stops the feed's actor.
struct FeedSubscription {
    feeds: Feeds,
    room: RoomId,
    viewer: Viewer,
    number: u64,
    feed: Addr<FeedActor>,
}

impl FeedSubscription {
    async fn attach(&self) -> Result<mpsc::Receiver<FeedItem>> {
        if self.feeds.0.closed.load(Ordering::SeqCst) {
            return Err(Fault::Unavailable);
        }
        self.feed.send(Attach(self.number)).await.unwrap_or(Err(Fault::Unavailable))
    }
}

impl Drop for FeedSubscription {
    fn drop(&mut self) {
        let Entry::Occupied(mut viewers) = self.feeds.0.open.entry(self.room) else { return };
        let Some(open) = viewers.get_mut().get_mut(&self.viewer) else { return };
        open.connections -= 1;
        if open.connections > 0 {
            return self.feed.do_send(FeedMessage::Left(self.number));
        }
        self.feed.do_send(FeedMessage::Stop);
        viewers.get_mut().remove(&self.viewer);
        if viewers.get().is_empty() {
            viewers.remove();
        }
    }
}
