//! What the listings of roots, rooms and units share: the bounds of their dates, and where a search found its words.

use std::{collections::BTreeMap, fmt, str::FromStr, time::Duration};

use jiff::{
    civil::{Date, DateTime},
    tz::Offset,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AssignmentId, Text, Timestamp, as_string, time::Period, words};

words! {
    /// The kind of text in which a search found a word.
    pub enum HitField {
        /// An id, a person, a bot, a `ref` or a repository.
        Name,
        Metadata,
        Brief,
        /// A steering line, or a line in a room.
        Message,
        Question,
        Answer,
        Result,
        /// Why work failed, or an error on its way.
        Detail,
        Step,
        Goal,
        Unit,
    }
}

/// One place where a search found its words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hit {
    pub field: HitField,
    /// The event that holds the text.
    pub seq: u32,
    pub assignment_id: Option<AssignmentId>,
    pub step_id: Option<Text>,
    /// The text around the words, on one line and with no markup.
    pub snippet: String,
}

/// The hits of a page's rows, by the rows' ids.
pub type Hits = BTreeMap<String, Vec<Hit>>;

const DAY_MILLIS: i64 = 24 * 3600 * 1000;
/// A day before its month, or after it, is taken only where the month is a name.
const DATE_FORMATS: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];

/// One end of a range of dates, as a person writes it. Without an offset it is in UTC.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeBound {
    Instant(Timestamp),
    Day(Date),
    Today,
    Yesterday,
    Ago(Period),
}

impl TimeBound {
    /// The first instant of a range that begins here.
    pub fn as_start(self, now: Timestamp) -> Timestamp {
        let today = now.0 - now.0.rem_euclid(DAY_MILLIS);
        match self {
            Self::Instant(at) => at,
            Self::Day(day) => in_utc(day.into()),
            Self::Today => Timestamp(today),
            Self::Yesterday => Timestamp(today - DAY_MILLIS),
            Self::Ago(Period(age)) => Timestamp(now.0.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX))),
        }
    }

    /// The first instant after a range that ends here. A range includes the whole of its last day.
    pub fn as_end(self, now: Timestamp) -> Timestamp {
        match self {
            Self::Instant(_) | Self::Ago(_) => self.as_start(now),
            Self::Day(_) | Self::Today | Self::Yesterday => self.as_start(now) + Duration::from_hours(24),
        }
    }
}

fn in_utc(time: DateTime) -> Timestamp {
    let beyond_range = if time.year() < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    Timestamp(Offset::UTC.to_timestamp(time).unwrap_or(beyond_range).as_millisecond())
}

impl fmt::Display for TimeBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instant(at) => at.fmt(f),
            Self::Day(day) => day.fmt(f),
            Self::Today => f.write_str("today"),
            Self::Yesterday => f.write_str("yesterday"),
            Self::Ago(age) => age.fmt(f),
        }
    }
}

impl FromStr for TimeBound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let lower = text.to_lowercase().replace(',', "");
        // An offset's `+` arrives as a space, unless the client has escaped it.
        let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
        if lower == "today" {
            Ok(Self::Today)
        } else if lower == "yesterday" {
            Ok(Self::Yesterday)
        } else if let Some(day) = DATE_FORMATS.iter().find_map(|format| Date::strptime(format, &lower).ok())
            && day.year() >= 1000
        {
            Ok(Self::Day(day))
        } else if let Some(at) = text.parse().ok().or_else(|| with_plus?.parse().ok()) {
            Ok(Self::Instant(at))
        } else if let Ok(time) = text.parse() {
            Ok(Self::Instant(in_utc(time)))
        } else {
            lower.trim_end_matches("ago").parse().map(Self::Ago).map_err(|_| {
                "this is not a date; write one such as 2027-01-02, 2027-01-02T14:30:00Z, today, yesterday, 2h or 7d"
            })
        }
    }
}
as_string!(TimeBound);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_as_people_write_them() {
        let at = |text: &str| format!("2027-01-{text}:00Z").parse::<Timestamp>().unwrap();
        let now = at("09T12:00");
        for (text, start, end) in [
            ("2027-01-02", "02T00:00", "03T00:00"),
            ("2027/1/2", "02T00:00", "03T00:00"),
            ("2 Jan 2027", "02T00:00", "03T00:00"),
            ("January 2, 2027", "02T00:00", "03T00:00"),
            ("2027-01-02T14:30:00Z", "02T14:30", "02T14:30"),
            ("2027-01-02T14:30:00+01:00", "02T13:30", "02T13:30"),
            ("2027-01-02T14:30:00 01:00", "02T13:30", "02T13:30"),
            ("2027-01-02 14:30", "02T14:30", "02T14:30"),
            (" Today", "09T00:00", "10T00:00"),
            ("yesterday", "08T00:00", "09T00:00"),
            ("2h", "09T10:00", "09T10:00"),
            ("7 days ago", "02T12:00", "02T12:00"),
        ] {
            let bound: TimeBound = text.parse().unwrap_or_else(|why| panic!("{text}: {why}"));
            assert_eq!((bound.as_start(now), bound.as_end(now)), (at(start), at(end)), "{text}");
            assert_eq!(bound.to_string().parse(), Ok(bound));
        }
        for text in ["soon", "01/02/2027", "1/2/27", "2027-02-30", "2027", "-1d"] {
            assert!(text.parse::<TimeBound>().is_err(), "{text}");
        }
    }
}
