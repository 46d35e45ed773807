//! The days that a line names.

use std::ops::Range;

use jiff::civil::{Date, Weekday};

use super::date_formats::{MONTHS, OF, ON, PartialDate, THIS_OR_NEXT};
use crate::lexicon::{
    line::{Language, TokenizedLine, Vocabulary},
    tokens::TokenRole,
    words::{AND, ARTICLES, BETWEEN, FROM, IS_OFF, MOVES, NOT, NUMBERS, OR, UNTIL, WEEKDAYS},
};

static RELATIVE_DAYS: Vocabulary = Vocabulary::new(
    "today/tonight/this_evening/this_afternoon tomorrow day_after_tomorrow | heute morgen ubermorgen
    | aujourd'hui/ce_soir demain apres_-_demain | hoy/esta_noche manana pasado_manana
    | oggi/stasera domani dopodomani | hoje amanha depois_de_amanha | vandaag/vanavond morgen overmorgen
    | 今_日/今_天 明_日/明_天",
);
/// Periods, valued in days. A weekend has the value 2.
pub(crate) static PERIODS: Vocabulary = Vocabulary::new(
    "day/days=1 weekend=2 week/weeks=7 fortnight=14 month/months=30
    | tag/tage/tagen=1 wochenende=2 woche/wochen=7 monat/monate/monaten=30
    | jour/jours=1 week_-_end=2 semaine/semaines=7 mois=30
    | dia/dias=1 fin_de_semana=2 semana/semanas=7 mes/meses=30
    | giorno/giorni=1 fine_settimana=2 settimana/settimane=7 mese/mesi=30
    | dia/dias=1 fim_de_semana=2 semana/semanas=7 mes/meses=30
    | dag/dagen=1 weekend=2 week/weken=7 maand/maanden=30",
);
/// Words of repetition, valued by the weeks between two meetings.
static EVERY: Vocabulary = Vocabulary::new(
    "every/each/weekly=1 every_other/every_second/fortnightly/biweekly=2 | jeden/jede/immer=1 jeden_zweiten=2
    | chaque/tous_les=1 | cada/todos_los=1 | ogni/tutti_i=1 | toda/todo/todas_as/todos_os=1 | elke/iedere=1",
);
static PLURAL_WEEKDAYS: Vocabulary = Vocabulary::new(
    "mondays tuesdays wednesdays thursdays fridays saturdays sundays
    | montags dienstags mittwochs donnerstags freitags samstags sonntags
    | lundis mardis mercredis jeudis vendredis samedis dimanches | sabados=5 domingos=6 |
    | segundas tercas quartas quintas sextas sabados domingos",
);
pub(crate) static BY: Vocabulary = Vocabulary::new(
    "by before due deadline no_later_than until till ahead_of | bis spatestens vor | avant d'_ici jusqu'_au
    | antes hasta | entro prima | ate antes | uiterlijk tot",
);
static IN: Vocabulary =
    Vocabulary::new("in during within | in im | en dans | en dentro_de | a in tra fra | em daqui_a | in over");
/// Parts of a month, valued by their first day.
static MONTH_PARTS: Vocabulary = Vocabulary::new(
    "early/start_of/beginning_of=1 mid/mid_-/middle_of=11 late/end_of/end_of_the=21 | anfang=1 mitte=11 ende=21
    | debut=1 mi_-=11 fin=21 | principios_de=1 mediados_de=11 finales_de=21 | inizio=1 meta=11 fine=21
    | inicio_de=1 meados_de=11 fim_de/final_de=21 | begin=1 eind=21",
);
static NTH: Vocabulary = Vocabulary::new(
    "first/1_st=1 second/2_nd=2 third/3_rd=3 fourth/4_th=4 last=-1
    | ersten/erstes=1 zweiten=2 dritten=3 letzten/letztes=-1 | premier=1 dernier=-1 | primer=1 ultimo=-1
    | primo=1 ultimo=-1 | primeiro=1 ultimo=-1 | eerste=1 laatste=-1",
);

