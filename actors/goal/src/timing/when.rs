//! Puts a line's days and hours together into occasions.

use std::ops::Range;

use jiff::{civil::Date, tz::TimeZone};
use wardroom_schema::Timestamp;

use super::{
    date_formats::HOLIDAYS,
    days,
    days::{BY, DateContext, Days, MAX_SERIES_DATES, PERIODS, add_days, date_range, number_at},
    hours,
    hours::{TimeOfDay, UNITS},
    times::to_zoned,
};
use crate::{
    lexicon::{
        line::{TokenizedLine, Vocabulary},
        tokens::TokenRole,
        words::{GOAL_KINDS, MOVES, OR, RAISE, TIME_WORDS},
    },
    text::capitalised,
};

static LATER: Vocabulary =
    Vocabulary::new("later/postponed/delayed/back=1 earlier/forward=-1 | spater=1 fruher=-1 | plus_tard=1 plus_tot=-1");
static WEEKLY: Vocabulary = Vocabulary::new(
    "weekly every_week once_a_week each_week | wochentlich jede_woche | hebdomadaire | semanal | settimanale
    | semanal | wekelijks",
);
static STARTING: Vocabulary =
    Vocabulary::new("starting starts start from beginning | ab | partir | partir desde | dal | partir | vanaf");
static FIRST: Vocabulary = Vocabulary::new("first_one first_one_is first_meeting first_session first_time");
static FALLBACK: Vocabulary = Vocabulary::new(
    "otherwise else fallback backup back_-_up rain_date | sonst ersatztermin | sinon | si_no | altrimenti | senao
    | anders",
);
static SESSIONS: Vocabulary =
    Vocabulary::new("sessions meetings times lessons | termine mal | seances | sesiones | incontri | sessoes | keer");

/// How many meetings are listed for a series with no end date.
pub const OPEN_SERIES_DATES: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Occasion {
    /// The occasion's name. Empty if the occasion is the goal as a whole.
    pub label: String,
    pub days: Option<Days>,
    pub hours: Option<TimeOfDay>,
    /// The time of day that the occasion's words suggest, in minutes.
    pub suggested_time: Option<i32>,
    pub deadline: bool,
    /// The occasion's place, if it differs from the main occasion's.
    pub place: Option<String>,
    pub(crate) at: Range<usize>,
    /// Named by its weekday alone.
    pub(super) weekday: bool,
}

