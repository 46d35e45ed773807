use rand::{RngExt, SeedableRng, rngs::StdRng};
use wardroom_schema::{PlanId, room::Plan};

use super::*;

/// A row for each need and a column for each seat, all people. 0 is no offer, and a negative offer is preferred.
fn problem(rows: &[&[i32]]) -> PlanningProblem {
    let mut problem = PlanningProblem::default();
    for (need, row) in (1..).zip(rows) {
        for (seat, &minutes) in (1..).zip(*row).filter(|(_, minutes)| **minutes != 0) {
            let terms = Terms { minutes: minutes.unsigned_abs(), preferred: minutes < 0 };
            problem.offers.entry(NeedId(need)).or_default().insert(SeatId(seat), terms);
            problem.people.insert(SeatId(seat));
        }
    }
    problem
}

fn seats(problem: &PlanningProblem) -> Vec<Vec<u32>> {
    search(problem).plans.iter().map(|(shares, _)| shares.iter().map(|share| share.seat.0).collect()).collect()
}

fn scores(total_minutes: u32, heaviest_load: u32, preferred: u32) -> Scores {
    Scores { total_minutes, heaviest_load, preferred }
}

#[test]
fn the_fairest_comes_first_then_the_quickest_then_the_most_preferred() {
    let problem = problem(&[&[20, 30], &[20, -50]]);
    assert_eq!(seats(&problem), [[2, 1], [1, 1], [1, 2]]);
    let found: Vec<_> = search(&problem).plans.into_iter().map(|(_, scores)| scores).collect();
    assert_eq!(found, [scores(50, 30, 0), scores(40, 40, 0), scores(70, 50, 1)]);
}

#[test]
fn the_cap_holds_back_a_lopsided_plan_unless_there_is_no_other() {
    let mut lopsided = problem(&[&[1, 50, 50], &[1, 50, 50], &[1, 50, 50]]);
    assert_eq!((seats(&lopsided), search(&lopsided).held_back), (vec![vec![1, 1, 2]], true));
    lopsided.people.remove(&SeatId(1));
    assert_eq!((seats(&lopsided), search(&lopsided).held_back), (vec![vec![1, 1, 1]], false));

    let forced = problem(&[&[9], &[9], &[9], &[0, 9, 9, 9]]);
    assert_eq!((seats(&forced), search(&forced).held_back), (vec![vec![1, 1, 1, 2]], false));
}

#[test]
fn among_equals_people_come_before_helpers_and_the_idle_before_the_busy() {
    let mut equal = problem(&[&[30, 30, 30]]);
    equal.people.remove(&SeatId(1));
    assert_eq!(seats(&equal), [[2]]);
    equal.held =
        [(SeatId(2), SeatLoad { tasks: 1, minutes: 10 }), (SeatId(9), SeatLoad { tasks: 3, minutes: 99 })].into();
    assert_eq!(
        search(&equal).plans,
        [(vec![Share { need: NeedId(1), seat: SeatId(3), minutes: 30 }], scores(30, 99, 0))]
    );
}

#[test]
fn a_refused_plan_returns_only_on_other_offers() {
    let mut only = problem(&[&[30], &[20]]);
    only.refused = vec![search(&only).plans[0].0.iter().rev().copied().collect()];
    assert_eq!(search(&only), FoundPlans::default());
    only.offers = problem(&[&[30], &[15]]).offers;
    assert_eq!(seats(&only), [[1, 1]]);
}

#[test]
fn a_full_room_is_planned_whether_its_offers_are_equal_or_all_differ() {
    let mut equal = problem(&[&[30; 38][..]; 6]);
    assert_eq!(seats(&equal), [[1, 2, 3, 4, 5, 6]]);
    for _ in 0..10 {
        equal.refused.push(search(&equal).plans.remove(0).0);
    }
    assert_eq!(seats(&equal), [[1, 2, 3, 4, 5, 16]]);

    let rows: Vec<Vec<i32>> =
        (0..6).map(|need| (0..38).map(|seat| 100 + (seat + 38 - need) % 38 * 6 + need).collect()).collect();
    assert_eq!(seats(&problem(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>())), [[1, 2, 3, 4, 5, 6]]);
}

struct EnumeratedPlan {
    shares: Vec<Share>,
    scores: Scores,
    max_tasks: u32,
    ties: (usize, u32),
}

fn every_plan(problem: &PlanningProblem) -> Vec<EnumeratedPlan> {
    let mut plans = vec![vec![]];
    for (&need, offers) in &problem.offers {
        let longer = |plan: &Vec<Share>| {
            Vec::from_iter(
                offers
                    .iter()
                    .map(|(&seat, terms)| [&plan[..], &[Share { need, seat, minutes: terms.minutes }]].concat()),
            )
        };
        plans = plans.iter().flat_map(longer).collect();
    }
    plans.retain(|plan| !problem.refused.contains(plan));
    let tried = |shares: Vec<Share>| {
        let mut loads = problem.held.clone();
        for share in &shares {
            let load = loads.entry(share.seat).or_default();
            *load = SeatLoad { tasks: load.tasks + 1, minutes: load.minutes + share.minutes };
        }
        let people: Vec<_> = shares.iter().filter(|share| problem.people.contains(&share.seat)).collect();
        EnumeratedPlan {
            scores: scores(
                shares.iter().map(|share| share.minutes).sum(),
                loads.values().map(|load| load.minutes).max().unwrap(),
                shares.iter().filter(|share| problem.offers[&share.need][&share.seat].preferred).count() as u32,
            ),
            max_tasks: people.iter().map(|share| loads[&share.seat].tasks).max().unwrap_or(0),
            ties: (shares.len() - people.len(), loads.values().map(|load| load.tasks.pow(2)).sum()),
            shares,
        }
    };
    plans.into_iter().map(tried).collect()
}

