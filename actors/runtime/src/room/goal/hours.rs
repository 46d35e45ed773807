//! The times of day that a line names, in minutes after midnight.

use std::ops::Range;

use super::{
    currencies::is_currency,
    days::count,
    line::{Line, Tongue, Words},
    tokens::{Role, Shape},
    words::{AND, BETWEEN, FROM, IS_OFF, LINKS, MOVES, NOT, UNTIL},
};

/// Parts of the day, valued by the hour that each suggests.
static PARTS: Words = Words::new(
    "morning/mornings=10 afternoon/afternoons=14 evening/evenings/night/nights/tonight=19 after_work=18 lunchtime=12
    | vormittag/vormittags/morgens/fruh=10 nachmittag/nachmittags=14 abend/abends/freitagabend/samstagabend=19
    | matin=10 apres_-_midi=14 soir=19 | la_manana=10 tarde=17 noche=21 | mattina=10 pomeriggio=15 sera/stasera=20
    | manha=10 tarde=15 noite=20
    | ochtend/zaterdagochtend/zondagochtend=10 middag/zaterdagmiddag/zondagmiddag=14
      avond/vanavond/vrijdagavond/zaterdagavond=19",
);
/// Meals and outings, valued by the hour that each suggests.
static MEALS: Words = Words::new(
    "breakfast/hike/run/walk/move/moving/standup/cleanup/clean_-_up/sale/trip/camping=9 brunch/coffee=11
      lunch/picnic=12 bbq/barbecue=16 drinks=18 dinner/supper/party/potluck=19
    | fruhstuck/wanderung/umzug=9 mittagessen/picknick=12 abendessen/feier=19
    | petit_-_dejeuner/demenagement=9 dejeuner/pique_-_nique=12 apero=18 diner/soiree=20
    | desayuno/mudanza=9 comida/almuerzo=14 cena=21 | colazione/trasloco=9 pranzo=13 aperitivo=18 cena=20
    | almoco/churrasco=13 jantar=20 | ontbijt/verhuizing=9 borrel=17 etentje/diner=19",
);
static AT: Words =
    Words::new("at around from | um ab gegen von | a vers de | las la | alle dalle ore | as das | om vanaf van | @");
static O_CLOCK: Words = Words::new("o'clock | uhr h | h heures heure | h horas | h | h horas | uur u | 時 点 시");
static NOON: Words = Words::new(
    "noon/midday=12 midnight=24 | mittags=12 mitternacht=24 | midi=12 minuit=24 | mediodia=12 | mezzogiorno=12
    | meio_-_dia=12",
);
static SHIFTS: Words = Words::new("half_past=30 quarter_past=15 quarter_to=-15 | halb=-30 | | | | | half=-30");
/// Units of duration, valued in minutes.
pub static UNITS: Words = Words::new(
    "hour/hours/hr/hrs/h=60 minute/minutes/min/mins=1 | stunde/stunden=60 minuten=1 | heures=60 minutes=1
    | horas=60 minutos=1 | ore=60 minuti=1 | horas=60 minutos=1 | uur=60 minuten=1",
);
static ZONES: Words = Words::new("utc gmt cet cest est edt pst pdt cst cdt bst ist jst et pt");

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hours {
    pub start: i32,
    /// Always after `start`, so it may exceed 24 hours.
    pub end: Option<i32>,
}

pub struct Mention {
    pub span: Range<usize>,
    pub hours: Hours,
    pub negated: bool,
}

/// The time that a span's words suggest, when none is named.
pub fn part_of_day(line: &Line, span: Range<usize>) -> Option<i32> {
    let plain =
        |i: usize| count(line, i.wrapping_sub(1)).is_none() && !matches!(line.key_before(i), "per" | "a" | "/" | "not");
    span.filter(|&i| plain(i)).find_map(|i| line.value(i, &PARTS)).map(|(hour, _)| hour * 60)
}

pub fn mealtime(line: &Line, mut span: Range<usize>) -> Option<i32> {
    span.find_map(|i| line.value(i, &MEALS)).map(|(hour, _)| hour * 60)
}

struct Written {
    minutes: i32,
    end: usize,
    /// Whether the time is known to be a.m. or p.m.
    settled: bool,
    /// Whether the tokens are a time even without context.
    firm: bool,
}

