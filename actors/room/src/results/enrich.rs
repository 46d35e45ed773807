//! What the host adds to a result, whoever made it: a hold, a pack's suggestions, found pages and a picture.

use wardroom_goal::{
    facts::GoalKind,
    picture_requests,
    text::{capitalised, clip},
    times::{format_with_offset, slot_label, to_zoned},
};
use wardroom_schema::{
    Text,
    room::{Appointment, Hold, ListItem, Made, PlaceOption, Places, Provenance},
};

use super::{pictures, validation::MAX_ENTRIES};
use crate::{
    state::work_state::{Task, WorkState},
    text::eq_ignore_case,
};

const WEB_PAGE_CAVEAT: &str = "It was found on the web. Check that it exists, is open at the time, and what it costs.";

pub fn enrich(work: &WorkState, task: &Task, mut made: Made) -> Made {
    let (shared, suggested) = work.suggestions(&task.need);
    let held = work.devices.confirmed_hold(task.need.id);
    match &mut made {
        Made::Place(places) => {
            if let Some((label, hold)) = held {
                let why = booking_note(work, hold);
                let check = "Check that this is when you meet.".into();
                places.options.retain(|option| option.name != *label);
                let option = PlaceOption { name: label.clone(), why, check, provenance: Provenance::Offer, url: None };
                places.options.insert(0, option);
                places.chosen = Some(label.clone());
            }
            places.web = task.pages().into();
            let facts = work.facts();
            let named = places.options.len();
            let area = facts.venue().filter(|venue| venue.is_area).map(|venue| &*venue.name);
            if places.chosen.is_none() || places.chosen.as_deref() == area {
                add_suggested_places(places, &shared, suggested);
                // A town is where a trip goes. For anything else it is only where to look.
                if places.options.len() > named && facts.goal_kind != Some(GoalKind::Trip) {
                    places.chosen = None;
                }
            }
        }
        Made::List(list) => {
            for label in shared.iter().map(|value| capitalised(value).into()).chain(suggested.iter().cloned()) {
                if !list.items.iter().any(|item| eq_ignore_case(&item.label, &label)) && list.items.len() < MAX_ENTRIES
                {
                    list.items.push(ListItem { label, who: None, provenance: Provenance::Estimate });
                }
            }
            list.web = task.pages().into();
        }
        Made::Schedule(timetable) => timetable.items.extend(held.map(|(label, hold)| {
            let time = |at| format_with_offset(&to_zoned(at, &work.zone));
            let title = format!("{label} is booked").into();
            Appointment { title, start: time(hold.start), end: time(hold.end), r#where: Text::default() }
        })),
        Made::Draft(letter) if picture_requests::is_wanted(&task.need) => {
            return Made::Image(pictures::image_result(work, task, letter.clone()));
        }
        Made::Draft(_) | Made::Budget(_) | Made::Image(_) => {}
    }
    made
}

fn booking_note(work: &WorkState, hold: Hold) -> Text {
    let [start, end] = [hold.start, hold.end].map(|at| slot_label(at, &work.zone));
    format!("It is booked from {start} to {end}.").into()
}

/// Adds found pages, shared values and the pack's suggestions as options. If a model has already chosen among the
/// pages, the other pages stay as links only.
fn add_suggested_places(places: &mut Places, shared: &[Text], suggested: &[Text]) {
    let guess = |name: Text, why: &str| PlaceOption {
        name,
        why: why.into(),
        check: "Find one nearby, and see whether it is free.".into(),
        provenance: Provenance::Estimate,
        url: None,
    };
    let shared = shared.iter().map(|value| guess(capitalised(value).into(), "Everyone who answered named it."));
    let suggested = suggested.iter().map(|name| guess(name.clone(), "The room's pack suggests it."));
    let unsorted = places.options.iter().all(|option| option.url.is_none());
    let found = places.web.iter().filter(|_| unsorted).map(|page| PlaceOption {
        name: page.title.clone(),
        why: clip(&page.snippet, 200).into(),
        check: WEB_PAGE_CAVEAT.into(),
        provenance: Provenance::Search,
        url: Some(page.url.clone()),
    });
    for option in found.chain(shared).chain(suggested) {
        if !places.options.iter().any(|other| eq_ignore_case(&other.name, &option.name))
            && places.options.len() < MAX_ENTRIES
        {
            places.options.push(option);
        }
    }
}