fn costs(scores: &Scores) -> [u32; 3] {
    [scores.heaviest_load, scores.total_minutes, 9 - scores.preferred]
}

fn picked<'a>(plans: &[&'a EnumeratedPlan]) -> Vec<&'a EnumeratedPlan> {
    let mut picked: Vec<&EnumeratedPlan> = vec![];
    for order in [[0, 1, 2], [1, 0, 2], [2, 0, 1]] {
        let best = plans.iter().min_by_key(|plan| (order.map(|n| costs(&plan.scores)[n]), plan.ties, &plan.shares));
        picked.extend(best.filter(|best| picked.iter().all(|other| other.scores != best.scores)));
    }
    picked
}

fn random_problem(rng: &mut StdRng) -> PlanningProblem {
    let (mut problem, seats, spread) = (PlanningProblem::default(), rng.random_range(1..=4), rng.random_range(1..=9));
    for need in 1..=rng.random_range(1..=5) {
        let sure = rng.random_range(1..=seats);
        for seat in 1..=seats {
            let terms = Terms { minutes: rng.random_range(1..=spread) * seat, preferred: rng.random_bool(0.25) };
            if seat == sure || rng.random_bool(0.7) {
                problem.offers.entry(NeedId(need * 2)).or_default().insert(SeatId(seat), terms);
            }
        }
    }
    for seat in (1..=seats + 1).map(SeatId) {
        problem.people.extend(rng.random_bool(0.8).then_some(seat));
        let load = SeatLoad { tasks: rng.random_range(1..=3), minutes: rng.random_range(1..=12) };
        problem.held.extend(rng.random_bool(0.25).then_some((seat, load)));
    }
    problem
}

#[test]
fn the_search_agrees_with_trying_every_plan() {
    let (mut held_back, mut threes, mut raised, mut exhausted) = (0, 0, 0, 0);
    for seed in 0..400 {
        let mut problem = random_problem(&mut StdRng::seed_from_u64(seed));
        let seats: BTreeSet<_> = problem.offers.values().flat_map(BTreeMap::keys).chain(problem.held.keys()).collect();
        let tasks = problem.offers.len() as u32 + problem.held.values().map(|load| load.tasks).sum::<u32>();
        let fair = tasks / seats.len() as u32 + 1;
        // Each round refuses all that the last proposed.
        while problem.refused.len() <= 10 {
            let (all, found) = (every_plan(&problem), search(&problem));
            let cap = fair.max(all.iter().map(|plan| plan.max_tasks).min().unwrap_or(0));
            let allowed: Vec<_> = all.iter().filter(|plan| plan.max_tasks <= cap).collect();
            let expected = FoundPlans {
                plans: picked(&allowed).iter().map(|plan| (plan.shares.clone(), plan.scores)).collect(),
                held_back: picked(&Vec::from_iter(&all)).iter().any(|plan| plan.max_tasks > cap),
            };
            assert_eq!(found, expected, "seed {seed}");
            for ours in found.plans.iter().map(|(_, scores)| costs(scores)) {
                let beats = |other: [u32; 3]| other != ours && (0..3).all(|n| other[n] <= ours[n]);
                assert!(!allowed.iter().any(|plan| beats(costs(&plan.scores))), "seed {seed}");
            }
            held_back += u32::from(found.held_back);
            threes += u32::from(found.plans.len() == 3);
            raised += u32::from(cap > fair);
            if all.is_empty() {
                exhausted += 1;
                break;
            }
            problem.refused.extend(found.plans.into_iter().map(|(shares, _)| shares));
        }
    }
    assert!([held_back, threes, raised, exhausted].iter().all(|&cases| cases >= 20), "the seeds miss a kind of case");
}

#[test]
fn notes_are_true_to_the_scores() {
    let noted = |all: &[Scores]| {
        let assignments: Vec<_> =
            (1..).zip([2, 1, 2]).map(|(n, seat)| Share { need: NeedId(n), seat: SeatId(seat), minutes: 1 }).collect();
        let plans = all.iter().map(|&scores| Plan { id: PlanId(1), assignments: assignments.clone(), scores });
        notes(&plans.collect::<Vec<_>>(), |seat| ["Ana", "Ben"][seat.0 as usize - 1].into())
    };
    for (all, names) in [
        (&[scores(50, 30, 0)][..], "The plan"),
        (&[scores(50, 30, 0), scores(40, 40, 0), scores(70, 50, 1)], "Fairest, Quickest, Most preferred"),
        (&[scores(40, 30, 0), scores(40, 40, 1)], "Fairest, Most preferred"),
        (&[scores(40, 30, 0), scores(50, 30, 1)], "Quickest, Most preferred"),
        (&[scores(50, 30, 0), scores(40, 40, 0), scores(70, 30, 1)], "Fairest, Quickest, Most preferred"),
        (&[scores(40, 30, 0), scores(40, 30, 0)], "Plan 1, Plan 2"),
    ] {
        assert_eq!(noted(all).iter().map(|note| &*note.name).collect::<Vec<_>>().join(", "), names);
    }
    let lines = noted(&[scores(50, 30, 0), scores(70, 45, 2)]);
    assert_eq!(&*lines[0].line, "Ben takes 2 tasks, Ana takes 1 task. The busiest seat has 30 min.");
    assert_eq!(
        &*lines[1].line,
        "Ben takes 2 tasks, Ana takes 1 task. The busiest seat has 45 min. 2 tasks go to someone who prefers them."
    );
}
