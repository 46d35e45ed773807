//! A new room's charter and first events.

use std::time::Duration;

use jiff::tz::TimeZone;
use wardroom_core::{policy::Policy, world::World, write::Write};
use wardroom_goal::last_day;
use wardroom_schema::{
    Person, Refusal, RoomId, Text, Timestamp,
    chain::Digest,
    room::{Act, Audience, Charter, NewRoom, PublicKey, RoomEvent, RoomKind, Sender},
    time::Period,
};

use crate::{
    membership::seating::check_ref,
    state::signer::{EventStamp, Signer},
    text::check_text,
};

/// Kept small because every seat has a view, and every view lists every seat.
const MAX_SEATS: u8 = 32;
const MAX_GOAL_CHARS: usize = 2000;
const MAX_TITLE_CHARS: usize = 200;
const DEFAULT_TITLE: &str = "Chat";
const DEFAULT_ROOM_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const DEFAULT_BRIEF_WAIT: Period = Period::seconds(600);
const MAX_BRIEF_WAIT: Period = Period::seconds(30 * 24 * 3600);

/// What a room's first commit starts with.
pub struct RoomOpening {
    pub charter: RoomEvent,
    /// Records who opened the room, for the host alone.
    pub opened: RoomEvent,
    pub host_key: Write,
}

pub fn build_charter(new: &NewRoom, policy: &Policy, host_key: PublicKey, now: Timestamp) -> Result<Charter, Refusal> {
    let (goal, seats) = match new.kind {
        RoomKind::Plan => plan_goal_and_seats(new)?,
        RoomKind::Chat => (chat_title(new)?, new.seats.unwrap_or(MAX_SEATS.into())),
    };
    let unknown =
        || Refusal::invalid(format!("pack is one of {}", serde_json::json!(Vec::from_iter(policy.packs.keys()))));
    let pack = new.pack.as_ref().map(|id| policy.packs.get(id).cloned().ok_or_else(unknown)).transpose()?;
    if let Some(reference) = &new.r#ref {
        check_ref(reference)?;
    }
    let seats = u8::try_from(seats).ok().filter(|seats| (1..=MAX_SEATS).contains(seats));
    let seats =
        seats.ok_or_else(|| Refusal::invalid(format!("a room has 1 to {MAX_SEATS} seats, with its owner's")))?;
    let (timezone, zone) = new.timezone.as_deref().map_or(Ok(("UTC".into(), TimeZone::UTC)), find_zone)?;
    let plan_closes = || last_day(goal, &zone, now).unwrap_or(now).max(now + DEFAULT_ROOM_LIFETIME);
    let closes = new.closes.or_else(|| new.kind.is_plan().then(plan_closes));
    if closes.is_some_and(|closes| closes <= now) {
        return Err(Refusal::invalid(format!("closes must be in the future, and it is now {now}")));
    }
    let brief_wait = new.brief_wait.unwrap_or(DEFAULT_BRIEF_WAIT);
    if brief_wait > MAX_BRIEF_WAIT {
        return Err(Refusal::invalid("brief_wait is at most 30 days"));
    }
    Ok(Charter {
        revision: 1,
        kind: new.kind,
        goal: goal.trim().into(),
        seats,
        closes,
        timezone,
        brief_wait,
        host_key,
        pack,
    })
}

fn plan_goal_and_seats(new: &NewRoom) -> Result<(&str, u32), Refusal> {
    if new.title.is_some() {
        return Err(Refusal::invalid("`title` goes only with `kind: chat`; a plan room has a `goal`"));
    }
    let missing = |field| Refusal::invalid(format!("missing field `{field}`, which a plan room needs"));
    let goal = new.goal.as_deref().ok_or_else(|| missing("goal"))?;
    check_text("a goal", goal, MAX_GOAL_CHARS)?;
    Ok((goal, new.seats.ok_or_else(|| missing("seats"))?))
}

fn chat_title(new: &NewRoom) -> Result<&str, Refusal> {
    if new.pack.is_some() || new.brief_wait.is_some() {
        return Err(Refusal::invalid("a chat room plans nothing, so it takes no `pack` and no `brief_wait`"));
    }
    match [&new.title, &new.goal].map(|text| text.as_deref().filter(|text| !text.trim().is_empty())) {
        [Some(_), Some(_)] => Err(Refusal::invalid("a chat room has a title and no goal; leave `goal` out")),
        [Some(title), None] => check_text("a title", title, MAX_TITLE_CHARS).map(|()| title),
        [None, Some(goal)] => check_text("a goal", goal, MAX_GOAL_CHARS).map(|()| goal),
        [None, None] => Ok(DEFAULT_TITLE),
    }
}

fn find_zone(name: &str) -> Result<(Text, TimeZone), Refusal> {
    let known = TimeZone::get(name).ok().and_then(|zone| Some((zone.iana_name()?.into(), zone)));
    known.ok_or_else(|| Refusal::invalid("timezone must be an IANA name that this server knows, such as Europe/Berlin"))
}

/// `request` is the digest of the request, if a bot opens the room for `person`.
pub fn sign_opening(
    room: RoomId,
    person: Person,
    new: &NewRoom,
    request: Option<Digest>,
    policy: &Policy,
    world: &World,
) -> Result<RoomOpening, Refusal> {
    let host = Signer::new(room, Sender::Host, world.random());
    let charter = build_charter(new, policy, host.public_key(), world.now())?;
    let sign = |audience, act| host.sign(EventStamp::new(world.random()), audience, None, act);
    let charter = sign(Audience::Room, Act::Charter(charter));
    let opened = sign(Audience::Host, Act::Open { person, r#ref: new.r#ref.clone(), request });
    Ok(RoomOpening { charter, opened, host_key: host.key_write() })
}
