//! Assertions on answers, and on what a server has stored.

use serde_json::{Value, json};
use wardroom_runtime::verify::verify;
use wardroom_store::Store;

use super::{HttpReply, TestServer, text};

fn covers(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            expected.iter().all(|(key, expected)| found.get(key).is_some_and(|found| covers(found, expected)))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(found, expected)| covers(found, expected))
        }
        _ => found == expected,
    }
}

/// Objects may have more fields than are expected, at any depth. An expected null must be present.
#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    assert!(covers(found, &expected), "expected {expected}\nfound {found:#}");
}

#[track_caller]
pub fn assert_says(found: &str, words: &str) {
    assert!(found.contains(words), "expected {words:?} in {found:?}");
}

/// One field of each entry of a list.
#[track_caller]
pub fn column(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|entry| text(&entry[field])).collect()
}

impl HttpReply {
    /// Gives the problem's detail.
    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> String {
        assert_eq!(self.0, status, "{}", self.1);
        assert_has(&self.1, json!({"status": status, "code": code}));
        text(&self.1["detail"])
    }
}

impl TestServer {
    /// Every chain, index row and invariant holds.
    #[track_caller]
    pub fn assert_sound(&self) {
        let report = verify(&Store::open(&self.data()).unwrap()).unwrap();
        assert!(report.events > 0 && report.problems.is_empty(), "{report:#?}");
    }
}
