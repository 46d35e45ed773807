//! Outside seats, whose agents hold their own key. The host signs nothing in their name, checks their events by the
//! same rules as its own agents', and waits for them only until a timeout.

use std::time::Duration;

use serde_json::Value;
use wardroom_schema::{
    NeedId, Refusal, SeatId, Timestamp,
    room::{
        Act, Audience, BriefAnswer, Consent, Decide, EventTaken, Made, NeedStatus, Observed, PublicKey, ResultDocument,
        RoomEvent, SayRoute, Sender, Statement, Terms,
    },
};

use super::{
    a2ui, bots,
    clerk::Clerk,
    decide::{self, Checked},
    pen::{Stamp, canonical, is_signed_by},
    say, soundness,
    table::{Stage, Table},
    text::{check_words, words_in},
};

const PATIENCE: Duration = Duration::from_secs(45);
/// Kept small because every snapshot holds every result.
const LARGEST_RESULT: usize = 32 * 1024;
const MOST_VERSIONS: usize = 5;

fn bad(why: &'static str) -> Refusal {
    Refusal::BadEvent { why }
}

impl Table {
    pub fn is_outside(&self, seat: SeatId) -> bool {
        self.seats.get(&seat).is_some_and(|seat| seat.own_key.is_some())
    }

    /// The sender of an event that the host emits for a seat: the seat itself, or the host if it is an outside seat.
    pub fn signer(&self, seat: SeatId) -> Sender {
        if self.is_outside(seat) { Sender::Host } else { seat.into() }
    }

    /// The outside seats that the round still waits for.
    pub fn awaited(&self) -> Vec<SeatId> {
        let waiting: Vec<_> = match &self.stage {
            Stage::Offer { waiting, .. } => waiting.iter().copied().collect(),
            Stage::Talk { waiting } => waiting.iter().copied().collect(),
            _ => Vec::new(),
        };
        waiting.into_iter().filter(|seat| self.is_outside(*seat)).collect()
    }

    pub fn patience_ends(&self) -> Option<Timestamp> {
        self.round.filter(|_| !self.awaited().is_empty()).map(|(_, since)| since + PATIENCE)
    }
}

pub fn check_key(key: PublicKey) -> Result<(), Refusal> {
    let sound = super::pen::is_sound(key);
    if sound { Ok(()) } else { Err(Refusal::invalid("public_key is no Ed25519 key")) }
}

pub fn lapse(clerk: &mut Clerk) -> bool {
    let overdue = clerk.table().patience_ends().is_some_and(|end| end <= clerk.now());
    overdue.then(|| clerk.tell(Sender::Host, Act::Lapse { seats: clerk.table().awaited() })).is_some()
}

/// Parses an event that an outside agent sent. The log stores an event as our types serialise it, so what was signed
/// must be exactly that.
pub fn read(sent: &Value) -> Result<RoomEvent, Refusal> {
    let event: RoomEvent = serde_path_to_error::deserialize(sent)
        .map_err(|error| Refusal::invalid(format!("this is no room event: {error}")))?;
    if canonical(&event) != canonical(sent) {
        return Err(Refusal::invalid(format!(
            "write exactly these fields, and sign them: {}",
            canonical(&event.statement)
        )));
    }
    Ok(event)
}