#[derive(Clone, Debug, PartialEq)]
pub enum Days {
    One(Date),
    /// Candidate days, of which one is still to be chosen.
    AnyOf(Vec<Date>),
    /// All of the days from the first to the last.
    Span(Date, Date),
    /// Every one of `dates`. `open` means that no end was given.
    Series {
        dates: Vec<Date>,
        open: bool,
    },
}

impl Days {
    /// The days on which the occasion could begin.
    pub fn starts(&self) -> &[Date] {
        match self {
            Self::One(day) | Self::Span(day, _) => std::slice::from_ref(day),
            Self::AnyOf(dates) | Self::Series { dates, .. } => dates,
        }
    }

    pub fn describe(&self) -> String {
        let [first, last] =
            [self.starts().first().copied(), self.last()].map(|day| day.map(format_day).unwrap_or_default());
        match self {
            Self::One(_) => first,
            Self::Span(..) => format!("{first} to {last}"),
            Self::AnyOf(dates) if dates.len() == 2 => format!("{first} or {last}"),
            Self::AnyOf(_) => format!("a day from {first} to {last}"),
            Self::Series { open: true, .. } => format!("regular days from {first}"),
            Self::Series { dates, .. } => format!("{} days from {first} to {last}", dates.len()),
        }
    }

    pub fn last(&self) -> Option<Date> {
        if let Self::Span(_, last) = self { Some(*last) } else { self.starts().last().copied() }
    }
}

pub struct DayMention {
    pub span: Range<usize>,
    pub days: Days,
    pub deadline: bool,
    pub negated: bool,
    /// Named by its weekday alone.
    pub weekday: bool,
}

pub struct DateContext {
    pub today: Date,
    /// Whether 3/4 is more likely to be in March.
    pub month_first: bool,
    /// Whether the goal is a trip, for which a weekend means both days.
    pub is_trip: bool,
    /// Whether the line is a change, in which "moves from Friday to Saturday" is not a span.
    pub is_change: bool,
}

/// The most meetings of a series: a year of weeks.
pub(crate) const MAX_SERIES_DATES: usize = 52;

pub fn add_days(day: Date, days: i32) -> Date {
    day.saturating_add(jiff::SignedDuration::from_hours(i64::from(days) * 24))
}

/// The days from `first` to `last` inclusive, at most 366 of them.
pub(crate) fn date_range(first: Date, last: Date) -> impl Iterator<Item = Date> {
    (0..366).map(move |n| add_days(first, n)).take_while(move |day| *day <= last)
}

fn format_day(day: Date) -> String {
    day.strftime("%a %-d %b %Y").to_string()
}

pub(crate) fn weekday_on_or_after(from: Date, weekday: i32) -> Date {
    add_days(from, (weekday - i32::from(from.weekday().to_monday_zero_offset())).rem_euclid(7))
}

pub(crate) fn number_at(line: &TokenizedLine, i: usize) -> Option<i32> {
    line.integer(i).or_else(|| line.lookup(i, &NUMBERS).filter(|_| line.is_unclaimed(i)).map(|(n, _)| n))
}

pub struct DayReader<'a> {
    pub line: &'a TokenizedLine,
    pub calendar: &'a DateContext,
    doubts: &'a mut Vec<String>,
}

pub(crate) fn read(line: &mut TokenizedLine, calendar: &DateContext, doubts: &mut Vec<String>) -> Vec<DayMention> {
    let mut found = Vec::<DayMention>::new();
    let mut i = 0;
    while i < line.indices().end {
        let mut reader = DayReader { line, calendar, doubts };
        let Some((days, end)) = reader.series(i).or_else(|| reader.period(i)).or_else(|| reader.dates(i)) else {
            i += 1;
            continue;
        };
        let moved = calendar.is_change && line.is_preceded_by(i, &FROM) && line.matches_at(end, &UNTIL);
        let carried =
            found.last().is_some_and(|last| last.negated && last.span.end + 1 == i && line.is_conjunction(i - 1));
        let negated = moved || carried || line.is_preceded_by(i, &NOT) || line.matches_at(end, &IS_OFF);
        let deadline = line.is_preceded_by(i, &BY) || line.matches_at(i, &IN) && line.key(i) == "within";
        let days = days.map(|days| if deadline { days.last().map_or(days, Days::One) } else { days });
        let weekday = line.match_end(i, &WEEKDAYS) == Some(end);
        line.claim(i..end, TokenRole::Time);
        found.extend(days.map(|days| DayMention { span: i..end, days, deadline, negated, weekday }));
        i = end;
    }
    found
}

