//! Keeping keys out of what an agent, a provider or a tool sends back.

use std::cmp::Reverse;

use serde_json::Value;
use wardroom_core::text::{LONGEST_NOTE, cut};

/// A shorter value is a switch such as `1` or `false`, and redacting it would garble everything.
const SHORTEST_SECRET: usize = 6;
const BLANK: &[u8] = b"***";

/// Replaces secrets with `***`. They are sorted longest first, since one may contain another.
#[derive(Default)]
pub struct Secrets(Vec<Vec<u8>>);

impl Secrets {
    pub fn and(mut self, secret: &[u8]) -> Self {
        let secret = secret.trim_ascii();
        if secret.len() >= SHORTEST_SECRET {
            self.0.push(secret.into());
            self.0.sort_by_key(|secret| Reverse(secret.len()));
        }
        self
    }

    pub fn longest(&self) -> usize {
        self.0.first().map_or(0, Vec::len)
    }

    pub fn blank(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.blank_bytes(text.into())).into()
    }

    pub fn blank_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.blank(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.blank_json(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, item)| (self.blank(&key), self.blank_json(item))).collect()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => value,
        }
    }

    /// Prepares an error or a title for storage. Truncation comes last, so that no part of a key is left at the cut.
    pub fn quote(&self, text: &str) -> String {
        cut(&self.blank(text).into(), LONGEST_NOTE).to_string()
    }

    pub fn blank_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(bytes, |bytes, secret| {
            let mut blanked = Vec::with_capacity(bytes.len());
            let mut rest = bytes.as_slice();
            while let Some(at) = rest.windows(secret.len()).position(|window| window == secret) {
                blanked.extend([&rest[..at], BLANK].concat());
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
        let secrets = Secrets::default().and(b"sk-abc").and(b"sk-abc-def\n").and(b"1");
        assert_eq!(secrets.blank("1: sk-abc-def, sk-abc."), "1: ***, ***.");
    }
}
