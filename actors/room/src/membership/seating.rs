//! Building a room's charter, seating people, helpers, devices and bots, and beginning the room.

use std::time::Duration;

use jiff::tz::TimeZone;
use wardroom_core::policy::Policy;
use wardroom_schema::{
    Refusal, SeatId, Text, Timestamp,
    room::{Act, AskKind, Charter, Consent, InLog, NewRoom, PublicKey, SeatRole, Sender},
    time::Period,
};

use super::{
    clerk::RoomTransaction,
    decide::ask_id,
    goal,
    names::{self, unique_label},
    table::{AskSubject, WorkState},
    text::check_text,
};

/// Kept small because every seat has a view, and every view lists every seat.
const MAX_SEATS: u8 = 32;
/// A vacated seat stays in the room's state. Invites admit far fewer, so only the owner or the opener can reach this
/// limit.
const MAX_SEATS_EVER: usize = 10_000;
const MAX_GOAL_CHARS: usize = 2000;
pub const MAX_REF_CHARS: usize = 200;
const DEFAULT_ROOM_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const DEFAULT_BRIEF_WAIT: Period = Period::seconds(600);
const MAX_BRIEF_WAIT: Period = Period::seconds(30 * 24 * 3600);

pub fn build_charter(new: &NewRoom, policy: &Policy, host_key: PublicKey, now: Timestamp) -> Result<Charter, Refusal> {
    let unknown =
        || Refusal::invalid(format!("pack is one of {}", serde_json::json!(Vec::from_iter(policy.packs.keys()))));
    let pack = new.pack.as_ref().map(|id| policy.packs.get(id).cloned().ok_or_else(unknown)).transpose()?;
    check_text("a goal", &new.goal, MAX_GOAL_CHARS)?;
    if let Some(reference) = &new.r#ref {
        check_text("a ref", reference, MAX_REF_CHARS)?;
    }
    let seats = u8::try_from(new.seats).ok().filter(|seats| (1..=MAX_SEATS).contains(seats));
    let seats =
        seats.ok_or_else(|| Refusal::invalid(format!("a room has 1 to {MAX_SEATS} seats, with its owner's")))?;
    let (timezone, zone) = new.timezone.as_deref().map_or(Ok(("UTC".into(), TimeZone::UTC)), find_zone)?;
    let closes = new
        .closes
        .unwrap_or_else(|| goal::last_day(&new.goal, &zone, now).unwrap_or(now).max(now + DEFAULT_ROOM_LIFETIME));
    if closes <= now {
        return Err(Refusal::invalid(format!("closes must be in the future, and it is now {now}")));
    }
    let brief_wait = new.brief_wait.unwrap_or(DEFAULT_BRIEF_WAIT);
    if brief_wait > MAX_BRIEF_WAIT {
        return Err(Refusal::invalid("brief_wait is at most 30 days"));
    }
    Ok(Charter { revision: 1, goal: new.goal.trim().into(), seats, closes, timezone, brief_wait, host_key, pack })
}

fn find_zone(name: &str) -> Result<(Text, TimeZone), Refusal> {
    let known = TimeZone::get(name).ok().and_then(|zone| Some((zone.iana_name()?.into(), zone)));
    known.ok_or_else(|| Refusal::invalid("timezone must be an IANA name that this server knows, such as Europe/Berlin"))
}

/// Seats a person, under a new key unless their agent has its own. The first person seated owns the room. Even after a
/// room has begun, it holds as many people as it was opened for.
pub fn join(tx: &mut RoomTransaction, name: &str, own_key: Option<PublicKey>) -> Result<SeatId, Refusal> {
    if let Some(key) = own_key {
        super::outside::check_key(key)?;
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