/// A match: the days (`None` if they do not exist or have passed), and the index after their last token.
type DaysMatch = Option<(Option<Days>, usize)>;

impl DayReader<'_> {
    /// "Every Tuesday and Thursday", "Mondays", "every day".
    fn series(&self, i: usize) -> DaysMatch {
        let line = self.line;
        let today = self.calendar.today;
        let every = line.lookup(i, &EVERY);
        let (weeks, mut end) = every.unwrap_or((1, i));
        let mut weekdays = Vec::new();
        let mut at = end;
        while let Some((weekday, after)) =
            line.lookup(at, &PLURAL_WEEKDAYS).or(every.and_then(|_| line.lookup(at, &WEEKDAYS)))
        {
            weekdays.push(weekday_on_or_after(today, weekday));
            (end, at) = (after, line.skip(line.skip_key(after, ","), &AND));
        }
        if every.is_some() && matches!(line.key(end), "day" | "weekday" | "morning" | "evening") && weekdays.is_empty()
        {
            let wanted = |day: &Date| line.key(end) != "weekday" || day.weekday().to_monday_zero_offset() < 5;
            weekdays.extend(date_range(today, add_days(today, 6)).filter(wanted));
            end += 1;
        }
        weekdays.sort();
        weekdays.dedup();
        let dates = (0..53).flat_map(|n| weekdays.iter().map(move |day| add_days(*day, n * 7 * weeks))).collect();
        (!weekdays.is_empty()).then_some((Some(Days::Series { dates, open: true }), end))
    }

    fn weekend(&self, saturday: Date) -> Days {
        let first = saturday.max(self.calendar.today);
        let sunday = add_days(saturday, 1);
        if self.calendar.is_trip && first < sunday {
            Days::Span(first, sunday)
        } else {
            Days::AnyOf(date_range(first, sunday).collect())
        }
    }

    /// The first day of a month that is named with no day.
    fn month(&self, i: usize) -> Option<(Date, usize)> {
        let line = self.line;
        let today = self.calendar.today;
        if let Some((next, end)) = line.lookup(i, &THIS_OR_NEXT).or(Some((0, i)))
            && let Some((30, end)) = line.lookup(end, &PERIODS)
        {
            return Some((if next == 1 { add_days(today.last_of_month(), 1) } else { today.first_of_month() }, end));
        }
        let (month, end) = line.lookup(i, &MONTHS)?;
        let year = line.integer(end).filter(|year| (2000..=9999).contains(year));
        let usual = i32::from(today.year()) + i32::from(month + 1 < today.month().into());
        let dated = line.integer(end).is_some_and(|day| day <= 31)
            && number_at(line, end + 1).is_none()
            && !line.is_content_word(end + 1);
        Some((date(year.unwrap_or(usual), month + 1, 1).filter(|_| !dated)?, end + usize::from(year.is_some())))
    }

    /// "Next week", "this weekend", "in 3 days", "in late May", "the first Saturday of June".
    fn period(&mut self, i: usize) -> DaysMatch {
        let line = self.line;
        let today = self.calendar.today;
        let any = |first: Date, last| {
            Some(Days::AnyOf(date_range(first.max(today), last).collect())).filter(|_| last >= today)
        };
        if let Some((nth, at)) = line.lookup(i, &NTH) {
            let period = line.lookup(at, &PERIODS);
            let (weekday, at) = line.lookup(at, &WEEKDAYS).or(period.map(|(_, at)| (5, at)))?;
            let at = line.skip(line.match_end(at, &OF)?, &ARTICLES);
            if let Some((30, end)) = line.match_end(at, &EVERY).and_then(|at| line.lookup(at, &PERIODS)) {
                let weekday = Weekday::from_monday_zero_offset(weekday as i8).ok()?;
                let months = std::iter::successors(Some(today), |day| day.last_of_month().tomorrow().ok()).take(13);
                let dates = months.filter_map(|month| month.nth_weekday_of_month(nth as i8, weekday).ok());
                return Some((
                    Some(Days::Series { dates: dates.filter(|day| *day >= today).collect(), open: true }),
                    end,
                ));
            }
            let (month, end) = self.month(at)?;
            let day =
                month.nth_weekday_of_month(nth as i8, Weekday::from_monday_zero_offset(weekday as i8).ok()?).ok()?;
            let week = if nth < 0 { add_days(month.last_of_month(), -6) } else { add_days(month, (nth - 1) * 7) };
            return match period {
                None => Some((Some(Days::One(day)), end)),
                Some((2, _)) => Some((Some(self.weekend(day)), end)),
                Some(_) => Some((any(week, add_days(week, 6)), end)),
            };
        }
        if let Some((from, at)) = line.lookup(i, &MONTH_PARTS) {
            let (month, end) = self.month(at)?;
            return Some((
                any(
                    add_days(month, from - 1),
                    if from > 20 { month.last_of_month() } else { add_days(month, from + 8) },
                ),
                end,
            ));
        }
        if let Some(at) = line.match_end(i, &IN)
            && let Some(n) = number_at(line, at).or(line.matches_at(at, &ARTICLES).then_some(1)).filter(|n| *n < 400)
            && let Some((unit @ (1 | 7 | 14), end)) = line.lookup(at + 1, &PERIODS)
        {
            return Some((Some(Days::One(add_days(today, n * unit))), end));
        }
        let before = line.lookup(i, &THIS_OR_NEXT);
        if line.matches_at(i, &MONTHS)
            && (line
                .match_ending_at(i, &IN)
                .or(line.match_ending_at(i, &BY))
                .or(line.match_ending_at(i, &THIS_OR_NEXT)))
            .is_some()
        {
            let (month, end) = self.month(i).filter(|_| self.parse_date(i).is_none())?;
            return Some((any(month, month.last_of_month()), end));
        }
        let (unit, end) = line.lookup(before.map_or(i, |(_, end)| end), &PERIODS)?;
        if unit == 2 && line.matches_at(end, &OF) && self.parse_date(end + 1).is_some_and(|date| date.month.is_some()) {
            let Some((Some(days), end)) = self.dates(end + 1) else { return None };
            let Days::One(day) = days else { return Some((Some(days), end)) };
            return Some((Some(self.weekend(weekday_on_or_after(add_days(day, -1), 5))), end));
        }
        let (next, end) = before
            .map(|(next, _)| (next, end))
            .or(line.lookup(end, &THIS_OR_NEXT).filter(|_| line.language != Language::English))?;
        let monday = add_days(weekday_on_or_after(add_days(today, -6), 0), next * 7);
        match (unit, line.lookup(line.skip(end, &ON), &WEEKDAYS)) {
            (7, Some((weekday, end))) => Some((Some(Days::One(add_days(monday, weekday))), end)),
            (7, None) => Some((any(monday, add_days(monday, 6)), end)),
            (2, _) => {
                if next == 1 && today.weekday().to_monday_zero_offset() < 4 {
                    self.note_ambiguity(i..end, add_days(monday, 5), add_days(monday, -2));
                }
                Some((Some(self.weekend(add_days(monday, 5))), end))
            }
            (30, _) => {
                let month = if next == 1 { add_days(today.last_of_month(), 1) } else { today };
                Some((any(month, month.last_of_month()), end))
            }
            _ => None,
        }
    }

    fn note_ambiguity(&mut self, span: Range<usize>, taken: Date, other: Date) {
        let words = self.line.source_text(span);
        let taken = format_day(taken);
        let other = format_day(other);
        self.doubts.push(format!("Check the date: \"{words}\" is read as {taken}, but could mean {other}."));
    }

    /// One date, or two that make a span or a choice.
    fn dates(&mut self, i: usize) -> DaysMatch {
        let line = self.line;
        let today = self.calendar.today;
        // "Morgen" and "mañana" are also the morning.
        let morning = matches!(line.key_before(i), "la" | "am" | "guten" | "jeden")
            || line.has_role(i.wrapping_sub(1), TokenRole::Time);
        if let Some((days, end)) = line.lookup(i, &RELATIVE_DAYS).filter(|_| !morning) {
            return Some((Some(Days::One(add_days(today, days))), end));
        }
        let mut first = self.parse_date(i)?;
        let (or, and) = (line.match_end(first.end, &OR), line.match_end(first.end, &AND));
        let between = line.is_preceded_by(i, &BETWEEN);
        let moved =
            self.calendar.is_change && line.contains(line.clause(i).start..i, &MOVES) && line.is_preceded_by(i, &FROM);
        let joint = line.match_end(first.end, &UNTIL).filter(|_| !moved).or(or).or(and);
        let second = joint.and_then(|at| self.parse_date(line.skip(at, &ARTICLES))).filter(|second| {
            // The 4 of "June 2 - 4pm" and the 20 of "June 2 and 20 guests" are not days.
            let counts =
                line.is_content_word(second.end) && (line.key(second.end).len() < 4 || !line.is_attached(first.end));
            if second.standalone {
                first.standalone || second.month.is_some()
            } else {
                first.month.is_some() && !counts
            }
        });
        let Some(mut second) = second else {
            return first.standalone.then(|| (self.resolve(i, first, today).map(Days::One), first.end));
        };
        if first.month.is_none() && first.day.is_some() {
            first.month = second.month.map(|month| if first.day > second.day { (month + 10) % 12 + 1 } else { month });
        }
        (second.month, second.ambiguous_order) = (second.month.or(first.month.filter(|_| second.day.is_some())), false);
        first.year = first.year.or(second.year.map(|year| year - i32::from(first.month > second.month)));
        let Some(from) = self.resolve(i, first, today) else { return Some((None, second.end)) };
        let days = match self.resolve(i, second, if or.is_some() { today } else { from }) {
            Some(to) if or.is_some() => Days::AnyOf(vec![from.min(to), from.max(to)]),
            Some(to) if to > from && between => Days::AnyOf(date_range(from, to).collect()),
            Some(to) if to > add_days(from, self.calendar.is_trip.into()) && and.is_some() => {
                Days::Series { dates: vec![from, to], open: false }
            }
            Some(to) if to > from => Days::Span(from, to),
            _ => Days::One(from),
        };
        Some((Some(days), second.end))
    }

    /// The first date on or after `from` that matches `written`.
    fn resolve(&mut self, i: usize, written: PartialDate, from: Date) -> Option<Date> {
        let Some(day) = written.day else {
            let weekday = written.weekday?;
            let day = weekday_on_or_after(add_days(from, written.next.into()), weekday);
            let this_week = written.next && day < weekday_on_or_after(add_days(from, 1), 0);
            let taken = if this_week && self.line.language == Language::English { add_days(day, 7) } else { day };
            if this_week {
                self.note_ambiguity(i..written.end, taken, if taken == day { add_days(day, 7) } else { day });
            }
            return Some(taken);
        };
        let find = |day: i32, month: Option<i32>| match (month, written.year) {
            (Some(month), Some(year)) => date(year, month, day),
            (Some(month), None) => {
                (0..9).filter_map(|n| date(i32::from(from.year()) + n, month, day)).find(|day| *day >= from)
            }
            (None, _) => date_range(from, Date::MAX).find(|date| i32::from(date.day()) == day),
        };
        let fits = |day: &Date| written.weekday == Some(day.weekday().to_monday_zero_offset().into());
        let words = self.line.source_text(i..written.end);
        let Some(taken) = find(day, written.month) else {
            self.doubts.push(format!("Check the date: the calendar has no \"{words}\"."));
            return None;
        };
        match written.month.filter(|_| written.ambiguous_order).and_then(|month| find(month, Some(day))) {
            _ if fits(&taken) => {}
            Some(other) if fits(&other) => return Some(other),
            Some(other) => self.note_ambiguity(i..written.end, taken, other),
            None if written.weekday.is_some() => {
                self.doubts
                    .push(format!("Check the date: the weekday in \"{words}\" does not match {}.", format_day(taken)));
            }
            None => {}
        }
        Some(taken)
    }
}

fn date(year: i32, month: i32, day: i32) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}
