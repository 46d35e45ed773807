//! Parses the formats in which a single date is written.

use super::days::{DayReader, PERIODS, add_days, weekday_on_or_after};
use crate::lexicon::{
    currencies::is_currency,
    line::{Language, Vocabulary},
    words::{ARTICLES, UNTIL, WEEKDAYS},
};

pub static MONTHS: Vocabulary = Vocabulary::new(
    "january/jan february/feb march/mar april/apr may june/jun july/jul august/aug september/sep/sept october/oct
      november/nov december/dec
    | januar/jan/janner februar/feb marz/maerz april mai juni juli august/aug september/sept oktober/okt
      november/nov dezember/dez
    | janvier/janv fevrier/fevr mars avril mai juin juillet aout septembre octobre novembre decembre
    | enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    | gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre
    | janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro
    | januari/jan februari/feb maart april mei juni juli augustus september oktober november december",
);
/// Holidays, valued as month × 100 + day: 1231 is 31 December.
pub static HOLIDAYS: Vocabulary = Vocabulary::new(
    "new_year's_eve/new_years_eve/nye=1231 new_year's_day=101 christmas_eve=1224 christmas_day=1225
      valentine's_day/valentines_day=214 new_years_day=101 xmas_eve=1224 boxing_day=1226 halloween/hallowe'en=1031
      st_patrick's_day/st_patricks_day=317 bonfire_night/guy_fawkes_night=1105
    | silvester=1231 heiligabend=1224 | saint_-_sylvestre=1231 saint_-_valentin=214
    | nochevieja=1231 nochebuena=1224 san_valentin=214 | san_valentino=214 ferragosto=815 | | oudejaarsavond=1231",
);
pub static THIS_OR_NEXT: Vocabulary = Vocabulary::new(
    "this/this_coming/coming next
    | diesen/dieses/diese/dieser/kommenden/kommendes nachsten/nachste/nachstes/nachster
    | ce/cette prochain/prochaine | este/esta proximo/proxima/que_viene | questo/questa prossimo/prossima
    | este/esta/neste/nesta proximo/proxima/que_vem | deze/dit/komende/komend/aanstaande volgende/volgend",
);
pub static ON: Vocabulary = Vocabulary::new(
    "on by from until before due date | am bis vom ab | le du au | el del al | il dal al | dia em | op",
);
pub static OF: Vocabulary = Vocabulary::new("of in | im des | de du | de del | di del | de do | van");
static ORDINAL: Vocabulary = Vocabulary::new("st nd rd th | | er | o | o | o | e ste de");

/// The parts of a date that the text gives.
#[derive(Clone, Copy, Default)]
pub struct PartialDate {
    pub end: usize,
    pub weekday: Option<i32>,
    pub next: bool,
    pub day: Option<i32>,
    pub month: Option<i32>,
    pub year: Option<i32>,
    /// The day and the month could be the other way round.
    pub ambiguous_order: bool,
    /// Whether the tokens are a date even without context, unlike the 12 of "12–14 June".
    pub standalone: bool,
}

