//! Saying a line: into one's own vault, to the room, for one's agent to say in the talk, or as a change.

use wardroom_core::Result;
use wardroom_goal::{addresses_the_room, announces_change, last_day, read_change, times::slot_label};
use wardroom_schema::{
    EventId, NeedId, Refusal, SeatId, Text,
    room::{Act, Audience, InputKind, Need, Observed, Paper, Routed, Say, SayRoute, Sender, Step},
};

use crate::{
    bots,
    negotiation::talk::has_turn_coming,
    state::{calls::StepJob, quotas::Quota, signer::EventStamp, work_state::WorkState},
    steps::model,
    text::{MAX_CHAT_LINE_CHARS, check_text},
    transaction::{RoomTransaction, line_quota::check_line_quota},
};

pub const MAX_LINE_CHARS: usize = 500;
const MAX_INPUT_ID_CHARS: usize = 255;
/// Each change can add tasks and results, and every snapshot lists the tasks.
const MAX_CHANGES: usize = 50;

pub fn max_line_chars(work: &WorkState) -> usize {
    if work.is_chat() { MAX_CHAT_LINE_CHARS } else { MAX_LINE_CHARS }
}

pub fn say(tx: &mut RoomTransaction, seat: SeatId, Say { text, to, needs, input_id }: Say) -> Result<Routed> {
    check_text("a line", &text, max_line_chars(tx.work()))?;
    if matches!(to, Some(SayRoute::Talk | SayRoute::Change)) {
        tx.work().check_plan_room("talks or changes")?;
    }
    if let Some(input_id) = &input_id {
        check_text("an input_id", input_id, MAX_INPUT_ID_CHARS)?;
    }
    if !needs.is_empty() && to != Some(SayRoute::Change) {
        return Err(Refusal::invalid("`needs` goes only with `to: change`").into());
    }
    let inputs = &tx.vaults.get_or_empty(seat).papers.inputs;
    let via = inputs
        .iter()
        .find(|input| input_id.as_ref().is_some_and(|id| id.parse() == Ok(input.id)))
        .map(|input| input.kind);
    let named = input_id.zip(tx.signers.get(&seat.into())).map(|(input_id, signer)| {
        signer.stamp_for(&input_id, &[to.map_or("", SayRoute::as_str), &text, &format!("{needs:?}")])
    });
    if let Some(stamp) = named
        && let Some(said) = tx.line_outcome(stamp.id)?
    {
        let first = routed(stamp.id, said.route, said.stopped.as_ref().map(|policy| tx.work().explain_policy(policy)));
        return if said.salt == stamp.salt { Ok(first) } else { Err(Refusal::InputReused.into()) };
    }
    let stamp = named.unwrap_or_else(|| tx.new_stamp());
    tx.work().check_seated(seat, tx.now())?;
    check_line_quota(tx, seat)?;
    tx.check_storage()?;

    let route = to.unwrap_or_else(|| infer_route(tx.work(), seat, &text));
    if route != SayRoute::Private
        && let Some(policy) = tx.work().breached_policy(&text)
    {
        let why = tx.work().explain_policy(&policy);
        let stop = Act::Stop { seat: Some(seat), to: None, route: Some(route), policy };
        tx.sign_and_emit(stamp, Sender::Host, Audience::Room, None, stop);
        tx.notify(seat, format!("The Steward stopped this, and nobody else has seen it: {text}"));
        return Ok(routed(stamp.id, route, Some(why)));
    }
    match route {
        SayRoute::Private => {
            tx.add_private_line(stamp, seat, text);
            let job = StepJob::of_seat(Step::RouteLine, seat);
            if to.is_none() && !tx.work().calls.running.contains_key(&job) && model::should_use_model(tx, job) {
                model::start(tx, job);
            }
        }
        SayRoute::Room => {
            bots::check_mentions(tx, seat, &text)?;
            let chat = Act::Observe { source: Observed::Chat, content: text.clone(), via };
            tx.sign_and_emit(stamp, seat.into(), Audience::Room, None, chat);
            bots::cue_mentioned(tx, seat, stamp.id, &text);
        }
        SayRoute::Talk => add_whisper(tx, stamp, seat, text)?,
        SayRoute::Change => announce_change(tx, stamp, seat, text, needs, via)?,
    }
    Ok(routed(stamp.id, route, None))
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

fn infer_route(work: &WorkState, seat: SeatId, text: &str) -> SayRoute {
    if work.is_chat() || bots::starts_with_mention(work, text) {
        SayRoute::Room
    } else if work.seats[&seat].has_signed() && announces_change(text) {
        SayRoute::Change
    } else if !addresses_the_room(text) {
        SayRoute::Private
    } else if has_turn_coming(work, seat) && !text.trim_start().starts_with('@') {
        SayRoute::Talk
    } else {
        SayRoute::Room
    }
}

/// Stores a whisper. A second whisper is appended to the first, so that neither is lost.
fn add_whisper(tx: &mut RoomTransaction, stamp: EventStamp, seat: SeatId, text: Text) -> Result<(), Refusal> {
    let whole = match &tx.vaults.get_or_empty(seat).papers.whisper {
        Some(earlier) => format!("{earlier}\n{text}").into(),
        None => text,
    };
    if whole.chars().count() > MAX_LINE_CHARS {
        let why =
            format!("your agent says at most {MAX_LINE_CHARS} characters in one turn; send this line to the room");
        return Err(Refusal::invalid(why));
    }
    tx.update_papers_stamped(stamp, seat, Paper::Whisper, |papers| papers.whisper = Some(whole));
    Ok(())
}

pub fn check_change(work: &WorkState, seat: SeatId, named: &[NeedId]) -> Result<(), Refusal> {
    if !work.seats[&seat].has_signed() {
        return Err(Refusal::NotYet { why: "sign the charter before you announce a change" });
    }
    if !work.has_quota(Quota::Changes, MAX_CHANGES, seat, 1) {
        return Err(Refusal::TooManyChanges { limit: MAX_CHANGES });
    }
    let are_live = named.iter().all(|id| work.live_tasks().any(|task| task.need.id == *id));
    if are_live { Ok(()) } else { Err(Refusal::NotFound { what: "current need" }) }
}

/// Announces a change. Before the first offers, only a withdrawal reopens a need, and any other change is just recorded
/// for the results to use.
fn announce_change(
    tx: &mut RoomTransaction,
    stamp: EventStamp,
    seat: SeatId,
    text: Text,
    named: Vec<NeedId>,
    via: Option<InputKind>,
) -> Result<(), Refusal> {
    let work = tx.work();
    check_change(work, seat, &named)?;
    let live: Vec<Need> = work.live_tasks().map(|task| task.need.clone()).collect();
    let own: Vec<_> = work.held_by(seat).filter(|task| !task.outdated).map(|task| task.need.id).collect();
    let impact = read_change(&text, &live, &own);
    let mut touched = if named.is_empty() { impact.touched } else { named };
    // A change of time also affects every need that can be booked.
    if impact.moves_the_time {
        touched.extend(work.bookable().map(|(_, task)| task.need.id));
    }
    let moves = work.has_offered() || impact.withdraws;
    let needs = live.iter().map(|need| need.id).filter(|id| moves && touched.contains(id));
    let outlasts = last_day(&text, &work.zone, tx.now()).is_some_and(|end| end > work.charter.deadline());
    let warned = [Some(seat), work.owner().filter(|owner| *owner != seat)].into_iter().flatten();
    let warning = format!(
        "This room closes on {}, before the day that the change names. Its results can be read and downloaded after that.",
        slot_label(work.charter.deadline(), &work.zone)
    );
    let ripple = Act::Ripple { text, needs: needs.collect(), withdraws: impact.withdraws, via };
    tx.sign_and_emit(stamp, seat.into(), Audience::Room, None, ripple);
    if outlasts {
        for seat in warned {
            tx.notify(seat, warning.clone());
        }
    }
    Ok(())
}
