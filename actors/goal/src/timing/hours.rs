//! The times of day that a line names, in minutes after midnight.

use std::ops::Range;

use super::days::number_at;
use crate::lexicon::{
    currencies::is_currency,
    line::{Language, TokenizedLine, Vocabulary},
    tokens::{TokenRole, TokenShape},
    words::{AND, BETWEEN, FROM, FUNCTION_WORDS, IS_OFF, MOVES, NOT, UNTIL},
};

/// Parts of the day, valued by the hour that each suggests.
static DAY_PARTS: Vocabulary = Vocabulary::new(
    "morning/mornings=10 afternoon/afternoons=14 evening/evenings/night/nights/tonight=19 after_work=18 lunchtime=12
    | vormittag/vormittags/morgens/fruh=10 nachmittag/nachmittags=14 abend/abends/freitagabend/samstagabend=19
    | matin=10 apres_-_midi=14 soir=19 | la_manana=10 tarde=17 noche=21 | mattina=10 pomeriggio=15 sera/stasera=20
    | manha=10 tarde=15 noite=20
    | ochtend/zaterdagochtend/zondagochtend=10 middag/zaterdagmiddag/zondagmiddag=14
      avond/vanavond/vrijdagavond/zaterdagavond=19",
);
/// Meals and outings, valued by the hour that each suggests.
static MEALS: Vocabulary = Vocabulary::new(
    "breakfast/hike/run/walk/move/moving/standup/cleanup/clean_-_up/sale/trip/camping=9 brunch/coffee=11
      lunch/picnic=12 bbq/barbecue=16 drinks=18 dinner/supper/party/potluck=19
    | fruhstuck/wanderung/umzug=9 mittagessen/picknick=12 abendessen/feier=19
    | petit_-_dejeuner/demenagement=9 dejeuner/pique_-_nique=12 apero=18 diner/soiree=20
    | desayuno/mudanza=9 comida/almuerzo=14 cena=21 | colazione/trasloco=9 pranzo=13 aperitivo=18 cena=20
    | almoco/churrasco=13 jantar=20 | ontbijt/verhuizing=9 borrel=17 etentje/diner=19",
);
static AT: Vocabulary = Vocabulary::new(
    "at around from | um ab gegen von | a vers de | las la | alle dalle ore | as das | om vanaf van | @",
);
static O_CLOCK: Vocabulary =
    Vocabulary::new("o'clock | uhr h | h heures heure | h horas | h | h horas | uur u | 時 点 시");
static NOON: Vocabulary = Vocabulary::new(
    "noon/midday=12 midnight=24 | mittags=12 mitternacht=24 | midi=12 minuit=24 | mediodia=12 | mezzogiorno=12
    | meio_-_dia=12",
);
static MINUTE_OFFSETS: Vocabulary =
    Vocabulary::new("half_past=30 quarter_past=15 quarter_to=-15 | halb=-30 | | | | | half=-30");
/// Units of duration, valued in minutes.
pub static UNITS: Vocabulary = Vocabulary::new(
    "hour/hours/hr/hrs/h=60 minute/minutes/min/mins=1 | stunde/stunden=60 minuten=1 | heures=60 minutes=1
    | horas=60 minutos=1 | ore=60 minuti=1 | horas=60 minutos=1 | uur=60 minuten=1",
);
static ZONES: Vocabulary = Vocabulary::new("utc gmt cet cest est edt pst pdt cst cdt bst ist jst et pt");

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeOfDay {
    pub start: i32,
    /// Always after `start`, so it may exceed 24 hours.
    pub end: Option<i32>,
}

pub struct TimeMention {
    pub span: Range<usize>,
    pub hours: TimeOfDay,
    pub negated: bool,
}

