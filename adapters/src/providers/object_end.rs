//! Tells when the pieces of a call's arguments have made a whole JSON object, reading each piece once.

use serde_json::{Map, Value};
use wardroom_schema::lossy_json;

/// Follows one text as it grows.
#[derive(Default)]
pub(super) struct ObjectEndFinder {
    bytes_read: usize,
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    has_closed: bool,
}

impl ObjectEndFinder {
    /// Whether `text`, which begins with the text of the previous call, is a whole object.
    pub fn is_whole(&mut self, text: &str) -> bool {
        while !self.has_closed {
            let Some(&byte) = text.as_bytes().get(self.bytes_read) else { return false };
            self.read(byte);
        }
        text.trim_end().len() == self.bytes_read && lossy_json::from_str::<Map<String, Value>>(text).is_ok()
    }

    fn read(&mut self, byte: u8) {
        self.bytes_read += 1;
        match byte {
            _ if self.after_backslash => self.after_backslash = false,
            b'\\' => self.after_backslash = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' => self.depth += 1,
            b'}' if self.depth > 1 => self.depth -= 1,
            b'}' => self.has_closed = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_whole_at_its_own_end_however_many_braces_it_holds() {
        let mut finder = ObjectEndFinder::default();
        let mut text = String::from(r#"{"a": {}, "code": "\"\\"#);
        for _ in 0..200_000 {
            text.push_str("{}");
            assert!(!finder.is_whole(&text));
        }
        text.push_str("\"} ");
        assert!(finder.is_whole(&text));
        assert!(!finder.is_whole(&(text + "{}")));
        assert!(ObjectEndFinder::default().is_whole(r#"{"half": "\ud83c"}"#));
        assert!(!ObjectEndFinder::default().is_whole("{no JSON}"));
    }
}
