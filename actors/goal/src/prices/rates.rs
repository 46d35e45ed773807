//! What a price is multiplied by: a number of things, or of days, weeks and the like.

use std::ops::Range;

use super::money::EACH;
use crate::{
    lexicon::{
        line::{Language, TokenizedLine, Vocabulary, shared_stem_count, stems},
        tokens::TokenRole,
        words::NUMBERS,
    },
    timing::{
        days::{Days, number_at},
        when::When,
    },
};

/// Unit names, valued in the order of `RateUnit`.
static UNITS: Vocabulary = Vocabulary::new(
    "hour/hours/hr/hrs day/days night/nights week/weeks/wk month/months/mo year/years
      session/sessions/lesson/lessons/game/games/match/matches
    | stunde/stunden tag/tage nacht/nachte woche/wochen monat/monate jahr/jahre termin/termine
    | heure/heures jour/jours nuit/nuits semaine/semaines mois an/ans seance/seances
    | hora/horas dia/dias noche/noches semana/semanas mes/meses ano/anos sesion/sesiones
    | ora/ore giorno/giorni notte/notti settimana/settimane mese/mesi anno/anni incontro/incontri
    | hora/horas dia/dias noite/noites semana/semanas mes/meses ano/anos sessao/sessoes
    | uur dag/dagen nacht/nachten week/weken maand/maanden jaar keer",
);
static REGULARLY: Vocabulary = Vocabulary::new(
    "hourly daily nightly weekly monthly yearly/annually | stundlich taglich wochentlich=3 monatlich=4 jahrlich=5",
);
static PER: Vocabulary =
    Vocabulary::new("per a an each every | pro je am im | par la le | por al a_la la | a al all' per | por ao | per");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateUnit {
    Hour,
    Day,
    Night,
    Week,
    Month,
    Year,
    Session,
}

impl RateUnit {
    fn at(line: &TokenizedLine, i: usize, words: &Vocabulary) -> Option<(Self, usize)> {
        use RateUnit::*;
        line.lookup(i, words).map(|(n, end)| ([Hour, Day, Night, Week, Month, Year, Session][n as usize], end))
    }

    pub fn name(self) -> &'static str {
        ["hour", "day", "night", "week", "month", "year", "session"][self as usize]
    }

    /// Converts `n` of the unit `other` into this unit, if the conversion is exact.
    fn convert_from(self, n: u64, other: Self) -> Option<u64> {
        use RateUnit::*;
        match (other, self) {
            _ if other == self => Some(n),
            (Week, Day | Night) => Some(n * 7),
            (Year, Month) => Some(n * 12),
            (Day | Night, Week) if n.is_multiple_of(7) => Some(n / 7),
            (Month, Year) if n.is_multiple_of(12) => Some(n / 12),
            _ => None,
        }
    }
}

/// How many times a rate is paid, according to the text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateTerm {
    Unspecified,
    Times(u64),
    Unclear,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub unit: RateUnit,
    pub term: RateTerm,
}

/// The unit of "per week" or "monthly".
pub fn rate_unit_at(line: &TokenizedLine, i: usize) -> Option<(RateUnit, usize)> {
    let at = line.match_end(i, &PER).or((line.key(i) == "/").then(|| i + 1));
    at.and_then(|at| RateUnit::at(line, at, &UNITS)).or(RateUnit::at(line, i, &REGULARLY))
}

impl Rate {
    /// `earlier` and `later` are the words on either side of an amount.
    pub fn read(line: &TokenizedLine, earlier: Range<usize>, later: Range<usize>) -> Option<Self> {
        // "A day out for $90" and "$90 for a day out" are not rates.
        let after = later.clone().take(4).filter(|&i| !matches!(line.key_before(i), "for" | "on"));
        let before =
            earlier.clone().rev().take(4).filter(|&i| line.is_unclaimed(i) && !matches!(line.key(i), "a" | "an"));
        let (unit, _) = after.chain(before).find_map(|i| rate_unit_at(line, i))?;
        let length = |i: usize| {
            let n = line.key(i).parse().ok().or(line.lookup(i, &NUMBERS).map(|(n, _)| n as u64));
            let n = n.or((matches!(line.key(i), "a" | "an") && line.key_before(i) == "for").then_some(1))?;
            let (own, end) = RateUnit::at(line, line.skip_key(i + 1, "-"), &UNITS)?;
            let other = line.has_role(i, TokenRole::Money)
                || matches!(line.key_before(i), "in" | "within" | "every")
                || matches!(line.key(end), "before" | "ahead" | "after" | "ago" | "notice" | "old" | "away")
                || (own == RateUnit::Hour) != (unit == RateUnit::Hour);
            // "2 days a week" is not a duration.
            let times = unit.convert_from(n.min(10_000), own).filter(|n| *n > 0 && rate_unit_at(line, end).is_none());
            (!other && n < 10_000).then_some(times.map_or(RateTerm::Unclear, RateTerm::Times))
        };
        let mut terms: Vec<_> = earlier.chain(later).filter_map(length).collect();
        // Nights are those of the stay, which a change may lengthen.
        if terms.is_empty() && unit != RateUnit::Night {
            terms.extend(line.indices().filter_map(length));
        }
        terms.dedup();
        let term = match terms[..] {
            [] => RateTerm::Unspecified,
            [term] => term,
            _ => RateTerm::Unclear,
        };
        Some(Self { unit, term })
    }

