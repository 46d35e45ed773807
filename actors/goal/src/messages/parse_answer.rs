//! Parsing English text as the answer to a brief's question. The person confirms the answer, so in doubt none is
//! returned.

use std::{ops::Range, sync::LazyLock};

use jiff::{civil::DateTime, tz::TimeZone};
use regex::Regex;
use serde_json::{Value, json};
use wardroom_schema::room::{BriefAnswer, Pick, Question, Slot, Topic};

use super::value_lists;
use crate::{
    lexicon::line::{shared_stem_count, stems},
    text::pattern,
    timing::times::to_zoned,
};

const ONES: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen \
    seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
/// Quantities and units that are not parsed. Ignoring one would give a wrong total, so such a text has no answer.
static UNSUPPORTED_UNIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(half|quarter|third|couple|dozen|thousand|second|day|week|month)s?\b"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+([.:]\d+)?|[\pL']+"));
static CLAUSE_SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.;!?]\s|\b(but|though)\b"));
static EXCLUSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(except|apart from|other than|not)\b"));
static DENIAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"n't\b|\b(no|cannot|busy|away|never|out|impossible|unable|unavailable|bad)\b"));
static LIST_SEPARATOR: LazyLock<Regex> = LazyLock::new(|| pattern(r",|\band\b"));
static ANY_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(any ?time|any day|any of|all of|every day|whenever|always)\b"));

pub fn parse_answer(slots: &[Slot], zone: &TimeZone, question: &Question, text: &str) -> Option<Value> {
    let lower = text.to_lowercase().replace('’', "'");
    match question.topic {
        Topic::Note => Some(json!(text)),
        Topic::Set => value_lists::parse_values(text).ok().map(|_| json!(text)),
        Topic::Limit => parse_minutes(&lower).map(|minutes| json!(minutes)),
        Topic::Preference => parse_choice(&question.options, &lower).map(|pick| json!(pick.id)),
        Topic::Times => {
            let timed = |slot: &Slot| Some((slot.id, to_zoned(slot.start?, zone)));
            let slots: Vec<_> = slots.iter().filter_map(timed).map(|(id, at)| (id, at.datetime())).collect();
            parse_free_slots(&slots, &lower).map(|ids| json!(ids))
        }
    }
}

fn number_word(word: &str) -> Option<f64> {
    let position = |names: &str| names.split(' ').position(|name| name == word);
    let one = matches!(word, "a" | "an").then_some(1);
    position(ONES).or(position(TENS).map(|n| 20 + 10 * n)).or(one).map(|value| value as f64)
}

fn parse_minutes(text: &str) -> Option<u32> {
    let text = text.replace("half an hour", "30 minutes").replace("a quarter of an hour", "15 minutes");
    let text = text.replace("three quarters of an hour", "45 minutes");
    let text = text.replace("hour and a half", "hour 30 minutes").replace("and a half", "0.5").replace("no time", "0");
    if UNSUPPORTED_UNIT.is_match(&text) {
        return None;
    }
    let mut total = None::<f64>;
    let mut number = None::<f64>;
    let words: Vec<_> = WORD.find_iter(&text).map(|word| word.as_str()).collect();
    for (at, word) in words.iter().enumerate() {
        let unit = |word: &str| match word {
            "h" | "hr" | "hrs" | "hour" | "hours" => Some(60.0),
            "min" | "mins" | "minute" | "minutes" => Some(1.0),
            _ => None,
        };
        // In "one job" and "a bit" the first word is not a quantity of time.
        let idle = matches!(*word, "a" | "an" | "one") && words.get(at + 1).is_some_and(|next| unit(next).is_none());
        match (
            word.parse().ok().filter(|value: &f64| value.is_finite()).or(number_word(word).filter(|_| !idle)),
            unit(word),
        ) {
            (Some(value), _) if word.starts_with(char::is_numeric) && value.fract() == 0.0 && number.is_some() => {
                return None;
            }
            (Some(value), _) => *number.get_or_insert(0.0) += value,
            (None, Some(unit)) => *total.get_or_insert(0.0) += number.take()? * unit,
            (None, None) if *word == "hundred" => number = Some(number.unwrap_or(1.0) * 100.0),
            (None, None) if matches!(*word, "or" | "to") && number.is_some() => return None,
            (None, None) => {}
        }
    }
    let all = total.or(number).map(|_| total.unwrap_or(0.0) + number.unwrap_or(0.0))?;
    (all <= BriefAnswer::MAX_LIMIT_MINUTES.into()).then(|| all.round() as u32)
}

