//! What only a person can do: sign, vote, commit, and say that a task is done.

use wardroom_schema::{
    EventId, PlanId, Refusal, SeatId,
    room::{Act, AskKind, Consent, Consented, Decide, EvidenceKind, InLog, MarkDone, NeedStatus, Source, TaskEvidence},
};

use crate::{
    state::{
        asks::{AskEvent, AskSubject, ask_id, parse_ask_subject},
        work_state::WorkState,
    },
    transaction::RoomTransaction,
};

/// Records a person's answer to an ask. Declining the charter keeps the seat, so that the person can say why and sign
/// later. Every other answer is final.
pub fn decide(tx: &mut RoomTransaction, seat: SeatId, answer: Decide) -> Result<Consented, Refusal> {
    tx.work().check_plan_room("charter to sign and no votes")?;
    let (ask, given) = match check_decision(tx, seat, answer)? {
        CheckedDecision::New { ask, given } => (ask, given),
        CheckedDecision::Repeat(earlier) => return Ok(earlier),
    };
    let event_id = tx.emit_reply(seat, Some(ask), Act::Decide(given.clone()));
    let consent = given.consent;
    if let Some(AskSubject::Commitment(need)) = parse_ask_subject(given.kind, &given.id) {
        if consent {
            let task = Consent { kind: AskKind::Task, id: need.to_string().into(), ..given };
            tx.emit_reply(seat, Some(ask), Act::Decide(task));
        } else {
            tx.emit_private(seat, Some(event_id), Act::Offer { need, terms: None, source: Source::Rules });
        }
    }
    Ok(Consented { event_id, consent })
}

pub enum CheckedDecision {
    /// A first answer: the event that asks, and the consent to sign in reply.
    New {
        ask: EventId,
        given: Consent,
    },
    Repeat(Consented),
}

pub fn check_decision(tx: &RoomTransaction, seat: SeatId, answer: Decide) -> Result<CheckedDecision, Refusal> {
    let Decide { kind, id, revision, consent, choice } = answer;
    let work = tx.work();
    let room = tx.public.room;
    let subject =
        parse_ask_subject(kind, &id).filter(|subject| *subject != AskSubject::Charter || id.parse() == Ok(room));
    let subject = subject.ok_or(Refusal::NotFound { what: "ask" })?;
    let choice = match (subject, consent, choice) {
        (AskSubject::Tension(_), true, choice) => {
            let plan = choice.and_then(|choice| choice.parse::<PlanId>().ok());
            Some(plan.ok_or_else(|| Refusal::invalid("a yes on a tension needs a plan's id as its `choice`"))?)
        }
        (_, _, Some(_)) => return Err(Refusal::invalid("only a yes on a tension takes a `choice`")),
        (_, _, None) => None,
    };
    match tx.decisions.get(&(seat, subject, revision)) {
        Some(given) if (given.consent, given.choice) == (consent, choice) => {
            return Ok(CheckedDecision::Repeat(Consented { event_id: given.event, consent }));
        }
        Some(given) if given.consent && subject == AskSubject::Charter => return Err(Refusal::AlreadySigned),
        Some(_) if subject != AskSubject::Charter => return Err(Refusal::AlreadyDecided),
        _ => work.check_seated(seat, tx.now())?,
    }
    let ask = find_open_ask(work, seat, subject, revision)?;
    let proposed =
        |plan| work.undecided_proposal().is_some_and(|proposal| proposal.plans.iter().any(|other| other.id == plan));
    if choice.is_some_and(|plan| !proposed(plan)) {
        return Err(Refusal::invalid("`choice` must be the id of one of the proposed plans"));
    }

    let given =
        Consent { kind: subject.kind(), id: ask_id(subject, room), revision, terms: ask.terms, consent, choice };
    Ok(CheckedDecision::New { ask: ask.event, given })
}

/// The open ask that an answer is for, or why there is none.
fn find_open_ask(work: &WorkState, seat: SeatId, subject: AskSubject, revision: u32) -> Result<AskEvent, Refusal> {
    let current = match subject {
        AskSubject::Charter => Some(work.charter.revision),
        AskSubject::Plan(PlanId(n)) => (1..=work.plans_proposed).contains(&n).then_some(work.proposals),
        AskSubject::Tension(n) => (1..=work.proposals).contains(&n).then_some(work.proposals),
        AskSubject::Commitment(need) => {
            work.tasks.get(&need).map(|task| task.commitments).filter(|current| *current > 0)
        }
    };
    let current = current.ok_or(Refusal::NotFound { what: "ask" })?;
    if revision != current {
        return Err(Refusal::StaleRevision { current });
    }
    let closed = if subject == AskSubject::Charter { Refusal::AlreadySigned } else { Refusal::AskClosed };
    work.open_asks(seat).into_iter().find(|(asked, _)| *asked == subject).map(|(_, ask)| ask).ok_or(closed)
}

pub fn mark_done(tx: &mut RoomTransaction, seat: SeatId, MarkDone { task_id }: MarkDone) -> Result<InLog, Refusal> {
    tx.work().check_plan_room("tasks")?;
    let work = tx.work();
    let task = work.held_by(seat).find(|task| task_id.parse() == Ok(task.need.id));
    if let Some(event_id) = task.and_then(|task| task.done) {
        return Ok(InLog { event_id });
    }
    work.check_seated(seat, tx.now())?;
    let (result, done) = check_done(work, seat, &task_id)?;
    Ok(InLog { event_id: tx.emit_reply(seat, Some(result), done) })
}

/// Checks that a task can be marked done. Returns its result's id, and the act that marks it.
pub fn check_done(work: &WorkState, seat: SeatId, task_id: &str) -> Result<(EventId, Act), Refusal> {
    let task = work.held_by(seat).find(|task| task_id.parse() == Ok(task.need.id));
    let task = task.ok_or(Refusal::NotFound { what: "task of yours" })?;
    let result = task.result.filter(|_| task.status == NeedStatus::Ready);
    let result =
        result.ok_or(Refusal::NotYet { why: "this task has no result yet; wait until can_mark_done is true" })?;
    let evidence = vec![TaskEvidence { kind: EvidenceKind::Result, r#ref: result, verified_by: seat }];
    Ok((result, Act::Done { task_id: task.need.id, evidence }))
}
