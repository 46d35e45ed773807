//! When one stage of the negotiation ends, and which comes next.

use std::cmp::Reverse;

use wardroom_schema::{
    SeatId,
    room::{Act, Charter, NeedStatus, RoomStage, Sender},
};

use super::{compare, talk::MAX_TALK_ROUNDS};
use crate::{
    membership::seating,
    state::work_state::{Proposal, WorkStage, WorkState},
    transaction::RoomTransaction,
};

pub fn next_stage(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let wants_offers = || work.tasks.values().any(|task| task.wants_offers);
    let stage = match &work.stage {
        WorkStage::Gather if work.open_seats() == 0 && work.people().all(|(_, seat)| seat.has_signed()) => {
            tx.emit_public(Sender::Host, Act::Begin { helpers: false });
            return true;
        }
        &WorkStage::Begun { helpers } if !work.tasks.is_empty() => open_briefs(tx, helpers),
        WorkStage::Gather | WorkStage::Begun { .. } => return false,
        WorkStage::Brief { closes } if tx.now() < *closes && awaits_a_brief(work) => return false,
        _ if wants_offers() => offer_stage(work),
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
    let mut participants = work.people().filter(|(id, _)| work.takes_part(*id)).peekable();
    participants.peek().is_none() || participants.any(|(_, seat)| !seat.ready)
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
        seating::seat_helper(tx, n);
    }
    let charter = &tx.work().charter;
    RoomStage::Brief { closes: (tx.now() + charter.brief_wait.0).min(charter.deadline()) }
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

pub fn count_votes(tx: &mut RoomTransaction) -> bool {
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
