//! Tells a phone number from the other numbers that a group writes.
//!
//! Numbers that are clearly something else are masked first. Each remaining run of digits is a phone number if it
//! starts like one, is grouped like one, or follows a word such as "call".

use std::{cell::LazyCell, sync::LazyLock};

use regex::{Captures, Regex};
use wardroom_goal::text::pattern;

/// The replacement for masked text. It ends a run of digits.
const MASK: &str = ";";
/// E.164's limit.
const MAX_DIGITS: usize = 15;
/// How national numbers without a leading zero are grouped.
const GROUPINGS: &[&[usize]] = &[
    &[9],
    &[10],
    &[11],
    &[3, 4],
    &[3, 7],
    &[4, 4],
    &[5, 5],
    &[2, 4, 4],
    &[2, 5, 4],
    &[3, 3, 3],
    &[3, 4, 4],
    &[2, 3, 2, 2],
    &[3, 2, 2, 2],
    &[3, 3, 2, 2],
    &[1, 3, 3, 2, 2],
];

static DIALLED_LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(wa\.me/|[?&]phone=)(\+|%2b)?\d{7}"));
/// A North American number. With this punctuation, even round numbers are a phone number rather than a list.
static NORTH_AMERICAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\([2-9]\d\d\) ?|\b[2-9]\d\d[-.])[2-9]\d\d[-.]\d{4}\b"));
/// A number with a country code. A plus between two numbers is a sum, unless it is attached only to the second.
static INTERNATIONAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"((^|\D)\+|(^|[^\d ]) *\+ )\(?[1-9]([ ()./-]{0,3}\d){7,}"));
/// A full date, masked so that "+1 2027-03-14" (a vote for that day) is not read as an international number.
static FULL_DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r" (20\d\d-\d\d-\d\d|\d\d?[./]\d\d?[./]20\d\d)\b"));
/// Links, bank accounts, and numbers that a word or sign introduces as something else.
static LABELLED_NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "order|invoice|booking|confirmation|reference|ref|ticket|tracking|account|serial|build|run|id";
    let iban = r"\b[a-z]{2}\d\d( [a-z\d]{4})( \d{4}){2,6}( \d{1,3})?\b";
    let named = format!(r"\b({words})( number| no| code)?( is)?[.: ]*[1-9]\d{{6,}}|(#|\bisbn:? ?)\d[\d-]*");
    pattern(&format!(r"(https?://|www\.)[!-~]+|{iban}|{named}"))
});
/// Price patterns, in masking order: a currency sign attached to the next number belongs to that number.
static PRICES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let sum = r"([1-9]\d{0,2}([ .,']\d{3})+|[1-9]\d*)([.,]\d\d?)?";
    let sums = format!("{sum}( ?- ?{sum})?");
    let codes = "eur|usd|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|czk|huf|brl|mxn|krw|idr|vnd|rub|kr|rs|rp";
    let words = "euros?|dollars?|pounds?|yen|rupees?|zł|руб";
    [
        format!(r"\p{{Sc}}{sums}\b"),
        format!(r"(?<before>^|[^\d.-]){sums} ?([\p{{Sc}}円元원]|({codes}|{words})\b)"),
        format!(r"(\p{{Sc}}|\b({codes})\.?) ?{sums}\b"),
    ]
    .map(|source| pattern(&source))
});
/// A group of digits, with the separators that can occur inside one word.
static CHUNK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+([-./:]\d+)*"));
static NON_PHONE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let (day, month, year) = ("(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", r"(19|20)\d\d");
    let octet = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
    let one = [
        format!("{year}[-./]{month}([-./]{day})?"),
        format!(r"{day}[-./]{day}[-./]({year}|\d\d)"),
        format!("{day}[-./]{day}|{month}[-./]{year}"),
        // A time, a decimal, a version and a network address.
        r"\d+(:\d+)+|[0-2]?\d\.[0-5]\d".into(),
        r"(0|[1-9]\d{0,2})\.(\d{1,2}|\d{5,6})|[1-9]\d*\.\d\d?".into(),
        r"[1-9]?\d(\.(0|[1-9]\d?))\.\d+(\.\d+)?|[1-9]\d\d\.\d\.\d+(\.\d+)?".into(),
        format!(r"{octet}(\.{octet}){{3}}(:\d+)?"),
    ]
    .join("|");
    let clock = "([01][0-9]|2[0-4])[0-5][05]";
    pattern(&format!(r"^(({day}-)?({one})([-/]({one}|{day}))?|{clock}-{clock}|\d{{5}}-\d{{3,4}})$"))
});
static DIGIT_RUN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+([ ()./_*·•-]{1,3}\d+)*"));
/// A word that announces a phone number, up to the number's first digit.
static PHONE_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    let words = "call|ring|text|dial|phone|tel|telefono?|telephone|tlf|mobile?|cell|handy|whatsapp|signal|sms|my number\
        |(reach|contact) (me|us)";
    pattern(&format!(r"(\b({words})( (me|us|him|her|them|number|is|on|at))*|電話|电话|тел)[ .:(*_`|]*[0-9]"))
});

/// How much a number must look like a phone number to count as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// Any grouping of a phone number will do, even 4155550132 or 555-0132.
    Possible,
    /// A number that could as well be an order's needs a word such as "call".
    Likely,
    /// It has a country code, or North American punctuation.
    Unmistakable,
}

