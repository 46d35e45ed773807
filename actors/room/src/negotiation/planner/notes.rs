//! Names and explains plans by rules.

use wardroom_schema::{
    SeatId, Text,
    room::{Plan, PlanNote, Scores, Source},
};

use crate::text::pluralise;

/// A plan's cost on one score. Lower is better.
type PlanCostFn = fn(&Scores) -> i64;

const TITLES: [(&str, PlanCostFn); 3] = [
    ("Fairest", |scores| scores.heaviest_load.into()),
    ("Quickest", |scores| scores.total_minutes.into()),
    ("Most preferred", |scores| -i64::from(scores.preferred)),
];

/// A short name and one line for each plan. No two names are the same.
pub fn notes(plans: &[Plan], name_of: impl Fn(SeatId) -> Text) -> Vec<PlanNote> {
    let note = |(plan, name): (&Plan, String)| PlanNote {
        name: name.into(),
        line: line(plan, &name_of).into(),
        source: Source::Rules,
    };
    plans.iter().zip(names(plans)).map(note).collect()
}

fn names(plans: &[Plan]) -> Vec<String> {
    if plans.len() == 1 {
        return vec!["The plan".into()];
    }
    let mut names = vec![None; plans.len()];
    // An outright winner gets a title before a plan that ties for it. If all plans tie, the title is not used.
    for outright in [true, false] {
        for (title, cost) in TITLES {
            let least = plans.iter().map(|plan| cost(&plan.scores)).min();
            let best: Vec<_> = (0..plans.len()).filter(|&n| Some(cost(&plans[n].scores)) == least).collect();
            let open = (best.len() == 1) == outright && best.len() < plans.len();
            if let Some(&n) = best.iter().find(|&&n| open && names[n].is_none()) {
                names[n] = Some(title);
            }
        }
    }
    (1..).zip(names).map(|(n, title)| title.map_or_else(|| format!("Plan {n}"), String::from)).collect()
}

fn line(Plan { assignments, scores, .. }: &Plan, name_of: impl Fn(SeatId) -> Text) -> String {
    let mut seats: Vec<(SeatId, u32)> = Vec::new();
    for share in assignments {
        match seats.iter_mut().find(|(seat, _)| *seat == share.seat) {
            Some((_, tasks)) => *tasks += 1,
            None => seats.push((share.seat, 1)),
        }
    }
    let takes =
        seats.iter().map(|&(seat, tasks)| format!("{} takes {}", name_of(seat), pluralise(tasks as usize, "task")));
    let Scores { heaviest_load, preferred, .. } = scores;
    let preferred = match preferred {
        0 => String::new(),
        1 => " 1 task goes to someone who prefers it.".into(),
        _ => format!(" {preferred} tasks go to someone who prefers them."),
    };
    let takes = takes.collect::<Vec<_>>().join(", ");
    format!("{takes}. The busiest seat has {heaviest_load} min.{preferred}")
}
