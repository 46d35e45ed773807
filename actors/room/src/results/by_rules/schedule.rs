//! Builds a timetable from the goal's own times, else from a common slot, else from a time marked as a suggestion.

use jiff::civil::Date;
use wardroom_goal::{
    days::{Days, add_days},
    facts::{GoalFacts, GoalKind},
    places::PlaceRole,
    slots::{for_occasion, instant, usual_time},
    times::{format_with_offset, slot_label, to_zoned},
    when::{OPEN_SERIES_DATES, Occasion},
};
use wardroom_schema::{
    Timestamp,
    room::{Appointment, Timetable},
};

use super::{MAX_RESULT_ENTRIES, ResultInputs, clip_field, clip_heading};

const MINUTE_MS: i64 = 60_000;

/// How the main occasion's start was chosen.
#[derive(Clone, Copy, PartialEq)]
pub enum StartBasis {
    Named,
    Common,
    /// The day was named, and the hour is a suggestion.
    NamedDay,
    Proposed,
}

fn common_starts<'a>(inputs: &'a ResultInputs) -> impl Iterator<Item = Timestamp> + 'a {
    let shared = inputs.slots.iter().filter(|slot| inputs.common.is_some_and(|ids| ids.contains(&slot.id)));
    shared.filter_map(|slot| slot.start).filter(|start| *start > inputs.now)
}

fn day_and_minute(at: Timestamp, inputs: &ResultInputs) -> (Date, i32) {
    let time = to_zoned(at, inputs.goal_context.zone);
    (time.date(), i32::from(time.hour()) * 60 + i32::from(time.minute()))
}

/// The day and the minute at which the main occasion starts, or at which the group meets ahead of a deadline.
pub fn main_start(inputs: &ResultInputs, facts: &GoalFacts) -> Option<(Date, i32, StartBasis)> {
    let when = &facts.when;
    let zone = inputs.goal_context.zone;
    let main = when.main();
    let days = main.days.as_ref().filter(|_| !main.deadline);
    let hours = main.hours.filter(|_| !main.deadline);
    let fixed = days.filter(|days| !matches!(days, Days::AnyOf(_))).and_then(|days| days.starts().first().copied());
    if let (Some(day), Some(hours)) = (fixed, hours) {
        return Some((day, hours.start, StartBasis::Named));
    }
    let fits = |&(day, minute): &(Date, i32)| {
        let named =
            days.is_none_or(|days| days.starts().contains(&day)) && hours.is_none_or(|hours| hours.start == minute);
        let in_time = !main.deadline || main.days.as_ref().is_none_or(|days| Some(day) <= days.last());
        // After a change of the time of day, a common slot counts only if it is within three hours of the new time.
        let near = inputs.changes.is_empty() || main.suggested_time.is_none_or(|usual| (usual - minute).abs() <= 180);
        named && in_time && near && when.allows(day) && when.allows_hour(minute)
    };
    if let Some((day, minute)) = common_starts(inputs).map(|at| day_and_minute(at, inputs)).find(fits) {
        return Some((day, minute, StartBasis::Common));
    }
    let likeliest =
        for_occasion(facts, zone, inputs.now, Timestamp(i64::MAX)).first().map(|at| day_and_minute(*at, inputs));
    match fixed {
        Some(day) => Some((day, likeliest.map_or(usual_time(facts, day), |(_, minute)| minute), StartBasis::NamedDay)),
        None => likeliest.map(|(day, minute)| (day, minute, StartBasis::Proposed)),
    }
}

/// Steps for what no appointment shows: a cancellation, unparsed changes, exclusions and ruled-out places.
fn notice_steps(facts: &GoalFacts) -> Vec<String> {
    let cancelled = facts.cancelled.then(|| "This is cancelled: let everyone know, and undo any booking.".into());
    let unparsed = facts.unparsed_changes.iter().rev().take(10).rev().map(|text| format!("Also said: \"{text}\""));
    let out = facts.places.iter().filter(|place| place.role == PlaceRole::RuledOut);
    let out = out.take(10).map(|place| format!("Ruled out: {}.", place.name));
    cancelled.into_iter().chain(unparsed).chain(facts.exclusions.iter().take(10).cloned()).chain(out).collect()
}

