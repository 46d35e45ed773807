//! The steps that a room takes by itself. They run after every command and at every alarm, until the room waits for a
//! person, a model or the clock.

use std::cmp::Reverse;

use wardroom_schema::{
    NeedId, SeatId,
    room::{Act, Charter, Dissolution, EvidenceKind, Need, NeedStatus, RoomStage, SeatRole, Sender, TaskEvidence},
};

use super::{
    arrive, bots,
    clerk::Clerk,
    compare, depart, devices, jobs, outside,
    table::{Proposal, Seat, Stage, Table, Task},
};

pub const TALK_ROUNDS: u32 = 2;

/// The steps, in the order in which they are tried. Each returns whether it did anything. If one did, all are tried
/// again.
const MOVES: &[fn(&mut Clerk) -> bool] = &[
    succeed,
    jobs::drop_outdated,
    publish_successor,
    reopen_abandoned,
    outside::lapse,
    next_stage,
    count_votes,
    devices::settle_holds,
    devices::mark_silent,
    bots::take_cue,
    ask_to_commit,
    report_done,
    jobs::run_due,
];

pub fn advance(clerk: &mut Clerk) {
    // Past `closes` a room does nothing but end, even if that has to wait.
    while clerk.table().ended.is_none()
        && !end(clerk)
        && clerk.now() < clerk.table().charter.closes
        && MOVES.iter().any(|step| step(clerk))
    {}
}

fn end(clerk: &mut Clerk) -> bool {
    let why = match clerk.table() {
        table if table.is_due_to_end(clerk.world, clerk.now()) => Dissolution::Deadline,
        table if table.people().next().is_none() => Dissolution::Deserted,
        _ => return false,
    };
    depart::dissolve(clerk, Sender::Host, why);
    true
}

fn succeed(clerk: &mut Clerk) -> bool {
    let table = clerk.table();
    let heir = match table.owner() {
        None => table.people().min_by_key(|(_, seat)| (seat.own_key.is_some(), seat.deposed)).map(|(id, _)| id),
        Some(_) => table.succession().filter(|(_, at)| *at <= clerk.now()).map(|(heir, _)| heir),
    };
    heir.map(|seat| clerk.tell(Sender::Host, Act::Succeed { seat })).is_some()
}

/// Done is terminal, so a change to a done task makes a new need.
fn publish_successor(clerk: &mut Clerk) -> bool {
    let tasks = &clerk.table().tasks;
    let Some(done) = tasks.values().find(|task| task.outdated && task.successor.is_none()) else { return false };
    let need = Need { id: NeedId(tasks.len() as u32 + 1), ..done.need.clone() };
    clerk.tell(Sender::Host, Act::Need { need, source: done.source, succeeds: Some(done.need.id) });
    true
}

/// The needs that depended on a seat that has left: its unfinished tasks, a resource's bookings, and the results that
/// give it a share or a thing to bring.
fn abandoned(table: &Table, id: SeatId, seat: &Seat) -> Vec<NeedId> {
    let counts_on_them = |task: &Task| {
        let mut filed = table.results.iter().map(|filing| &filing.filed);
        filed.any(|filed| {
            Some(filed.id) == task.result && filed.seq < seat.left_at && filed.document.made.counts_on(&seat.label)
        })
    };
    let unfinished = |task: &Task| {
        (task.status != NeedStatus::Done || seat.role == SeatRole::Device)
            && task.holder.is_some_and(|holder| holder.seat == id)
    };
    table.live().filter(|task| unfinished(task) || counts_on_them(task)).map(|task| task.need.id).collect()
}

fn reopen_abandoned(clerk: &mut Clerk) -> bool {
    let table = clerk.table();
    let mut departed =
        table.seats.iter().filter(|(_, seat)| seat.left).map(|(id, seat)| (seat, abandoned(table, *id, seat)));
    let Some((seat, needs)) = departed.find(|(_, needs)| !needs.is_empty()) else { return false };
    let text = format!("{} is no longer in the room.", seat.label).into();
    clerk.tell(Sender::Host, Act::Ripple { text, needs, withdraws: false, via: None });
    true
}

fn next_stage(clerk: &mut Clerk) -> bool {
    let table = clerk.table();
    let wanting = || table.tasks.values().any(|task| task.wants_offers);
    let stage = match &table.stage {
        Stage::Gather if table.open_seats() == 0 && table.people().all(|(_, seat)| seat.has_signed()) => {
            clerk.tell(Sender::Host, Act::Begin { helpers: false });
            return true;
        }
        &Stage::Begun { helpers } if !table.tasks.is_empty() => open_briefs(clerk, helpers),
        Stage::Gather | Stage::Begun { .. } => return false,
        Stage::Brief { closes } if clerk.now() < *closes && awaits_a_brief(table) => return false,
        _ if wanting() => offers(table),
        Stage::Offer { waiting, .. } if waiting.is_empty() => {
            compare::all(clerk);
            RoomStage::Talk { round: 1, seats: talkers(clerk) }
        }
        Stage::Talk { waiting } if waiting.is_empty() => match &table.talks {
            talks if talks.spoke && talks.round < TALK_ROUNDS => {
                RoomStage::Talk { round: talks.round + 1, seats: talks.seats.clone() }
            }
            _ => RoomStage::Plan { refused: Vec::new() },
        },
        Stage::Idle => match table.undecided() {
            Some(proposal) if proposal.refused_by_someone() => {
                RoomStage::Plan { refused: proposal.plans.iter().map(|plan| plan.id).collect() }
            }
            Some(proposal) if is_void(table, proposal) => RoomStage::Plan { refused: Vec::new() },
            _ if table.with_status(NeedStatus::Open).next().is_some() => RoomStage::Plan { refused: Vec::new() },
            _ => return false,
        },
        _ => return false,
    };
    clerk.tell(Sender::Host, Act::Stage(stage));
    true
}

