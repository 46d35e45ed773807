//! A list of the goal's own things, shared out; or, if it names none, a few marked suggestions.

use wardroom_schema::room::{List, ListItem, Provenance};

use super::{MOST, Materials, field};
use crate::room::goal::{
    facts::{Affair, Facts},
    line::{overlap, stems},
};

fn suggestions(affair: Option<Affair>) -> &'static [&'static str] {
    match affair {
        Some(Affair::Meal) => {
            &["Confirm who is coming", "Ask about allergies and diets", "Book the table or plan the food"]
        }
        Some(Affair::Party) => {
            &["Confirm who is coming", "Food", "Drinks", "Plates, cups and napkins", "Clear up afterwards"]
        }
        Some(Affair::Trip) => {
            &["Arrange the travel", "Arrange where to stay, if overnight", "Check the weather", "Pack"]
        }
        Some(Affair::Move) => {
            &["Boxes and tape", "Arrange transport", "Pack and label", "Hand over the keys", "Change the address"]
        }
        Some(Affair::Release) => &["Agree what is in it", "Check it one last time", "Publish it", "Watch for problems"],
        Some(Affair::Fundraiser) => {
            &["Set up a way to take donations", "Spread the word", "Count what comes in", "Thank the donors"]
        }
        Some(Affair::Study) => &["Agree what to cover", "Share the reading and notes", "Prepare questions"],
        Some(Affair::Meeting) => &["Confirm who takes part", "Agree what is needed", "Send a reminder"],
        None => &["Agree what done looks like", "Gather what is needed", "Split the work"],
    }
}

pub fn make(materials: &Materials, facts: &Facts) -> List {
    let people = materials.people;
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
        items.push(ListItem { label: field(&thing.label), who: who.map(field), provenance: thing.origin });
    }
    if items.iter().all(|item| item.provenance != Provenance::Goal) {
        let raising = facts.money.iter().any(|money| money.raise);
        let priced = facts.money.iter().filter(|money| !money.label.is_empty() && !money.income && !raising);
        let priced: Vec<_> =
            priced.map(|money| ListItem { label: field(&money.label), who: None, provenance: money.origin }).collect();
        let said =
            facts.dropped.iter().map(|label| &**label).chain(items.iter().chain(&priced).map(|item| &*item.label));
        let said: Vec<_> = said.flat_map(stems).collect();
        let fresh = suggestions(facts.affair).iter().filter(|label| overlap(label, &said) == 0);
        items.extend(priced);
        items.extend(fresh.map(|&label| ListItem { label: label.into(), who: None, provenance: Provenance::Estimate }));
    }
    items.truncate(MOST);
    List { items, web: Vec::new() }
}
