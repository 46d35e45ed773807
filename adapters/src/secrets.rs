//! Keeping keys out of what an agent, a provider or a tool sends back.

use std::cmp::Reverse;

use serde_json::Value;
use wardroom_core::text::{MAX_NOTE_BYTES, truncate};

/// A shorter value is a switch such as `1` or `false`, and redacting it would garble everything.
const MIN_SECRET_BYTES: usize = 6;
const REDACTED: &[u8] = b"***";

/// Replaces secrets with `***`. They are sorted longest first, since one may contain another.
#[derive(Default)]
pub struct Redactor(Vec<Vec<u8>>);

impl Redactor {
    pub fn with_secret(mut self, secret: &[u8]) -> Self {
        let secret = secret.trim_ascii();
        if secret.len() >= MIN_SECRET_BYTES {
            self.0.push(secret.into());
            self.0.sort_by_key(|secret| Reverse(secret.len()));
        }
        self
    }

    pub fn max_secret_len(&self) -> usize {
        self.0.first().map_or(0, Vec::len)
    }

    pub fn redact(&self, text: &str) -> String {
        if self.0.iter().all(|secret| memchr::memmem::find(text.as_bytes(), secret).is_none()) {
            return text.into();
        }
        String::from_utf8_lossy(&self.redact_bytes(text.into())).into()
    }

    /// Takes from a growing `text`, redacted, all that no later words could make part of a secret.
    pub fn take_redacted(&self, text: &mut String) -> String {
        let bytes = text.as_bytes();
        // Where a secret begins that goes on past `cut`, or may yet.
        let crossing = |cut: usize| {
            let crosses = |&at: &usize| {
                let mut secrets = self.0.iter().filter(|secret| at + secret.len() > cut);
                secrets.any(|secret| secret.iter().zip(&bytes[at..]).all(|(expected, found)| expected == found))
            };
            (cut.saturating_sub(self.max_secret_len())..cut).find(crosses)
        };
        let cut = std::iter::successors(Some(bytes.len()), |&cut| crossing(cut)).last().unwrap_or_default();
        self.redact(text.drain(..text.floor_char_boundary(cut)).as_str())
    }

    pub fn redact_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.redact(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redact_json(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, item)| (self.redact(&key), self.redact_json(item))).collect()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => value,
        }
    }

    /// Prepares an error or a title for storage. Truncation comes last, so that no part of a key is left at the cut.
    pub fn redact_and_truncate(&self, text: &str) -> String {
        truncate(&self.redact(text).into(), MAX_NOTE_BYTES).to_string()
    }

    pub fn redact_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(bytes, |bytes, secret| {
            let mut blanked = Vec::with_capacity(bytes.len());
            let mut rest = bytes.as_slice();
            while let Some(at) = memchr::memmem::find(rest, secret) {
                blanked.extend([&rest[..at], REDACTED].concat());
                rest = &rest[at + secret.len()..];
            }
            blanked.extend(rest);
            blanked
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_in_pieces_is_redacted_as_the_whole_is() {
        let secrets = Redactor::default().with_secret(b"sk-abc").with_secret(b"sk-abc-def").with_secret(b"xyz-xy");
        let text = "é sk-abc-def sk-abc-de sk-ab xyz-xy xyz-xyz-xy.";
        for size in 1..text.len() {
            let (mut held, mut shown) = (String::new(), String::new());
            for piece in text.chars().collect::<Vec<_>>().chunks(size) {
                held.extend(piece);
                shown += &secrets.take_redacted(&mut held);
            }
            assert_eq!(shown, secrets.redact(text), "in pieces of {size}");
        }
    }

    #[test]
    fn a_secret_inside_another_leaves_nothing_of_either() {
        let secrets = Redactor::default().with_secret(b"sk-abc").with_secret(b"sk-abc-def\n").with_secret(b"1");
        assert_eq!(secrets.redact("1: sk-abc-def, sk-abc."), "1: ***, ***.");
    }
}
