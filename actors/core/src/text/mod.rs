//! Users' text: its limits, cutting it, comparing it, and decoding the files that hold it.

mod char_cache;
mod normalize;
pub mod text_file;

pub use char_cache::CharCache;
pub use normalize::normalize_words;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use wardroom_schema::{Refusal, Text};

/// The size limit for a brief, an answer or a steering line.
pub const MAX_MESSAGE_BYTES: usize = 64 * 1024;
pub const MAX_RESULT_BYTES: usize = 256 * 1024;
/// The size limit for a reason, a choice or an error.
pub const MAX_NOTE_BYTES: usize = 4 * 1024;
pub const MAX_WORKER_STATE_BYTES: usize = 1024 * 1024;
/// The size limit for the input, the output or the error of a worker's step.
pub const MAX_STEP_CONTENT_BYTES: usize = 1024 * 1024;
const MAX_NAME_CHARS: usize = 80;

pub fn check_size(what: &'static str, text: &str, limit: usize) -> Result<(), Refusal> {
    if text.len() > limit { Err(Refusal::TooLarge { what, limit }) } else { Ok(()) }
}

/// Refuses a value that could not be stored inside an event or an answer and then read back.
pub fn check_json(what: &'static str, value: &Value, limit: usize) -> Result<(), Refusal> {
    // serde_json reads 128 levels, and takes an object that opens with its private key for something else.
    const MAX_JSON_DEPTH: usize = 64;
    const RESERVED: &str = "$serde_json::private";
    fn readable(value: &Value, depth_left: usize) -> bool {
        match value {
            Value::Array(items) => depth_left > 0 && items.iter().all(|item| readable(item, depth_left - 1)),
            Value::Object(fields) => {
                depth_left > 0
                    && fields.iter().all(|(key, item)| !key.starts_with(RESERVED) && readable(item, depth_left - 1))
            }
            _ => true,
        }
    }
    if !readable(value, MAX_JSON_DEPTH) {
        return Err(Refusal::invalid(format!(
            "{what} may nest {MAX_JSON_DEPTH} levels deep, and have no key that begins {RESERVED}"
        )));
    }
    check_size(what, &value.to_string(), limit)
}

pub fn check_message(text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::invalid("the message is empty; say what you want in its text"));
    }
    check_size("a message", text, MAX_MESSAGE_BYTES)
}

/// A name as it is stored and compared: trimmed, composed, on one line and not empty.
pub fn clean_name(name: &str) -> Result<String, Refusal> {
    // Composing joins at most four characters into one, so a name that is cut here is still too long.
    let name: String = name.trim().chars().take(4 * MAX_NAME_CHARS + 1).nfc().collect();
    if name.is_empty() || name.chars().count() > MAX_NAME_CHARS || name.chars().any(char::is_control) {
        return Err(Refusal::invalid(format!("a name is 1 to {MAX_NAME_CHARS} characters on one line")));
    }
    Ok(name)
}

/// Truncates text to `limit` bytes, including a marker that says so. An engine's output is truncated, never refused.
pub fn truncate(text: &Text, limit: usize) -> Text {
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
        let cut = truncate(&"é".repeat(200).into(), 101);
        assert!(cut.len() <= 101 && cut.starts_with('é') && cut.contains("cut here"), "{cut}");
    }
}