/// The option that shares strictly the most words with the text, ignoring what the person turns down.
fn parse_choice<'a>(options: &'a [Pick], text: &str) -> Option<&'a Pick> {
    let wanted =
        CLAUSE_SEPARATOR.split(text).flat_map(|clause| clause.split(',')).filter(|clause| !DENIAL.is_match(clause));
    let said = stems(&wanted.filter_map(|clause| EXCLUSION.split(clause).next()).collect::<Vec<_>>().join(" "));
    let score = |pick: &Pick| shared_stem_count(pick.label.split(':').next().unwrap_or_default(), &said);
    let best = options.iter().max_by_key(|pick| score(pick)).filter(|pick| score(pick) > 0)?;
    let is_unique = options.iter().filter(|pick| score(pick) == score(best)).count() == 1;
    is_unique.then_some(best)
}

/// The slots that a text names by their weekday or part of the day, less those that it rules out.
fn parse_free_slots<T: Copy + PartialEq>(slots: &[(T, DateTime)], text: &str) -> Option<Vec<T>> {
    let mut yes = Vec::new();
    let mut no = Vec::new();
    let mut offered = false;
    let text = text.replace("no problem", "fine");
    for mut clause in CLAUSE_SEPARATOR.split(&text).flat_map(split_statements) {
        // In "Monday is not possible", the "not" rules out what came before it.
        if clause.rsplit_once(" not ").is_some_and(|(_, rest)| named_slots(slots, rest).is_none()) {
            clause = clause.replace(" not ", "n't ");
        }
        let clause = &clause;
        for (n, part) in EXCLUSION.split(clause).enumerate() {
            let named = if ANY_TIME.is_match(part) {
                Some(slots.iter().map(|(id, _)| *id).collect())
            } else {
                named_slots(slots, part)
            };
            let Some(named): Option<Vec<T>> = named else { continue };
            let denied = (n > 0) != DENIAL.is_match(EXCLUSION.split(clause).next().unwrap_or_default());
            offered |= !denied;
            if denied { no.extend(named) } else { yes.extend(named) }
        }
    }
    let free = slots.iter().map(|(id, _)| *id).filter(|id| (!offered || yes.contains(id)) && !no.contains(id));
    (offered || !no.is_empty()).then(|| free.collect())
}

/// Splits a clause at commas and "and". A bare time goes with the list that it continues, or else with the verb that
/// follows.
fn split_statements(clause: &str) -> Vec<String> {
    let is_time = |word: &str| named_slots::<()>(&[], word).is_some();
    let mut statements = Vec::<String>::new();
    let mut lists = false;
    let mut awaits = false;
    for piece in LIST_SEPARATOR.split(clause).map(str::trim).filter(|piece| !piece.is_empty()) {
        let mut words = WORD.find_iter(piece).map(|word| word.as_str());
        let bare = words.all(|word| is_time(word) || matches!(word, "on" | "or" | "the" | "in" | "at"));
        let turns = EXCLUSION.find(piece).is_some_and(|turn| turn.start() == 0);
        match statements.last_mut() {
            Some(last) if awaits || turns || bare && lists => *last += &format!(" {piece}"),
            _ => {
                statements.push(piece.into());
                lists = false;
            }
        }
        awaits = bare && !lists;
        lists = !awaits && WORD.find_iter(piece).last().is_some_and(|word| is_time(word.as_str()));
    }
    statements
}

