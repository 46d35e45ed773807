//! A list of the goal's own things, shared out; or, if it names none, a few marked suggestions.

use wardroom_goal::{
    facts::{GoalFacts, GoalKind},
    line::{shared_stem_count, stems},
};
use wardroom_schema::room::{List, ListItem, Provenance};

use super::{MAX_RESULT_ENTRIES, ResultInputs, clip_field};

fn suggestions(goal_kind: Option<GoalKind>) -> &'static [&'static str] {
    match goal_kind {
        Some(GoalKind::Meal) => {
            &["Confirm who is coming", "Ask about allergies and diets", "Book the table or plan the food"]
        }
        Some(GoalKind::Party) => {
            &["Confirm who is coming", "Food", "Drinks", "Plates, cups and napkins", "Clear up afterwards"]
        }
        Some(GoalKind::Trip) => {
            &["Arrange the travel", "Arrange where to stay, if overnight", "Check the weather", "Pack"]
        }
        Some(GoalKind::Move) => {
            &["Boxes and tape", "Arrange transport", "Pack and label", "Hand over the keys", "Change the address"]
        }
        Some(GoalKind::Release) => {
            &["Agree what is in it", "Check it one last time", "Publish it", "Watch for problems"]
        }
        Some(GoalKind::Fundraiser) => {
            &["Set up a way to take donations", "Spread the word", "Count what comes in", "Thank the donors"]
        }
        Some(GoalKind::Study) => &["Agree what to cover", "Share the reading and notes", "Prepare questions"],
        Some(GoalKind::Meeting) => &["Confirm who takes part", "Agree what is needed", "Send a reminder"],
        None => &["Agree what done looks like", "Gather what is needed", "Split the work"],
    }
}

pub fn make(inputs: &ResultInputs, facts: &GoalFacts) -> List {
    let people = inputs.people;
    let mut loads: Vec<_> = people
        .iter()
        .map(|name| facts.things.iter().filter(|thing| thing.who.as_deref() == Some(name)).count())
        .collect();
    let mut items = Vec::new();
    for thing in &facts.things {
        let who = thing.who.as_deref().or_else(|| {
            let lightest = (0..loads.len()).min_by_key(|&n| loads[n])?;
            loads[lightest] += 1;
            Some(&people[lightest])
        });
        items.push(ListItem { label: clip_field(&thing.label), who: who.map(clip_field), provenance: thing.origin });
    }
    if items.iter().all(|item| item.provenance != Provenance::Goal) {
        let raising = facts.money.iter().any(|money| money.is_fundraising);
        let priced = facts.money.iter().filter(|money| !money.label.is_empty() && !money.income && !raising);
        let priced: Vec<_> = priced
            .map(|money| ListItem { label: clip_field(&money.label), who: None, provenance: money.origin })
            .collect();
        let said =
            facts.dropped.iter().map(|label| &**label).chain(items.iter().chain(&priced).map(|item| &*item.label));
        let said: Vec<_> = said.flat_map(stems).collect();
        let fresh = suggestions(facts.goal_kind).iter().filter(|label| shared_stem_count(label, &said) == 0);
        items.extend(priced);
        items.extend(fresh.map(|&label| ListItem { label: label.into(), who: None, provenance: Provenance::Estimate }));
    }
    items.truncate(MAX_RESULT_ENTRIES);
    List { items, web: Vec::new() }
}
