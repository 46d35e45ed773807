//! What a seated person or an outside agent does in a room.

use serde_json::Value;
use wardroom_core::Result;
use wardroom_room::{lifecycle, lines::say, membership, negotiation, outside_agents};
use wardroom_schema::{
    RoomId, SeatId,
    room::{
        AnswerBrief, BeginRoom, BriefAnswered, Consented, Decide, EventTaken, InLog, MarkDone, Routed, Say, Sender,
    },
};

use super::{service::Rooms, transact::check_host_signs};
use crate::access::IdempotencyKey;

impl Rooms {
    pub async fn decide(&self, room: RoomId, seat: SeatId, answer: Decide) -> Result<Consented> {
        self.transact_as(room, seat, move |tx| negotiation::decide(tx, seat, answer)).await
    }

    pub async fn begin(&self, room: RoomId, seat: SeatId, BeginRoom { helpers }: BeginRoom) -> Result<InLog> {
        self.transact(room, move |tx| membership::begin(tx, seat, helpers)).await
    }

    pub async fn answer_brief(&self, room: RoomId, seat: SeatId, reply: AnswerBrief) -> Result<BriefAnswered> {
        self.transact_as(room, seat, move |tx| negotiation::answer_brief(tx, seat, reply)).await
    }

    pub async fn mark_done(&self, room: RoomId, seat: SeatId, task: MarkDone) -> Result<InLog> {
        self.transact_as(room, seat, move |tx| negotiation::mark_done(tx, seat, task)).await
    }

    pub async fn finish(&self, room: RoomId, seat: SeatId) -> Result<InLog> {
        self.transact(room, move |tx| lifecycle::finish(tx, seat)).await
    }

    /// Removes a seat. `by` is the seat itself, the owner or the host.
    pub async fn remove(&self, room: RoomId, by: Sender, seat: SeatId) -> Result<InLog> {
        self.transact_revoking(room, move |tx| lifecycle::remove(tx, by, seat)).await
    }

    /// Removes a seat at the owner's request.
    pub async fn dismiss(&self, room: RoomId, owner: SeatId, seat: SeatId) -> Result<InLog> {
        self.transact_revoking(room, move |tx| lifecycle::dismiss(tx, owner, seat)).await
    }

    /// Says a line. An idempotency key stands in for an `input_id`. Storing the answer under the key in the usual way
    /// would store a plain hash of the body, against which a private line could be guessed.
    pub async fn say(
        &self,
        room: RoomId,
        seat: SeatId,
        mut line: Say,
        idempotency_key: IdempotencyKey,
    ) -> Result<Routed> {
        line.input_id = line.input_id.or_else(|| idempotency_key.key().map(|key| key.to_string().into()));
        self.transact_reading(room, move |tx| {
            check_host_signs(tx, seat)?;
            say(tx, seat, line)
        })
        .await
    }

    /// Checks and logs an event that an outside agent has signed. `sent` is its JSON as received.
    pub async fn accept_event(&self, room: RoomId, seat: SeatId, sent: &Value) -> Result<EventTaken> {
        let event = outside_agents::parse_event(sent)?;
        self.transact_reading(room, move |tx| outside_agents::accept_event(tx, seat, event)).await
    }
}
