//! Saying a line: into one's own vault, to the room, for one's agent to say in the talk, or as a change.

use wardroom_schema::{
    EventId, NeedId, Refusal, SeatId, Text,
    room::{Act, Audience, InputKind, Need, Observed, Paper, Routed, Say, SayRoute, Sender, Step},
};

use super::{
    advance::TALK_ROUNDS,
    bots,
    calls::Job,
    clerk::Clerk,
    goal, model,
    pen::Stamp,
    quotas::Quota,
    routing::addresses_the_room,
    table::{Stage, Table},
    text::check_words,
    times::slot_label,
};

pub const LONGEST_LINE: usize = 500;
const LONGEST_INPUT_ID: usize = 255;
/// The room's actor remembers every line's id. Counting by seat keeps one member from using up the others' share.
pub(super) const MOST_LINES: u32 = 50_000;
/// Each change can add results, and every snapshot holds them all.
const MAX_CHANGES: usize = 50;

pub fn say(clerk: &mut Clerk, seat: SeatId, Say { text, to, needs, input_id }: Say) -> Result<Routed, Refusal> {
    check_words("a line", &text, LONGEST_LINE)?;
    if let Some(input_id) = &input_id {
        check_words("an input_id", input_id, LONGEST_INPUT_ID)?;
    }
    if !needs.is_empty() && to != Some(SayRoute::Change) {
        return Err(Refusal::invalid("`needs` goes only with `to: change`"));
    }
    let inputs = &clerk.vaults.of(seat).papers.inputs;
    let via = inputs
        .iter()
        .find(|input| input_id.as_ref().is_some_and(|id| id.parse() == Ok(input.id)))
        .map(|input| input.kind);
    let named = input_id.zip(clerk.pens.get(&seat.into())).map(|(input_id, pen)| {
        pen.stamp_for(&input_id, &[to.map_or("", SayRoute::as_str), &text, &format!("{needs:?}")])
    });
    let stamp = named.unwrap_or_else(|| clerk.stamp());
    if let Some(said) = clerk.said.get(&stamp.id) {
        let first = routed(stamp.id, said.route, said.stopped.as_ref().map(|policy| clerk.table().explain(policy)));
        return if said.salt == stamp.salt { Ok(first) } else { Err(Refusal::InputReused) };
    }
    clerk.table().check_seated(seat, clerk.now())?;
    check_count(clerk, seat)?;

    let route = to.unwrap_or_else(|| route(clerk.table(), seat, &text));
    if let Some(policy) = (route != SayRoute::Private).then(|| clerk.table().breach(&text)).flatten() {
        let why = clerk.table().explain(&policy);
        let stop = Act::Stop { seat: Some(seat), to: None, route: Some(route), policy };
        clerk.sign(stamp, Sender::Host, Audience::Room, None, stop);
        clerk.notify(seat, format!("The Steward stopped this, and nobody else has seen it: {text}"));
        return Ok(routed(stamp.id, route, Some(why)));
    }
    match route {
        SayRoute::Private => {
            clerk.note(stamp, seat, text);
            let job = Job::of_seat(Step::RouteLine, seat);
            if to.is_none() && !clerk.table().calls.running.contains_key(&job) && model::suits(clerk, job) {
                model::start(clerk, job);
            }
        }
        SayRoute::Room => {
            bots::check_mentions(clerk.table(), seat, &text)?;
            let chat = Act::Observe { source: Observed::Chat, content: text.clone(), via };
            clerk.sign(stamp, seat.into(), Audience::Room, None, chat);
            bots::cue_mentioned(clerk, seat, stamp.id, &text);
        }
        SayRoute::Talk => whisper(clerk, stamp, seat, text)?,
        SayRoute::Change => change(clerk, stamp, seat, text, needs, via)?,
    }
    Ok(routed(stamp.id, route, None))
}

pub fn check_count(clerk: &Clerk, seat: SeatId) -> Result<(), Refusal> {
    let spent = clerk.lines_said.get(&seat).is_some_and(|lines| *lines >= MOST_LINES);
    if spent { Err(Refusal::TooManyLines { limit: MOST_LINES }) } else { Ok(()) }
}

fn routed(event_id: EventId, route: SayRoute, stopped: Option<Text>) -> Routed {
    let reply = match route {
        _ if stopped.is_some() => "The Steward stopped this line. Nobody else has seen it.",
        SayRoute::Private => "Kept private. Nobody else in the room can read it.",
        SayRoute::Room => "Said to the room.",
        SayRoute::Talk => "Your agent will say this at its next turn in a talk.",
        SayRoute::Change => "Announced to the room as a change.",
    };
    Routed { route, reply, event_id, stopped }
}

