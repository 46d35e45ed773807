//! What only a person can do: sign, vote, commit, and say that a task is done.

use wardroom_schema::{
    EventId, NeedId, PlanId, Refusal, RoomId, SeatId, Text,
    room::{Act, AskKind, Consent, Consented, Decide, EvidenceKind, InLog, MarkDone, NeedStatus, Source, TaskEvidence},
};

use super::{
    clerk::Clerk,
    table::{Asked, Matter, Table},
};

/// The subject that an ask's kind and id refer to. A task is decided with its commitment.
pub fn matter(kind: AskKind, id: &str) -> Option<Matter> {
    let number = |prefix| id.strip_prefix(prefix)?.parse().ok();
    match kind {
        AskKind::Charter => Some(Matter::Charter),
        AskKind::Plan => id.parse().ok().map(Matter::Plan),
        AskKind::Tension => number("ts_").map(Matter::Tension),
        AskKind::Commitment => number("cm_").map(NeedId).map(Matter::Commitment),
        AskKind::Task => id.parse().ok().map(Matter::Commitment),
    }
}

pub fn id_of(matter: Matter, room: RoomId) -> Text {
    match matter {
        Matter::Charter => room.to_string(),
        Matter::Plan(plan) => plan.to_string(),
        Matter::Tension(revision) => format!("ts_{revision}"),
        Matter::Commitment(need) => format!("cm_{}", need.0),
    }
    .into()
}

/// Records a person's answer to an ask. Declining the charter keeps the seat, so that the person can say why and sign
/// later. Every other answer is final.
pub fn decide(clerk: &mut Clerk, seat: SeatId, answer: Decide) -> Result<Consented, Refusal> {
    let (ask, given) = match check(clerk, seat, answer)? {
        Checked::New { ask, given } => (ask, given),
        Checked::Repeat(earlier) => return Ok(earlier),
    };
    let event_id = clerk.reply(seat, Some(ask), Act::Decide(given.clone()));
    let consent = given.consent;
    if let Some(Matter::Commitment(need)) = matter(given.kind, &given.id) {
        if consent {
            let task = Consent { kind: AskKind::Task, id: need.to_string().into(), ..given };
            clerk.reply(seat, Some(ask), Act::Decide(task));
        } else {
            clerk.confide(seat, Some(event_id), Act::Offer { need, terms: None, source: Source::Rules });
        }
    }
    Ok(Consented { event_id, consent })
}

pub enum Checked {
    /// A first answer: the event that asks, and the consent to sign in reply.
    New {
        ask: EventId,
        given: Consent,
    },
    Repeat(Consented),
}

pub fn check(clerk: &Clerk, seat: SeatId, answer: Decide) -> Result<Checked, Refusal> {
    let Decide { kind, id, revision, consent, choice } = answer;
    let table = clerk.table();
    let room = clerk.scene.room;
    let matter = matter(kind, &id).filter(|matter| *matter != Matter::Charter || id.parse() == Ok(room));
    let matter = matter.ok_or(Refusal::NotFound { what: "ask" })?;
    let choice = match (matter, consent, choice) {
        (Matter::Tension(_), true, choice) => {
            let plan = choice.and_then(|choice| choice.parse::<PlanId>().ok());
            Some(plan.ok_or_else(|| Refusal::invalid("a yes on a tension needs a plan's id as its `choice`"))?)
        }
        (_, _, Some(_)) => return Err(Refusal::invalid("only a yes on a tension takes a `choice`")),
        (_, _, None) => None,
    };
    match clerk.answered.get(&(seat, matter, revision)) {
        Some(given) if (given.consent, given.choice) == (consent, choice) => {
            return Ok(Checked::Repeat(Consented { event_id: given.event, consent }));
        }
        Some(given) if given.consent && matter == Matter::Charter => return Err(Refusal::AlreadySigned),
        Some(_) if matter != Matter::Charter => return Err(Refusal::AlreadyDecided),
        _ => table.check_seated(seat, clerk.now())?,
    }
    let ask = find(table, seat, matter, revision)?;
    let proposed = |plan| table.undecided().is_some_and(|proposal| proposal.plans.iter().any(|other| other.id == plan));
    if choice.is_some_and(|plan| !proposed(plan)) {
        return Err(Refusal::invalid("`choice` must be the id of one of the proposed plans"));
    }

    let given = Consent { kind: matter.kind(), id: id_of(matter, room), revision, terms: ask.terms, consent, choice };
    Ok(Checked::New { ask: ask.event, given })
}

/// The open ask that an answer is for, or why there is none.
fn find(table: &Table, seat: SeatId, matter: Matter, revision: u32) -> Result<Asked, Refusal> {
    let current = match matter {
        Matter::Charter => Some(table.charter.revision),
        Matter::Plan(PlanId(n)) => (1..=table.plans_proposed).contains(&n).then_some(table.proposals),
        Matter::Tension(n) => (1..=table.proposals).contains(&n).then_some(table.proposals),
        Matter::Commitment(need) => table.tasks.get(&need).map(|task| task.commitments).filter(|current| *current > 0),
    };
    let current = current.ok_or(Refusal::NotFound { what: "ask" })?;
    if revision != current {
        return Err(Refusal::StaleRevision { current });
    }
    let closed = if matter == Matter::Charter { Refusal::AlreadySigned } else { Refusal::AskClosed };
    table.asks(seat).into_iter().find(|(asked, _)| *asked == matter).map(|(_, ask)| ask).ok_or(closed)
}

pub fn done(clerk: &mut Clerk, seat: SeatId, MarkDone { task_id }: MarkDone) -> Result<InLog, Refusal> {
    let table = clerk.table();
    let task = table.held_by(seat).find(|task| task_id.parse() == Ok(task.need.id));
    if let Some(event_id) = task.and_then(|task| task.done) {
        return Ok(InLog { event_id });
    }
    table.check_seated(seat, clerk.now())?;
    let (result, done) = check_done(table, seat, &task_id)?;
    Ok(InLog { event_id: clerk.reply(seat, Some(result), done) })
}

/// Checks that a task can be marked done. Returns its result's id, and the act that marks it.
pub fn check_done(table: &Table, seat: SeatId, task_id: &str) -> Result<(EventId, Act), Refusal> {
    let task = table.held_by(seat).find(|task| task_id.parse() == Ok(task.need.id));
    let task = task.ok_or(Refusal::NotFound { what: "task of yours" })?;
    let result = task.result.filter(|_| task.status == NeedStatus::Ready);
    let result =
        result.ok_or(Refusal::NotYet { why: "this task has no result yet; wait until can_mark_done is true" })?;
    let evidence = vec![TaskEvidence { kind: EvidenceKind::Result, r#ref: result, verified_by: seat }];
    Ok((result, Act::Done { task_id: task.need.id, evidence }))
}