impl Occasion {
    pub fn with_label(label: String) -> Self {
        Self { label, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct When {
    /// The first occasion is the main one, and exists even if nothing is known about it.
    pub occasions: Vec<Occasion>,
    /// The duration, in minutes.
    pub length: Option<i32>,
    /// How many days a stay lasts after its first.
    pub nights: Option<i32>,
    pub weekend: bool,
    /// Whether the main occasion repeats weekly, even if no day is named.
    pub weekly: bool,
    /// Ambiguities that a person should check.
    pub doubts: Vec<String>,
    pub(crate) ruled_out: Vec<Date>,
    pub(crate) hours_ruled_out: Vec<i32>,
    /// A relative move such as "an hour later", in minutes.
    pub(super) shift: i32,
    today: Date,
}

pub struct TimingMentions {
    days: Vec<days::DayMention>,
    hours: Vec<hours::TimeMention>,
    usual: Option<i32>,
    /// The minute of the day at which the line was said.
    minute: i32,
    /// A duration such as "for 6 weeks", in days.
    duration_days: Option<i32>,
    sessions: Option<i32>,
    when: When,
}

/// The date of a "Halloween party". The holiday's name stays in the title, and an explicit day takes precedence.
fn holiday_date(line: &TokenizedLine, today: Date) -> Option<Date> {
    let (holiday, _) = line.indices().filter(|&i| line.is_unclaimed(i)).find_map(|i| {
        line.lookup(i, &HOLIDAYS)
            .filter(|&(_, end)| i == 0 || line.contains(end..line.phrase(i).end.min(end + 3), &GOAL_KINDS))
    })?;
    date_range(today, Date::MAX).find(|day| i32::from(day.month()) * 100 + i32::from(day.day()) == holiday)
}

/// The label of the occasion at token `at`, taken from the words around it.
fn label(line: &TokenizedLine, at: usize, is_change: bool) -> String {
    let phrase = line.phrase(at);
    let start = phrase.clone().find(|&i| {
        line.is_content_word(i)
            && !line.matches_at(i, &TIME_WORDS)
            && !line.matches_at(i, &BY)
            && !line.matches_at(i, &MOVES)
            && !line.matches_at(i, &RAISE)
    });
    let headed = (start.is_none() && line.key_before(phrase.start) == ":" && phrase.start > 1)
        .then(|| line.phrase(phrase.start - 2));
    match (start, headed) {
        (Some(start), _) if phrase.start > 0 || is_change => capitalised(&line.unclaimed_text(start..phrase.end)),
        (_, Some(head)) if head.start > 0 && !line.contains(head.clone(), &TIME_WORDS) => {
            capitalised(&line.unclaimed_text(head))
        }
        _ => String::new(),
    }
}

impl When {
    /// Claims the line's date and time tokens. `new` combines them once the other readers have claimed theirs.
    pub fn claim_mentions(
        line: &mut TokenizedLine,
        zone: &TimeZone,
        said: Timestamp,
        is_trip: bool,
        known: Option<&Self>,
    ) -> TimingMentions {
        const MONTH_FIRST: [&str; 9] =
            ["New_York", "Chicago", "Denver", "Los_Angeles", "Phoenix", "Anchorage", "Detroit", "Honolulu", "US/"];
        let now = to_zoned(said, zone);
        let month_first = zone.iana_name().is_some_and(|name| MONTH_FIRST.iter().any(|city| name.contains(city)));
        let mut when = Self { today: now.date(), ..Self::default() };
        let days = days::read(
            line,
            &DateContext { today: when.today, month_first, is_trip, is_change: known.is_some() },
            &mut when.doubts,
        );
        let usual = hours::part_of_day(line, line.clause(0)).or(hours::mealtime(line, line.clause(0)));
        let usual = if known.is_some() {
            hours::part_of_day(line, line.indices())
        } else {
            usual.or(hours::part_of_day(line, line.indices()))
        };
        let before =
            known.and_then(|known| known.main().hours.map(|hours| hours.start).or(known.main().suggested_time));
        let hours = hours::read(line, usual.or(before), known.is_some(), &mut when.doubts);
        let (mut duration_days, mut sessions) = (None, None);
        for i in line.indices() {
            let Some(n) =
                number_at(line, i).or(matches!(line.key(i), "a" | "an").then_some(1)).filter(|n| (1..400).contains(n))
            else {
                continue;
            };
            let at = line.skip_key(i + 1, "-");
            let period = line.lookup(at, &PERIODS).filter(|(days, _)| *days != 2);
            let later = known.and_then(|_| line.clause(i).find_map(|i| line.lookup(i, &LATER)));
            let end = match (later, period.map(|(days, end)| (days * 24 * 60, end)).or(line.lookup(at, &UNITS))) {
                (Some((sign, _)), Some((minutes, end))) => {
                    when.shift = sign * n * minutes;
                    end
                }
                _ if number_at(line, i).is_none() && line.key_before(i) != "for" => continue,
                _ if matches!(
                    line.key(at + 1),
                    "before" | "ahead" | "after" | "early" | "ago" | "notice" | "a" | "per"
                ) =>
                {
                    continue;
                }
                (_, Some((minutes, end))) if period.is_some() => {
                    duration_days = Some(n * minutes / (24 * 60));
                    end
                }
                _ if matches!(
                    line.key(at),
                    "night" | "nights" | "nachte" | "nuits" | "noches" | "notti" | "noites" | "nachten"
                ) =>
                {
                    duration_days = Some(n + 1);
                    at + 1
                }
                _ if line.matches_at(at, &SESSIONS) && line.key(at + 1) != "a" => {
                    sessions = Some(n);
                    at + 1
                }
                _ => continue,
            };
            line.claim(i..end, TokenRole::Time);
        }
        when.length = hours::read_duration(line);
        when.weekend = line.indices().any(|i| matches!(line.lookup(i, &PERIODS), Some((2, _))));
        let repeats = line.contains(line.indices(), &WEEKLY)
            || days.iter().any(|mention| matches!(mention.days, Days::Series { .. }));
        when.nights = duration_days
            .filter(|_| !repeats)
            .map(|days| days - 1)
            .or((is_trip && when.weekend).then_some(1))
            .filter(|nights| *nights > 0);
        when.weekly =
            line.contains(line.clause(0), &WEEKLY) || line.contains(line.indices(), &WEEKLY) && days.is_empty();
        let minute = i32::from(now.hour()) * 60 + i32::from(now.minute());
        TimingMentions { days, hours, usual, minute, duration_days, sessions, when }
    }

    pub fn new(line: &TokenizedLine, mentions: TimingMentions, is_change: bool) -> Self {
        let TimingMentions { days, hours, usual, minute, duration_days, sessions, mut when } = mentions;
        let mut all = when.occasions_from_days(line, days, is_change);
        when.assign_hours(&mut all, line, hours, is_change);
        // The main occasion is the first that has no name of its own, or else the first that is no deadline.
        let main = all
            .iter()
            .position(|occasion| occasion.label.is_empty() && !occasion.deadline)
            .or(all.iter().position(|occasion| occasion.label.is_empty()));
        let main =
            main.or(all.iter().position(|occasion| !occasion.deadline)).or((is_change && !all.is_empty()).then_some(0));
        let mut main = main.map(|n| all.remove(n)).unwrap_or_default();
        main.suggested_time = if is_change { usual } else { main.suggested_time.or(usual) };
        if all.is_empty() && !is_change {
            main.label.clear();
        }
        if main.days.is_none() && !is_change {
            main.days = holiday_date(line, when.today).map(Days::One);
        }
        let passed = main.hours.map(|hours| hours.start).or(main.suggested_time).unwrap_or(18 * 60) <= minute;
        main.days = match main.days.take() {
            Some(Days::One(day)) if when.weekly && !main.deadline => {
                Some(Days::Series { dates: (0..53).map(|n| add_days(day, n * 7)).collect(), open: true })
            }
            Some(Days::One(day)) if main.weekday && day == when.today && passed && !main.deadline => {
                Some(Days::One(add_days(day, 7)))
            }
            Some(Days::One(day)) if !main.deadline => {
                Some(when.nights.map_or(Days::One(day), |nights| Days::Span(day, add_days(day, nights))))
            }
            other => other,
        };
        all.insert(0, main);
        for occasion in &mut all {
            let Some(Days::Series { dates, open }) = &mut occasion.days else { continue };
            dates.retain(|day| *day > when.today || !passed);
            let end = duration_days.zip(dates.first()).map(|(days, first)| add_days(*first, days));
            dates.retain(|day| end.is_none_or(|end| *day < end));
            *open &= end.is_none() && sessions.is_none();
            let weekdays = dates.iter().take_while(|day| **day < add_days(dates[0], 7)).count();
            dates.truncate(if *open {
                OPEN_SERIES_DATES * weekdays.min(2)
            } else {
                sessions.map_or(MAX_SERIES_DATES, |n| MAX_SERIES_DATES.min(n as usize))
            });
        }
        when.occasions = all;
        when.remove_ruled_out();
        when
    }

    /// Each mention creates an occasion, narrows the previous one, or rules days out.
    fn occasions_from_days(
        &mut self,
        line: &TokenizedLine,
        days: Vec<days::DayMention>,
        is_change: bool,
    ) -> Vec<Occasion> {
        let mut all = Vec::<Occasion>::new();
        for mention in days.into_iter().take(40) {
            let at = mention.span.start;
            let first = mention.days.starts().first().copied();
            let close = all
                .last()
                .is_some_and(|last| (last.at.end..at).all(|i| !line.is_content_word(i) && !line.ends_sentence(i)));
            // "Until the exam on 24 February."
            let until = (line.phrase(at).start..at)
                .rev()
                .take(5)
                .find(|&i| line.matches_at(i, &BY))
                .filter(|_| !all.is_empty() && !mention.deadline);
            if mention.negated {
                let weeks = if mention.weekday { 53 } else { 1 };
                let dates =
                    mention.days.starts().iter().flat_map(|day| (0..weeks).map(|week| add_days(*day, week * 7)));
                self.ruled_out.extend(dates);
                continue;
            }
            if !all.is_empty() && line.contains(line.phrase(at).start..at, &FALLBACK) {
                self.doubts.push(format!("The fallback is {}.", mention.days.describe()));
                continue;
            }
            let opens = line.is_preceded_by(at, &FIRST);
            match (all.last_mut().and_then(|last| last.days.as_mut()), &mention.days) {
                (Some(Days::Series { dates, open: open @ true }), Days::One(_) | Days::AnyOf(_) | Days::Span(..))
                    if close || opens || line.is_preceded_by(at, &STARTING) || mention.deadline || until.is_some() =>
                {
                    let (from, to) = match &mention.days {
                        Days::One(day) if mention.deadline => (None, Some(*day)),
                        Days::One(day) if until.is_some() => (None, Some(add_days(*day, -1))),
                        Days::One(day) => (Some(*day), None),
                        other => (first, other.last()),
                    };
                    // Align a fortnightly series with the day on which it starts.
                    if from.is_some_and(|from| !dates.contains(&from) && dates.contains(&add_days(from, -7))) {
                        for day in dates.iter_mut() {
                            *day = add_days(*day, 7);
                        }
                    }
                    dates.retain(|day| from.is_none_or(|from| *day >= from) && to.is_none_or(|to| *day <= to));
                    *open = to.is_none();
                    if close || opens {
                        continue;
                    }
                }
                // "Friday, Saturday or Sunday", "next week, on Friday".
                (Some(old @ (Days::One(_) | Days::AnyOf(_))), Days::One(_) | Days::AnyOf(_))
                    if close && !mention.deadline =>
                {
                    let mut dates = old.starts().to_vec();
                    if dates.len() > 2 && (mention.weekday || line.contains(mention.span.clone(), &OR)) {
                        dates.retain(|day| mention.days.starts().iter().any(|named| named.weekday() == day.weekday()));
                    } else if line.contains(at.saturating_sub(2)..mention.span.end, &OR) {
                        dates.extend(mention.days.starts());
                    }
                    dates.sort();
                    dates.dedup();
                    if dates != old.starts() && !dates.is_empty() {
                        *old = if let [day] = dates[..] { Days::One(day) } else { Days::AnyOf(dates) };
                        continue;
                    }
                }
                _ => {}
            }
            let clause = line.phrase(at);
            let usual = hours::part_of_day(line, clause.clone()).or(hours::mealtime(line, clause));
            let days = Some(mention.days);
            let deadline = mention.deadline;
            let weekday = mention.weekday;
            // A weekday beside a dated span is a day of that span.
            let span = all.first().and_then(|main| main.days.as_ref()).filter(|_| weekday && !deadline);
            let inside = span.and_then(|span| {
                date_range(*span.starts().first()?, span.last()?)
                    .find(|day| Some(day.weekday()) == first.map(|day| day.weekday()))
            });
            let label = until
                .map_or_else(|| label(line, at, is_change), |until| capitalised(&line.unclaimed_text(until + 1..at)));
            all.push(Occasion {
                label,
                days: inside.map(Days::One).or(days),
                hours: None,
                place: None,
                suggested_time: usual,
                deadline,
                weekday,
                at: mention.span,
            });
        }
        all
    }

    /// Assigns each time to the nearest occasion that has none, or else creates an occasion for it.
    fn assign_hours(
        &mut self,
        all: &mut Vec<Occasion>,
        line: &TokenizedLine,
        hours: Vec<hours::TimeMention>,
        is_change: bool,
    ) {
        for mention in hours.into_iter().take(40) {
            let at = mention.span.start;
            let hours = Some(mention.hours);
            if mention.negated {
                self.hours_ruled_out.push(mention.hours.start);
                continue;
            }
            let phrase = line.phrase(at);
            let beside = all.iter().position(|known| phrase.contains(&known.at.start) && known.hours.is_none());
            let earlier = all.iter().rposition(|known| known.at.start < at && !known.deadline);
            let owner = beside.or(earlier).or(all.iter().position(|known| !known.deadline));
            match owner.map(|n| &mut all[n]) {
                Some(known) if known.hours.is_none() => known.hours = hours,
                Some(Occasion { hours: Some(TimeOfDay { start, end: end @ None }), .. })
                    if *start < mention.hours.start
                        && (line.is_preceded_by(at, &BY)
                            || phrase.clone().any(|i| matches!(line.key(i), "ends" | "end" | "finish"))) =>
                {
                    *end = Some(mention.hours.start);
                }
                Some(_) if line.is_preceded_by(at, &OR) => {
                    self.doubts.push(format!("Choose the time: \"{}\" was named too.", line.source_text(mention.span)))
                }
                known => {
                    let days = known.and_then(|known| known.days.as_ref()?.starts().first().copied()).map(Days::One);
                    all.push(Occasion {
                        label: label(line, at, is_change),
                        days,
                        hours,
                        at: mention.span,
                        ..Occasion::default()
                    });
                }
            }
        }
    }

    pub fn main(&self) -> &Occasion {
        &self.occasions[0]
    }

    pub fn has_time_info(&self) -> bool {
        let main = self.main();
        main.days.is_some()
            || main.hours.is_some()
            || main.suggested_time.is_some()
            || self.shift != 0
            || !self.ruled_out.is_empty()
            || !self.hours_ruled_out.is_empty()
    }

    pub fn allows(&self, day: Date) -> bool {
        self.ruled_out.binary_search(&day).is_err()
    }

    pub fn allows_hour(&self, minutes: i32) -> bool {
        !self.hours_ruled_out.contains(&minutes)
    }

    pub(super) fn remove_ruled_out(&mut self) {
        self.ruled_out.sort();
        self.ruled_out.dedup();
        let allowed = |day: &Date| self.ruled_out.binary_search(day).is_err();
        for (n, occasion) in self.occasions.iter_mut().enumerate() {
            match &mut occasion.days {
                Some(Days::AnyOf(dates) | Days::Series { dates, .. }) => dates.retain(allowed),
                Some(Days::One(day) | Days::Span(day, _)) if n == 0 && !allowed(day) => occasion.days = None,
                _ => {}
            }
            occasion.days = occasion.days.take().filter(|days| !days.starts().is_empty()).map(|days| match days {
                Days::AnyOf(dates) if dates.len() == 1 => Days::One(dates[0]),
                days => days,
            });
            occasion.hours.take_if(|hours| self.hours_ruled_out.contains(&hours.start));
        }
    }
}
