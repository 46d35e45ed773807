//! Turning the offers into a proposal: what the planner is given, and who is asked about its plans.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_schema::{
    PlanId, SeatId,
    room::{Act, NeedStatus, Plan, PlanNote, Proposed, Sender, StewardPolicy},
};

use super::{
    clerk::Clerk,
    planner::{self, Load, Problem},
    table::Table,
    text::count,
};

/// A large room has more plans than anyone would refuse one by one. After this many refused plans, the open needs wait
/// for a change.
const MOST_REFUSED: usize = 10;

/// The plans that the room would be offered now, and whether the Steward held another back.
pub fn draw(table: &Table) -> (Vec<Plan>, bool) {
    let open = table.with_status(NeedStatus::Open).filter(|task| !task.offers.is_empty());
    let offers: BTreeMap<_, _> = open
        .map(|task| (task.need.id, task.offers.iter().map(|(seat, (terms, _))| (*seat, *terms)).collect()))
        .collect();
    if offers.is_empty() || table.refused.len() >= MOST_REFUSED {
        return (Vec::new(), false);
    }
    let mut held = BTreeMap::<_, Load>::new();
    for (task, holder) in table.live().filter_map(|task| Some((task, task.holder?))) {
        let load = held.entry(holder.seat).or_default();
        load.tasks += 1;
        load.minutes += if task.status == NeedStatus::Done { 0 } else { holder.minutes };
    }
    held.retain(|seat, _| !table.seats[seat].left);
    let people = table.people().map(|(seat, _)| seat).collect();
    let found = planner::search(&Problem { offers, held, people, refused: table.refused.clone() });
    let numbered = found.plans.into_iter().zip(table.plans_proposed + 1..);
    let plans = numbered.map(|((assignments, scores), n)| Plan { id: PlanId(n), assignments, scores });
    (plans.collect(), found.held_back)
}

/// Proposes the candidate plans, reports the needs that none covers, and returns the call's public result.
pub fn propose(clerk: &mut Clerk, notes: Vec<PlanNote>) -> String {
    let (plans, held_back) = draw(clerk.table());
    let open = clerk.table().with_status(NeedStatus::Open);
    let needs: Vec<_> =
        open.filter(|task| plans.is_empty() || task.offers.is_empty()).map(|task| task.need.id).collect();
    if !needs.is_empty() {
        clerk.tell(Sender::Host, Act::Unmet { needs });
    }
    if plans.is_empty() {
        return "No plan is left".into();
    }
    if held_back {
        clerk.tell(
            Sender::Host,
            Act::Stop { seat: None, to: None, route: None, policy: StewardPolicy::FairShare.as_str().into() },
        );
    }
    let table = clerk.table();
    let result = format!("Proposed {}", count(plans.len(), "plan"));
    let deciders = deciders(table, &plans);
    clerk.tell(Sender::Host, Act::Propose(Proposed { revision: table.proposals + 1, plans, notes, deciders }));
    result
}

/// The seats that vote on the plans: everyone until a plan has been decided, then those who would gain or lose a task.
/// If that is nobody, because helpers do it all, the owner votes.
fn deciders(table: &Table, plans: &[Plan]) -> Vec<SeatId> {
    let gaining = plans.iter().flat_map(|plan| &plan.assignments).map(|share| share.seat);
    let affected: BTreeSet<_> =
        gaining.chain(table.with_status(NeedStatus::Open).filter_map(|task| task.former)).collect();
    let people = table.people().map(|(seat, _)| seat).filter(|seat| table.takes_part(*seat));
    let deciders: Vec<_> = people.filter(|seat| !table.settled || affected.contains(seat)).collect();
    if deciders.is_empty() { table.owner().into_iter().collect() } else { deciders }
}