pub fn take(clerk: &mut Clerk, seat: SeatId, event: RoomEvent) -> Result<EventTaken, Refusal> {
    let table = clerk.table();
    let statement = &event.statement;
    table.check_seated(seat, clerk.now())?;
    let key = table.seats[&seat]
        .own_key
        .ok_or_else(|| bad("is from a seat whose key the host holds; use its other routes"))?;
    let audience = if matches!(statement.act, Act::Offer { .. }) { Audience::Sender } else { Audience::Room };
    match statement {
        Statement { room, .. } if *room != clerk.scene.room => return Err(bad("was signed for another room")),
        Statement { sender, .. } if *sender != seat.into() => return Err(bad("names another sender than your seat")),
        _ if !is_signed_by(&event, key) => return Err(bad("does not bear the signature of your seat's key")),
        _ if statement.audience != audience => {
            return Err(bad("has the wrong audience: an offer's is self, and any other's room"));
        }
        _ if clerk.knows(statement.id) => return Err(Refusal::Replayed { what: "event's id" }),
        _ if statement.causation_id.is_some_and(|cause| !clerk.knows(cause)) => {
            return Err(bad("answers no event of this room"));
        }
        _ => {}
    }
    let (route, words) = check(clerk, seat, statement)?;
    let event_id = statement.id;
    if let Some(policy) = words.iter().find_map(|words| table.breach(words)) {
        let stopped = Some(table.explain(&policy));
        let to = if let Act::Say { to, .. } = statement.act { to } else { None };
        say::check_count(clerk, seat)?;
        let stamp = Stamp { id: event_id, ..clerk.stamp() };
        clerk.sign(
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
    clerk.admit(event);
    if let Some(line) = line {
        bots::cue_mentioned(clerk, seat, event_id, &line);
    }
    Ok(EventTaken { event_id, stopped: None })
}

/// Checks an event against the room's rules. Returns its route, and the texts in it that others would read.
fn check(clerk: &Clerk, seat: SeatId, statement: &Statement) -> Result<(SayRoute, Vec<String>), Refusal> {
    let table = clerk.table();
    let cause = statement.causation_id;
    let holds = |sound: bool, why| sound.then_some((SayRoute::Room, Vec::new())).ok_or(bad(why));
    let awaited = table.awaited().contains(&seat);
    match &statement.act {
        Act::Decide(given @ Consent { kind, id, revision, consent, choice, .. }) => {
            let choice = choice.map(|plan| plan.to_string().into());
            let answer = Decide { kind: *kind, id: id.clone(), revision: *revision, consent: *consent, choice };
            let Checked::New { ask, given: expected } = decide::check(clerk, seat, answer)? else {
                return Err(Refusal::AlreadyDecided);
            };
            holds(
                *given == expected && cause == Some(ask),
                "must have its ask's `event` as causation_id, and its `terms`",
            )
        }
        Act::Offer { need, terms, .. } => {
            check_offer(table, seat, *need, *terms).map(|()| (SayRoute::Room, Vec::new()))
        }
        Act::Pass {} if awaited && cause == table.round.map(|(event, _)| event) => Ok((SayRoute::Talk, Vec::new())),
        Act::Say { to, text, .. } if awaited && matches!(table.stage, Stage::Talk { .. }) => {
            check_words("a line", text, say::LONGEST_LINE)?;
            holds(to.is_none_or(|to| to != seat && table.talks.seats.contains(&to)), "is to nobody else in this talk")?;
            holds(
                cause.is_none_or(|re| table.talks.thread.iter().any(|line| line.id == re)),
                "answers no line of the talk",
            )?;
            Ok((SayRoute::Talk, vec![text.to_string()]))
        }
        Act::Pass {} | Act::Say { .. } => {
            Err(Refusal::NotYet { why: "no such round waits for your seat; see talk.waiting_for" })
        }
        Act::Observe { source: Observed::Chat, content, via: None } => {
            check_words("a line", content, say::LONGEST_LINE)?;
            say::check_count(clerk, seat).and(bots::check_mentions(table, seat, content))?;
            Ok((SayRoute::Room, vec![content.to_string()]))
        }
        Act::Observe { source: Observed::Document, content, via: None } => {
            Ok((SayRoute::Room, check_result(clerk, seat, content)?))
        }
        Act::Ripple { text, needs, via: None, .. } => {
            check_words("a line", text, say::LONGEST_LINE)?;
            say::check_change(table, seat, needs)?;
            holds(needs.is_sorted_by(|one, next| one < next), "must list its needs in order, each once")?;
            Ok((SayRoute::Change, vec![text.to_string()]))
        }
        Act::Done { task_id, .. } => {
            let (_, expected) = decide::check_done(table, seat, &task_id.to_string())?;
            holds(statement.act == expected, "must give the task's result as its evidence, verified by your seat")
        }
        _ => Err(bad("is of a kind that an outside agent does not send")),
    }
}

fn check_offer(table: &Table, seat: SeatId, need: NeedId, terms: Option<Terms>) -> Result<(), Refusal> {
    if terms.is_some_and(|terms| !(1..=BriefAnswer::HIGHEST_LIMIT).contains(&terms.minutes)) {
        return Err(Refusal::invalid(format!("an offer is of 1 to {} minutes", BriefAnswer::HIGHEST_LIMIT)));
    }
    let in_time = match &table.stage {
        Stage::Offer { needs, waiting } => waiting.contains(&seat) && needs.contains(&need),
        Stage::Talk { waiting } => {
            waiting.contains(&seat) && table.with_status(NeedStatus::Open).any(|task| task.need.id == need)
        }
        _ => false,
    };
    if !in_time {
        return Err(Refusal::NotYet { why: "offer on an open need, while talk.waiting_for lists your seat" });
    }
    Ok(())
}

fn check_result(clerk: &Clerk, seat: SeatId, content: &str) -> Result<Vec<String>, Refusal> {
    let table = clerk.table();
    let unsound = |why| Refusal::invalid(format!("in the result, {why}"));
    wardroom_core::text::check_size("a result", content, LARGEST_RESULT)?;
    let document: ResultDocument = serde_json::from_str(content).map_err(|error| unsound(error.to_string()))?;
    let task = table.held_by(seat).find(|task| task.need.id == document.need_id && task.status == NeedStatus::Ready);
    let task = task.ok_or(Refusal::NotYet { why: "send a result for a task of yours, while its status is ready" })?;
    if table.results.iter().filter(|filing| filing.filed.document.need_id == task.need.id && filing.filed.own).count()
        >= MOST_VERSIONS
    {
        return Err(Refusal::RoomLimit { what: "results of an outside agent's for one need", limit: MOST_VERSIONS });
    }
    let fits =
        document.result == 1 && document.title == task.need.title && document.sources.iter().all(|id| clerk.knows(*id));
    if !fits || matches!(document.made, Made::Image(_)) {
        return Err(unsound(
            "`result` is 1, `title` is the need's, `kind` is the need's and `sources` are this room's events".into(),
        ));
    }
    soundness::check(&document.made, task.need.kind, &table.zone).map_err(unsound)?;
    a2ui::validate(&document.components).map_err(unsound)?;
    let shown = [serde_json::json!(document.made), document.components.into()];
    Ok(shown.iter().flat_map(words_in).map(String::from).collect())
}
