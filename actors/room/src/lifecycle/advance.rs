//! The steps that a room takes by itself. They run after every command and at every alarm, until the room waits for a
//! person, a model or the clock.

use std::cmp::Reverse;

use wardroom_schema::{
    NeedId, SeatId,
    room::{Act, Charter, Dissolution, EvidenceKind, Need, NeedStatus, RoomStage, SeatRole, Sender, TaskEvidence},
};

use super::{
    arrive, bots,
    clerk::RoomTransaction,
    compare, depart, devices, jobs, outside,
    table::{Proposal, SeatRecord, Task, WorkStage, WorkState},
};

pub const MAX_TALK_ROUNDS: u32 = 2;

/// The steps, in the order in which they are tried. Each returns whether it did anything. If one did, all are tried
/// again.
const AUTOMATIC_STEPS: &[fn(&mut RoomTransaction) -> bool] = &[
    replace_owner,
    jobs::drop_outdated,
    publish_successor,
    reopen_abandoned,
    outside::lapse_overdue_seats,
    next_stage,
    count_votes,
    devices::settle_holds,
    devices::mark_silent,
    bots::start_next_turn,
    ask_to_commit,
    report_done,
    jobs::run_due,
];

pub fn advance(tx: &mut RoomTransaction) {
    // Past `closes` a room does nothing but end, even if that has to wait.
    while tx.work().ended.is_none()
        && !dissolve_if_due(tx)
        && tx.now() < tx.work().charter.closes
        && AUTOMATIC_STEPS.iter().any(|step| step(tx))
    {}
}

fn dissolve_if_due(tx: &mut RoomTransaction) -> bool {
    let why = match tx.work() {
        work if work.is_due_to_end(tx.world, tx.now()) => Dissolution::Deadline,
        work if work.people().next().is_none() => Dissolution::Deserted,
        _ => return false,
    };
    depart::dissolve(tx, Sender::Host, why);
    true
}

fn replace_owner(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let heir = match work.owner() {
        None => work.people().min_by_key(|(_, seat)| (seat.own_key.is_some(), seat.deposed)).map(|(id, _)| id),
        Some(_) => work.succession().filter(|(_, at)| *at <= tx.now()).map(|(heir, _)| heir),
    };
    heir.map(|seat| tx.emit_public(Sender::Host, Act::Succeed { seat })).is_some()
}

/// Done is terminal, so a change to a done task makes a new need.
fn publish_successor(tx: &mut RoomTransaction) -> bool {
    let tasks = &tx.work().tasks;
    let Some(done) = tasks.values().find(|task| task.outdated && task.successor.is_none()) else { return false };
    let need = Need { id: NeedId(tasks.len() as u32 + 1), ..done.need.clone() };
    tx.emit_public(Sender::Host, Act::Need { need, source: done.source, succeeds: Some(done.need.id) });
    true
}

/// The needs that depended on a seat that has left: its unfinished tasks, a resource's bookings, and the results that
/// give it a share or a thing to bring.
fn abandoned_needs(work: &WorkState, id: SeatId, seat: &SeatRecord) -> Vec<NeedId> {
    let counts_on_them = |task: &Task| {
        let mut filed = work.results.iter().map(|filing| &filing.stored);
        filed.any(|filed| {
            Some(filed.id) == task.result && filed.seq < seat.left_at && filed.document.made.involves(&seat.label)
        })
    };
    let unfinished = |task: &Task| {
        (task.status != NeedStatus::Done || seat.role == SeatRole::Device)
            && task.holder.is_some_and(|holder| holder.seat == id)
    };
    work.live_tasks().filter(|task| unfinished(task) || counts_on_them(task)).map(|task| task.need.id).collect()
}

fn reopen_abandoned(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let mut departed =
        work.seats.iter().filter(|(_, seat)| seat.left).map(|(id, seat)| (seat, abandoned_needs(work, *id, seat)));
    let Some((seat, needs)) = departed.find(|(_, needs)| !needs.is_empty()) else { return false };
    let text = format!("{} is no longer in the room.", seat.label).into();
    tx.emit_public(Sender::Host, Act::Ripple { text, needs, withdraws: false, via: None });
    true
}

fn next_stage(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let wanting = || work.tasks.values().any(|task| task.wants_offers);
    let stage = match &work.stage {
        WorkStage::Gather if work.open_seats() == 0 && work.people().all(|(_, seat)| seat.has_signed()) => {
            tx.emit_public(Sender::Host, Act::Begin { helpers: false });
            return true;
        }
        &WorkStage::Begun { helpers } if !work.tasks.is_empty() => open_briefs(tx, helpers),
        WorkStage::Gather | WorkStage::Begun { .. } => return false,
        WorkStage::Brief { closes } if tx.now() < *closes && awaits_a_brief(work) => return false,
        _ if wanting() => offer_stage(work),
        WorkStage::Offer { waiting, .. } if waiting.is_empty() => {
            compare::compare_vaults(tx);
            RoomStage::Talk { round: 1, seats: talk_participants(tx) }
        }
        WorkStage::Talk { waiting } if waiting.is_empty() => match &work.talks {
            talks if talks.spoke && talks.round < MAX_TALK_ROUNDS => {
                RoomStage::Talk { round: talks.round + 1, seats: talks.seats.clone() }
            }
            _ => RoomStage::Plan { refused: Vec::new() },
        },
        WorkStage::Idle => match work.undecided_proposal() {
            Some(proposal) if proposal.refused_by_someone() => {
                RoomStage::Plan { refused: proposal.plans.iter().map(|plan| plan.id).collect() }
            }
            Some(proposal) if is_void(work, proposal) => RoomStage::Plan { refused: Vec::new() },
            _ if work.with_status(NeedStatus::Open).next().is_some() => RoomStage::Plan { refused: Vec::new() },
            _ => return false,
        },
        _ => return false,
    };
    tx.emit_public(Sender::Host, Act::Stage(stage));
    true
}

