//! The plan search. It adds one seat at a time, keeping the best partial plans for each set of needs.
//!
//! A pass takes at most seats × 3^needs steps (27,702 for a full room) per partial plan kept, whatever the offers. It
//! keeps one more partial plan than there are refused plans, so the best plan not refused is always among them.

use std::collections::BTreeSet;

use wardroom_schema::{
    SeatId,
    room::{Scores, Share},
};

use super::PlanningProblem;

/// The score to optimise first. Ties go by the heaviest load, then the total, then the preferences.
#[derive(Clone, Copy)]
pub enum PlanObjective {
    Fair,
    Quick,
    Preferred,
}

/// For each need, the index of its seat in `Solver::seats`.
type Picks = [u8; 8];

/// Some needs and the seats that take them.
#[derive(Clone, Copy, Default)]
struct PartialPlan {
    minutes: u64,
    heaviest: u64,
    unpreferred: u32,
    to_helpers: u32,
    /// The sum, over tasks, of how many tasks the seat already had. It is lowest when the work is spread out.
    prior_tasks: u64,
    /// The highest task count, held tasks included, of any person who takes a task.
    max_tasks: u64,
    /// `Picks`, big-endian, so that partial plans join by `|` and ties go to the earlier seat.
    picks: u64,
}

impl PartialPlan {
    fn join(&self, other: &Self) -> Self {
        Self {
            minutes: self.minutes + other.minutes,
            heaviest: self.heaviest.max(other.heaviest),
            unpreferred: self.unpreferred + other.unpreferred,
            to_helpers: self.to_helpers + other.to_helpers,
            prior_tasks: self.prior_tasks + other.prior_tasks,
            max_tasks: self.max_tasks.max(other.max_tasks),
            picks: self.picks | other.picks,
        }
    }
}

pub struct Solver<'a> {
    problem: &'a PlanningProblem,
    seats: Vec<SeatId>,
    /// For each seat, every set of needs (as bits) that it could take.
    bundles: Vec<Vec<(usize, PartialPlan)>>,
    refused: BTreeSet<u64>,
}

impl<'a> Solver<'a> {
    pub fn new(problem: &'a PlanningProblem) -> Self {
        let seats: BTreeSet<_> = problem.offers.values().flat_map(|offers| offers.keys().copied()).collect();
        assert!(problem.offers.len() <= size_of::<Picks>() && seats.len() <= 256, "too many needs or seats to plan");
        let bundles =
            seats.iter().zip(0..=u8::MAX).map(|(&seat, seat_index)| bundles(problem, seat, seat_index)).collect();
        let mut solver = Self { problem, seats: seats.into_iter().collect(), bundles, refused: BTreeSet::new() };
        solver.refused = problem.refused.iter().filter_map(|shares| solver.picks(shares)).collect();
        solver
    }

    /// Encodes `shares` as picks. `None` unless they are a complete plan on the current offers.
    fn picks(&self, shares: &[Share]) -> Option<u64> {
        let mut picks = Picks::default();
        for (pick, (need, offers)) in picks.iter_mut().zip(&self.problem.offers) {
            let share = shares.iter().find(|share| share.need == *need)?;
            offers.get(&share.seat).filter(|terms| terms.minutes == share.minutes)?;
            *pick = self.seats.binary_search(&share.seat).ok()?.try_into().ok()?;
        }
        (shares.len() == self.problem.offers.len()).then_some(u64::from_be_bytes(picks))
    }

    /// The smallest cap on a person's tasks at which there is a plan.
    pub fn min_cap(&self) -> u64 {
        self.min_plan_by(|_| true, |plan| plan.max_tasks).map_or(0, |plan| plan.max_tasks)
    }