/// The slots that `text` names, or `None` if it names no time at all. A part of the day applies to the weekdays before
/// it.
fn named_slots<T: Copy>(slots: &[(T, DateTime)], text: &str) -> Option<Vec<T>> {
    const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut spans: Vec<(Range<i8>, Option<Range<i8>>)> = Vec::new();
    for word in WORD.find_iter(text).map(|word| word.as_str().trim_end_matches('s')) {
        let day = (0..).zip(DAYS).find(|(_, day)| *day == word).map(|(n, _)| n..n + 1);
        let hours = match word {
            "morning" => Some(0..12),
            "noon" | "lunch" | "lunchtime" | "midday" => Some(11..14),
            "afternoon" => Some(12..17),
            "evening" | "night" => Some(17..24),
            _ => None,
        };
        match (
            day.or((word == "weekend").then_some(5..7)).or((word == "weekday").then_some(0..5)),
            hours,
            spans.last_mut(),
        ) {
            (Some(days), ..) => spans.push((days, None)),
            (None, Some(hours), Some((_, open @ None))) => *open = Some(hours),
            (None, Some(hours), last) => {
                let days = last.map_or(0..7, |(days, _)| days.clone());
                spans.push((days, Some(hours)));
            }
            (None, None, _) => {}
        }
    }
    let within = |at: &DateTime| {
        let fits = |(days, hours): &(Range<i8>, Option<Range<i8>>)| {
            days.contains(&at.weekday().to_monday_zero_offset())
                && hours.as_ref().is_none_or(|hours| hours.contains(&at.hour()))
        };
        spans.iter().any(fits)
    };
    (!spans.is_empty()).then(|| slots.iter().filter(|(_, at)| within(at)).map(|(id, _)| *id).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_is_read_as_minutes() {
        for (text, expected) in [
            ("45", Some(45)),
            ("forty-five minutes for one job", Some(45)),
            ("about an hour and a half", Some(90)),
            ("two and a half hours", Some(150)),
            ("1h 15min", Some(75)),
            ("half an hour, tops", Some(30)),
            ("i have no time", Some(0)),
            ("20 or 30 minutes", None),
            ("a few minutes", None),
            ("900 hours", None),
            ("nan", None),
            ("three quarters of an hour", Some(45)),
            ("seventy five minutes", Some(75)),
            ("one hundred and twenty minutes", Some(120)),
            ("two days", None),
            ("an hour and a quarter", None),
        ] {
            assert_eq!(parse_minutes(text), expected, "{text}");
        }
    }

    #[test]
    fn days_are_read_with_what_rules_them_out() {
        // The first is a Friday.
        let at = |day, hour| jiff::civil::date(2027, 1, day).at(hour, 0, 0, 0);
        let slots = [(1, at(8, 19)), (2, at(9, 10)), (3, at(9, 19)), (4, at(10, 14))];
        for (text, expected) in [
            ("friday or saturday evening", Some(vec![1, 3])),
            ("any time except saturday morning", Some(vec![1, 3, 4])),
            ("the weekend is fine, but i can't do sunday", Some(vec![2, 3])),
            ("i'm not free on friday", Some(vec![2, 3, 4])),
            ("i can't do anything except sunday", Some(vec![4])),
            ("only mondays", Some(vec![])),
            ("no fridays", Some(vec![2, 3, 4])),
            ("friday is impossible", Some(vec![2, 3, 4])),
            ("friday is not possible", Some(vec![2, 3, 4])),
            ("no, friday is no problem", Some(vec![1])),
            ("i can do friday, i can't do saturday", Some(vec![1])),
            ("friday works and sunday doesn't", Some(vec![1])),
            ("i can't do friday, saturday morning and sunday", Some(vec![3])),
            ("friday and sunday don't work", Some(vec![2, 3])),
            ("any day, except friday and sunday", Some(vec![2, 3])),
            ("i like soup", None),
        ] {
            assert_eq!(parse_free_slots(&slots, text), expected, "{text}");
        }
    }

    #[test]
    fn a_choice_is_the_one_option_that_is_asked_for() {
        let options = ["Work out the budget: picnic", "Write the invitation: picnic"]
            .map(|label| Pick { id: label.into(), label: label.into() });
        let chosen = |text| parse_choice(&options, text).map(|pick| &pick.label[..4]);
        assert_eq!(chosen("i'll do the invite, not the budget"), Some("Writ"));
        assert_eq!(chosen("i can't write invitations, give me the budget"), Some("Work"));
        assert_eq!(chosen("the picnic"), None);
    }
}
