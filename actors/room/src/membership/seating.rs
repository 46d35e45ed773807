//! Seating people, helpers, devices and bots, and beginning the room.

use wardroom_schema::{
    Refusal, SeatId, Text,
    room::{Act, AskKind, Audience, Consent, InLog, PublicKey, SeatRole, Sender},
};

use crate::{
    state::{
        asks::{AskSubject, ask_id},
        names::{self, unique_label},
        signer,
        work_state::WorkState,
    },
    text::check_text,
    transaction::RoomTransaction,
};

/// A vacated seat stays in the room's state. Invites admit far fewer, so only the owner or the opener can reach this
/// limit.
const MAX_SEATS_EVER: usize = 10_000;
const MAX_REF_CHARS: usize = 200;

/// Seats a person, under a new key unless their agent has its own. The first person seated owns the room. Even after a
/// room has begun, it holds as many people as it was opened for.
pub fn join(tx: &mut RoomTransaction, name: &str, own_key: Option<PublicKey>) -> Result<SeatId, Refusal> {
    if let Some(key) = own_key {
        check_key(key)?;
    }
    names::check(name)?;
    let work = tx.work();
    work.check_open(tx.now())?;
    if work.open_seats() == 0 {
        return Err(Refusal::RoomFull { seats: work.capacity });
    }
    check_seats_ever(work)?;
    let label = unique_label(work, name);
    let role = if work.seats.is_empty() { SeatRole::Owner } else { SeatRole::Member };
    let Some(public_key) = own_key else { return Ok(add_seat(tx, label, role)) };
    let seat = next_seat(work);
    tx.emit_public(Sender::Host, Act::Admit { seat, label, public_key });
    Ok(seat)
}

pub fn seat_helper(tx: &mut RoomTransaction, n: usize) {
    add_signed_seat(tx, unique_label(tx.work(), &format!("Helper {n}")), SeatRole::Helper);
}

/// Seats a device or a bot. A bot is mentioned by name and so is never renamed: it is refused if its name is taken.
pub fn seat_device_or_bot(tx: &mut RoomTransaction, name: String, role: SeatRole) -> Result<SeatId, Refusal> {
    check_seats_ever(tx.work())?;
    let label = match role {
        SeatRole::Bot if names::is_free(tx.work(), &name) => name.into(),
        SeatRole::Bot => return Err(Refusal::not_allowed(format!("someone in this room has a name like {name}"))),
        _ => unique_label(tx.work(), &name),
    };
    Ok(add_signed_seat(tx, label, role))
}

fn check_seats_ever(work: &WorkState) -> Result<(), Refusal> {
    if work.seats.len() >= MAX_SEATS_EVER {
        return Err(Refusal::RoomLimit { what: "seats in its life", limit: MAX_SEATS_EVER });
    }
    Ok(())
}

fn add_signed_seat(tx: &mut RoomTransaction, label: Text, role: SeatRole) -> SeatId {
    let seat = add_seat(tx, label, role);
    let ask = tx.work().charter_ask;
    let id = ask_id(AskSubject::Charter, tx.public.room);
    let yes =
        Consent { kind: AskKind::Charter, id, revision: ask.revision, terms: ask.terms, consent: true, choice: None };
    tx.emit_reply(seat, Some(ask.event), Act::Decide(yes));
    seat
}

fn next_seat(work: &WorkState) -> SeatId {
    SeatId(work.seats.len() as u32 + 1)
}

fn add_seat(tx: &mut RoomTransaction, label: Text, role: SeatRole) -> SeatId {
    let seat = next_seat(tx.work());
    let public_key = tx.new_key(seat.into());
    tx.emit_public(seat, Act::Join { label, role, public_key });
    seat
}

pub fn begin(tx: &mut RoomTransaction, seat: SeatId, helpers: bool) -> Result<InLog, Refusal> {
    tx.work().check_plan_room("planning to begin")?;
    let work = tx.work();
    work.check_seated(seat, tx.now())?;
    work.check_owner(seat, "begin it")?;
    if !work.seats[&seat].has_signed() {
        return Err(Refusal::NotYet { why: "sign the charter before you begin" });
    }
    Ok(InLog {
        event_id: tx.begun.unwrap_or_else(|| tx.emit_public(tx.work().sender_for(seat), Act::Begin { helpers })),
    })
}

pub fn check_key(key: PublicKey) -> Result<(), Refusal> {
    let is_strong = signer::is_strong_key(key);
    if is_strong { Ok(()) } else { Err(Refusal::invalid("public_key is no Ed25519 key")) }
}

/// Checks the opener's own name for a room or a seat.
pub fn check_ref(reference: &str) -> Result<(), Refusal> {
    check_text("a ref", reference, MAX_REF_CHARS)
}

/// Records the opener's own name for a seat, which no member can read.
pub fn enrol(tx: &mut RoomTransaction, seat: SeatId, r#ref: Text) {
    tx.sign_and_emit(tx.new_stamp(), Sender::Host, Audience::Host, None, Act::Enrol { seat, r#ref });
}
