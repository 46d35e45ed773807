//! Makes a task's result by rules alone, from the goal, the changes, the common slots and the signed tasks.

mod budget;
mod draft;
mod list;
mod phrases;
mod schedule;
#[cfg(test)]
mod tests;

use wardroom_goal::{
    facts::{self, GoalFacts},
    places::{self, PlaceRole},
    text::clip,
};
use wardroom_schema::{
    EventId, SlotId, Text, Timestamp,
    room::{Made, Need, NeedKind, PlaceOption, Places, Provenance, Slot},
};

/// The most entries of any list in a result.
const MAX_RESULT_ENTRIES: usize = 100;

/// A task that a person has signed for.
pub struct SignedTask<'a> {
    pub need: &'a Need,
    pub who: &'a str,
    pub minutes: u32,
    pub commit: EventId,
}

pub struct ResultInputs<'a> {
    pub goal_context: facts::GoalContext<'a>,
    pub now: Timestamp,
    /// The need to make a result for. A model may have written the need, so only its kind is relied on.
    pub need: &'a Need,
    pub maker: &'a str,
    pub slots: &'a [Slot],
    /// The published overlap, if enough seats gave times.
    pub common: Option<&'a [SlotId]>,
    /// The people seated, without helpers.
    pub people: &'a [Text],
    pub jobs: &'a [SignedTask<'a>],
    /// The changes to the goal, oldest first, each with the time it was said.
    pub changes: &'a [(Timestamp, Text)],
}

pub fn make(inputs: &ResultInputs) -> Made {
    let facts =
        GoalFacts::with_changes(&inputs.goal_context, inputs.changes.iter().map(|(said, text)| (*said, &**text)));
    match inputs.need.kind {
        NeedKind::Place => Made::Place(places(&facts)),
        NeedKind::Schedule => Made::Schedule(schedule::make(inputs, &facts)),
        NeedKind::Budget => Made::Budget(budget::make(inputs, &facts)),
        NeedKind::List => Made::List(list::make(inputs, &facts)),
        NeedKind::Draft => Made::Draft(draft::make(inputs, &facts)),
    }
}

fn clip_field(text: &str) -> Text {
    clip(text, 300).into()
}

fn clip_heading(text: &str) -> Text {
    clip(text, 120).into()
}

fn places(facts: &GoalFacts) -> Places {
    let option = |place: &places::NamedPlace| {
        let source = if place.origin == Provenance::Change { "A change" } else { "The goal" };
        let (why, check) = match place.role {
            PlaceRole::Venue | PlaceRole::Secondary => {
                ("names it", "Confirm the address, and that it is available at the time.")
            }
            PlaceRole::Option => {
                ("names it as a possibility", "Find out whether it is available and what it costs, then choose.")
            }
            PlaceRole::Start => ("names it as the starting point", "Confirm the address, and how to get in and park."),
            PlaceRole::RuledOut => return None,
        };
        let why = format!("{source} {why}.").into();
        Some(PlaceOption {
            name: clip_field(&place.name),
            why,
            check: check.into(),
            provenance: place.origin,
            url: None,
        })
    };
    Places {
        options: facts.places.iter().filter_map(option).take(MAX_RESULT_ENTRIES).collect(),
        chosen: facts.venue().map(|place| clip_field(&place.name)),
        web: Vec::new(),
    }
}