/// Whether `text`, which has been through `normalise`, contains a phone number.
pub fn contains_phone_number(text: &str, needed: Evidence) -> bool {
    if DIALLED_LINK.is_match(text) {
        return true;
    }
    let mask_price = |text: String, price: &Regex| price.replace_all(&text, format!("${{before}}{MASK}")).into_owned();
    let text = PRICES.iter().fold(LABELLED_NUMBERS.replace_all(text, MASK).into_owned(), mask_price);
    if NORTH_AMERICAN.is_match(&text) || INTERNATIONAL.is_match(&FULL_DATE.replace_all(&text, MASK)) {
        return true;
    }
    if needed == Evidence::Unmistakable {
        return false;
    }
    let text = CHUNK.replace_all(&text, |chunk: &Captures| {
        let after_code = text[..chunk.get_match().start()].trim_end().ends_with(|c: char| c == ')' || c.is_numeric());
        // In (11) 91234-5678 and 030 12345-678, the last word is not a postcode.
        let tail = after_code && chunk[0].find(|c: char| !c.is_numeric()) == Some(5);
        if NON_PHONE_NUMBER.is_match(&chunk[0]) && !tail { MASK } else { &chunk[0] }.to_owned()
    });
    let announced_starts: LazyCell<Vec<_>, _> =
        LazyCell::new(|| PHONE_KEYWORD.find_iter(&text).map(|keyword| keyword.end() - 1).collect());
    DIGIT_RUN.find_iter(&text).any(|run| {
        let groups: Vec<_> = run.as_str().split(|c: char| !c.is_ascii_digit()).filter(|g| !g.is_empty()).collect();
        let (before, after) = (&text[..run.start()], &text[run.end()..]);
        // Digits between hex letters, as in a commit hash.
        let in_a_word = groups.len() == 1 && before.ends_with(is_hex_letter) && after.starts_with(is_hex_letter);
        let announced =
            (7..=MAX_DIGITS).contains(&digits(&groups)) && announced_starts.binary_search(&run.start()).is_ok();
        let grouping_counts = needed == Evidence::Possible || (groups.len() > 1 && digits(&groups) >= 9);
        let grouped = grouping_counts && is_grouped_like_phone_number(&groups);
        !in_a_word && !is_in_fours(&groups) && (announced || grouped || contains_certain_phone_number(&groups))
    })
}

/// Too many digits for a phone number, in fours, as a parcel's are.
fn is_in_fours(groups: &[&str]) -> bool {
    digits(groups) > MAX_DIGITS && groups[..groups.len() - 1].iter().all(|group| group.len() == 4)
}

fn is_hex_letter(c: char) -> bool {
    matches!(c, 'a'..='f')
}

fn digits(groups: &[&str]) -> usize {
    groups.iter().map(|group| group.len()).sum()
}

fn lengths(groups: &[&str]) -> Vec<usize> {
    groups.iter().map(|group| group.len()).collect()
}

/// Whether some of the groups form a phone number in a format that is certain even among other numbers.
fn contains_certain_phone_number(groups: &[&str]) -> bool {
    let has_format = |part: &[&str]| match part[0].as_bytes() {
        [b'0', b'0'] => digits(part) >= 11 && !part[1].starts_with('0'),
        [b'0', b'0', b'1'..=b'9', ..] => digits(part) >= 11,
        [b'0', b'1'..=b'9', ..] => digits(part) <= 13,
        [b'2'..=b'9', ..] => {
            part.iter().map(|group| group.len()).eq([3, 3, 4])
                && !part.iter().all(|n| n.ends_with('0') && !n.starts_with('0'))
        }
        _ => false,
    };
    let mut parts = (1..=MAX_DIGITS).flat_map(|size| groups.windows(size));
    parts.any(|part| (9..=MAX_DIGITS + 2).contains(&digits(part)) && has_format(part) && !is_a_series(part))
}

fn is_grouped_like_phone_number(groups: &[&str]) -> bool {
    let spelled_out = groups.iter().all(|group| group.len() == 1) && (9..=MAX_DIGITS).contains(&groups.len());
    if spelled_out {
        return !groups.is_sorted();
    }
    let round = match groups {
        [only] => only.ends_with("0000"),
        _ => are_round(groups),
    };
    let is_year = |group: &&str| group.len() == 4 && (group.starts_with("19") || group.starts_with("20"));
    let dated = groups.len() == 2 && groups.iter().any(is_year);
    // Short numbers that begin with 1 are services, not people.
    let low = digits(groups) < 10 && groups[0].starts_with(['0', '1']);
    let lengths = lengths(groups);
    // These groupings are as often a range or a short list.
    let counted = match lengths[..] {
        [3, 4] => groups[1].ends_with("99"),
        [4, 4] => groups.is_sorted(),
        [3, 3, 3] => groups[0] < "500",
        _ => false,
    };
    GROUPINGS.contains(&lengths.as_slice()) && !(round || dated || low || counted || is_a_series(groups))
}

/// Rising numbers of one width that are close or round, such as 01 02 03, 201 202 215 or 0900 1030 1200.
fn is_a_series(groups: &[&str]) -> bool {
    let alike = groups.len() > 1 && groups.iter().all(|group| group.len() == groups[0].len()) && groups.is_sorted();
    let step = if groups[0].len() <= 2 { 7 } else { 50 };
    let values: Vec<u64> = groups.iter().filter_map(|group| group.parse().ok()).collect();
    alike && (values.windows(2).all(|pair| pair[1] - pair[0] <= step) || are_round(groups))
}

fn are_round(groups: &[&str]) -> bool {
    groups.iter().all(|group| if group.len() < 5 { group.ends_with(['0', '5']) } else { group.ends_with("00") })
}
