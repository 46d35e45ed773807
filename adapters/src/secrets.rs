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
    fn a_secret_inside_another_leaves_nothing_of_either() {
        let secrets = Redactor::default().with_secret(b"sk-abc").with_secret(b"sk-abc-def\n").with_secret(b"1");
        assert_eq!(secrets.redact("1: sk-abc-def, sk-abc."), "1: ***, ***.");
    }
}
