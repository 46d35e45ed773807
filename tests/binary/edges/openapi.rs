//! `/openapi.json` is whole.

use serde_json::Value;

use crate::support::{TestServer, text};

fn references(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            fields.get("$ref").map(text).into_iter().chain(fields.values().flat_map(references)).collect()
        }
        Value::Array(entries) => entries.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_reference_resolves() {
    let document = TestServer::start("").get("", "/openapi.json").ok();
    let references = references(&document);
    assert!(references.contains(&"#/components/schemas/Record".into()));
    for reference in references {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
}
