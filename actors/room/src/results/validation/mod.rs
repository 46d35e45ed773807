//! Validates a result's data, whether the rules or a model made it.
//!
//! An error names a field and what it must be. It never quotes a value, which could be a private one.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use regex::Regex;
use wardroom_goal::{amounts::MINUTES, text::pattern};
use wardroom_schema::room::{Amount, Budget, Letter, List, Made, NeedKind, Places, Timetable};

const MAX_TEXT_CHARS: usize = 300;
const MAX_URL_BYTES: usize = 500;
const MAX_BODY_CHARS: usize = 4000;
pub const MAX_ENTRIES: usize = 100;

/// jiff also reads the other forms of ISO 8601, which a browser may not.
static RFC_3339: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^(\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$"));

type CheckResult = Result<(), String>;

pub fn check(made: &Made, kind: NeedKind, zone: &TimeZone) -> Result<(), String> {
    require(made.kind() == kind, || format!("kind must be {kind}"))?;
    check_each("web", made.web(), |page| {
        check_nonblank_line("title", &page.title)?;
        check_line("snippet", &page.snippet)?;
        check_url(&page.url)
    })?;
    match made {
        Made::Place(data) => check_places(data),
        Made::Schedule(data) => check_timetable(data, zone),
        Made::Budget(data) => check_budget(data),
        Made::List(List { items, .. }) => check_each("items", items, |item| {
            check_nonblank_line("label", &item.label)?;
            check_line("who", item.who.as_deref().unwrap_or_default())
        }),
        Made::Draft(data) => check_letter(data),
        Made::Image(image) => check_letter(&Letter { subject: image.alt.clone(), body: image.words.clone() }),
    }
}

fn check_url(url: &str) -> CheckResult {
    let is_valid = ["http://", "https://"].iter().any(|scheme| url.starts_with(scheme))
        && url.len() <= MAX_URL_BYTES
        && !url.chars().any(|c| c.is_control() || c.is_whitespace());
    require(is_valid, || format!("url must begin with http:// or https://, and have at most {MAX_URL_BYTES} bytes"))
}

fn check_places(Places { options, chosen, .. }: &Places) -> CheckResult {
    check_each("options", options, |option| {
        check_nonblank_line("name", &option.name)?;
        option.url.iter().try_for_each(|url| check_url(url))?;
        check_line("why", &option.why)?;
        check_line("check", &option.check)
    })?;
    let listed = chosen.as_ref().is_none_or(|chosen| options.iter().any(|option| option.name == *chosen));
    require(listed, || "chosen must be null or exactly the name of one of the options".into())
}

fn check_timetable(Timetable { items, steps }: &Timetable, zone: &TimeZone) -> CheckResult {
    check_each("items", items, |item| {
        check_nonblank_line("title", &item.title)?;
        check_line("where", &item.r#where)?;
        let start = parse_unix_seconds("start", &item.start, zone)?;
        let end = parse_unix_seconds("end", &item.end, zone)?;
        require(end > start, || "end must be after start".into())
    })?;
    check_each("steps", steps, |step| check_nonblank_line("a step", step))
}

/// Parses a time and checks its offset. Returns whole seconds, since a calendar file holds nothing finer.
fn parse_unix_seconds(field: &str, text: &str, zone: &TimeZone) -> Result<i64, String> {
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

fn check_budget(budget: &Budget) -> CheckResult {
    let code = budget.currency.len() == 3 && budget.currency.bytes().all(|byte| byte.is_ascii_uppercase());
    require(code || &*budget.currency == MINUTES, || format!("currency must be three capitals, or `{MINUTES}`"))?;
    check_amount("amount", budget.amount)?;
    check_amount("total", budget.total)?;
    check_line("how_shared", &budget.how_shared)?;
    for (list, rows) in [("rows", &budget.rows), ("suggested", &budget.suggested)] {
        check_each(list, rows, |row| {
            check_nonblank_line("label", &row.label)?;
            check_line("who", row.who.as_deref().unwrap_or_default())?;
            check_amount("amount", row.amount)
        })?;
    }
    check_each("time", &budget.time, |row| check_nonblank_line("label", &row.label))?;

    // A hundred entries in range are far from filling a u64.
    let total: u64 = budget.rows.iter().map(|row| row.amount.0).sum();
    require(total == budget.total.0, || "total must be exactly the sum of the amounts in rows".into())?;
    let minutes: u64 = budget.time.iter().map(|row| u64::from(row.amount)).sum();
    require(minutes == u64::from(budget.time_total), || {
        "time_total must be exactly the sum of the amounts in time".into()
    })
}

fn check_letter(Letter { subject, body }: &Letter) -> CheckResult {
    check_nonblank_line("subject", subject)?;
    require(!body.trim().is_empty(), || "body must not be blank".into())?;
    check_length("body", body, MAX_BODY_CHARS)?;
    let plain = body.chars().all(|c| !c.is_control() || matches!(c, '\n' | '\r'));
    require(plain, || "body must have no control characters but line ends".into())
}

fn check_each<T>(list: &str, entries: &[T], check: impl Fn(&T) -> CheckResult) -> CheckResult {
    require(entries.len() <= MAX_ENTRIES, || format!("{list} must have at most {MAX_ENTRIES} entries"))?;
    entries.iter().enumerate().try_for_each(|(n, entry)| check(entry).map_err(|why| format!("{list}[{n}]: {why}")))
}

fn check_nonblank_line(field: &str, text: &str) -> CheckResult {
    require(!text.trim().is_empty(), || format!("{field} must not be blank"))?;
    check_line(field, text)
}

fn check_line(field: &str, text: &str) -> CheckResult {
    check_length(field, text, MAX_TEXT_CHARS)?;
    require(!text.chars().any(char::is_control), || format!("{field} must be one line with no control characters"))
}

fn check_length(field: &str, text: &str, longest: usize) -> CheckResult {
    require(text.chars().nth(longest).is_none(), || format!("{field} must have at most {longest} characters"))
}

fn check_amount(field: &str, amount: Amount) -> CheckResult {
    require(amount <= Amount::MAX, || format!("{field} must be less than a million million"))
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> CheckResult {
    if holds { Ok(()) } else { Err(otherwise()) }
}
