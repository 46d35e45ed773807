//! Decoding the files that a person saved: configurations, packs, plans, scenarios and exports.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum TextFileError {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("is not UTF-8 text, from line {line} on; save it in that encoding")]
    NotText { line: usize },
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. The result has no such mark, and its lines end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, TextFileError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // None of our formats has a NUL, and UTF-16 without its mark is full of them.
    match text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(TextFileError::NotText { line: line_at(&text, at) }),
        None => Ok(text),
    }
}

/// The number of the line that holds the byte `at`.
pub fn line_at(text: &str, at: usize) -> usize {
    text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1
}

/// Adds a likely cause to a parse error at byte `at`: something that a word processor, a chat or a web page left on
/// that line.
pub fn explain_parse_error(complaint: &str, text: &str, at: usize) -> String {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    let (before, after) = (before.rsplit('\n').next().unwrap_or(before), after.split('\n').next().unwrap_or(after));
    // Check the nearest characters first: one further away may be inside a string, where it is valid.
    let cause = after.chars().chain(before.chars().rev()).find_map(|c| match c {
        '“' | '”' | '„' | '‘' | '’' => {
            Some(format!("the curly quote {c}, where syntax needs a straight one"))
        }
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => Some(format!("the invisible U+{:04X}", u32::from(c))),
        _ if c.is_whitespace() && !c.is_ascii() => {
            Some(format!("U+{:04X}, which only looks like a space", u32::from(c)))
        }
        _ => None,
    });
    let fenced =
        [before, after].concat().starts_with("```").then(|| "a Markdown fence, which is no part of the file".into());
    fenced.or(cause).map_or_else(|| complaint.into(), |cause| format!("{complaint} (this line has {cause})"))
}
