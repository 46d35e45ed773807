//! Instants as they are stored: whole milliseconds, written in RFC 3339.

use std::{fmt, ops::Add, str::FromStr, time::Duration};

use crate::as_string;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The time from `earlier` until this; zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// The same instant for calendar arithmetic. One outside jiff's range becomes its latest.
    pub fn to_jiff(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.to_jiff())
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;
    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        Ok(Self(text.parse::<jiff::Timestamp>()?.as_millisecond()))
    }
}
as_string!(Timestamp);

/// A length of time as people write it: `"500ms"`, `"20m"`, `"1h 30m"`, `"3d"`. A day is 24 hours.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

impl Period {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::try_from(self.0).unwrap_or(jiff::SignedDuration::MAX))
    }
}

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .to_lowercase()
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .and_then(Duration::try_from)
            .ok()
            .filter(|span| span.as_millis() > 0)
            .map(Self)
            .ok_or_else(|| {
                format!(
                    "{text:?} is not a length of time; write one above zero, such as \"30s\", \"20m\", \"4h\" or \"3d\""
                )
            })
    }
}
as_string!(Period);

/// A `Period`, or `"never"`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Patience(pub Option<Period>);

impl fmt::Display for Patience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(period) => period.fmt(f),
            None => f.write_str("never"),
        }
    }
}

impl FromStr for Patience {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(Self(None));
        }
        text.parse().map(|period| Self(Some(period))).map_err(|why| format!("{why}, or \"never\""))
    }
}
as_string!(Patience);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_read_as_people_write_them_and_back() {
        for (text, millis) in [("500ms", 500), ("1h 30m", 5_400_000), ("3d", 259_200_000), (" 2 Hours ", 7_200_000)] {
            let period: Period = text.parse().unwrap();
            assert_eq!(period.0.as_millis(), millis);
            assert_eq!(period.to_string().parse(), Ok(period));
        }
        for text in ["", "60", "-1s", "0s", "1 month", "never"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }

    #[test]
    fn timestamps_keep_their_milliseconds() {
        assert_eq!(Timestamp(1_000).to_string(), "1970-01-01T00:00:01.000Z");
        assert_eq!("1970-01-01T01:00:01.5+01:00".parse::<Timestamp>().unwrap(), Timestamp(1_500));
    }
}
