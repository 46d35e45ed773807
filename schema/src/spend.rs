//! The operator's report of what was spent.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{BotId, Person, Text, Timestamp, as_string, search::TimeBound};

/// What each row of a report stands for. It is written as a list, such as `person,day`.
#[derive(Clone, Copy, PartialEq)]
pub struct SpendGrouping {
    pub person: bool,
    pub bot: bool,
    pub day: bool,
}

impl Default for SpendGrouping {
    fn default() -> Self {
        Self { person: true, bot: true, day: true }
    }
}

impl fmt::Display for SpendGrouping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = [(self.person, "person"), (self.bot, "bot"), (self.day, "day")];
        f.write_str(&Vec::from_iter(words.into_iter().filter_map(|(is_set, word)| is_set.then_some(word))).join(","))
    }
}

impl FromStr for SpendGrouping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut grouping = Self { person: false, bot: false, day: false };
        for word in text.split(',') {
            match word.trim() {
                "person" => grouping.person = true,
                "bot" => grouping.bot = true,
                "day" => grouping.day = true,
                _ => return Err("group by person, bot or day, or by several of them with commas between"),
            }
        }
        Ok(grouping)
    }
}
as_string!(SpendGrouping);

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct SpendQuery {
    /// Any of `person`, `bot` and `day`, with commas between. All three by default.
    #[param(value_type = Option<String>)]
    pub by: Option<SpendGrouping>,
    pub person: Option<Person>,
    pub bot: Option<BotId>,
    /// The first day, in UTC: a date, `today`, `yesterday`, or an age such as `7d`. By default a report has 30 days.
    #[param(value_type = Option<String>)]
    pub since: Option<TimeBound>,
    /// The last day. Today by default.
    #[param(value_type = Option<String>)]
    pub until: Option<TimeBound>,
    /// The `next` of the page before.
    pub after: Option<u32>,
    pub limit: Option<u32>,
}

/// What was spent in one currency. It has a `person`, a `bot` and a `day` as far as it is grouped by those.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SpendRow {
    /// Empty for all the people who have been erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<Person>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bot: Option<BotId>,
    /// A date in UTC, such as `2027-01-02`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub day: Option<String>,
    /// Null in a row of the calls whose cost is not known.
    #[serde(default, deserialize_with = "crate::number::optional_float")]
    pub cost: Option<f64>,
    pub currency: Option<Text>,
    /// The part of `cost` that is an estimate, for calls that were cut off or reported no usage.
    #[serde(deserialize_with = "crate::number::float")]
    pub estimated: f64,
    pub model_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SpendReport {
    /// The report covers whole days, from `since` up to but not including `until`.
    pub since: Timestamp,
    pub until: Timestamp,
    /// The latest day first, and then the largest cost.
    pub rows: Vec<SpendRow>,
    /// The sums over all pages, one for each currency.
    pub totals: Vec<SpendRow>,
    pub next: Option<u32>,
}