    pub fn best(&self, objective: PlanObjective, cap: u64) -> Option<(Vec<Share>, Scores)> {
        let first = |plan: &PartialPlan| match objective {
            PlanObjective::Fair => 0,
            PlanObjective::Quick => plan.minutes,
            PlanObjective::Preferred => plan.unpreferred.into(),
        };
        // A heavier seat can erase a lead in the heaviest load, so no tie after it can be settled in the same pass.
        // One pass finds that load, and a second orders the plans within it.
        let heaviest = self.min_plan_by(|plan| plan.max_tasks <= cap, |plan| (first(plan), plan.heaviest))?.heaviest;
        let plan = self.min_plan_by(
            |plan| plan.max_tasks <= cap && plan.heaviest <= heaviest,
            |plan| (first(plan), plan.minutes, plan.unpreferred, plan.to_helpers, plan.prior_tasks, plan.picks),
        )?;

        let shares = self.problem.offers.iter().zip(plan.picks.to_be_bytes()).map(|((&need, offers), seat_index)| {
            let seat = self.seats[usize::from(seat_index)];
            Share { need, seat, minutes: offers[&seat].minutes }
        });
        let scores = Scores {
            total_minutes: plan.minutes.try_into().unwrap_or(u32::MAX),
            heaviest_load: plan.heaviest.try_into().unwrap_or(u32::MAX),
            preferred: self.problem.offers.len() as u32 - plan.unpreferred,
        };
        Some((shares.collect(), scores))
    }

    /// The plan of allowed bundles, not refused, with the lowest `rank`. Joining the same bundle to two partial plans
    /// must never reverse their ranks.
    fn min_plan_by<R: Ord>(
        &self,
        allowed: impl Fn(&PartialPlan) -> bool,
        rank: impl Fn(&PartialPlan) -> R,
    ) -> Option<PartialPlan> {
        let all = (1 << self.problem.offers.len()) - 1;
        let keep = self.refused.len() + 1;
        let busiest = self.problem.held.values().map(|load| load.minutes).max().unwrap_or(0);
        let mut best_by_needs: Vec<Vec<PartialPlan>> = vec![Vec::new(); all + 1];
        best_by_needs[0].push(PartialPlan { heaviest: busiest.into(), ..PartialPlan::default() });

        for bundles in &self.bundles {
            let bundles: Vec<_> = bundles.iter().filter(|(_, bundle)| allowed(bundle)).collect();
            // Larger sets first, so that the smaller ones they build on do not hold this seat yet.
            for needs in (1..=all).rev() {
                let (smaller, rest) = best_by_needs.split_at_mut(needs);
                let best = &mut rest[0];
                for (taken, bundle) in bundles.iter().filter(|(taken, _)| taken & needs == *taken) {
                    for plan in smaller[needs ^ taken].iter().map(|plan| plan.join(bundle)) {
                        let ranked = rank(&plan);
                        if best.get(keep - 1).is_some_and(|worst| rank(worst) <= ranked) {
                            break;
                        }
                        best.truncate(keep - 1);
                        best.insert(best.partition_point(|other| rank(other) <= ranked), plan);
                    }
                }
            }
        }
        best_by_needs[all].iter().find(|plan| !self.refused.contains(&plan.picks)).copied()
    }
}

fn bundles(problem: &PlanningProblem, seat: SeatId, seat_index: u8) -> Vec<(usize, PartialPlan)> {
    let held = problem.held_by(seat);
    let person = problem.people.contains(&seat);
    let mut bundles = vec![(0_usize, PartialPlan { heaviest: held.minutes.into(), ..PartialPlan::default() })];
    for (n, offers) in problem.offers.values().enumerate() {
        let Some(terms) = offers.get(&seat) else { continue };
        let mut picks = Picks::default();
        picks[n] = seat_index;
        for smaller in 0..bundles.len() {
            let (needs, plan) = bundles[smaller];
            let tasks = u64::from(held.tasks) + u64::from(needs.count_ones());
            let with_it = PartialPlan {
                minutes: terms.minutes.into(),
                heaviest: plan.heaviest + u64::from(terms.minutes),
                unpreferred: (!terms.preferred).into(),
                to_helpers: (!person).into(),
                prior_tasks: tasks,
                max_tasks: if person { tasks + 1 } else { 0 },
                picks: u64::from_be_bytes(picks),
            };
            bundles.push((needs | 1 << n, plan.join(&with_it)));
        }
    }
    bundles.split_off(1)
}
