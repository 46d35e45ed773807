//! The Steward's checks on a line: contact details, a pack's forbidden words, and a repeated private answer.

mod contact;
mod phone;
mod repeats;
mod screening;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub use contact::find_contact;
use regex::Regex;
pub use repeats::RepeatFinder;
pub use screening::leaks_private_text;
use unicode_normalization::{UnicodeNormalization, char::decompose_compatible};
use wardroom_core::text::CharCache;
use wardroom_goal::text::pattern;

/// Invisible characters, accents, and the frame around an emoji digit.
static IGNORED_CHARS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Mn}\p{Me}]"));
/// Spelled out, a run of these would be up to 18 times as long, and they hold no digit or address.
const PHRASE_LIGATURES: [char; 2] = ['ﷺ', 'ﷻ'];
static DIGIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d$"));
static ASCII_DIGITS: CharCache<Option<char>> = CharCache::new(ascii_digit);

/// The text in one width and case, with ASCII digits, dashes and spaces, and without `IGNORED_CHARS`.
fn normalise(text: &str) -> String {
    if text.is_ascii() {
        return text.replace(char::is_whitespace, " ").to_ascii_lowercase();
    }
    let mut wide = String::with_capacity(text.len());
    for c in text.chars() {
        if PHRASE_LIGATURES.contains(&c) { wide.push(c) } else { decompose_compatible(c, |part| wide.push(part)) }
    }
    let simple = |c: char| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '。' => '.',
        _ if c.is_whitespace() => ' ',
        _ => ASCII_DIGITS.get(c).unwrap_or(c),
    };
    // Going through capitals makes ß and ss the same, and both sigmas.
    IGNORED_CHARS
        .replace_all(&wide, "")
        .nfc()
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .map(simple)
        .collect()
}

/// Unicode keeps every script's digits in runs of ten, from zero.
fn ascii_digit(c: char) -> Option<char> {
    let is_digit = |code: &u32| char::from_u32(*code).is_some_and(|c| DIGIT.is_match(c.encode_utf8(&mut [0; 4])));
    let before = (0..=u32::from(c)).rev().take_while(is_digit).count().checked_sub(1)?;
    char::from_digit(before as u32 % 10, 10)
}