/// The time that a span's words suggest, when none is named.
pub fn part_of_day(line: &TokenizedLine, span: Range<usize>) -> Option<i32> {
    let plain = |i: usize| {
        number_at(line, i.wrapping_sub(1)).is_none() && !matches!(line.key_before(i), "per" | "a" | "/" | "not")
    };
    span.filter(|&i| plain(i)).find_map(|i| line.lookup(i, &DAY_PARTS)).map(|(hour, _)| hour * 60)
}

pub fn mealtime(line: &TokenizedLine, mut span: Range<usize>) -> Option<i32> {
    span.find_map(|i| line.lookup(i, &MEALS)).map(|(hour, _)| hour * 60)
}

struct ParsedTime {
    minutes: i32,
    end: usize,
    /// Whether the time is known to be a.m. or p.m.
    half_day_known: bool,
    /// Whether the tokens are a time even without context.
    standalone: bool,
}

fn parse_time(line: &TokenizedLine, i: usize) -> Option<ParsedTime> {
    if let Some((hour, end)) =
        line.lookup(i, &NOON).filter(|_| line.key_before(i) != "-" || line.number_text(i.wrapping_sub(2)).is_some())
    {
        return Some(ParsedTime { minutes: (hour * 60).min(24 * 60 - 1), end, half_day_known: true, standalone: true });
    }
    let (shift, i) = line.lookup(i, &MINUTE_OFFSETS).unwrap_or((0, i));
    let iso = line.key_before(i) == "t" && line.has_shape(i, TokenShape::Number);
    let figure = if iso { line.key(i) } else { line.number_text(i).unwrap_or("") };
    let mut parts = figure.split([':', '.']);
    let hour: i32 = parts.next()?.parse().ok().or_else(|| number_at(line, i))?;
    let mut minute = match parts.next() {
        Some(minute) => minute.parse().ok().filter(|_| minute.len() == 2)?,
        None => 0,
    };
    let mut end = i + 1;
    let mut standalone = figure.contains(':') || shift != 0;
    let after_noon = matches!(line.key_before(i), "後" | "午" | "후" | "上") && line.key(i.wrapping_sub(2)) != "上";
    let half = match line.key(end) {
        "pm" => Some(12),
        "am" if line.language == Language::English || line.is_attached(end) => Some(0),
        _ => None,
    };
    if half.is_some() {
        (end, standalone) = (end + 1, true);
    } else if let Some(after) = line.match_end(end, &O_CLOCK).or((line.key(end) == "h" && hour > 12).then_some(end + 1))
    {
        let minutes = line.key(after).parse().ok().filter(|_| line.is_attached(after) && line.key(after).len() == 2);
        // "2 heures" and "3 uur" are also lengths of time.
        standalone |=
            hour > 5 || !line.matches_at(end, &UNITS) && line.key(end) != "h" || line.match_ending_at(i, &AT).is_some();
        minute = minutes.unwrap_or(if line.key(after) == "半" { 30 } else { minute });
        end = after + usize::from(minutes.is_some() || line.key(after) == "半");
        end = line.skip_key(end, "分");
    }
    let half = half.or(after_noon.then_some(12)).filter(|_| hour <= 12);
    let half_day_known = half.is_some() || hour >= 12 || figure.starts_with('0');
    let hour = half.map_or(hour, |half| hour % 12 + half);
    ((0..24).contains(&hour) && minute < 60).then(|| ParsedTime {
        minutes: (hour * 60 + minute + shift).max(0),
        end,
        half_day_known,
        standalone,
    })
}

