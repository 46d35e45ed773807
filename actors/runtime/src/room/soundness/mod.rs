//! Validates a result's data, whether the rules or a model made it.
//!
//! An error names a field and what it must be. It never quotes a value, which could be a private one.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use regex::Regex;
use wardroom_schema::room::{Amount, Budget, Letter, List, Made, NeedKind, Places, Timetable};

use super::money::MINUTES;
use crate::room::text::pattern;

const LONGEST_TEXT: usize = 300;
const LONGEST_URL: usize = 500;
const LONGEST_BODY: usize = 4000;
pub const MOST_ENTRIES: usize = 100;

/// jiff also reads the other forms of ISO 8601, which a browser may not.
static RFC_3339: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^(\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$"));

type Checked = Result<(), String>;

pub fn check(made: &Made, kind: NeedKind, zone: &TimeZone) -> Result<(), String> {
    require(made.kind() == kind, || format!("kind must be {kind}"))?;
    each("web", made.web(), |page| {
        filled("title", &page.title)?;
        line("snippet", &page.snippet)?;
        address(&page.url)
    })?;
    match made {
        Made::Place(data) => places(data),
        Made::Schedule(data) => timetable(data, zone),
        Made::Budget(data) => budget(data),
        Made::List(List { items, .. }) => each("items", items, |item| {
            filled("label", &item.label)?;
            line("who", item.who.as_deref().unwrap_or_default())
        }),
        Made::Draft(data) => letter(data),
        Made::Image(image) => letter(&Letter { subject: image.alt.clone(), body: image.words.clone() }),
    }
}

fn address(url: &str) -> Checked {
    let sound = ["http://", "https://"].iter().any(|scheme| url.starts_with(scheme))
        && url.len() <= LONGEST_URL
        && !url.chars().any(|c| c.is_control() || c.is_whitespace());
    require(sound, || format!("url must begin with http:// or https://, and have at most {LONGEST_URL} bytes"))
}

fn places(Places { options, chosen, .. }: &Places) -> Checked {
    each("options", options, |option| {
        filled("name", &option.name)?;
        option.url.iter().try_for_each(|url| address(url))?;
        line("why", &option.why)?;
        line("check", &option.check)
    })?;
    let listed = chosen.as_ref().is_none_or(|chosen| options.iter().any(|option| option.name == *chosen));
    require(listed, || "chosen must be null or exactly the name of one of the options".into())
}

fn timetable(Timetable { items, steps }: &Timetable, zone: &TimeZone) -> Checked {
    each("items", items, |item| {
        filled("title", &item.title)?;
        line("where", &item.r#where)?;
        let (start, end) = (second("start", &item.start, zone)?, second("end", &item.end, zone)?);
        require(end > start, || "end must be after start".into())
    })?;
    each("steps", steps, |step| filled("a step", step))
}

/// Parses a time and checks its offset. Returns whole seconds, since a calendar file holds nothing finer.
fn second(field: &str, text: &str, zone: &TimeZone) -> Result<i64, String> {
    let read = || Some((RFC_3339.captures(text)?[1].parse::<DateTime>().ok()?, text.parse::<Timestamp>().ok()?));
    let (wall, instant) =
        read().ok_or_else(|| format!("{field} must be a real time, written as YYYY-MM-DDThh:mm:ss+hh:mm"))?;
    let local = zone.to_datetime(instant);
    require(local.with().subsec_nanosecond(0).build().is_ok_and(|local| local == wall), || {
        let name = zone.iana_name().unwrap_or("the room's time zone");
        format!("{field} must have the offset that {name} has at that time")
    })?;
    Ok(instant.as_second())
}

fn budget(budget: &Budget) -> Checked {
    let code = budget.currency.len() == 3 && budget.currency.bytes().all(|byte| byte.is_ascii_uppercase());
    require(code || &*budget.currency == MINUTES, || format!("currency must be three capitals, or `{MINUTES}`"))?;
    in_range("amount", budget.amount)?;
    in_range("total", budget.total)?;
    line("how_shared", &budget.how_shared)?;
    for (list, rows) in [("rows", &budget.rows), ("suggested", &budget.suggested)] {
        each(list, rows, |row| {
            filled("label", &row.label)?;
            line("who", row.who.as_deref().unwrap_or_default())?;
            in_range("amount", row.amount)
        })?;
    }
    each("time", &budget.time, |row| filled("label", &row.label))?;

    // A hundred entries in range are far from filling a u64.
    let total: u64 = budget.rows.iter().map(|row| row.amount.0).sum();
    require(total == budget.total.0, || "total must be exactly the sum of the amounts in rows".into())?;
    let minutes: u64 = budget.time.iter().map(|row| u64::from(row.amount)).sum();
    require(minutes == u64::from(budget.time_total), || {
        "time_total must be exactly the sum of the amounts in time".into()
    })
}

fn letter(Letter { subject, body }: &Letter) -> Checked {
    filled("subject", subject)?;
    require(!body.trim().is_empty(), || "body must not be blank".into())?;
    within("body", body, LONGEST_BODY)?;
    let plain = body.chars().all(|c| !c.is_control() || matches!(c, '\n' | '\r'));
    require(plain, || "body must have no control characters but line ends".into())
}

fn each<T>(list: &str, entries: &[T], check: impl Fn(&T) -> Checked) -> Checked {
    require(entries.len() <= MOST_ENTRIES, || format!("{list} must have at most {MOST_ENTRIES} entries"))?;
    entries.iter().enumerate().try_for_each(|(n, entry)| check(entry).map_err(|why| format!("{list}[{n}]: {why}")))
}

fn filled(field: &str, text: &str) -> Checked {
    require(!text.trim().is_empty(), || format!("{field} must not be blank"))?;
    line(field, text)
}

fn line(field: &str, text: &str) -> Checked {
    within(field, text, LONGEST_TEXT)?;
    require(!text.chars().any(char::is_control), || format!("{field} must be one line with no control characters"))
}

fn within(field: &str, text: &str, longest: usize) -> Checked {
    require(text.chars().nth(longest).is_none(), || format!("{field} must have at most {longest} characters"))
}

fn in_range(field: &str, amount: Amount) -> Checked {
    require(amount <= Amount::MOST, || format!("{field} must be less than a million million"))
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(otherwise()) }
}
