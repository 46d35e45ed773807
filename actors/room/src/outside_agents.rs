//! Outside seats, whose agents hold their own key. The host signs nothing in their name, checks their events by the
//! same rules as its own agents', and waits for them only until a timeout.

use std::collections::BTreeSet;

use serde_json::Value;
use wardroom_core::{Result, text::check_size};
use wardroom_schema::{
    NeedId, Refusal, SeatId, lossy_json,
    room::{
        Act, Audience, BriefAnswer, Consent, Decide, EventTaken, Made, NeedStatus, Observed, ResultDocument, RoomEvent,
        SayRoute, Sender, Statement, Terms,
    },
};

use crate::{
    bots,
    lines::say::{self, MAX_LINE_CHARS},
    negotiation::decide::{self, CheckedDecision},
    results::{a2ui, validation},
    state::{
        signer::{EventStamp, canonical_json, is_signed_by},
        work_state::{WorkStage, WorkState},
    },
    text::{check_text, prose_strings},
    transaction::{RoomTransaction, line_quota::check_line_quota},
};

/// Kept small because every snapshot holds every result.
const MAX_RESULT_BYTES: usize = 32 * 1024;
const MAX_RESULT_VERSIONS: usize = 5;

fn bad_event(why: &'static str) -> Refusal {
    Refusal::BadEvent { why }
}

pub(crate) fn lapse_overdue_seats(tx: &mut RoomTransaction) -> bool {
    let overdue = tx.work().outside_deadline().is_some_and(|end| end <= tx.now());
    if overdue {
        tx.emit_public(Sender::Host, Act::Lapse { seats: tx.work().awaited_outside_seats() });
    }
    overdue
}

/// Parses an event that an outside agent sent. The log stores an event as our types serialise it, so what was signed
/// must be exactly that.
pub fn parse_event(sent: &Value) -> Result<RoomEvent, Refusal> {
    let event: RoomEvent = serde_path_to_error::deserialize(sent)
        .map_err(|error| Refusal::invalid(format!("this is no room event: {error}")))?;
    if canonical_json(&event) != canonical_json(sent) {
        return Err(Refusal::invalid(format!(
            "write exactly these fields, and sign them: {}",
            canonical_json(&event.statement)
        )));
    }
    Ok(event)
}

pub fn accept_event(tx: &mut RoomTransaction, seat: SeatId, event: RoomEvent) -> Result<EventTaken> {
    let work = tx.work();
    let statement = &event.statement;
    work.check_seated(seat, tx.now())?;
    let key = work.seats[&seat]
        .own_key
        .ok_or_else(|| bad_event("is from a seat whose key the host holds; use its other routes"))?;
    let audience = if matches!(statement.act, Act::Offer { .. }) { Audience::Sender } else { Audience::Room };
    match statement {
        Statement { room, .. } if *room != tx.public.room => {
            return Err(bad_event("was signed for another room").into());
        }
        Statement { sender, .. } if *sender != seat.into() => {
            return Err(bad_event("names another sender than your seat").into());
        }
        _ if !is_signed_by(&event, key) => {
            return Err(bad_event("does not bear the signature of your seat's key").into());
        }
        _ if statement.audience != audience => {
            return Err(bad_event("has the wrong audience: an offer's is self, and any other's room").into());
        }
        _ if tx.has_event(statement.id)? => return Err(Refusal::Replayed { what: "event's id" }.into()),
        Statement { causation_id: Some(cause), .. } if !tx.has_event(*cause)? => {
            return Err(bad_event("answers no event of this room").into());
        }
        _ => {}
    }
    if !matches!(statement.act, Act::Observe { source: Observed::Chat, .. }) {
        work.check_plan_room("events for an outside agent but its lines")?;
    }
    let (route, words) = match &statement.act {
        Act::Observe { source: Observed::Document, content, via: None } => {
            (SayRoute::Room, check_result(tx, seat, content)?)
        }
        _ => check_statement(tx, seat, statement)?,
    };
    tx.check_storage()?;
    let event_id = statement.id;
    if let Some(policy) = words.iter().find_map(|words| work.breached_policy(words)) {
        let stopped = Some(work.explain_policy(&policy));
        let to = if let Act::Say { to, .. } = statement.act { to } else { None };
        check_line_quota(tx, seat)?;
        let stamp = EventStamp { id: event_id, ..tx.new_stamp() };
        tx.sign_and_emit(
            stamp,
            Sender::Host,
            Audience::Room,
            None,
            Act::Stop { seat: Some(seat), to, route: Some(route), policy },
        );
        return Ok(EventTaken { event_id, stopped });
    }
    let line = if let Act::Observe { source: Observed::Chat, content, .. } = &statement.act {
        Some(content.clone())
    } else {
        None
    };
    tx.emit_signed(event);
    if let Some(line) = line {
        bots::cue_mentioned(tx, seat, event_id, &line);
    }
    Ok(EventTaken { event_id, stopped: None })
}