pub fn make(inputs: &ResultInputs, facts: &GoalFacts) -> Timetable {
    let when = &facts.when;
    let zone = inputs.goal_context.zone;
    let main = when.main();
    let venue = facts.venue().map_or("", |place| &place.name);
    let usual_length = match facts.goal_kind {
        Some(GoalKind::Release) | None => 60,
        Some(GoalKind::Trip | GoalKind::Move) => 6 * 60,
        Some(_) => 120,
    };
    let length = when.length.unwrap_or(usual_length);
    let mut items = Vec::new();
    let mut steps = notice_steps(facts);
    steps.extend(when.doubts.iter().take(10).cloned());
    if facts.unknown_language && main.days.is_none() {
        steps.push("Check the date against the goal: its words for days may not have been understood.".into());
    }
    let mut guessed_end = false;

    // The first and the last minute are counted from the midnight that begins `day`.
    let mut add = |title: &str, day: Date, first: i32, last: i32, place: &str| {
        let Some((start, end)) = instant(day, first, zone).zip(instant(day, last, zone)) else { return };
        // A start in a daylight-saving gap is moved forward, and so may pass its end.
        let end = if end > start { end } else { Timestamp(start.0 + i64::from(last - first).max(1) * MINUTE_MS) };
        let title = &if facts.cancelled { format!("Cancelled: {title}") } else { title.into() };
        let written = |at| format_with_offset(&to_zoned(at, zone));
        // At the upper limit of the date range, the end may not be representable as later than the start.
        if to_zoned(end, zone).timestamp().as_second() > to_zoned(start, zone).timestamp().as_second() {
            items.push((
                start,
                Appointment {
                    title: clip_heading(title),
                    start: written(start),
                    end: written(end),
                    r#where: clip_field(place),
                },
            ));
        }
    };
    let title =
        |occasion: &Occasion| if occasion.label.is_empty() { facts.topic.clone() } else { occasion.label.clone() };
    let mut add_occasion = |occasion: &Occasion, day: Date, minute: i32, length: i32, nights: Option<i32>| {
        let venue = occasion.place.as_deref().unwrap_or(venue);
        let named_end = occasion.hours.and_then(|hours| hours.end);
        let end = named_end.unwrap_or(minute + length);
        guessed_end |= named_end.is_none() && when.length.is_none();
        let nights = match &occasion.days {
            Some(Days::Span(first, last)) => i32::try_from(last.duration_since(*first).as_hours() / 24).ok(),
            _ => nights,
        };
        match (&occasion.days, nights) {
            (Some(Days::Series { dates, .. }), _) => {
                for day in dates {
                    add(&title(occasion), *day, minute, end, venue);
                }
            }
            // "12–14 June, 9:00–17:00" is those hours on each day.
            (_, Some(nights @ ..14)) if named_end.is_some() => {
                for n in 0..=nights {
                    add(&title(occasion), add_days(day, n), minute, end, venue);
                }
            }
            (_, Some(nights)) => add(&title(occasion), day, minute, nights.min(366) * 24 * 60 + 18 * 60, venue),
            (None | Some(Days::AnyOf(_)), None) if when.weekly => {
                for week in 0..OPEN_SERIES_DATES as i32 {
                    add(&title(occasion), add_days(day, week * 7), minute, end, venue);
                }
            }
            (_, None) => add(&title(occasion), day, minute, end, venue),
        }
    };

    let settled = main_start(inputs, facts);
    if let Some((day, minute, basis)) = settled {
        let mut working = Occasion::with_label(format!("Work on it together: {}", facts.topic));
        working.days = Some(Days::One(day));
        add_occasion(
            if main.deadline { &working } else { main },
            day,
            minute,
            length,
            when.nights.filter(|_| !main.deadline),
        );
        let at = instant(day, minute, zone);
        let label = at.map(|at| slot_label(at, zone)).unwrap_or_default();
        let why = if inputs.common.is_some_and(<[_]>::is_empty) { "No slot suited everyone. " } else { "" };
        steps.extend(match basis {
            StartBasis::Named
                if inputs.changes.is_empty() && !why.is_empty() && inputs.slots.iter().any(|slot| slot.start == at) =>
            {
                Some(format!("Not everyone is free on {label}: check who can come."))
            }
            StartBasis::Named => None,
            StartBasis::Common => Some(format!("{label} suits everyone who gave their times.")),
            StartBasis::NamedDay => {
                Some(format!("{why}The day is set, but the hour is not agreed: {label} is a suggestion."))
            }
            StartBasis::Proposed => Some(format!("{why}The time is not agreed: {label} is a suggestion.")),
        });
        if at.is_some_and(|at| day_and_minute(at, inputs) != (day, minute)) {
            steps.push(format!("The clocks skip the time that was named, so it starts on {label}."));
        }
        if at.is_some_and(|at| at < inputs.goal_context.opened) {
            steps.push(format!("Check the date: {label} has already passed."));
        }
    }
    let mut due = Vec::new();
    for (n, occasion) in when.occasions.iter().enumerate().filter(|(n, occasion)| *n > 0 || occasion.deadline) {
        let Some(day) =
            occasion.days.as_ref().and_then(|days| days.starts().first().copied()).or(settled.map(|(day, ..)| day))
        else {
            continue;
        };
        if occasion.deadline {
            due.push((occasion, day));
        } else {
            let minute = occasion
                .hours
                .map(|hours| hours.start)
                .or(occasion.suggested_time)
                .or(main.hours.filter(|_| occasion.label.is_empty()).map(|hours| hours.start));
            if minute.is_none() && n < 10 {
                steps.push(format!("{}: no hour was named, so 10:00 is a suggestion.", title(occasion)));
            }
            add_occasion(occasion, day, minute.unwrap_or(10 * 60), 60, None);
        }
    }
    for (occasion, day) in due {
        // With no hour, a deadline takes up its whole day.
        let (first, last) = occasion.hours.map_or((0, 24 * 60 - 1), |hours| (hours.start, hours.start + 15));
        add(&format!("Due: {}", title(occasion)), day, first, last, "");
    }
    let early = |at: &Timestamp| {
        settled.is_some_and(|(day, _, basis)| basis != StartBasis::Common && day_and_minute(*at, inputs).0 < day)
    };
    let outside = settled
        .and_then(|(day, minute, _)| instant(day, minute, zone))
        .is_some_and(|at| at >= inputs.goal_context.closes);
    if let Some(at) = common_starts(inputs).find(early).filter(|_| outside && inputs.changes.is_empty()) {
        let (day, minute) = day_and_minute(at, inputs);
        add(&format!("Get together to prepare: {}", facts.topic), day, minute, minute + 60, "");
    }

    if let Some(Days::Series { dates, open: true }) = &main.days {
        steps.push(format!("No last date was named, so these are the first {}.", dates.len()));
    }
    if guessed_end {
        steps.push("Where no end was named, the end time is an estimate.".into());
    }
    steps.extend(inputs.jobs.iter().map(|job| format!("{}: {} ({} min)", job.who, job.need.title, job.minutes)));
    items.sort_by_key(|(start, _)| *start);
    Timetable {
        items: items.into_iter().take(MAX_RESULT_ENTRIES).map(|(_, item)| item).collect(),
        steps: steps.iter().take(MAX_RESULT_ENTRIES).map(|step| clip_field(step)).collect(),
    }
}
