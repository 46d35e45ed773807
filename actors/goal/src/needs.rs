//! What a room takes from its goal: its needs, its slots and its last day.

use jiff::tz::TimeZone;
use wardroom_schema::{
    NeedId, SlotId, Timestamp,
    room::{Need, NeedKind, Slot},
};

use crate::{
    lexicon::line,
    picture_requests,
    reading::facts::{GoalContext, GoalFacts, GoalKind},
    slots::{for_occasion, for_preparing, instant},
    text::clip,
    timing::times::slot_label,
};

pub const MAX_NEEDS: usize = 6;

/// Derives two to six needs from the goal, always including a schedule and a draft.
pub fn needs(context: &GoalContext) -> Vec<Need> {
    let facts = GoalFacts::of_goal(context.goal, context.zone, context.opened);
    let topic = &facts.topic;
    let listed = |names: Vec<&str>| names.join(", ");
    let mut needs = Vec::new();
    let mut add = |kind, title: String, detail: String| {
        let id = NeedId(needs.len() as u32 + 1);
        needs.push(Need { id, title: clip(&title, 80).into(), kind, detail: clip(&detail, 300).into() });
    };

    let gathers = facts.goal_kind.is_some_and(|goal_kind| !matches!(goal_kind, GoalKind::Release | GoalKind::Move))
        && !facts.when.main().deadline;
    let places = facts.places.iter().filter(|place| place.is_possible());
    let places = listed(places.map(|place| &*place.name).collect());
    if !places.is_empty() {
        add(
            NeedKind::Place,
            format!("Settle the place: {topic}"),
            format!("The goal names {places}. Check that it will work."),
        );
    } else if facts.mentions_place || gathers {
        add(NeedKind::Place, format!("Find a place: {topic}"), "The goal names no place yet.".into());
    }

    let days: Vec<_> =
        facts.when.occasions.iter().filter_map(|occasion| Some(occasion.days.as_ref()?.describe())).collect();
    let detail = if days.is_empty() {
        "The goal names no day. Find one that suits everyone.".into()
    } else {
        format!("The goal names {}.", days.join("; "))
    };
    add(NeedKind::Schedule, format!("Set the schedule: {topic}"), detail);

    if !facts.money.is_empty() || facts.mentions_money {
        let amounts: Vec<_> = facts.money.iter().map(|money| money.describe(facts.currency())).collect();
        let detail = if amounts.is_empty() {
            "The goal names no amount, so this counts everyone's time.".into()
        } else {
            format!("The goal names {}. Work out each share.", amounts.join(", "))
        };
        add(NeedKind::Budget, format!("Work out the budget: {topic}"), detail);
    }

    let things = listed(facts.things.iter().map(|thing| &*thing.label).collect());
    if !things.is_empty() {
        add(NeedKind::List, format!("Share out the list: {topic}"), format!("{things}."));
    } else if facts.goal_kind.is_some() || facts.draft_requests.is_empty() {
        add(NeedKind::List, format!("Make the checklist: {topic}"), "The goal lists nothing.".into());
    }

    let ready = "Ready to send, with what has been settled.";
    for request in &facts.draft_requests {
        let repeats = line::shared_stem_count(&request.name, &line::stems(topic)) > 0;
        let title = if repeats {
            format!("Write the {}", request.name)
        } else {
            format!("Write the {}: {topic}", request.name)
        };
        add(NeedKind::Draft, title, ready.into());
    }
    if facts.draft_requests.is_empty() {
        let name = match facts.goal_kind {
            Some(GoalKind::Meal | GoalKind::Party) => "invitation",
            Some(GoalKind::Release | GoalKind::Fundraiser) => "announcement",
            _ => "message to everyone",
        };
        add(NeedKind::Draft, format!("Write the {name}: {topic}"), ready.into());
    }
    if let Some(noun) =
        picture_requests::requested_noun(context.goal).filter(|_| !needs.iter().any(picture_requests::is_wanted))
    {
        needs.truncate(MAX_NEEDS - 1);
        let id = NeedId(needs.len() as u32 + 1);
        let title = clip(&format!("Make the {noun}: {topic}"), 80).into();
        needs.push(Need { id, title, kind: NeedKind::Draft, detail: "A picture, with words to go with it.".into() });
    }
    needs
}

/// Up to six slots while the room is open, in order. If the goal's days fall outside that period, the slots are times
/// to prepare.
pub fn slots(context: &GoalContext) -> Vec<Slot> {
    let &GoalContext { goal, zone, opened, closes } = context;
    let facts = GoalFacts::of_goal(goal, zone, opened);
    let mut starts = for_occasion(&facts, zone, opened, closes);
    if starts.is_empty() {
        starts = for_preparing(&facts, zone, opened, closes);
    }
    starts.sort();
    starts.dedup();
    (1..)
        .zip(starts)
        .map(|(n, start)| Slot { id: SlotId(n), label: slot_label(start, zone), start: Some(start) })
        .collect()
}

/// The end of the last day that the goal names, if that is after `opened`.
pub fn last_day(goal: &str, zone: &TimeZone, opened: Timestamp) -> Option<Timestamp> {
    let facts = GoalFacts::of_goal(goal, zone, opened);
    let last = facts.when.occasions.iter().filter_map(|occasion| occasion.days.as_ref()?.last()).max()?;
    instant(last, 24 * 60, zone).filter(|end| *end > opened)
}
