//! The actor around one viewer's document.

use std::collections::HashMap;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, AtomicResponse, Context, Handler, Message, WrapFuture};
use bytes::Bytes;
use tokio::sync::mpsc;
use wardroom_core::{Fault, Result};
use wardroom_room::{Room, Viewer, view::ViewerState};
use wardroom_schema::{RoomId, SeatId};

use super::{Feeds, connection::FeedItem, document::ViewerDocument, frames, patch::Patch, presence::PresenceGuard};
use crate::shell::Registry;

/// A connection with this many unsent frames is detached, and takes a new snapshot once it has caught up.
pub(super) const MAX_QUEUED_FRAMES: usize = 256;

/// Asks for the frames of the connection with this number, from a snapshot on.
pub(super) struct Attach(pub u64);

impl Message for Attach {
    type Result = Result<mpsc::Receiver<FeedItem>>;
}

pub(super) enum FeedMessage {
    Committed(ViewerState),
    Woke(ViewerState),
    Slept,
    Recheck,
    PresenceChanged,
    Left(u64),
    Stop,
}

impl Message for FeedMessage {
    type Result = ();
}

pub(super) struct FeedActor {
    room: RoomId,
    viewer: Viewer,
    rooms: Registry<Room>,
    feeds: Feeds,
    /// `None` until the first connection causes the room to be read, and while the room sleeps.
    document: Option<ViewerDocument>,
    /// The `seq` that the connections have reached, while the feed is suspended and has no document.
    suspended_at_seq: Option<u32>,
    /// The snapshot frame, cached briefly since many watchers tend to connect at once.
    snapshot: Option<Bytes>,
    connections: HashMap<u64, mpsc::Sender<FeedItem>>,
    /// Who the connections have been told is present. `None` until the room is known to be a chat room.
    present: Option<Vec<SeatId>>,
    /// Keeps a chat room's seat present while this actor runs, which is while the seat has a connection.
    presence_guard: Option<PresenceGuard>,
}

impl FeedActor {
    pub fn new(room: RoomId, viewer: Viewer, rooms: Registry<Room>, feeds: Feeds) -> Self {
        Self {
            room,
            viewer,
            rooms,
            feeds,
            document: None,
            suspended_at_seq: None,
            snapshot: None,
            connections: HashMap::new(),
            present: None,
            presence_guard: None,
        }
    }

