//! The amounts that a line names.

use std::ops::Range;

use iso_currency::Currency;
use wardroom_schema::room::{Amount, Provenance};

use super::{
    amounts::format_amount,
    rates,
    rates::{Rate, RateUnit},
};
use crate::{
    lexicon::{
        currencies::{DOLLAR_PREFIXES, currency, is_currency},
        line::{Language, TokenizedLine, Vocabulary, shared_stem_count, stems},
        tokens::{TokenRole, TokenShape},
        words::{FROM, FUNCTION_WORDS, MONEY_WORDS, NOT, RAISE, UNTIL},
    },
    text::capitalised,
};

/// ISO 4217's code for no currency, for an amount that names none.
pub const NO_CURRENCY: &str = "XXX";

pub(crate) static EACH: Vocabulary = Vocabulary::new(
    "each per_person per_head a_head a_person pp apiece per_guest per_player per_child per_kid per_ticket everyone
    | pro_person pro_kopf je jeder | par_personne chacun | por_persona cada_uno por_cabeza
    | a_testa a_persona ciascuno | por_pessoa cada_um cada | per_persoon pp ieder | 人",
);
pub(crate) static LIMIT: Vocabulary = Vocabulary::new(
    "budget total overall altogether max maximum under up_to at_most no_more_than cap limit spend have got keep_it
    | budget insgesamt hochstens maximal | budget total maximum | presupuesto total maximo | budget totale massimo
    | orcamento total maximo | budget totaal maximaal | 予_算 预_算 예_산 бюджет",
);
/// Money that is asked of others, or that others pay.
pub(crate) static OTHERS_PAY: Vocabulary = Vocabulary::new(
    "grant_application grant_proposal grant_budget grant_request a_grant the_grant research_grant funding_application
      funding_request funding_proposal for_funding research_proposal project_proposal the_tender a_tender the_bid a_bid
      company_pays company_is_paying work_pays work_is_paying employer_pays client_pays paid_by_the paid_for_by
      funded_by sponsored_by on_expenses
    | forderantrag fordermittel | subvention | subvencion | sovvenzione | subsidio | subsidie subsidieaanvraag",
);
static PLUS: Vocabulary = Vocabulary::new("plus | | | | | | | +");
static ON_TOP: Vocabulary =
    Vocabulary::new("on_top extra additional another | zuzuglich zusatzlich | en_plus | ademas | in_piu");
pub(crate) static FOR: Vocabulary = Vocabulary::new("for on | fur | pour | para | per | para | voor");
static SCALES: Vocabulary = Vocabulary::new(
    "grand/thousand=1000 million=1000000 | | | mil=1000 | mila=1000 | mil=1000 | | k/千=1000 万/만=10000",
);

#[derive(Clone, Debug, PartialEq)]
pub struct Money {
    pub amount: Amount,
    pub currency: Option<&'static str>,
    /// What the amount is for. Empty for the whole budget or target.
    pub label: String,
    /// Whether the amount is for each person.
    pub per_person: bool,
    /// For a unit price, the number of units; 1 if the number was not given.
    pub units: Option<u64>,
    /// Whether people pay the amount to the group, like an entry fee.
    pub income: bool,
    pub rate: Option<Rate>,
    /// Whether the amount is added to the whole budget, rather than taken out of it.
    pub extra: bool,
    /// Why the sum may not be the one that was meant.
    pub uncertainty: Option<String>,
    pub is_fundraising: bool,
    pub origin: Provenance,
}

impl Money {
    /// The amount as text, such as "30 EUR each (Tickets)".
    pub fn describe(&self, usual: &str) -> String {
        let price = format_price(self.amount, self.currency.unwrap_or(usual));
        let price = [
            &*price,
            if self.per_person || self.units.is_some() { " each" } else { "" },
            &self.rate.map(|rate| per_unit(rate.unit)).unwrap_or_default(),
        ]
        .concat();
        if self.label.is_empty() { price } else { format!("{price} ({})", self.label) }
    }
}

fn per_unit(unit: RateUnit) -> String {
    format!(" {} {}", if unit == RateUnit::Hour { "an" } else { "a" }, unit.name())
}