fn written(line: &Line, i: usize) -> Option<Written> {
    if let Some((hour, end)) =
        line.value(i, &NOON).filter(|_| line.key_before(i) != "-" || line.figure(i.wrapping_sub(2)).is_some())
    {
        return Some(Written { minutes: (hour * 60).min(24 * 60 - 1), end, settled: true, firm: true });
    }
    let (shift, i) = line.value(i, &SHIFTS).unwrap_or((0, i));
    let iso = line.key_before(i) == "t" && line.shaped(i, Shape::Number);
    let figure = if iso { line.key(i) } else { line.figure(i).unwrap_or("") };
    let mut parts = figure.split([':', '.']);
    let hour: i32 = parts.next()?.parse().ok().or_else(|| count(line, i))?;
    let mut minute = match parts.next() {
        Some(minute) => minute.parse().ok().filter(|_| minute.len() == 2)?,
        None => 0,
    };
    let (mut end, mut firm) = (i + 1, figure.contains(':') || shift != 0);
    let after_noon = matches!(line.key_before(i), "後" | "午" | "후" | "上") && line.key(i.wrapping_sub(2)) != "上";
    let half = match line.key(end) {
        "pm" => Some(12),
        "am" if line.tongue == Tongue::English || line.glued(end) => Some(0),
        _ => None,
    };
    if half.is_some() {
        (end, firm) = (end + 1, true);
    } else if let Some(after) = line.after(end, &O_CLOCK).or((line.key(end) == "h" && hour > 12).then_some(end + 1)) {
        let minutes = line.key(after).parse().ok().filter(|_| line.glued(after) && line.key(after).len() == 2);
        // "2 heures" and "3 uur" are also lengths of time.
        firm |= hour > 5 || !line.is(end, &UNITS) && line.key(end) != "h" || line.before(i, &AT).is_some();
        minute = minutes.unwrap_or(if line.key(after) == "半" { 30 } else { minute });
        end = after + usize::from(minutes.is_some() || line.key(after) == "半");
        end = line.past(end, "分");
    }
    let half = half.or(after_noon.then_some(12)).filter(|_| hour <= 12);
    let settled = half.is_some() || hour >= 12 || figure.starts_with('0');
    let hour = half.map_or(hour, |half| hour % 12 + half);
    ((0..24).contains(&hour) && minute < 60).then(|| Written {
        minutes: (hour * 60 + minute + shift).max(0),
        end,
        settled,
        firm,
    })
}

/// Reads the times of day. `usual` is the time that the goal suggests, which decides whether "at 7" is a.m. or p.m.
pub fn read(line: &mut Line, usual: Option<i32>, change: bool, doubts: &mut Vec<String>) -> Vec<Mention> {
    const HALF: i32 = 12 * 60;
    let mut found = Vec::new();
    for i in line.all() {
        let Some(first) = written(line, i).filter(|_| line.free(i)) else { continue };
        let moved =
            change && line.led_by(i, &FROM) && line.is(first.end, &UNTIL) && line.has(line.clause(i).start..i, &MOVES);
        let joint = line.after(first.end, &UNTIL).or(line.after(first.end, &AND).filter(|_| line.led_by(i, &BETWEEN)));
        let second = joint.filter(|_| !moved).and_then(|at| written(line, line.skip(at, &LINKS)));
        let second = second.filter(|second| second.firm || !line.content(second.end));
        let mut end = second.as_ref().map_or(first.end, |second| second.end);
        let dated = line.plays(i.wrapping_sub(1), Role::Time) && (second.is_some() || line.key(i).contains('.'));
        let alone = !line.content(end) && !is_currency(line, end) && line.key(end) != "%" || line.is(end, &PARTS);
        let led = line.before(i, &AT).is_some()
            && !(line.key_before(i) == "around" && second.is_none() && first.minutes > HALF);
        if !(first.firm || second.as_ref().is_some_and(|second| second.firm) || alone && (dated || led)) {
            continue;
        }
        let clause = line.clause(i);
        let hint = part_of_day(line, clause.clone()).or(mealtime(line, clause)).or(usual);
        let later = match (&second, hint) {
            _ if first.settled => false,
            (Some(second), _) if second.settled => first.minutes + HALF < second.minutes,
            (_, Some(hint)) => {
                first.minutes < 6 * 60 || (first.minutes + HALF - hint).abs() < (first.minutes - hint).abs()
            }
            (_, None) => first.minutes < if line.tongue == Tongue::English { 8 * 60 } else { 6 * 60 },
        };
        let start = first.minutes + if later { HALF } else { 0 };
        let until = second.and_then(|second| {
            (second.minutes..).step_by(if second.settled { 2 * HALF } else { HALF } as usize).find(|end| *end > start)
        });
        if line.is(end, &ZONES) && line.capital(end) {
            end += 1;
            doubts.push(format!("Check the time: \"{}\" is read in the room's own time zone.", line.quote(i..end)));
        }
        let negated = moved || line.led_by(i, &NOT) || line.is(end, &IS_OFF);
        let first = i - usize::from(line.key_before(i) == "t");
        line.claim(first..end, Role::Time);
        found.push(Mention { span: first..end, hours: Hours { start, end: until }, negated });
    }
    // Claim the "evening" of "Friday evening", so that it does not end up in a label.
    for i in line.all() {
        let beside = line.plays(i.wrapping_sub(1), Role::Time)
            || line.key_before(i) == "the" && line.key(i.wrapping_sub(2)) == "in";
        if let Some(end) = line.after(i, &PARTS).filter(|_| beside) {
            line.claim(i..end, Role::Time);
        }
    }
    found
}

/// Reads a duration in minutes: "for 2 hours", "a 90-minute call".
pub fn length(line: &mut Line) -> Option<i32> {
    let (span, minutes) = line.all().find_map(|i| {
        let n = count(line, i).map(f64::from).or_else(|| line.figure(i)?.replace(',', ".").parse().ok());
        let n = n.or((line.key(i) == "an" && line.key_before(i) == "for").then_some(1.0))?;
        let (unit, end) = line.value(line.past(i + 1, "-"), &UNITS)?;
        let minutes = (n * f64::from(unit)) as i32;
        let other = matches!(
            line.key(end),
            "away" | "drive" | "from" | "walk" | "later" | "earlier" | "before" | "of" | "per" | "a"
        );
        ((10..=24 * 60).contains(&minutes) && !other && line.key_before(i) != "within").then_some((i..end, minutes))
    })?;
    line.claim(span, Role::Time);
    Some(minutes)
}
