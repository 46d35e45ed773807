//! The transaction through which a room's rules write. It signs each event with its sender's key, and pairs each write
//! to a vault with an event.

use std::{ops::Deref, sync::Arc};

use wardroom_core::{Draft, Result, policy::Policy, world::World, write::Write};
use wardroom_schema::{
    EventId, Person, SeatId, Text, TokenId,
    room::{Act, Audience, Notice, Paper, Papers, PublicKey, RoomEvent, Sender, Voice},
};

use super::{
    Room,
    pen::{Pen, Stamp},
};

/// Looks up a person's newest live token, as `Tokens::live_token` does.
pub type LiveToken<'a> = &'a dyn Fn(&Person) -> Result<Option<TokenId>>;

pub struct Clerk<'a, 'room> {
    draft: &'a mut Draft<'room, Room>,
    pub world: &'a World,
    pub policy: Arc<Policy>,
    pub live_token: LiveToken<'a>,
}

impl<'room> Deref for Clerk<'_, 'room> {
    type Target = Draft<'room, Room>;
    fn deref(&self) -> &Self::Target {
        self.draft
    }
}

impl<'a, 'room> Clerk<'a, 'room> {
    pub fn new(
        draft: &'a mut Draft<'room, Room>,
        world: &'a World,
        policy: Arc<Policy>,
        live_token: LiveToken<'a>,
    ) -> Self {
        Self { draft, world, policy, live_token }
    }

    pub fn fresh_id(&self) -> ulid::Ulid {
        self.world.id()
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::new(self.world.random())
    }

    pub fn pen(&self, sender: Sender) -> &Pen {
        self.pens.get(&sender).expect("the host holds the key of everyone who is in an open room")
    }

    pub fn new_key(&mut self, sender: Sender) -> PublicKey {
        self.write([Write::RoomKey { room: self.scene.room, sender, secret: self.world.random() }]);
        self.pen(sender).public_key()
    }

    pub fn write(&mut self, writes: impl IntoIterator<Item = Write>) {
        self.draft.write(writes);
    }

    pub fn sign(&mut self, stamp: Stamp, by: Sender, audience: Audience, cause: Option<EventId>, act: Act) -> EventId {
        let event = self.pen(by).sign(stamp, audience, cause, act);
        self.draft.emit(event);
        stamp.id
    }

    /// Emits an event that its sender has already signed.
    pub fn admit(&mut self, event: RoomEvent) {
        self.draft.emit(event);
    }

    /// Emits an event that the whole room may read, in answer to the event `cause`.
    pub fn reply(&mut self, by: impl Into<Sender>, cause: Option<EventId>, act: Act) -> EventId {
        self.sign(self.stamp(), by.into(), Audience::Room, cause, act)
    }

    pub fn tell(&mut self, by: impl Into<Sender>, act: Act) -> EventId {
        self.reply(by, None, act)
    }

    /// Emits an event that only the seat and the host may read.
    pub fn confide(&mut self, seat: SeatId, cause: Option<EventId>, act: Act) -> EventId {
        self.sign(self.stamp(), seat.into(), Audience::Sender, cause, act)
    }

    pub fn keep(&mut self, seat: SeatId, what: Paper, change: impl FnOnce(&mut Papers)) {
        self.keep_stamped(self.stamp(), seat, what, change);
    }

    pub fn keep_stamped(&mut self, stamp: Stamp, seat: SeatId, what: Paper, change: impl FnOnce(&mut Papers)) {
        let mut papers = self.vaults.of(seat).papers.clone();
        change(Arc::make_mut(&mut papers));
        self.sign(stamp, seat.into(), Audience::Sender, None, Act::Keep { what });
        self.write([Write::VaultPapers { room: self.scene.room, seat, seq: self.scene.seq, papers }]);
    }

    /// Adds a line that the person wrote to their `mine.feed`.
    pub fn note(&mut self, stamp: Stamp, seat: SeatId, text: Text) {
        self.sign(stamp, seat.into(), Audience::Sender, None, Act::Note {});
        self.add_line(seat, Voice::You, text);
    }

    /// Adds a line from the seat's agent to its `mine.feed`. Does nothing for an outside seat, which has no vault.
    pub fn notify(&mut self, seat: SeatId, text: String) {
        if self.table().is_outside(seat) {
            return;
        }
        self.confide(seat, None, Act::Keep { what: Paper::Notice });
        self.add_line(seat, Voice::Agent, text.into());
    }

    fn add_line(&mut self, seat: SeatId, from: Voice, text: Text) {
        let notice = Notice { at: self.now(), from, text };
        self.write([Write::VaultLine { room: self.scene.room, seat, seq: self.scene.seq, notice }]);
    }
}
