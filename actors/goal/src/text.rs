//! Cutting and tidying words.

use regex::Regex;

/// Truncates `text` to at most `max_chars` characters, between words where possible.
pub fn clip(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        return text.into();
    }
    let head: String = text.chars().take(max_chars - 1).collect();
    let whole = head.rfind(' ').filter(|&at| at > head.len() / 2).map_or(&*head, |at| &head[..at]);
    format!("{}…", whole.trim_end_matches([' ', ',', ';', ':']))
}

pub fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    // "iPad" and "v2.1" are spelled as they are.
    if chars.clone().nth(1).is_some_and(|c| c.is_uppercase() || c.is_ascii_digit()) {
        return text.into();
    }
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// The words of `text`, separated by single spaces.
pub fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// Compiles a regex that is written in the code. Panics if it is invalid.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a pattern")
}