/// Checks any event but a result against the room's rules. Returns its route, and the texts in it that others would read.
fn check_statement(
    tx: &RoomTransaction,
    seat: SeatId,
    statement: &Statement,
) -> Result<(SayRoute, Vec<String>), Refusal> {
    let work = tx.work();
    let cause = statement.causation_id;
    let require = |is_valid: bool, why| is_valid.then_some((SayRoute::Room, Vec::new())).ok_or(bad_event(why));
    let awaited = work.awaited_outside_seats().contains(&seat);
    match &statement.act {
        Act::Decide(given @ Consent { kind, id, revision, consent, choice, .. }) => {
            let choice = choice.map(|plan| plan.to_string().into());
            let answer = Decide { kind: *kind, id: id.clone(), revision: *revision, consent: *consent, choice };
            let CheckedDecision::New { ask, given: expected } = decide::check_decision(tx, seat, answer)? else {
                return Err(Refusal::AlreadyDecided);
            };
            require(
                *given == expected && cause == Some(ask),
                "must have its ask's `event` as causation_id, and its `terms`",
            )
        }
        Act::Offer { need, terms, .. } => check_offer(work, seat, *need, *terms).map(|()| (SayRoute::Room, Vec::new())),
        Act::Pass {} if awaited && cause == work.round.map(|(event, _)| event) => Ok((SayRoute::Talk, Vec::new())),
        Act::Say { to, text, .. } if awaited && matches!(work.stage, WorkStage::Talk { .. }) => {
            check_text("a line", text, MAX_LINE_CHARS)?;
            require(
                to.is_none_or(|to| to != seat && work.talks.seats.contains(&to)),
                "is to nobody else in this talk",
            )?;
            require(
                cause.is_none_or(|re| work.talks.thread.iter().any(|line| line.id == re)),
                "answers no line of the talk",
            )?;
            Ok((SayRoute::Talk, vec![text.to_string()]))
        }
        Act::Pass {} | Act::Say { .. } => {
            Err(Refusal::NotYet { why: "no such round waits for your seat; see talk.waiting_for" })
        }
        Act::Observe { source: Observed::Chat, content, via: None } => {
            check_text("a line", content, say::max_line_chars(work))?;
            check_line_quota(tx, seat).and(bots::check_mentions(tx, seat, content))?;
            Ok((SayRoute::Room, vec![content.to_string()]))
        }
        Act::Ripple { text, needs, via: None, .. } => {
            check_text("a line", text, MAX_LINE_CHARS)?;
            say::check_change(work, seat, needs)?;
            require(needs.is_sorted_by(|one, next| one < next), "must list its needs in order, each once")?;
            Ok((SayRoute::Change, vec![text.to_string()]))
        }
        Act::Done { task_id, .. } => {
            let (_, expected) = decide::check_done(work, seat, &task_id.to_string())?;
            require(statement.act == expected, "must give the task's result as its evidence, verified by your seat")
        }
        _ => Err(bad_event("is of a kind that an outside agent does not send")),
    }
}

fn check_offer(work: &WorkState, seat: SeatId, need: NeedId, terms: Option<Terms>) -> Result<(), Refusal> {
    if terms.is_some_and(|terms| !(1..=BriefAnswer::MAX_LIMIT_MINUTES).contains(&terms.minutes)) {
        return Err(Refusal::invalid(format!("an offer is of 1 to {} minutes", BriefAnswer::MAX_LIMIT_MINUTES)));
    }
    let in_time = match &work.stage {
        WorkStage::Offer { needs, waiting } => waiting.contains(&seat) && needs.contains(&need),
        WorkStage::Talk { waiting } => {
            waiting.contains(&seat) && work.with_status(NeedStatus::Open).any(|task| task.need.id == need)
        }
        _ => false,
    };
    if !in_time {
        return Err(Refusal::NotYet { why: "offer on an open need, while talk.waiting_for lists your seat" });
    }
    Ok(())
}

fn check_result(tx: &RoomTransaction, seat: SeatId, content: &str) -> Result<Vec<String>> {
    let work = tx.work();
    let invalid = |why| Refusal::invalid(format!("in the result, {why}"));
    check_size("a result", content, MAX_RESULT_BYTES)?;
    let document: ResultDocument = lossy_json::from_str(content).map_err(|error| invalid(error.to_string()))?;
    let task = work.held_by(seat).find(|task| task.need.id == document.need_id && task.status == NeedStatus::Ready);
    let task = task.ok_or(Refusal::NotYet { why: "send a result for a task of yours, while its status is ready" })?;
    if task.outside_results >= MAX_RESULT_VERSIONS {
        return Err(Refusal::RoomLimit {
            what: "results of an outside agent's for one need",
            limit: MAX_RESULT_VERSIONS,
        }
        .into());
    }
    let mut fits = document.result == 1 && document.title == task.need.title;
    for source in BTreeSet::from_iter(&document.sources) {
        fits = fits && tx.has_event(*source)?;
    }
    if !fits || matches!(document.made, Made::Image(_)) {
        return Err(invalid(
            "`result` is 1, `title` is the need's, `kind` is the need's and `sources` are this room's events".into(),
        )
        .into());
    }
    validation::check(&document.made, task.need.kind, &work.zone).map_err(invalid)?;
    a2ui::validate(&document.components).map_err(invalid)?;
    let shown = [serde_json::json!(document.made), document.components.into()];
    Ok(shown.iter().flat_map(prose_strings).map(String::from).collect())
}