/// Whether the brief stage must go on waiting. It also waits while nobody has signed, since there would be nobody to
/// offer or decide.
fn awaits_a_brief(work: &WorkState) -> bool {
    let mut founders = work.people().filter(|(id, _)| work.takes_part(*id)).peekable();
    founders.peek().is_none() || founders.any(|(_, seat)| !seat.ready)
}

fn open_briefs(tx: &mut RoomTransaction, helpers: bool) -> RoomStage {
    let work = tx.work();
    let helpers = if helpers { work.open_seats().min(work.tasks.len()) } else { 0 };
    let seats = (work.people().count() + helpers) as u8;
    if seats != work.charter.seats {
        let charter = Charter { revision: work.charter.revision + 1, seats, ..work.charter.clone() };
        tx.emit_reply(Sender::Host, Some(work.charter_ask.event), Act::Charter(charter));
    }
    for n in 1..=helpers {
        arrive::seat_helper(tx, n);
    }
    let charter = &tx.work().charter;
    RoomStage::Brief { closes: (tx.now() + charter.brief_wait.0).min(charter.closes) }
}

/// The next round of offers. A change in the middle of a round restarts it, so that round's needs are included.
fn offer_stage(work: &WorkState) -> RoomStage {
    let under_way = work.needs_on_offer();
    let needs = work.tasks.values().filter(|task| task.wants_offers || under_way.contains(&task.need.id));
    let seats = work.seats.keys().copied().filter(|seat| work.takes_part(*seat));
    RoomStage::Offer { needs: needs.map(|task| task.need.id).collect(), seats: seats.collect() }
}

/// The seats that take part in a talk: everyone until a plan is decided, then those whom the change affects and those
/// with a whisper waiting.
fn talk_participants(tx: &RoomTransaction) -> Vec<SeatId> {
    let work = tx.work();
    let affected = |seat| {
        !work.settled
            || work.with_status(NeedStatus::Open).any(|task| task.former_holder == Some(seat))
            || work.change.as_ref().is_some_and(|change| change.from == Some(seat))
            || tx.vaults.get_or_empty(seat).papers.whisper.is_some()
    };
    work.people().map(|(id, _)| id).filter(|&seat| work.takes_part(seat) && affected(seat)).collect()
}

/// Whether a proposal depends on a seat that has left, or has no deciders left.
fn is_void(work: &WorkState, proposal: &Proposal) -> bool {
    let mut shares = proposal.plans.iter().flat_map(|plan| &plan.assignments);
    proposal.deciders.is_empty() || shares.any(|share| work.seats[&share.seat].left)
}

fn count_votes(tx: &mut RoomTransaction) -> bool {
    let complete = |proposal: &&Proposal| proposal.votes.len() == proposal.deciders.len();
    let Some(proposal) = tx.work().undecided_proposal().filter(complete) else { return false };
    let votes = |plan| proposal.voters(plan).count();
    let backed: Vec<_> = proposal.plans.iter().filter(|plan| votes(plan.id) > 0).collect();
    let act = if backed.len() > 1 && proposal.tension.is_none() {
        Act::Tension { plans: backed.iter().map(|plan| plan.id).collect() }
    } else {
        let best = backed.iter().min_by_key(|plan| (Reverse(votes(plan.id)), plan.scores.heaviest_load));
        Act::Settle { plan: best.expect("a proposal has a decider").id }
    };
    tx.emit_reply(Sender::Host, Some(proposal.ask.event), act);
    true
}

fn ask_to_commit(tx: &mut RoomTransaction) -> bool {
    let unasked = tx.work().with_status(NeedStatus::Assigned).find_map(|task| {
        let holder = task.holder.filter(|holder| holder.commit.is_none())?;
        Some((holder.seat, Act::Commit { need: task.need.id, minutes: holder.minutes, revision: task.commitments + 1 }))
    });
    unasked.map(|(seat, act)| tx.emit_public(tx.work().sender_for(seat), act)).is_some()
}

/// A person marks their own task done. A helper's or a resource's is done once its result is in.
fn report_done(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let made = work.with_status(NeedStatus::Ready).find_map(|task| {
        let seat = task.holder?.seat;
        let evidence = vec![TaskEvidence { kind: EvidenceKind::Result, r#ref: task.result?, verified_by: seat }];
        (!work.is_person(seat)).then_some((seat, Act::Done { task_id: task.need.id, evidence }))
    });
    made.map(|(seat, act)| tx.emit_public(seat, act)).is_some()
}