/// Reads the times of day. `usual` is the time that the goal suggests, which decides whether "at 7" is a.m. or p.m.
pub fn read(
    line: &mut TokenizedLine,
    usual: Option<i32>,
    is_change: bool,
    doubts: &mut Vec<String>,
) -> Vec<TimeMention> {
    const HALF: i32 = 12 * 60;
    let mut found = Vec::new();
    for i in line.indices() {
        let Some(first) = parse_time(line, i).filter(|_| line.is_unclaimed(i)) else { continue };
        let moved = is_change
            && line.is_preceded_by(i, &FROM)
            && line.matches_at(first.end, &UNTIL)
            && line.contains(line.clause(i).start..i, &MOVES);
        let joint = line
            .match_end(first.end, &UNTIL)
            .or(line.match_end(first.end, &AND).filter(|_| line.is_preceded_by(i, &BETWEEN)));
        let second = joint.filter(|_| !moved).and_then(|at| parse_time(line, line.skip(at, &FUNCTION_WORDS)));
        let second = second.filter(|second| second.standalone || !line.is_content_word(second.end));
        let mut end = second.as_ref().map_or(first.end, |second| second.end);
        let dated =
            line.has_role(i.wrapping_sub(1), TokenRole::Time) && (second.is_some() || line.key(i).contains('.'));
        let ends_phrase = !line.is_content_word(end) && !is_currency(line, end) && line.key(end) != "%"
            || line.matches_at(end, &DAY_PARTS);
        let led = line.match_ending_at(i, &AT).is_some()
            && !(line.key_before(i) == "around" && second.is_none() && first.minutes > HALF);
        if !(first.standalone
            || second.as_ref().is_some_and(|second| second.standalone)
            || ends_phrase && (dated || led))
        {
            continue;
        }
        let clause = line.clause(i);
        let hint = part_of_day(line, clause.clone()).or(mealtime(line, clause)).or(usual);
        let later = match (&second, hint) {
            _ if first.half_day_known => false,
            (Some(second), _) if second.half_day_known => first.minutes + HALF < second.minutes,
            (_, Some(hint)) => {
                first.minutes < 6 * 60 || (first.minutes + HALF - hint).abs() < (first.minutes - hint).abs()
            }
            (_, None) => first.minutes < if line.language == Language::English { 8 * 60 } else { 6 * 60 },
        };
        let start = first.minutes + if later { HALF } else { 0 };
        let until = second.and_then(|second| {
            (second.minutes..)
                .step_by(if second.half_day_known { 2 * HALF } else { HALF } as usize)
                .find(|end| *end > start)
        });
        if line.matches_at(end, &ZONES) && line.is_capitalised(end) {
            end += 1;
            doubts
                .push(format!("Check the time: \"{}\" is read in the room's own time zone.", line.source_text(i..end)));
        }
        let negated = moved || line.is_preceded_by(i, &NOT) || line.matches_at(end, &IS_OFF);
        let first = i - usize::from(line.key_before(i) == "t");
        line.claim(first..end, TokenRole::Time);
        found.push(TimeMention { span: first..end, hours: TimeOfDay { start, end: until }, negated });
    }
    // Claim the "evening" of "Friday evening", so that it does not end up in a label.
    for i in line.indices() {
        let beside = line.has_role(i.wrapping_sub(1), TokenRole::Time)
            || line.key_before(i) == "the" && line.key(i.wrapping_sub(2)) == "in";
        if let Some(end) = line.match_end(i, &DAY_PARTS).filter(|_| beside) {
            line.claim(i..end, TokenRole::Time);
        }
    }
    found
}

/// Reads a duration in minutes: "for 2 hours", "a 90-minute call".
pub fn read_duration(line: &mut TokenizedLine) -> Option<i32> {
    let (span, minutes) = line.indices().find_map(|i| {
        let n = number_at(line, i).map(f64::from).or_else(|| line.number_text(i)?.replace(',', ".").parse().ok());
        let n = n.or((line.key(i) == "an" && line.key_before(i) == "for").then_some(1.0))?;
        let (unit, end) = line.lookup(line.skip_key(i + 1, "-"), &UNITS)?;
        let minutes = (n * f64::from(unit)) as i32;
        let other = matches!(
            line.key(end),
            "away" | "drive" | "from" | "walk" | "later" | "earlier" | "before" | "of" | "per" | "a"
        );
        ((10..=24 * 60).contains(&minutes) && !other && line.key_before(i) != "within").then_some((i..end, minutes))
    })?;
    line.claim(span, TokenRole::Time);
    Some(minutes)
}
