//! Turning the offers into a proposal: what the planner is given, and who is asked about its plans.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_schema::{
    PlanId, SeatId,
    room::{Act, NeedStatus, Plan, PlanNote, Proposed, Sender, StewardPolicy},
};

use super::planner::{self, PlanningProblem, SeatLoad};
use crate::{state::work_state::WorkState, text::pluralise, transaction::RoomTransaction};

/// A large room has more plans than anyone would refuse one by one. After this many refused plans, the open needs wait
/// for a change.
const MAX_REFUSED_PLANS: usize = 10;

/// The plans that the room would be offered now, and whether the Steward held another back.
pub fn candidate_plans(work: &WorkState) -> (Vec<Plan>, bool) {
    let open = work.with_status(NeedStatus::Open).filter(|task| !task.offers.is_empty());
    let offers: BTreeMap<_, _> = open
        .map(|task| (task.need.id, task.offers.iter().map(|(seat, (terms, _))| (*seat, *terms)).collect()))
        .collect();
    if offers.is_empty() || work.refused.len() >= MAX_REFUSED_PLANS {
        return (Vec::new(), false);
    }
    let mut held = BTreeMap::<_, SeatLoad>::new();
    for (task, holder) in work.live_tasks().filter_map(|task| Some((task, task.holder?))) {
        let load = held.entry(holder.seat).or_default();
        load.tasks += 1;
        load.minutes += if task.status == NeedStatus::Done { 0 } else { holder.minutes };
    }
    held.retain(|seat, _| !work.seats[seat].left);
    let people = work.people().map(|(seat, _)| seat).collect();
    let found = planner::search(&PlanningProblem { offers, held, people, refused: work.refused.clone() });
    let numbered = found.plans.into_iter().zip(work.plans_proposed + 1..);
    let plans = numbered.map(|((assignments, scores), n)| Plan { id: PlanId(n), assignments, scores });
    (plans.collect(), found.held_back)
}

/// Proposes the candidate plans, reports the needs that none covers, and returns the call's public result.
pub fn propose(tx: &mut RoomTransaction, notes: Vec<PlanNote>) -> String {
    let (plans, held_back) = candidate_plans(tx.work());
    let open = tx.work().with_status(NeedStatus::Open);
    let needs: Vec<_> =
        open.filter(|task| plans.is_empty() || task.offers.is_empty()).map(|task| task.need.id).collect();
    if !needs.is_empty() {
        tx.emit_public(Sender::Host, Act::Unmet { needs });
    }
    if plans.is_empty() {
        return "No plan is left".into();
    }
    if held_back {
        tx.emit_public(
            Sender::Host,
            Act::Stop { seat: None, to: None, route: None, policy: StewardPolicy::FairShare.as_str().into() },
        );
    }
    let work = tx.work();
    let result = format!("Proposed {}", pluralise(plans.len(), "plan"));
    let deciders = deciders(work, &plans);
    tx.emit_public(Sender::Host, Act::Propose(Proposed { revision: work.proposals + 1, plans, notes, deciders }));
    result
}

/// The seats that vote on the plans: everyone until a plan has been decided, then those who would gain or lose a task.
/// If that is nobody, because helpers do it all, the owner votes.
fn deciders(work: &WorkState, plans: &[Plan]) -> Vec<SeatId> {
    let gaining = plans.iter().flat_map(|plan| &plan.assignments).map(|share| share.seat);
    let affected: BTreeSet<_> =
        gaining.chain(work.with_status(NeedStatus::Open).filter_map(|task| task.former_holder)).collect();
    let people = work.people().map(|(seat, _)| seat).filter(|seat| work.takes_part(*seat));
    let deciders: Vec<_> = people.filter(|seat| !work.settled || affected.contains(seat)).collect();
    if deciders.is_empty() { work.owner().into_iter().collect() } else { deciders }
}
