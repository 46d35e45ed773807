//! Normalizes text, so that two requests with the same wording compare equal.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::CharCache;

/// Punctuation that may surround an ordinary word without changing it. Quotation marks may not,
/// since they make it a literal.
const OPENING: [char; 5] = ['(', '[', '{', '¿', '¡'];
const CLOSING: [char; 12] = [')', ']', '}', '.', ',', ';', ':', '!', '?', '…', '。', '、'];

static IS_PART_OF_WORD: CharCache<bool> =
    CharCache::new(|c| c.is_alphabetic() || is_combining_mark(c) || matches!(c, '\'' | '’'));

/// The words of a text in order, with spacing normalized, and case and punctuation dropped from ordinary words.
///
/// Anything else, such as an address, a path, an id or a number, is kept exactly.
pub fn normalize_words(text: &str) -> String {
    let text: Cow<str> = if text.is_ascii() { text.into() } else { text.nfc().collect() };
    let mut words = String::with_capacity(text.len());
    for token in text.split_whitespace() {
        let word = token.trim_start_matches(OPENING).trim_end_matches(CLOSING);
        let follows_number = words.strip_suffix(' ').is_some_and(|words| words.ends_with(char::is_numeric));
        // A short word after a number may be its unit, and 5 Mb is not 5 MB.
        if is_ordinary(word) && !(follows_number && word.chars().count() <= 3) {
            words.extend(word.to_lowercase().chars().map(|c| if c == '’' { '\'' } else { c }));
            words.push(' ');
        } else if token != "--" && !token.chars().all(|c| matches!(c, ',' | ';' | '!' | '?' | '–' | '—')) {
            words.extend([without_sentence_mark(token), " "]);
        }
    }
    words.pop();
    words
}

/// Whether a word is only letters, in lower case, in capitals or capitalised. Any other mix is a name in code,
/// or an id.
fn is_ordinary(word: &str) -> bool {
    let rest = word.chars().skip(1);
    word.starts_with(char::is_alphabetic)
        && word.chars().all(|c| *IS_PART_OF_WORD.get(c))
        && (!rest.clone().any(char::is_uppercase) || !word.chars().any(char::is_lowercase))
}

/// Drops the one mark that ends a clause after an address or a number. The dots of `../..` stay.
fn without_sentence_mark(token: &str) -> &str {
    token.strip_suffix(['.', ',', ';', '?']).filter(|rest| rest.ends_with(char::is_alphanumeric)).unwrap_or(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_punctuation_and_spacing_are_set_aside_in_ordinary_words() {
        for (one, other) in [
            ("  What’s the  PLAN, for Q3 -- (today)?!", "what's the plan for Q3 today"),
            ("Write to ann@example.com.", "write to ann@example.com"),
            ("Cafe\u{301} menu", "café menu"),
        ] {
            assert_eq!(normalize_words(one), normalize_words(other));
        }
    }

    #[test]
    fn addresses_paths_ids_and_numbers_match_exactly() {
        for (one, other) in [
            ("ann.lee@example.com", "ann_lee@example.com"),
            ("/srv/app/data-old", "/srv/app-data/old"),
            ("/srv/Data", "/srv/data"),
            ("remove ../..", "remove ../."),
            ("remove .env", "remove env"),
            ("10⁶", "106"),
            ("order B-1", "order B 1"),
            ("key aBcD", "key AbCd"),
            ("`Admin`", "`admin`"),
            ("\"Hunter\"", "\"hunter\""),
            ("5 MB", "5 Mb"),
            ("(5)", "5"),
            ("5!", "5"),
            ("add -5", "add 5"),
            ("5 - 3", "5 3"),
            ("1.5 kg", "1 5 kg"),
            ("C++", "C"),
            ("a != b", "a = b"),
            ("$5", "€5"),
            ("we'll go", "well go"),
            ("re-sign", "resign"),
            ("काम", "कम"),
        ] {
            assert_ne!(normalize_words(one), normalize_words(other));
        }
    }
}