fn route(table: &Table, seat: SeatId, text: &str) -> SayRoute {
    if bots::is_mentioned(table, text) {
        SayRoute::Room
    } else if table.seats[&seat].has_signed() && goal::announces_change(text) {
        SayRoute::Change
    } else if !addresses_the_room(text) {
        SayRoute::Private
    } else if is_listening(table, seat) && !text.trim_start().starts_with('@') {
        SayRoute::Talk
    } else {
        SayRoute::Room
    }
}

/// Whether this seat's agent has a turn to come in the talk that runs or is about to.
pub fn is_listening(table: &Table, seat: SeatId) -> bool {
    let talks = &table.talks;
    let another_round = || talks.spoke && talks.round < TALK_ROUNDS && talks.seats.contains(&seat);
    match &table.stage {
        Stage::Begun { .. } | Stage::Brief { .. } | Stage::Offer { .. } => table.takes_part(seat),
        Stage::Talk { waiting } => waiting.contains(&seat) || another_round(),
        Stage::Gather | Stage::Plan | Stage::Idle => false,
    }
}

/// Stores a whisper. A second whisper is appended to the first, so that neither is lost.
fn whisper(clerk: &mut Clerk, stamp: Stamp, seat: SeatId, text: Text) -> Result<(), Refusal> {
    let whole = match &clerk.vaults.of(seat).papers.whisper {
        Some(earlier) => format!("{earlier}\n{text}").into(),
        None => text,
    };
    if whole.chars().count() > LONGEST_LINE {
        let why = format!("your agent says at most {LONGEST_LINE} characters in one turn; send this line to the room");
        return Err(Refusal::invalid(why));
    }
    clerk.keep_stamped(stamp, seat, Paper::Whisper, |papers| papers.whisper = Some(whole));
    Ok(())
}

pub fn check_change(table: &Table, seat: SeatId, named: &[NeedId]) -> Result<(), Refusal> {
    if !table.seats[&seat].has_signed() {
        return Err(Refusal::NotYet { why: "sign the charter before you announce a change" });
    }
    if !table.has_quota(Quota::Changes, MAX_CHANGES, seat, 1) {
        return Err(Refusal::TooManyChanges { limit: MAX_CHANGES });
    }
    let are_live = named.iter().all(|id| table.live().any(|task| task.need.id == *id));
    if are_live { Ok(()) } else { Err(Refusal::NotFound { what: "current need" }) }
}

/// Announces a change. Before the first offers, only a withdrawal reopens a need, and any other change is just recorded
/// for the results to use.
fn change(
    clerk: &mut Clerk,
    stamp: Stamp,
    seat: SeatId,
    text: Text,
    named: Vec<NeedId>,
    via: Option<InputKind>,
) -> Result<(), Refusal> {
    let table = clerk.table();
    check_change(table, seat, &named)?;
    let live: Vec<Need> = table.live().map(|task| task.need.clone()).collect();
    let own: Vec<_> = table.held_by(seat).filter(|task| !task.outdated).map(|task| task.need.id).collect();
    let reach = goal::read_change(&text, &live, &own);
    let mut touched = if named.is_empty() { reach.touched } else { named };
    // A change of time also affects every need that can be booked.
    touched.extend(table.bookable().filter(|_| reach.moves_the_time).map(|(_, task)| task.need.id));
    let moves = table.has_offered() || reach.withdraws;
    let needs = live.iter().map(|need| need.id).filter(|id| moves && touched.contains(id));
    let outlasts = goal::last_day(&text, &table.zone, clerk.now()).is_some_and(|end| end > table.charter.closes);
    let warned = [Some(seat), table.owner().filter(|owner| *owner != seat)].into_iter().flatten().filter(|_| outlasts);
    let warning = format!(
        "This room closes on {}, before the day that the change names. Its results can be read and downloaded after that.",
        slot_label(table.charter.closes, &table.zone)
    );
    let ripple = Act::Ripple { text, needs: needs.collect(), withdraws: reach.withdraws, via };
    clerk.sign(stamp, seat.into(), Audience::Room, None, ripple);
    for seat in warned {
        clerk.notify(seat, warning.clone());
    }
    Ok(())
}
