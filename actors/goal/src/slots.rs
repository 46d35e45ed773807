//! The times at which a group might meet.

use jiff::{
    civil::{Date, Weekday},
    tz::TimeZone,
};
use wardroom_schema::Timestamp;

use crate::{
    reading::facts::{GoalFacts, GoalKind},
    timing::{
        days::{Days, add_days, date_range},
        times::to_zoned,
    },
};

const MAX_SLOTS: usize = 6;
/// The minimum time before a slot starts, unless the goal itself names the day and hour.
const MIN_NOTICE_MS: i64 = 60 * 60 * 1000;

/// The instant `minutes` after the start of `day`. A time in a daylight-saving gap is moved forward by the gap.
pub fn instant(day: Date, minutes: i32, zone: &TimeZone) -> Option<Timestamp> {
    let time = add_days(day, minutes / (24 * 60)).at((minutes / 60 % 24) as i8, (minutes % 60) as i8, 0, 0);
    Some(Timestamp(zone.to_timestamp(time).ok()?.as_millisecond()))
}

fn is_weekend(day: Date) -> bool {
    matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday)
}

/// The likeliest time of day for the main occasion.
pub fn usual_time(facts: &GoalFacts, day: Date) -> i32 {
    let main = facts.when.main();
    let by_day = match facts.goal_kind {
        Some(GoalKind::Trip | GoalKind::Move) => 9,
        Some(GoalKind::Release) => 10,
        _ if is_weekend(day) || matches!(main.days, Some(Days::Span(..))) => 11,
        _ => 18,
    };
    main.hours.map(|hours| hours.start).or(main.suggested_time).filter(|_| !main.deadline).unwrap_or(by_day * 60)
}

/// Up to six starts for the main occasion, strictly between two instants, the likeliest first.
pub fn for_occasion(facts: &GoalFacts, zone: &TimeZone, after: Timestamp, before: Timestamp) -> Vec<Timestamp> {
    let when = &facts.when;
    let today = to_zoned(after, zone).date();
    let main = when.main();
    let deadline = when
        .occasions
        .iter()
        .filter(|occasion| occasion.deadline)
        .filter_map(|occasion| occasion.days.as_ref()?.last())
        .max();
    // Work for a deadline is done on an earlier day, if there is one.
    let deadline = deadline.map(|last| if last > add_days(today, 1) { add_days(last, -1) } else { last });
    let named = main.days.as_ref().filter(|_| !main.deadline);
    let mut days: Vec<_> = match named {
        Some(days) => days.starts().to_vec(),
        None => date_range(today, deadline.filter(|last| *last >= today).unwrap_or(Date::MAX)).collect(),
    };
    days.retain(|day| when.allows(*day) && instant(*day, 0, zone).is_some_and(|start| start < before));
    let suits = |day: &Date| match facts.goal_kind {
        _ if when.weekend && when.nights.is_some() => day.weekday() == Weekday::Saturday && *day > today,
        _ if when.weekend => is_weekend(*day),
        Some(GoalKind::Trip | GoalKind::Move) if days.len() > 7 => day.weekday() == Weekday::Saturday && *day > today,
        Some(GoalKind::Release) => !is_weekend(*day),
        _ => *day > today,
    };
    if days.len() > 2 && !matches!(named, Some(Days::Series { .. })) && days.iter().any(suits) {
        days = days.iter().copied().filter(suits).collect();
    }
    // A long range of candidate days, such as a month, is sampled evenly.
    let step = if matches!(named, Some(Days::AnyOf(_))) { (days.len() / MAX_SLOTS).max(1) } else { 1 };
    let days: Vec<_> = days.into_iter().step_by(step).take(2 * MAX_SLOTS).collect();
    let exact = main.hours.is_some() && !main.deadline;
    let others: &[i32] = match () {
        _ if exact || days.len() > 3 && days.iter().all(|day| when.allows_hour(usual_time(facts, *day))) => &[0],
        _ if main.suggested_time.is_some() && !main.deadline => &[0, -60, 60],
        _ => &[0, 180, -180, -360, 360, -60],
    };
    let soonest = if exact && named.is_some() { after.0 } else { after.0.saturating_add(MIN_NOTICE_MS) };
    let times = others.iter().flat_map(|other| days.iter().map(move |day| (*day, usual_time(facts, *day) + other)));
    let times = times.filter(|(day, minutes)| {
        when.allows_hour(*minutes) && (*minutes == usual_time(facts, *day) || (9 * 60..=21 * 60).contains(minutes))
    });
    let starts = times.filter_map(|(day, minutes)| instant(day, minutes, zone));
    starts.filter(|start| soonest < start.0 && *start < before).take(MAX_SLOTS).collect()
}

/// Times to meet before the room closes, for a goal whose own days fall outside the room's lifetime.
pub(crate) fn for_preparing(facts: &GoalFacts, zone: &TimeZone, after: Timestamp, before: Timestamp) -> Vec<Timestamp> {
    let today = to_zoned(after, zone).date();
    let days = || date_range(today, add_days(today, 14)).filter(|day| facts.when.allows(*day));
    let times = [18, 12, 15, 20, 10].into_iter().flat_map(|hour| days().map(move |day| (day, hour * 60)));
    let starts = times.filter_map(|(day, minutes)| instant(day, minutes, zone));
    starts.filter(|start| after.0.saturating_add(MIN_NOTICE_MS) < start.0 && *start < before).take(MAX_SLOTS).collect()
}
