//! What a person may spend, and what they are charged.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wardroom_schema::{BotId, Person, Text, Timestamp, runtime::Usage, time::Period};

pub const DEFAULT_CURRENCY: &str = "USD";
pub const DAY: Duration = Duration::from_hours(24);
/// Costs are added up in whole billionths, so that ten times 0.1 is 1.
pub const BILLION: f64 = 1e9;
/// Midnight in UTC on Monday, 5 January 1970. Periods are counted from here, so that a week begins on a Monday.
const FIRST_PERIOD_START: i64 = 4 * 24 * 3600 * 1000;

/// `limits.person_spend`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpendLimit {
    pub amount: f64,
    #[serde(default = "usual_currency")]
    pub currency: Text,
    pub per: Period,
}

fn usual_currency() -> Text {
    DEFAULT_CURRENCY.into()
}

/// From `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SpendPeriod {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl SpendPeriod {
    /// The period of this length, which is at least a millisecond, that holds `at`.
    pub fn around(at: Timestamp, length: Duration) -> Self {
        let millis = i64::try_from(length.as_millis()).unwrap_or(i64::MAX);
        let start = Timestamp(at.0.saturating_sub(at.0.saturating_sub(FIRST_PERIOD_START).rem_euclid(millis)));
        Self { start, end: start + length }
    }

    pub fn contains(&self, at: Timestamp) -> bool {
        (self.start..self.end).contains(&at)
    }
}

/// What one step or one request to a service adds to a person's spend.
#[derive(Clone, Debug)]
pub struct Charge {
    pub person: Person,
    pub bot: BotId,
    /// The start of its day or of the limit's period, whichever is later. Both can then be summed exactly.
    pub at: Timestamp,
    /// Empty if the cost is not known.
    pub currency: Text,
    /// In billionths. `estimated` is a part of `cost`.
    pub cost: f64,
    pub estimated: f64,
    pub model_calls: u32,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

impl Charge {
    pub fn new(person: Person, bot: BotId, usage: &Usage, now: Timestamp, limit: Option<&SpendLimit>) -> Self {
        let period_start = |length| SpendPeriod::around(now, length).start;
        let currency = usage.currency.as_ref().or(usage.estimate.as_ref().and_then(|guess| guess.currency.as_ref()));
        let has_cost = usage.cost.is_some() || usage.estimate.is_some();
        let currency = currency.filter(|currency| !currency.is_empty()).cloned().unwrap_or_else(usual_currency);
        Self {
            person,
            bot,
            at: period_start(DAY).max(period_start(limit.map_or(DAY, |limit| limit.per.0))),
            currency: if has_cost { currency } else { Text::default() },
            cost: charged_billionths(usage),
            estimated: estimated_billionths(usage),
            model_calls: usage.model_calls,
            input_tokens: usage.input_tokens.try_into().unwrap_or(u32::MAX),
            output_tokens: usage.output_tokens.try_into().unwrap_or(u32::MAX),
        }
    }
}

pub fn billionths(amount: f64) -> f64 {
    (amount * BILLION).round()
}

fn estimated_billionths(usage: &Usage) -> f64 {
    usage.estimate.as_ref().map_or(0.0, |estimate| billionths(estimate.cost))
}

/// What the usage of one call counts towards the limit.
pub fn charged_billionths(usage: &Usage) -> f64 {
    usage.cost.map_or(0.0, billionths) + estimated_billionths(usage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_begin_on_the_hour_at_midnight_and_on_monday() {
        let at = "2027-01-07T14:30:00Z".parse().unwrap();
        for (hours, start) in [(1, "2027-01-07T14:00:00Z"), (24, "2027-01-07T00:00:00Z"), (168, "2027-01-04T00:00:00Z")]
        {
            assert_eq!(SpendPeriod::around(at, Duration::from_hours(hours)).start, start.parse().unwrap());
        }
    }
}
