//! Checking, counting and comparing the words that a room holds.

use serde_json::Value;
use wardroom_schema::Refusal;

/// The maximum length of a person's line in a chat room.
pub const MAX_CHAT_LINE_CHARS: usize = 8000;

/// A number with its noun: "1 need", "2 needs".
pub fn pluralise(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Checks the length of a person's text, and refuses control characters, which could steer a terminal. A refusal never
/// quotes the text.
pub fn check_text(what: &str, text: &str, longest: usize) -> Result<(), Refusal> {
    if text.trim().is_empty() || text.chars().count() > longest {
        return Err(Refusal::invalid(format!("{what} is 1 to {longest} characters, and not blank")));
    }
    if text.chars().any(|c| c.is_control() && !matches!(c, '\n' | '\r' | '\t')) {
        return Err(Refusal::invalid(format!("{what} holds no control characters but tabs and line ends")));
    }
    Ok(())
}

pub fn eq_ignore_case(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// The strings of a result that are prose. URLs, ids and times are left out, since their runs of digits could be
/// mistaken for contact details.
pub fn prose_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(prose_strings).collect(),
        Value::Object(fields) => {
            let worded = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "url" | "ref" | "start" | "end"));
            worded.flat_map(|(_, field)| prose_strings(field)).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