    /// How many times the rate is paid, if that is certain.
    pub fn payment_count(self, when: &When) -> Option<u64> {
        let main = when.main();
        let days = main.days.as_ref().filter(|_| !main.deadline);
        let said = if let RateTerm::Times(n) = self.term { Some(n) } else { None };
        let minutes = main.hours.and_then(|hours| Some(hours.end? - hours.start)).or(when.length);
        let hours = said.or(minutes.filter(|minutes| minutes % 60 == 0).map(|minutes| minutes as u64 / 60));
        let nights = match days {
            Some(Days::Span(first, last)) => Some(last.duration_since(*first).as_hours() as u64 / 24),
            _ => when.nights.map(|nights| nights as u64),
        };
        match (self.unit, days) {
            (RateUnit::Month | RateUnit::Year, _) => said,
            (_, Some(Days::Series { open: true, .. })) => None,
            (RateUnit::Week, Some(Days::Series { dates, .. })) => {
                let weekly = dates.windows(2).all(|pair| pair[1].duration_since(pair[0]).as_hours() == 7 * 24);
                if weekly { Some(dates.len() as u64) } else { said }
            }
            (RateUnit::Hour, Some(Days::Series { dates, .. })) => Some(hours? * dates.len() as u64),
            (_, Some(Days::Series { dates, .. })) => Some(dates.len() as u64),
            (RateUnit::Hour, _) => hours.filter(|_| !when.weekly && (nights.is_none() || said.is_some())),
            (RateUnit::Night, _) => said.or(nights),
            _ if self.term != RateTerm::Unspecified => said,
            (RateUnit::Day | RateUnit::Session, Some(Days::One(_))) => Some(1),
            (RateUnit::Day, _) => nights.map(|nights| nights + 1),
            (unit, _) => unit.convert_from(nights?, RateUnit::Night),
        }
    }
}

/// The number and name of the items that a unit price applies to.
pub struct Quantity {
    pub count: u64,
    pub name: String,
    /// Whether the text rules out a price per person and a price for all the items together.
    pub sure: bool,
}

/// The count in "4 concert tickets", and the end of the noun.
fn counted_noun(line: &TokenizedLine, i: usize) -> Option<(u64, usize)> {
    let n = number_at(line, i).filter(|n| (2..2000).contains(n))?;
    let start = line.skip_key(i + 1, "x");
    let words = (start..start + 3)
        .take_while(|&at| line.is_content_word(at) && line.key(at) != "x" && !line.matches_at(at, &EACH));
    let marks_plural = !matches!(line.language, Language::German | Language::Italian | Language::Dutch);
    // "A 3 course dinner" and "12 Kings Road" count nothing.
    let plural = |&at: &usize| {
        let key = line.key(at);
        (!marks_plural || key.ends_with('s') && !key.ends_with("'s")) && (at == start || !line.is_capitalised(at))
    };
    let noun = words.filter(plural).find(|&at| !(line.is_capitalised(at + 1) && line.is_content_word(at + 1)))?;
    (!line.is_attached(i + 1) || start > i + 1)
        .then_some((n as u64, noun + 1))
        .filter(|_| !line.matches_at(noun, &UNITS))
}

/// Reads a unit price's quantity: "4 tickets at $50 each", "$50 each for 4 tickets", "4 x $50", "5 pizzas, $12 per
/// pizza".
pub fn read_quantity(line: &TokenizedLine, earlier: Range<usize>, amount: Range<usize>) -> Option<Quantity> {
    let found = |i: usize, sure| {
        let (count, end) = counted_noun(line, i)?;
        let end = if line.key(end) == "of" && line.is_content_word(end + 1) { end + 2 } else { end };
        Some(Quantity { count, name: line.source_text(line.skip_key(i + 1, "x")..end).into(), sure })
    };
    let next = line.key(amount.end);
    if matches!(next, "per" | "a" | "/")
        && line.is_content_word(amount.end + 1)
        && rate_unit_at(line, amount.end).is_none()
    {
        let noun = line.key(amount.end + 1);
        let words = stems(noun);
        let named = line
            .indices()
            .filter_map(|i| found(i, true))
            .find(|quantity| shared_stem_count(&quantity.name, &words) > 0);
        let thing = next == "per" && !line.matches_at(amount.end, &EACH);
        return named.or(thing.then(|| Quantity { count: 1, name: noun.into(), sure: true }));
    }
    let sign = line.key_before(amount.start);
    let times = matches!(sign, "x" | "×");
    if let Some(n) = number_at(line, amount.start.wrapping_sub(2)).filter(|n| times && (2..2000).contains(n)) {
        return Some(Quantity { count: n as u64, name: String::new(), sure: true });
    }
    let each = matches!(next, "each" | "apiece" | "chacun" | "chacune" | "cada" | "ciascuno" | "ciascuna")
        && rate_unit_at(line, amount.end).is_none()
        || sign == "je";
    if !each && (line.matches_at(amount.end, &EACH) || !times && !matches!(sign, "at" | "@")) {
        return None;
    }
    // In "2 tables for 8 people at $30 each" it is the people who pay.
    let nearest = |span: Range<usize>, sure| {
        span.rev()
            .take_while(|&i| !line.has_role(i, TokenRole::HeadCount) && !line.has_role(i, TokenRole::Money))
            .find_map(|i| found(i, sure))
    };
    let linked = times || each && matches!(sign, "at" | "@" | "for" | "je" | "a" | "cost" | "costing");
    let starts_phrase = each && earlier.is_empty() && matches!(sign, "," | "(" | ":" | "-");
    nearest(earlier, linked)
        .or_else(|| found(amount.end + 2, true).filter(|_| each && line.key(amount.end + 1) == "for"))
        .or_else(|| nearest(line.phrase(amount.start.checked_sub(2).filter(|_| starts_phrase)?), sign != ","))
}