/// The currency's minor unit, in thousandths.
pub fn minor_unit(currency: &str) -> u64 {
    let decimals = Currency::from_code(currency).and_then(Currency::exponent).unwrap_or(2);
    10_u64.pow(3 - decimals.min(3) as u32)
}

/// Formats a price as "1200.50 EUR", with no thousands separator, since conventions for it differ.
pub fn format_price(amount: Amount, currency: &str) -> String {
    let whole = amount.0.is_multiple_of(Amount::ONE);
    let number = if whole { (amount.0 / Amount::ONE).to_string() } else { format_amount(amount, currency) };
    if currency == NO_CURRENCY { number } else { format!("{number} {currency}") }
}

/// Parses 1,200.50, 1.200,50, 1 200 or 2k. Returns the amount in thousandths and the index after its tokens.
fn number(line: &TokenizedLine, i: usize) -> Option<(u64, usize)> {
    let mut digits = line.key(i).to_string();
    let mut end = i + 1;
    let group = |at: usize| {
        line.number_text(at).filter(|group| group.split([',', '.']).next().is_some_and(|head| head.len() == 3))
    };
    while let Some(group) =
        group(end).filter(|_| line.key(i).len() <= 3 && digits.len() < 12 && !digits.contains([',', '.']))
    {
        digits += group;
        end += 1;
    }
    let (whole, part) = match digits.rsplit_once([',', '.']) {
        Some((whole, part)) if part.len() != 3 || whole == "0" || digits.contains(',') && digits.contains('.') => {
            (whole, part)
        }
        _ => (&*digits, ""),
    };
    let grouped = whole.split([',', '.', '\'']).skip(1).all(|group| matches!(group.len(), 2 | 3));
    let whole: u64 = whole.replace([',', '.', '\''], "").parse().ok().filter(|_| grouped && part.len() <= 3)?;
    let amount = whole.checked_mul(Amount::ONE)?.checked_add(format!("{part:0<3}").parse().ok()?)?;
    let million = (line.key(end) == "m" && line.is_attached(end)).then_some((1_000_000, end + 1));
    let (scale, end) = line.lookup(end, &SCALES).or(million).unwrap_or((1, end));
    // Keep amounts small enough that sums and multiples of them still fit in an `Amount`.
    amount.checked_mul(scale as u64).filter(|amount| *amount <= Amount::MAX.0 / 100).map(|amount| (amount, end))
}

/// Claims the line's amounts. Returns each one's span, value in thousandths and currency.
fn claim_amounts(
    line: &mut TokenizedLine,
    zone: &str,
    priced: &[String],
) -> Vec<(Range<usize>, u64, Option<&'static str>)> {
    let listed = |line: &TokenizedLine, i: usize| {
        if !line.integer(i).is_some_and(|n| n >= 5 && !(2020..2040).contains(&n)) {
            return false;
        }
        let phrase = line.phrase(i);
        let named = line.is_capitalised(i.wrapping_sub(1)) && i - 1 > phrase.start && line.language != Language::German;
        let numbered = matches!(
            line.key_before(i),
            "chapter"
                | "room"
                | "version"
                | "page"
                | "week"
                | "flat"
                | "unit"
                | "level"
                | "sprint"
                | "floor"
                | "age"
                | "grade"
                | "year"
        );
        let labelled = line.is_content_word(i.wrapping_sub(1)) && phrase.len() <= 4 || line.key_before(i) == ":";
        phrase.end == i + 1 && labelled && !named && !numbered
    };
    let list = line.indices().filter(|&i| listed(line, i)).count() > 1
        || line.contains(line.indices(), &MONEY_WORDS)
        || line.indices().any(|i| is_currency(line, i));
    let mut spans = Vec::new();
    for i in line.indices() {
        let Some((mut amount, mut end)) =
            number(line, i).filter(|_| line.is_unclaimed(i) && line.has_shape(i, TokenShape::Number))
        else {
            continue;
        };
        let before = currency(line, i.wrapping_sub(1), zone);
        // For a range such as "$200–300", budget for the upper end.
        if line.key(end) == "-" && line.is_attached(end) {
            (amount, end) = number(line, end + 1 + usize::from(is_currency(line, end + 1))).unwrap_or((amount, end));
        }
        let after = currency(line, end, zone).filter(|_| before.is_none() || line.has_shape(end, TokenShape::Word));
        let known = !priced.is_empty() && shared_stem_count(line.source_text(line.phrase(i)), priced) > 0;
        let cued = line.is_preceded_by(i, &MONEY_WORDS)
            || line.is_preceded_by(i, &RAISE)
            || line.matches_at(end, &EACH) && amount >= 5000
            || line.matches_at(end, &MONEY_WORDS);
        let follows = line.matches_at(i.wrapping_sub(1), &FUNCTION_WORDS)
            && (known || line.contains(line.clause(i), &MONEY_WORDS));
        let counts = line.is_content_word(end)
            && ![&EACH, &LIMIT, &MONEY_WORDS].iter().any(|words| line.matches_at(end, words))
            || line.key(end) == "%";
        let year = line.integer(i).is_some_and(|n| (2024..2040).contains(&n) && n % 10 != 0);
        let bare = line.number_text(i).is_some()
            && !counts
            && !year
            && (cued || follows || (list || known) && listed(line, i));
        if before.is_some() || after.is_some() || bare {
            let marked = before.is_some()
                && line.is_attached(i - 1)
                && DOLLAR_PREFIXES.iter().any(|(mark, _)| line.key_before(i - 1) == *mark);
            let span = i - usize::from(before.is_some()) - usize::from(marked)..end + usize::from(after.is_some());
            line.claim(span.clone(), TokenRole::Money);
            spans.push((span, amount, after.or(before)));
        }
    }
    spans
}

