//! The actix shell around one viewer's document.

use std::collections::HashMap;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, AtomicResponse, Context, Handler, Message, WrapFuture};
use bytes::Bytes;
use tokio::sync::mpsc;
use wardroom_core::{Fault, Result, world::World};
use wardroom_schema::RoomId;

use super::{connection::Piece, document::Document, frames};
use crate::{
    room::{Room, Sight, Viewer},
    shell::Registry,
};

/// A connection with this many unsent frames is detached, and takes a new snapshot once it has caught up.
pub(super) const MOST_QUEUED: usize = 256;

/// Asks for the frames of the connection with this number, from a snapshot on.
pub(super) struct Attach(pub u64);

impl Message for Attach {
    type Result = Result<mpsc::Receiver<Piece>>;
}

pub(super) enum Notify {
    Committed(Sight),
    Woke(Sight),
    Slept,
    Recheck,
    Left(u64),
    Stop,
}

impl Message for Notify {
    type Result = ();
}

pub(super) struct Feed {
    room: RoomId,
    viewer: Viewer,
    rooms: Registry<Room>,
    world: World,
    /// `None` until the first connection causes the room to be read, and while the room sleeps.
    document: Option<Document>,
    /// The `seq` that the connections have reached, while the feed is suspended and has no document.
    rests_at: Option<u32>,
    /// The snapshot frame, cached briefly since many watchers tend to connect at once.
    snapshot: Option<Bytes>,
    connections: HashMap<u64, mpsc::Sender<Piece>>,
}

impl Feed {
    pub fn new(room: RoomId, viewer: Viewer, rooms: Registry<Room>, world: World) -> Self {
        Self { room, viewer, rooms, world, document: None, rests_at: None, snapshot: None, connections: HashMap::new() }
    }

    fn attach(
        &mut self,
        number: u64,
        first: Option<Sight>,
        context: &mut Context<Self>,
    ) -> Result<mpsc::Receiver<Piece>> {
        if let Some(sight) = first {
            self.take_up(sight);
            self.watch_the_clock(context);
        }
        let document = self.document.as_ref().ok_or(Fault::Bug)?;
        let snapshot = self.snapshot.take().unwrap_or_else(|| document.snapshot());
        self.snapshot = (self.viewer == Viewer::Watchers).then(|| snapshot.clone());
        let (sender, receiver) = mpsc::channel(MOST_QUEUED);
        for piece in [Piece::Frame(snapshot)].into_iter().chain(document.has_ended().then_some(Piece::Ended)) {
            sender.try_send(piece).map_err(|_| Fault::Bug)?;
        }
        self.connections.insert(number, sender);
        Ok(receiver)
    }

    /// Builds the document. A new connection's read may include a commit that the suspended connections have not been
    /// sent.
    fn take_up(&mut self, sight: Sight) {
        let document = Document::new(sight, self.world.now());
        if self.rests_at.take().is_some_and(|seq| seq != document.seq()) {
            // That commit may have revoked their token.
            self.send(&Piece::Recheck);
            self.tell(document.snapshot(), document.has_ended());
        }
        self.document = Some(document);
    }

    /// Drops the document, unless time alone could still change the view.
    fn rest(&mut self) {
        if let Some(document) = self.document.take_if(|document| document.busy_ends().next().is_none()) {
            (self.rests_at, self.snapshot) = (Some(document.seq()), None);
        }
    }

    /// Moves on to a later commit or, with none, to the present time.
    fn advance(&mut self, sight: Option<Sight>) {
        let Some(document) = &mut self.document else { return };
        self.snapshot = None;
        let Some(delta) = document.advance(sight, self.world.now()) else { return };
        let ended = document.has_ended();
        self.tell(delta, ended);
    }

    fn tell(&mut self, frame: Bytes, ended: bool) {
        self.send(&Piece::Frame(frame));
        if ended {
            self.send(&Piece::Ended);
        }
    }

    fn send(&mut self, piece: &Piece) {
        self.connections.retain(|_, connection| connection.try_send(piece.clone()).is_ok());
    }

    /// Sets a timer for each `busy` that would expire before the next keep-alive.
    fn watch_the_clock(&self, context: &mut Context<Self>) {
        let now = self.world.now();
        let ends = self.document.iter().flat_map(Document::busy_ends);
        for end in ends.filter(|end| (now..=now + frames::LONGEST_SILENCE).contains(end)) {
            context.run_later(end.since(now), |feed, _| feed.advance(None));
        }
    }

    fn keep_alive(&mut self, context: &mut Context<Self>) {
        self.advance(None);
        self.watch_the_clock(context);
        for idle in self.connections.values().filter(|connection| connection.capacity() == MOST_QUEUED) {
            idle.try_send(Piece::Frame(frames::KEEP_ALIVE)).ok();
        }
    }
}

impl Actor for Feed {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(frames::LONGEST_SILENCE, Self::keep_alive);
    }
}

impl Handler<Attach> for Feed {
    /// Atomic, so that the commits which arrive while the room is being read wait in the mailbox.
    type Result = AtomicResponse<Self, Result<mpsc::Receiver<Piece>>>;

    fn handle(&mut self, Attach(number): Attach, _: &mut Context<Self>) -> Self::Result {
        let (unread, viewer) = (self.document.is_none(), self.viewer);
        let reading = unread.then(|| self.rooms.command(self.room, move |room| Ok(room.moment().sight(viewer))));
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

impl Handler<Notify> for Feed {
    type Result = ();

    fn handle(&mut self, notify: Notify, context: &mut Context<Self>) {
        match notify {
            Notify::Committed(sight) | Notify::Woke(sight) if self.rests_at.is_some() => self.take_up(sight),
            Notify::Committed(sight) => self.advance(Some(sight)),
            Notify::Woke(_) => {}
            Notify::Slept => self.rest(),
            Notify::Recheck => self.send(&Piece::Recheck),
            Notify::Left(number) => drop(self.connections.remove(&number)),
            Notify::Stop => context.stop(),
        }
    }
}
