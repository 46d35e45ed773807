//! What a provider's headers say of its rate limits.

use std::time::Duration;

use jiff::{SignedDuration, fmt::rfc2822::DateTimeParser};
use reqwest::header::HeaderMap;
use wardroom_schema::{Timestamp, runtime::Allowance};

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let until = |date: &str| {
        let date = DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    let precise = header(headers, "retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    precise.or_else(|| header(headers, "retry-after").and_then(|wait| seconds(wait).or_else(|| until(wait))))
}

/// OpenAI writes `x-ratelimit-limit-tokens`, and Anthropic `anthropic-ratelimit-tokens-limit`.
pub fn allowances(headers: &HeaderMap) -> Vec<Allowance> {
    let allowance = |name: &str| {
        let (of, before, after) = match name.strip_prefix("x-ratelimit-limit-") {
            Some(of) => (of, "x-ratelimit-".into(), format!("-{of}")),
            None => {
                let before = name.strip_suffix("limit")?;
                (before.strip_prefix("anthropic-ratelimit-")?.strip_suffix('-')?, before.to_owned(), String::new())
            }
        };
        let part = |part: &str| header(headers, &format!("{before}{part}{after}"));
        let (limit, remaining) = (part("limit")?.parse::<u64>().ok()?, part("remaining")?.parse::<u64>().ok()?);
        let percent_used = limit.saturating_sub(remaining) as f64 * 100.0 / limit as f64;
        (limit > 0).then(|| Allowance {
            of: of.replace('-', "_").into(),
            percent_used,
            resets_at: part("reset").and_then(parse_reset_time),
        })
    };
    let mut allowances: Vec<_> = headers.keys().filter_map(|name| allowance(name.as_str())).collect();
    allowances.sort_by(|a, b| a.of.cmp(&b.of));
    allowances
}

/// A time, or a wait such as `6m0s`.
fn parse_reset_time(text: &str) -> Option<Timestamp> {
    let after_wait = || {
        let wait = text.parse::<SignedDuration>().ok().or_else(|| seconds(text)?.try_into().ok())?;
        jiff::Timestamp::now().checked_add(wait).ok()?.to_string().parse().ok()
    };
    text.parse().ok().or_else(after_wait)
}