/// Reads the amounts. `priced` holds the stems of items that have a price, so that "van 150" in a change is an amount.
pub(crate) fn read(line: &mut TokenizedLine, zone: &str, origin: Provenance, priced: &[String]) -> Vec<Money> {
    let mut spans = claim_amounts(line, zone, priced);
    let replaced = |span: &Range<usize>| {
        line.is_preceded_by(span.start, &NOT)
            || line.is_preceded_by(span.start, &FROM) && line.matches_at(span.end, &UNTIL)
            || origin == Provenance::Change && line.key_before(span.start) == "from"
    };
    spans.retain(|(span, ..)| !replaced(span));
    let several = spans.len() > 1;
    // Whether the previous amount was the whole budget, and whether it was an extra on top of that.
    let mut after_whole = origin == Provenance::Change;
    let mut after_extra = false;
    spans
        .into_iter()
        .take(40)
        .map(|(span, amount, currency)| {
            let mut phrase = line.phrase(span.start);
            let opening = phrase.start == 0;
            // "Fuel: 90" and "fuel (about 90)".
            let bare = (phrase.start..span.start).all(|i| {
                line.is_unclaimed(i) && !line.is_content_word(i)
                    || line.matches_at(i, &LIMIT) && !line.matches_at(i, &MONEY_WORDS)
            });
            if bare && matches!(line.key_before(phrase.start), ":" | "(") && line.phrase(phrase.start - 1).start > 0 {
                phrase.start = line.phrase(phrase.start - 1).start;
            }
            let earlier = (phrase.start..span.start)
                .rev()
                .take_while(|&i| !line.has_role(i, TokenRole::Money) || origin == Provenance::Change)
                .last()
                .unwrap_or(span.start)..span.start;
            let later = span.end
                ..(span.end..phrase.end)
                    .find(|&i| line.has_role(i, TokenRole::Money))
                    .unwrap_or(phrase.end)
                    .max(span.end);
            let near = earlier.start.max(span.start.saturating_sub(5))..later.end.min(span.end + 4);
            let rate = Rate::read(line, earlier.clone(), later.clone());
            let quantity = rates::read_quantity(line, earlier.clone(), span.clone());
            // The "each" of "each week" is not each person.
            let each = near.clone().any(|i| {
                line.matches_at(i, &EACH) && rates::rate_unit_at(line, i).is_none()
                    || matches!(line.key(i), "person" | "head") && line.key_before(i) == "/"
            });
            let joint = phrase.start.wrapping_sub(1);
            let extra = (after_whole || after_extra)
                && (line.matches_at(joint, &PLUS) || line.contains(near.clone(), &ON_TOP))
                || after_extra && !line.ends_sentence(joint) && !line.contains(near.clone(), &LIMIT);
            let next = line.skip_key(phrase.end, ",");
            let unpriced = Some(line.phrase(next + 1)).filter(|more| {
                line.matches_at(next, &PLUS) && more.clone().all(|i| line.is_unclaimed(i)) && !more.is_empty()
            });
            let is_fundraising =
                line.contains(earlier.start..later.end, &RAISE) && !each && !line.contains(near.clone(), &MONEY_WORDS);
            let purpose = line
                .match_end(line.match_end(span.end, &EACH).unwrap_or(span.end), &FOR)
                .map(|at| label(line, at..later.end));
            let own = label(line, earlier);
            let part =
                several && !opening && (purpose.is_some() || !own.is_empty()) || shared_stem_count(&own, priced) > 0;
            let whole = is_fundraising || line.contains(near.clone(), &LIMIT) && !part && !extra;
            let label = match purpose.filter(|purpose| !purpose.is_empty()) {
                _ if whole => String::new(),
                Some(purpose) if several || origin == Provenance::Change => purpose,
                _ if opening && !several && origin == Provenance::Goal || own.split(' ').count() > 4 => String::new(),
                _ if own.is_empty() && several => label(line, later),
                _ => own,
            };
            let label = match &quantity {
                Some(quantity) if !whole && !quantity.name.is_empty() => capitalised(&quantity.name),
                _ if extra && label.is_empty() => "Extra".into(),
                _ => label,
            };
            (after_whole, after_extra) = (label.is_empty(), extra);
            let words = stems(&label);
            let income = each && shared_stem_count("entry fee admission dues subs registration", &words) > 0;
            // "Saplings cost 4 each" is for each sapling, and "tickets cost 4 each" for each person.
            let per_thing = each
                && line.key(span.end) == "each"
                && label.ends_with('s')
                && !income
                && shared_stem_count("tickets flights meals drinks passes seats", &words) == 0;
            let counted = || {
                line.indices()
                    .filter(|&i| line.number_text(i).is_some() && shared_stem_count(line.key(i + 1), &words) > 0)
                    .find_map(|i| line.key(i).parse().ok())
            };
            let units = per_thing.then(|| counted().filter(|n| (1..100_000).contains(n)).unwrap_or(1));
            let units = quantity.as_ref().map(|quantity| quantity.count).or(units);
            let guess = quantity.filter(|quantity| !quantity.sure).map(|quantity| {
                format!(
                    "\"{}\" is read as the price of each of the {} {}",
                    line.source_text(span),
                    quantity.count,
                    quantity.name
                )
            });
            let uncertainty =
                guess.or(unpriced.map(|more| format!("\"{}\" is not added", line.source_text(next..more.end))));
            Money {
                amount: Amount(amount),
                currency,
                label,
                per_person: each && units.is_none(),
                units,
                income,
                rate,
                extra,
                uncertainty,
                is_fundraising,
                origin,
            }
        })
        .collect()
}

/// What an amount is for: the first words of a span that are not about paying.
fn label(line: &TokenizedLine, span: Range<usize>) -> String {
    static PAYING: Vocabulary = Vocabulary::new(
        "we i they pays will would should can has went goes gone up down rose per person head night actually change
      split share cover keep quoted charge charges extra additional another top",
    );
    let rated = |i: usize| {
        rates::rate_unit_at(line, i).or(rates::rate_unit_at(line, i.wrapping_sub(1))).is_some_and(|(_, end)| end > i)
    };
    let plain = |&i: &usize| {
        line.is_content_word(i)
            && !rated(i)
            && ![&EACH, &LIMIT, &MONEY_WORDS, &PAYING].iter().any(|words| line.matches_at(i, words))
    };
    let Some(start) = span.clone().find(plain) else { return String::new() };
    let end = (start..span.end)
        .find(|i| !plain(i) && !line.matches_at(*i, &FUNCTION_WORDS) && line.key(*i) != "-")
        .unwrap_or(span.end);
    capitalised(&line.unclaimed_text(start..end))
}
