//! Applies a change to the occasions that are already known.

use super::{
    days::{Days, add_days},
    hours::TimeOfDay,
    when::{Occasion, When},
};
use crate::lexicon::line::{shared_stem_count, stems};

impl When {
    /// Merges a change's timing into `self`. `words` are the change's stems, which identify the occasion that it moves.
    pub fn apply_change(&mut self, new: Self, words: &[String]) {
        let was = self.main().days.clone();
        if new.main().days.is_some() {
            self.doubts.retain(|doubt| !doubt.starts_with("Check the date"));
        }
        self.doubts.extend(new.doubts);
        self.length = new.length.or(self.length);
        let several = new.occasions.len() > 1;
        for moved in new.occasions {
            let own = stems(&moved.label);
            let score = |old: &Occasion| {
                shared_stem_count(&old.label, if several { &own } else { words }) * 2
                    + usize::from(old.deadline && moved.deadline)
            };
            let n = (0..self.occasions.len()).rev().max_by_key(|&n| score(&self.occasions[n])).unwrap_or(0);
            if moved.deadline && score(&self.occasions[n]) == 0 && !moved.label.is_empty() && self.occasions.len() < 40
            {
                self.occasions.push(moved);
                continue;
            }
            let old = &mut self.occasions[n];
            let first = old.days.as_ref().and_then(|days| days.starts().first().copied());
            let shifted = |days: &Days, by: i32| match days {
                Days::One(day) => Days::One(add_days(*day, by)),
                Days::Span(first, last) => Days::Span(add_days(*first, by), add_days(*last, by)),
                Days::AnyOf(dates) => Days::AnyOf(dates.iter().map(|day| add_days(*day, by)).collect()),
                Days::Series { dates, open } => {
                    Days::Series { dates: dates.iter().map(|day| add_days(*day, by)).collect(), open: *open }
                }
            };
            old.days = match (moved.days, old.days.take(), first) {
                (Some(Days::One(day)), Some(days), Some(first)) => {
                    // "It moves to Saturday", said weeks ahead, means the Saturday nearest the old day.
                    let beside = add_days(first, (i32::from(day.weekday().since(first.weekday())) + 3) % 7 - 3);
                    let day =
                        if moved.weekday && beside > day && !matches!(days, Days::AnyOf(_)) { beside } else { day };
                    let whole = matches!(days, Days::Span(..)) || moved.weekday && matches!(days, Days::Series { .. });
                    Some(if whole {
                        shifted(&days, (day.duration_since(first).as_hours() / 24) as i32)
                    } else {
                        Days::One(day)
                    })
                }
                (None, days, _) => days.map(|days| shifted(&days, new.shift / (24 * 60))),
                (days, ..) => days,
            };
            let start = moved.hours.or(old.hours.filter(|_| {
                moved
                    .suggested_time
                    .is_none_or(|usual| old.hours.is_some_and(|hours| (hours.start - usual).abs() <= 180))
            }));
            let length = old.hours.and_then(|hours| Some(hours.end? - hours.start));
            old.hours = start.map(|hours| {
                let start = (hours.start + new.shift % (24 * 60)).rem_euclid(24 * 60);
                TimeOfDay { start, end: hours.end.map(|end| end - hours.start).or(length).map(|length| start + length) }
            });
            old.suggested_time =
                moved.suggested_time.or(old.suggested_time).map(|usual| (usual + new.shift).rem_euclid(24 * 60));
            self.ruled_out.retain(|day| old.days.as_ref().is_none_or(|days| !days.starts().contains(day)));
            self.hours_ruled_out.retain(|minutes| old.hours.is_none_or(|hours| hours.start != *minutes));
        }
        // What was to happen on the main day moves with it.
        let is = self.main().days.clone();
        for other in &mut self.occasions[1..] {
            if other.days == was && !other.deadline {
                other.days = is.clone();
            }
        }
        self.ruled_out.extend(new.ruled_out);
        self.hours_ruled_out.extend(new.hours_ruled_out);
        self.remove_ruled_out();
    }
}
