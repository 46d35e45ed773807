//! Reads JSON from outside, in which ill-formed Unicode becomes U+FFFD.
//!
//! A program that cuts a text within a character sends half a surrogate pair, as in `"Order placed \ud83c"`, or the first
//! bytes of a UTF-8 sequence. serde_json would refuse the whole document for that. Check a signature on the original bytes.

use std::{borrow::Cow, iter, ops::Range};

use serde::de::DeserializeOwned;

/// An escape as long as the one that it replaces, so that a parser's error still names the right column.
const REPLACEMENT: &str = r"\ufffd";
const ESCAPE_BYTES: usize = REPLACEMENT.len();

pub fn from_str<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(&repair(json))
}

pub fn from_slice<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_str(&repair_bytes(json))
}

/// Replaces each escaped surrogate that lacks its other half. It copies nothing if there is none.
pub fn repair(json: &str) -> Cow<'_, str> {
    let mut repaired = Cow::Borrowed(json);
    for lone in lone_surrogates(json) {
        repaired.to_mut().replace_range(lone.place, REPLACEMENT);
    }
    repaired
}

/// Like [`repair`], and also replaces bytes that are not UTF-8.
pub fn repair_bytes(json: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(json) {
        Ok(json) => repair(json),
        Err(_) => repair(&String::from_utf8_lossy(json)).into_owned().into(),
    }
}

/// Whether a string in this frame of a stream ends in the first half of a pair. If so, wait for the next frame and call
/// [`join_pair`] before parsing this one.
pub fn ends_mid_pair(frame: &str) -> bool {
    lone_surrogates(frame).any(|lone| lone.is_open_end(frame))
}

/// Moves the second half of a pair from the start of a string in `next` to where `frame` left off. A frame may hold the same
/// text under two names, so each copy is joined. Nothing changes unless both halves are there.
pub fn join_pair(frame: &mut String, next: &mut String) {
    let ends: Vec<_> = lone_surrogates(frame).filter(|lone| lone.is_open_end(frame)).collect();
    let starts: Vec<_> = lone_surrogates(next).filter(|lone| lone.is_open_start(next)).collect();
    let (Some(_), Some(start)) = (ends.first(), starts.first()) else { return };
    for end in ends.iter().rev() {
        frame.insert_str(end.place.end, &next[start.place.clone()]);
    }
    for start in starts.into_iter().rev() {
        next.replace_range(start.place, "");
    }
}

/// The escape of a surrogate that is not part of a pair.
struct LoneSurrogate {
    place: Range<usize>,
    is_first_half: bool,
}

impl LoneSurrogate {
    fn is_open_end(&self, json: &str) -> bool {
        self.is_first_half && json[self.place.end..].starts_with('"')
    }

    fn is_open_start(&self, json: &str) -> bool {
        let before = &json[..self.place.start];
        !self.is_first_half && before.ends_with('"') && !before.ends_with(r#"\""#)
    }
}

fn lone_surrogates(json: &str) -> impl Iterator<Item = LoneSurrogate> {
    // Most documents have no such escape, and one search is faster than a stop at each backslash.
    let mut next = if json.contains(r"\u") { 0 } else { json.len() };
    iter::from_fn(move || {
        loop {
            let at = next + json[next..].find('\\')?;
            match (code_unit(json, at), code_unit(json, at + ESCAPE_BYTES)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => next = at + 2 * ESCAPE_BYTES,
                (Some(unit @ 0xD800..=0xDFFF), _) => {
                    next = at + ESCAPE_BYTES;
                    return Some(LoneSurrogate { place: at..next, is_first_half: unit < 0xDC00 });
                }
                // The escaped character is passed over, since it may be a backslash.
                _ => next = json.ceil_char_boundary(json.len().min(at + 2)),
            }
        }
    })
}

/// The UTF-16 code unit that is escaped at this offset, if one is.
fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        for (json, text) in [
            (&br#""Order placed \ud83c""#[..], "Order placed \u{FFFD}"),
            (br#""\uDD80\uD83E\uDD80""#, "\u{FFFD}🦀"),
            (br#""\ud83e\ud83e\udd80\ud83e\n""#, "\u{FFFD}🦀\u{FFFD}\n"),
            (br#""\\ud83e\u00e9\\\ud83e""#, "\\ud83eé\\\u{FFFD}"),
            (b"\"cut \xF0\x9F\\ud83e\"", "cut \u{FFFD}\u{FFFD}"),
        ] {
            assert_eq!(from_slice::<String>(json).unwrap(), text);
        }
    }

    #[test]
    fn what_needs_no_repair_is_not_copied() {
        for json in [r#""é \ud83e\udd80""#, r#""\u12"#, r#""\u \é"#, r#""\u \"#, ""] {
            assert!(matches!(repair_bytes(json.as_bytes()), Cow::Borrowed(same) if same == json));
        }
    }

    #[test]
    fn a_pair_that_is_split_over_two_frames_is_joined() {
        for (frame, next, texts) in [
            (r#"["Done \ud83c"]"#, r#"["\udf89!"]"#, ["Done 🎉", "!"]),
            (r#"["a\ud83c", "b\ud83c"]"#, r#"["\udf89c", "\udf89d"]"#, ["a🎉b🎉", "cd"]),
            (r#"["Done \ud83c"]"#, r#"["!"]"#, ["Done \u{FFFD}", "!"]),
            (r#"["\ud83c"]"#, r#"["\"\udf89"]"#, ["\u{FFFD}", "\"\u{FFFD}"]),
        ] {
            assert!(ends_mid_pair(frame));
            let (mut frame, mut next) = (frame.to_owned(), next.to_owned());
            join_pair(&mut frame, &mut next);
            assert_eq!([frame, next].map(|json| from_str::<Vec<String>>(&json).unwrap().concat()), texts);
        }
        assert!(!ends_mid_pair(r#"["\ud83c!", "\ud83c\udf89", "\udf89"]"#));
    }
}