impl DayReader<'_> {
    pub fn parse_date(&self, i: usize) -> Option<PartialDate> {
        let line = self.line;
        if let Some((holiday, end)) =
            line.lookup(i, &HOLIDAYS).filter(|(_, end)| !line.is_content_word(*end) || line.is_preceded_by(i, &ON))
        {
            return Some(PartialDate {
                end,
                day: Some(holiday % 100),
                month: Some(holiday / 100),
                standalone: true,
                ..PartialDate::default()
            });
        }
        let (next, at) = line.lookup(i, &THIS_OR_NEXT).unwrap_or((0, i));
        let Some((weekday, end)) = line.lookup(at, &WEEKDAYS) else {
            return self.parse_numbered_date(i, line.is_preceded_by(i, &ON));
        };
        let at = line.skip(line.skip(line.skip_key(end, ","), &ON), &ARTICLES);
        if let Some(date) = self.parse_numbered_date(at, true).filter(|date| {
            date.standalone || line.matches_at(date.end, &UNTIL) && line.matches_at(date.end + 1, &WEEKDAYS)
        }) {
            return Some(PartialDate { weekday: Some(weekday), ..date });
        }
        // "Sun cream" and "we sat down" name no day.
        if matches!(line.key(end - 1), "sun" | "sat" | "wed")
            && line.is_content_word(end)
            && !(line.is_capitalised(end - 1) && i > 0)
        {
            return None;
        }
        let after = line.lookup(end, &THIS_OR_NEXT).filter(|(next, _)| *next == 1);
        if let Some((7, end)) = after.and_then(|(_, end)| line.lookup(end, &PERIODS)) {
            let day = add_days(weekday_on_or_after(add_days(self.calendar.today, 1), 0), weekday);
            return Some(PartialDate {
                end,
                day: Some(day.day().into()),
                month: Some(day.month().into()),
                standalone: true,
                ..PartialDate::default()
            });
        }
        let (next, end) = after.filter(|_| line.language != Language::English).unwrap_or((next, end));
        Some(PartialDate { end, weekday: Some(weekday), next: next == 1, standalone: true, ..PartialDate::default() })
    }

    /// Parses a date that contains a number. `expected` is true after a word such as "on".
    fn parse_numbered_date(&self, i: usize, expected: bool) -> Option<PartialDate> {
        let line = self.line;
        let day = |at: usize| {
            let day = line.integer(at).filter(|day| (1..=31).contains(day))?;
            let dot = line.key(at + 1) == "." && line.language != Language::English;
            let ordinal = line.is_attached(at + 1) && (line.matches_at(at + 1, &ORDINAL) || dot);
            Some((day, at + 1 + usize::from(ordinal), ordinal))
        };
        let dated = |day, month: i32, end: usize| {
            let at = line.skip(line.skip_key(end, ","), &OF);
            let near = i32::from(self.calendar.today.year()) - 5..=i32::from(self.calendar.today.year()) + 30;
            let year = line.integer(at).filter(|year| near.contains(year) && !is_currency(line, at + 1));
            let end = if year.is_some() { at + 1 } else { end };
            Some(PartialDate {
                end,
                day: Some(day),
                month: Some(month + 1),
                year,
                standalone: true,
                ..PartialDate::default()
            })
        };
        if let Some((month, end)) = line.lookup(i, &MONTHS) {
            let end = if line.key(i).len() <= 4 { line.skip_key(end, ".") } else { end };
            let (day, end, _) =
                day(line.skip_key(end, "the")).filter(|(_, end, _)| !matches!(line.key(*end), "am" | "pm"))?;
            return dated(day, month, end);
        }
        let unit = |at: usize, units: [&str; 2]| line.integer(at).filter(|_| units.contains(&line.key(at + 1)));
        let year = unit(i, ["年", "년"]);
        let at = if year.is_some() { i + 2 } else { i };
        if let (month @ Some(_), day @ Some(_)) = (unit(at, ["月", "월"]), line.integer(at + 2)) {
            let end = at + 3 + usize::from(matches!(line.key(at + 3), "日" | "号" | "일"));
            return Some(PartialDate { end, day, month, year, standalone: true, ..PartialDate::default() });
        }
        let Some((day, end, ordinal)) = day(i) else { return self.parse_numeric_date(i, expected) };
        if let Some((month, end)) = line.lookup(line.skip(end, &OF), &MONTHS) {
            return dated(day, month, end);
        }
        let ends_phrase = !line.is_content_word(end) && line.number_text(end).is_none() && line.key(end) != "-";
        let standalone = ends_phrase
            && (ordinal && (expected || line.key_before(i) == "the")
                || expected && line.match_ending_at(i, &ARTICLES).is_some() && line.language != Language::English);
        Some(PartialDate { end, day: Some(day), standalone, ..PartialDate::default() })
    }

    /// 2027-03-14, 14.3.2027, 14.3., 14/3 and 3/14, but not version 2.1.0 or 1/2 a cake.
    fn parse_numeric_date(&self, i: usize, expected: bool) -> Option<PartialDate> {
        let line = self.line;
        let figure = line.number_text(i).filter(|_| !matches!(line.key_before(i), "version" | "v" | "build"))?;
        let parts: Vec<i32> = figure.split(['.', '/', '-']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let dotted = figure.contains('.');
        let closed = dotted && line.key(i + 1) == "." && line.language != Language::English;
        let this_year = i32::from(self.calendar.today.year()) % 100;
        let (a, b, year) = match parts[..] {
            [year @ 2000..=9999, month, day] => {
                return Some(PartialDate {
                    end: i + 1,
                    day: Some(day),
                    month: Some(month),
                    year: Some(year),
                    standalone: true,
                    ..PartialDate::default()
                });
            }
            [a, b, year @ 2000..=9999] => (a, b, Some(year)),
            [a, b, year] if (this_year..this_year + 5).contains(&year) && (expected || !dotted) => {
                (a, b, Some(2000 + year))
            }
            [a, b] if dotted && (closed || expected && line.language != Language::English) && b <= 12 => (a, b, None),
            [a, b]
                if !dotted
                    && figure != "24/7"
                    && (expected || !line.is_content_word(i + 1) && !line.matches_at(i + 1, &OF)) =>
            {
                (a, b, None)
            }
            _ => return None,
        };
        let ambiguous_order = !dotted && a <= 12 && b <= 12 && a != b;
        let (day, month) = if b > 12 || ambiguous_order && self.calendar.month_first { (b, a) } else { (a, b) };
        let end = i + 1 + usize::from(closed && year.is_none());
        let written = PartialDate {
            end,
            day: Some(day),
            month: Some(month),
            year,
            ambiguous_order,
            standalone: true,
            ..PartialDate::default()
        };
        ((1..=31).contains(&day) && (1..=12).contains(&month)).then_some(written)
    }
}
