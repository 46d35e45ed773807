//! Shares needs out among the seats that offered: the fairest plan, the quickest, and the most preferred.
//!
//! Each is exactly the best of all allowed plans in its own order of the three scores, so no allowed plan beats it
//! on all three.

mod notes;
mod solver;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use notes::notes;
use solver::{PlanObjective, Solver};
use wardroom_schema::{
    NeedId, SeatId,
    room::{Scores, Share, Terms},
};

#[derive(Clone, Debug, Default)]
pub struct PlanningProblem {
    /// Every need has an offer. A room has at most 6 needs and 38 seats; the search can hold 8 and 256.
    pub offers: BTreeMap<NeedId, BTreeMap<SeatId, Terms>>,
    /// The tasks that seats already hold outside this round.
    pub held: BTreeMap<SeatId, SeatLoad>,
    /// The seats that are people. Any other seat is a helper, which has no cap on its tasks.
    pub people: BTreeSet<SeatId>,
    /// Plans that must not be proposed again. An entry applies only while its minutes match the current offers.
    pub refused: Vec<Vec<Share>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SeatLoad {
    pub tasks: u32,
    pub minutes: u32,
}

#[derive(Debug, Default, PartialEq)]
pub struct FoundPlans {
    pub plans: Vec<(Vec<Share>, Scores)>,
    /// The cap on one person's tasks kept out a plan that would otherwise have been proposed.
    pub held_back: bool,
}

impl PlanningProblem {
    fn held_by(&self, seat: SeatId) -> SeatLoad {
        self.held.get(&seat).copied().unwrap_or_default()
    }

    /// An even share of all tasks, plus one.
    fn fair_cap(&self) -> u64 {
        let holders = self.held.iter().filter(|(_, load)| load.tasks > 0).map(|(seat, _)| seat);
        let seats: BTreeSet<_> = self.offers.values().flat_map(BTreeMap::keys).chain(holders).collect();
        let tasks = self.offers.len() as u64 + self.held.values().map(|load| u64::from(load.tasks)).sum::<u64>();
        tasks / seats.len().max(1) as u64 + 1
    }

    /// The smallest cap that allows `shares`. A person who gets no new task is not counted.
    fn cap_for(&self, shares: &[Share]) -> u64 {
        let given = |seat| shares.iter().filter(|share| share.seat == seat).count() as u64;
        let people = shares.iter().map(|share| share.seat).filter(|seat| self.people.contains(seat));
        people.map(|seat| given(seat) + u64::from(self.held_by(seat).tasks)).max().unwrap_or(0)
    }
}

/// Up to three plans with different scores. There are none only if there is no need, or every plan is refused.
pub fn search(problem: &PlanningProblem) -> FoundPlans {
    if problem.offers.is_empty() {
        return FoundPlans::default();
    }
    let solver = Solver::new(problem);
    let propose = |cap| {
        let mut plans = Vec::new();
        for plan in [PlanObjective::Fair, PlanObjective::Quick, PlanObjective::Preferred]
            .into_iter()
            .filter_map(|objective| solver.best(objective, cap))
        {
            if !plans.contains(&plan) {
                plans.push(plan);
            }
        }
        plans
    };

    let uncapped = propose(u64::MAX);
    let wanted = uncapped.iter().map(|(shares, _)| problem.cap_for(shares)).max().unwrap_or(0);
    let fair = problem.fair_cap();
    let cap = if wanted <= fair { fair } else { fair.max(solver.min_cap()) };
    let held_back = wanted > cap;
    FoundPlans { plans: if held_back { propose(cap) } else { uncapped }, held_back }
}
