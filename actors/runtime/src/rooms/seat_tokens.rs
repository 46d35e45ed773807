//! Issuing a seat's token.

use wardroom_core::Result;
use wardroom_room::{RoomTransaction, membership};
use wardroom_schema::{
    Refusal, RoomId, SeatId,
    room::{PublicKey, Seated},
    token::Grant,
};

use crate::{access::IdempotencyKey, context::RuntimeContext};

/// The label under which a seat's token is derived.
const SEAT_LABEL: &str = "seat";

pub(super) fn seat_person(
    context: &RuntimeContext,
    tx: &mut RoomTransaction,
    name: &str,
    own_key: Option<PublicKey>,
    idempotency_key: &IdempotencyKey,
) -> Result<(RoomId, SeatId), Refusal> {
    let seat = membership::join(tx, name, own_key)?;
    issue_seat_token(context, tx, seat, idempotency_key);
    Ok((tx.public.room, seat))
}

/// Stores the token that `seated` returns.
pub(super) fn issue_seat_token(
    context: &RuntimeContext,
    tx: &mut RoomTransaction,
    seat: SeatId,
    idempotency_key: &IdempotencyKey,
) {
    let room_id = tx.public.room;
    let (_, token) = context.tokens().mint(Grant::Seat { room_id, seat }, &idempotency_key.derive_token(SEAT_LABEL));
    tx.write([token].into_iter().chain(idempotency_key.save_answer(&(room_id, seat))));
}

pub(super) fn seated(room_id: RoomId, seat: SeatId, idempotency_key: &IdempotencyKey, base: &str) -> Seated {
    let token = idempotency_key.derive_token(SEAT_LABEL);
    Seated { room_id, seat, url: format!("{base}/#seat={token}"), token, feed_url: format!("{base}/v1/feed") }
}