/// Whether the brief stage must go on waiting. It also waits while nobody has signed, since there would be nobody to
/// offer or decide.
fn awaits_a_brief(table: &Table) -> bool {
    let mut founders = table.people().filter(|(id, _)| table.takes_part(*id)).peekable();
    founders.peek().is_none() || founders.any(|(_, seat)| !seat.ready)
}

fn open_briefs(clerk: &mut Clerk, helpers: bool) -> RoomStage {
    let table = clerk.table();
    let helpers = if helpers { table.open_seats().min(table.tasks.len()) } else { 0 };
    let seats = (table.people().count() + helpers) as u8;
    if seats != table.charter.seats {
        let charter = Charter { revision: table.charter.revision + 1, seats, ..table.charter.clone() };
        clerk.reply(Sender::Host, Some(table.charter_ask.event), Act::Charter(charter));
    }
    for n in 1..=helpers {
        arrive::seat_helper(clerk, n);
    }
    let charter = &clerk.table().charter;
    RoomStage::Brief { closes: (clerk.now() + charter.brief_wait.0).min(charter.closes) }
}

/// The next round of offers. A change in the middle of a round restarts it, so that round's needs are included.
fn offers(table: &Table) -> RoomStage {
    let under_way = table.on_offer();
    let needs = table.tasks.values().filter(|task| task.wants_offers || under_way.contains(&task.need.id));
    let seats = table.seats.keys().copied().filter(|seat| table.takes_part(*seat));
    RoomStage::Offer { needs: needs.map(|task| task.need.id).collect(), seats: seats.collect() }
}

/// The seats that take part in a talk: everyone until a plan is decided, then those whom the change affects and those
/// with a whisper waiting.
fn talkers(clerk: &Clerk) -> Vec<SeatId> {
    let table = clerk.table();
    let affected = |seat| {
        !table.settled
            || table.with_status(NeedStatus::Open).any(|task| task.former == Some(seat))
            || table.change.as_ref().is_some_and(|change| change.from == Some(seat))
            || clerk.vaults.of(seat).papers.whisper.is_some()
    };
    table.people().map(|(id, _)| id).filter(|&seat| table.takes_part(seat) && affected(seat)).collect()
}

/// Whether a proposal depends on a seat that has left, or has no deciders left.
fn is_void(table: &Table, proposal: &Proposal) -> bool {
    let mut shares = proposal.plans.iter().flat_map(|plan| &plan.assignments);
    proposal.deciders.is_empty() || shares.any(|share| table.seats[&share.seat].left)
}

fn count_votes(clerk: &mut Clerk) -> bool {
    let complete = |proposal: &&Proposal| proposal.votes.len() == proposal.deciders.len();
    let Some(proposal) = clerk.table().undecided().filter(complete) else { return false };
    let votes = |plan| proposal.voters(plan).count();
    let backed: Vec<_> = proposal.plans.iter().filter(|plan| votes(plan.id) > 0).collect();
    let act = if backed.len() > 1 && proposal.tension.is_none() {
        Act::Tension { plans: backed.iter().map(|plan| plan.id).collect() }
    } else {
        let best = backed.iter().min_by_key(|plan| (Reverse(votes(plan.id)), plan.scores.heaviest_load));
        Act::Settle { plan: best.expect("a proposal has a decider").id }
    };
    clerk.reply(Sender::Host, Some(proposal.ask.event), act);
    true
}

fn ask_to_commit(clerk: &mut Clerk) -> bool {
    let unasked = clerk.table().with_status(NeedStatus::Assigned).find_map(|task| {
        let holder = task.holder.filter(|holder| holder.commit.is_none())?;
        Some((holder.seat, Act::Commit { need: task.need.id, minutes: holder.minutes, revision: task.commitments + 1 }))
    });
    unasked.map(|(seat, act)| clerk.tell(clerk.table().signer(seat), act)).is_some()
}

/// A person marks their own task done. A helper's or a resource's is done once its result is in.
fn report_done(clerk: &mut Clerk) -> bool {
    let table = clerk.table();
    let made = table.with_status(NeedStatus::Ready).find_map(|task| {
        let seat = task.holder?.seat;
        let evidence = vec![TaskEvidence { kind: EvidenceKind::Result, r#ref: task.result?, verified_by: seat }];
        (!table.is_person(seat)).then_some((seat, Act::Done { task_id: task.need.id, evidence }))
    });
    made.map(|(seat, act)| clerk.tell(seat, act)).is_some()
}