    fn attach(
        &mut self,
        number: u64,
        first: Option<ViewerState>,
        context: &mut Context<Self>,
    ) -> Result<mpsc::Receiver<FeedItem>> {
        if let Some(viewer_state) = first {
            self.load_document(viewer_state);
            self.schedule_busy_expiry(context);
        }
        let document = self.document.as_ref().ok_or(Fault::Bug)?;
        let snapshot = self.snapshot.take().unwrap_or_else(|| document.snapshot(self.present.as_deref()));
        self.snapshot = (self.viewer == Viewer::Watchers).then(|| snapshot.clone());
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_FRAMES);
        for item in [FeedItem::Frame(snapshot)].into_iter().chain(document.has_ended().then_some(FeedItem::Ended)) {
            sender.try_send(item).map_err(|_| Fault::Bug)?;
        }
        self.connections.insert(number, sender);
        Ok(receiver)
    }

    /// Builds the document. A new connection's read may include a commit that the suspended connections have not been
    /// sent.
    fn load_document(&mut self, viewer_state: ViewerState) {
        if viewer_state.public.work.is_chat() && self.present.is_none() {
            self.present = Some(self.feeds.present(self.room));
            self.presence_guard = self.viewer.seat().map(|seat| self.feeds.mark_present(self.room, seat));
        }
        let document = ViewerDocument::new(viewer_state, self.feeds.0.world.now());
        if self.suspended_at_seq.take().is_some_and(|seq| seq != document.seq()) {
            // That commit may have revoked their token.
            self.send(&FeedItem::Recheck);
            self.send_frame(document.snapshot(self.present.as_deref()), document.has_ended());
        }
        self.document = Some(document);
    }

    /// Drops the document, unless time alone could still change the view.
    fn suspend(&mut self) {
        if let Some(document) = self.document.take_if(|document| document.busy_deadlines().next().is_none()) {
            self.suspended_at_seq = Some(document.seq());
            self.snapshot = None;
        }
    }

    /// Moves on to a later commit or, with none, to the present time.
    fn advance(&mut self, viewer_state: Option<ViewerState>) {
        let Some(document) = &mut self.document else { return };
        self.snapshot = None;
        let Some(delta) = document.advance(viewer_state, self.feeds.0.world.now()) else { return };
        let ended = document.has_ended();
        self.send_frame(delta, ended);
    }

    /// Needs no document, so it does not wake a room that sleeps.
    fn send_presence(&mut self) {
        let Some(seq) = self.document.as_ref().map(ViewerDocument::seq).or(self.suspended_at_seq) else { return };
        let present = self.feeds.present(self.room);
        if self.present.as_ref().is_some_and(|sent| *sent != present) {
            let mut patch = Patch::default();
            patch.replace("/room/chat/present", &present);
            self.present = Some(present);
            self.snapshot = None;
            self.send(&FeedItem::Frame(frames::delta(seq, &patch.0)));
        }
    }

    fn send_frame(&mut self, frame: Bytes, ended: bool) {
        self.send(&FeedItem::Frame(frame));
        if ended {
            self.send(&FeedItem::Ended);
        }
    }

    fn send(&mut self, item: &FeedItem) {
        self.connections.retain(|_, connection| connection.try_send(item.clone()).is_ok());
    }

    /// Sets a timer for each `busy` that would expire before the next keep-alive.
    fn schedule_busy_expiry(&self, context: &mut Context<Self>) {
        let now = self.feeds.0.world.now();
        let ends = self.document.iter().flat_map(ViewerDocument::busy_deadlines);
        for end in ends.filter(|end| (now..=now + frames::KEEP_ALIVE_INTERVAL).contains(end)) {
            context.run_later(end.since(now), |feed, _| feed.advance(None));
        }
    }

    fn keep_alive(&mut self, context: &mut Context<Self>) {
        self.advance(None);
        self.schedule_busy_expiry(context);
        for idle in self.connections.values().filter(|connection| connection.capacity() == MAX_QUEUED_FRAMES) {
            idle.try_send(FeedItem::Frame(frames::KEEP_ALIVE)).ok();
        }
    }
}

impl Actor for FeedActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(frames::KEEP_ALIVE_INTERVAL, Self::keep_alive);
    }
}

impl Handler<Attach> for FeedActor {
    /// Atomic, so that the commits which arrive while the room is being read wait in the mailbox.
    type Result = AtomicResponse<Self, Result<mpsc::Receiver<FeedItem>>>;

    fn handle(&mut self, Attach(number): Attach, _: &mut Context<Self>) -> Self::Result {
        let unread = self.document.is_none();
        let viewer = self.viewer;
        let reading =
            unread.then(|| self.rooms.command(self.room, move |room| Ok(room.committed().viewer_state(viewer))));
        let first = async {
            match reading {
                Some(reading) => reading.await.map(Some),
                None => Ok(None),
            }
        };
        AtomicResponse::new(Box::pin(
            first.into_actor(self).map(move |first, feed, context| feed.attach(number, first?, context)),
        ))
    }
}

impl Handler<FeedMessage> for FeedActor {
    type Result = ();

    fn handle(&mut self, message: FeedMessage, context: &mut Context<Self>) {
        match message {
            FeedMessage::Committed(viewer_state) | FeedMessage::Woke(viewer_state)
                if self.suspended_at_seq.is_some() =>
            {
                self.load_document(viewer_state)
            }
            FeedMessage::Committed(viewer_state) => self.advance(Some(viewer_state)),
            FeedMessage::Woke(_) => {}
            FeedMessage::Slept => self.suspend(),
            FeedMessage::Recheck => self.send(&FeedItem::Recheck),
            FeedMessage::PresenceChanged => self.send_presence(),
            FeedMessage::Left(number) => drop(self.connections.remove(&number)),
            FeedMessage::Stop => context.stop(),
        }
    }
}
