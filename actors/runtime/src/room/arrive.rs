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
    clerk::Clerk,
    decide::id_of,
    goal,
    names::{self, unique_label},
    table::{Matter, Table},
    text::check_words,
};

/// Kept small because every seat has a view, and every view lists every seat.
const MOST_SEATS: u8 = 32;
/// A vacated seat stays in the room's state. Invites admit far fewer, so only the owner or the opener can reach this
/// limit.
const MAX_SEATS_EVER: usize = 10_000;
const LONGEST_GOAL: usize = 2000;
pub const LONGEST_REF: usize = 200;
const USUAL_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
const USUAL_BRIEF_WAIT: Period = Period::seconds(600);
const LONGEST_BRIEF_WAIT: Period = Period::seconds(30 * 24 * 3600);

pub fn draw_up(new: &NewRoom, policy: &Policy, host_key: PublicKey, now: Timestamp) -> Result<Charter, Refusal> {
    let unknown =
        || Refusal::invalid(format!("pack is one of {}", serde_json::json!(Vec::from_iter(policy.packs.keys()))));
    let pack = new.pack.as_ref().map(|id| policy.packs.get(id).cloned().ok_or_else(unknown)).transpose()?;
    check_words("a goal", &new.goal, LONGEST_GOAL)?;
    if let Some(reference) = &new.r#ref {
        check_words("a ref", reference, LONGEST_REF)?;
    }
    let seats = u8::try_from(new.seats).ok().filter(|seats| (1..=MOST_SEATS).contains(seats));
    let seats =
        seats.ok_or_else(|| Refusal::invalid(format!("a room has 1 to {MOST_SEATS} seats, with its owner's")))?;
    let (timezone, zone) = new.timezone.as_deref().map_or(Ok(("UTC".into(), TimeZone::UTC)), find_zone)?;
    let closes =
        new.closes.unwrap_or_else(|| goal::last_day(&new.goal, &zone, now).unwrap_or(now).max(now + USUAL_LIFE));
    if closes <= now {
        return Err(Refusal::invalid(format!("closes must be in the future, and it is now {now}")));
    }
    let brief_wait = new.brief_wait.unwrap_or(USUAL_BRIEF_WAIT);
    if brief_wait > LONGEST_BRIEF_WAIT {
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
pub fn join(clerk: &mut Clerk, name: &str, own_key: Option<PublicKey>) -> Result<SeatId, Refusal> {
    if let Some(key) = own_key {
        super::outside::check_key(key)?;
    }
    names::check(name)?;
    let table = clerk.table();
    table.check_open(clerk.now())?;
    if table.open_seats() == 0 {
        return Err(Refusal::RoomFull { seats: table.capacity });
    }
    check_seats_ever(table)?;
    let label = unique_label(table, name);
    let role = if table.seats.is_empty() { SeatRole::Owner } else { SeatRole::Member };
    let Some(public_key) = own_key else { return Ok(sit(clerk, label, role)) };
    let seat = next_seat(table);
    clerk.tell(Sender::Host, Act::Admit { seat, label, public_key });
    Ok(seat)
}

pub fn seat_helper(clerk: &mut Clerk, n: usize) {
    sit_and_sign(clerk, unique_label(clerk.table(), &format!("Helper {n}")), SeatRole::Helper);
}

/// Seats a device or a bot. A bot is mentioned by name and so is never renamed: it is refused if its name is taken.
pub fn seat_machine(clerk: &mut Clerk, name: String, role: SeatRole) -> Result<SeatId, Refusal> {
    check_seats_ever(clerk.table())?;
    let label = match role {
        SeatRole::Bot if names::is_free(clerk.table(), &name) => name.into(),
        SeatRole::Bot => return Err(Refusal::not_allowed(format!("someone in this room has a name like {name}"))),
        _ => unique_label(clerk.table(), &name),
    };
    Ok(sit_and_sign(clerk, label, role))
}

fn check_seats_ever(table: &Table) -> Result<(), Refusal> {
    if table.seats.len() >= MAX_SEATS_EVER {
        return Err(Refusal::RoomLimit { what: "seats in its life", limit: MAX_SEATS_EVER });
    }
    Ok(())
}

fn sit_and_sign(clerk: &mut Clerk, label: Text, role: SeatRole) -> SeatId {
    let seat = sit(clerk, label, role);
    let ask = clerk.table().charter_ask;
    let id = id_of(Matter::Charter, clerk.scene.room);
    let yes =
        Consent { kind: AskKind::Charter, id, revision: ask.revision, terms: ask.terms, consent: true, choice: None };
    clerk.reply(seat, Some(ask.event), Act::Decide(yes));
    seat
}

fn next_seat(table: &Table) -> SeatId {
    SeatId(table.seats.len() as u32 + 1)
}

fn sit(clerk: &mut Clerk, label: Text, role: SeatRole) -> SeatId {
    let seat = next_seat(clerk.table());
    let public_key = clerk.new_key(seat.into());
    clerk.tell(seat, Act::Join { label, role, public_key });
    seat
}

pub fn begin(clerk: &mut Clerk, seat: SeatId, helpers: bool) -> Result<InLog, Refusal> {
    let table = clerk.table();
    table.check_seated(seat, clerk.now())?;
    table.check_owner(seat, "begin it")?;
    if !table.seats[&seat].has_signed() {
        return Err(Refusal::NotYet { why: "sign the charter before you begin" });
    }
    Ok(InLog {
        event_id: clerk.begun.unwrap_or_else(|| clerk.tell(clerk.table().signer(seat), Act::Begin { helpers })),
    })
}
