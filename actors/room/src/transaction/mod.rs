//! The transaction through which a room's rules write. It signs each event with its sender's key, and pairs each write
//! to a vault with an event.

pub(crate) mod calls;
pub(crate) mod costs;
pub(crate) mod line_quota;

use std::{ops::Deref, sync::Arc};

use wardroom_core::{Draft, Result, policy::Policy, world::World, write::Write};
use wardroom_schema::{
    EventId, Person, Refusal, SeatId, Text,
    room::{Act, Audience, Notice, Paper, Papers, PublicKey, RoomEvent, Sender, Voice},
};

use crate::state::{
    event_ids::{LineOutcome, UncommittedEvent},
    quotas::Quota,
    room::Room,
    signer::{EventStamp, Signer},
};

/// Refuses if there is no room to store more for the person who opened a room.
type StorageCheck<'a> = &'a dyn Fn(&Person) -> Result<(), Refusal>;

pub struct RoomTransaction<'a, 'room> {
    draft: &'a mut Draft<'room, Room>,
    pub(crate) world: &'a World,
    pub(crate) policy: Arc<Policy>,
    find_committed: FindCommittedEvent<'a>,
    storage_check: Option<StorageCheck<'a>>,
}

/// Reads the room's committed event with the given id, if there is one.
pub type FindCommittedEvent<'a> = &'a dyn Fn(EventId) -> Result<Option<RoomEvent>>;

impl<'room> Deref for RoomTransaction<'_, 'room> {
    type Target = Draft<'room, Room>;
    fn deref(&self) -> &Self::Target {
        self.draft
    }
}

impl<'a, 'room> RoomTransaction<'a, 'room> {
    pub fn new(
        draft: &'a mut Draft<'room, Room>,
        world: &'a World,
        policy: Arc<Policy>,
        find_committed: FindCommittedEvent<'a>,
    ) -> Self {
        Self { draft, world, policy, find_committed, storage_check: None }
    }

    /// Whether the room has an event with this id, committed or not. This may read the store.
    pub(crate) fn has_event(&self, id: EventId) -> Result<bool> {
        Ok(self.uncommitted.find(id).is_some() || (self.find_committed)(id)?.is_some())
    }

    /// What became of the line with this id, if it was said. This may read the store.
    pub(crate) fn line_outcome(&self, id: EventId) -> Result<Option<LineOutcome>> {
        match self.uncommitted.find(id) {
            Some(event) => Ok(event.line),
            None => Ok((self.find_committed)(id)?.and_then(|event| LineOutcome::of(&event.statement))),
        }
    }

    pub fn with_storage_check(self, check: StorageCheck<'a>) -> Self {
        Self { storage_check: Some(check), ..self }
    }

    /// Refuses growth that can wait, such as a line, if the disk or the opener's quota is full.
    pub fn check_storage(&self) -> Result<(), Refusal> {
        self.storage_check.map_or(Ok(()), |check| check(&self.opener))
    }

    /// Whether `person` may use `amount` more of a quota that a chat room renews each day.
    pub(crate) fn has_renewable_quota(&self, quota: Quota, limit: usize, person: SeatId, amount: usize) -> bool {
        self.work().renews_quotas(self.now()) || self.work().has_quota(quota, limit, person, amount)
    }

    pub(crate) fn fresh_id(&self) -> ulid::Ulid {
        self.world.id()
    }

    pub(crate) fn new_stamp(&self) -> EventStamp {
        EventStamp::new(self.world.random())
    }

    pub(crate) fn signer(&self, sender: Sender) -> &Signer {
        self.signers.get(&sender).expect("the host holds the key of everyone who is in an open room")
    }

    pub(crate) fn new_key(&mut self, sender: Sender) -> PublicKey {
        self.write([Write::InsertRoomKey { room: self.public.room, sender, secret: self.world.random() }]);
        self.signer(sender).public_key()
    }

    pub fn write(&mut self, writes: impl IntoIterator<Item = Write>) {
        self.draft.write(writes);
    }

    pub(crate) fn sign_and_emit(
        &mut self,
        stamp: EventStamp,
        by: Sender,
        audience: Audience,
        cause: Option<EventId>,
        act: Act,
    ) -> EventId {
        let event = self.signer(by).sign(stamp, audience, cause, act);
        self.emit_signed(event);
        stamp.id
    }

    /// Emits an event that its sender has already signed.
    pub(crate) fn emit_signed(&mut self, event: RoomEvent) {
        let id = event.statement.id;
        let line = LineOutcome::of(&event.statement);
        let seq = self.draft.emit(event);
        self.uncommitted.push(UncommittedEvent { seq, id, line });
    }

    /// Emits an event that the whole room may read, in answer to the event `cause`.
    pub(crate) fn emit_reply(&mut self, by: impl Into<Sender>, cause: Option<EventId>, act: Act) -> EventId {
        self.sign_and_emit(self.new_stamp(), by.into(), Audience::Room, cause, act)
    }

    pub(crate) fn emit_public(&mut self, by: impl Into<Sender>, act: Act) -> EventId {
        self.emit_reply(by, None, act)
    }

    /// Emits an event that only the seat and the host may read.
    pub(crate) fn emit_private(&mut self, seat: SeatId, cause: Option<EventId>, act: Act) -> EventId {
        self.sign_and_emit(self.new_stamp(), seat.into(), Audience::Sender, cause, act)
    }

    pub(crate) fn update_papers(&mut self, seat: SeatId, what: Paper, change: impl FnOnce(&mut Papers)) {
        self.update_papers_stamped(self.new_stamp(), seat, what, change);
    }

    pub(crate) fn update_papers_stamped(
        &mut self,
        stamp: EventStamp,
        seat: SeatId,
        what: Paper,
        change: impl FnOnce(&mut Papers),
    ) {
        let mut papers = self.vaults.get_or_empty(seat).papers.clone();
        change(Arc::make_mut(&mut papers));
        self.sign_and_emit(stamp, seat.into(), Audience::Sender, None, Act::Keep { what });
        self.write([Write::SetVaultPapers { room: self.public.room, seat, seq: self.public.seq, papers }]);
    }

    /// Adds a line that the person wrote to their `mine.feed`.
    pub(crate) fn add_private_line(&mut self, stamp: EventStamp, seat: SeatId, text: Text) {
        self.sign_and_emit(stamp, seat.into(), Audience::Sender, None, Act::Note {});
        self.write_vault_line(seat, Voice::You, text);
    }

    /// Adds a line from the seat's agent to its `mine.feed`. Does nothing for an outside seat, which has no vault.
    pub(crate) fn notify(&mut self, seat: SeatId, text: String) {
        if self.work().is_outside(seat) {
            return;
        }
        self.emit_private(seat, None, Act::Keep { what: Paper::Notice });
        self.write_vault_line(seat, Voice::Agent, text.into());
    }

    fn write_vault_line(&mut self, seat: SeatId, from: Voice, text: Text) {
        let notice = Notice { at: self.now(), from, text };
        self.write([Write::AppendVaultLine { room: self.public.room, seat, seq: self.public.seq, notice }]);
    }
}
