//! Users' text: its limits, cutting it, comparing it, and decoding the files that hold it.

pub mod text_file;
mod wording;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use wardroom_schema::{Refusal, Text};
pub use wording::plain_words;

/// The size limit for a brief, an answer or a steering line.
pub const LONGEST_MESSAGE: usize = 64 * 1024;
pub const LONGEST_RESULT: usize = 256 * 1024;
/// The size limit for a reason, a choice or an error.
pub const LONGEST_NOTE: usize = 4 * 1024;
pub const LARGEST_STATE: usize = 1024 * 1024;
const LONGEST_NAME: usize = 80;

pub fn check_size(what: &'static str, text: &str, limit: usize) -> Result<(), Refusal> {
    if text.len() > limit { Err(Refusal::TooLarge { what, limit }) } else { Ok(()) }
}

/// Refuses a value that could not be stored inside an event or an answer and then read back.
pub fn check_json(what: &'static str, value: &Value, limit: usize) -> Result<(), Refusal> {
    // serde_json reads 128 levels, and takes an object that opens with its private key for something else.
    const DEEPEST: usize = 64;
    const RESERVED: &str = "$serde_json::private";
    fn readable(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room > 0 && items.iter().all(|item| readable(item, room - 1)),
            Value::Object(fields) => {
                room > 0 && fields.iter().all(|(key, item)| !key.starts_with(RESERVED) && readable(item, room - 1))
            }
            _ => true,
        }
    }
    if !readable(value, DEEPEST) {
        return Err(Refusal::invalid(format!(
            "{what} may nest {DEEPEST} levels deep, and have no key that begins {RESERVED}"
        )));
    }
    check_size(what, &value.to_string(), limit)
}

pub fn check_message(text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::invalid("the message is empty; say what you want"));
    }
    check_size("a message", text, LONGEST_MESSAGE)
}

/// A name as it is stored and compared: trimmed, composed, on one line and not empty.
pub fn clean_name(name: &str) -> Result<String, Refusal> {
    let name: String = name.trim().nfc().collect();
    if name.is_empty() || name.chars().count() > LONGEST_NAME || name.chars().any(char::is_control) {
        return Err(Refusal::invalid(format!("a name is 1 to {LONGEST_NAME} characters on one line")));
    }
    Ok(name)
}

/// Truncates text to `limit` bytes, including a marker that says so. An engine's output is truncated, never refused.
pub fn cut(text: &Text, limit: usize) -> Text {
    if text.len() <= limit {
        return text.clone();
    }
    let mark = format!("\n… (cut here: the text was {} bytes, and the limit is {limit})", text.len());
    format!("{}{mark}", &text[..text.floor_char_boundary(limit - mark.len())]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_text_fits_its_limit_and_says_so() {
        let cut = cut(&"é".repeat(200).into(), 101);
        assert!(cut.len() <= 101 && cut.starts_with('é') && cut.contains("cut here"), "{cut}");
    }
}
