use serde_json::{Value, json};

use super::OutputSchema;

fn refusal(schema: Value) -> String {
    OutputSchema::compile(&schema).err().expect("the schema is refused").to_string()
}

fn fit(schema: Value, reply: &str) -> Result<String, String> {
    OutputSchema::compile(&schema).unwrap().fit(reply).map(|result| result.to_string())
}

#[test]
fn a_result_is_the_bare_json_with_all_its_digits() {
    let json = r#"{"n":123456789012345678901,"s":"```"}"#;
    for reply in [format!(" {json}\n"), format!("```json\n{json}\n```"), format!("Here:\n```\n{json}\n```\nDone.")] {
        assert_eq!(fit(json!({"type": "object"}), &reply).as_deref(), Ok(json));
    }
}

#[test]
fn each_fault_is_named_with_its_place() {
    let schema = json!({"properties": {"n": {"maximum": 3}, "id": {"pattern": "^\\w{2,64}$"}}, "required": ["s"]});
    let why = fit(schema.clone(), r#"{"n": 4, "id": "!"}"#).unwrap_err();
    assert!(why.contains("\"/n\"") && why.contains("\"/id\"") && why.contains("missing"), "{why}");
    assert!(fit(schema, r#"{"n": 1e999, "s": 1}"#).unwrap_err().contains("out of range"));
}

#[test]
fn a_schema_that_reaches_outside_itself_or_cannot_be_bounded_is_refused() {
    let doubling = (0..40).map(|n| {
        let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
        (n.to_string(), json!({"allOf": [next, next]}))
    });
    let doubling = Value::from_iter(doubling.chain([("40".into(), json!({}))]));
    for (schema, why) in [
        (json!({"$ref": "other.json"}), "must point into the schema"),
        (json!({"$schema": "urn:example:draft"}), "urn:example:draft"),
        (json!({"$ref": "#"}), "circle"),
        (json!({"$ref": "#/$defs/0", "$defs": doubling}), "multiply"),
        (json!({"items": {"$dynamicRef": "#a"}}), "$dynamicRef"),
        (json!({"pattern": "(a{1000}){100}"}), "too large"),
        (json!({"type": "text"}), "/type"),
    ] {
        let refusal = refusal(schema);
        assert!(refusal.contains(why), "{refusal}");
    }
}

#[test]
fn a_recursive_schema_works_until_a_result_would_multiply_its_cost() {
    let tree = json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "array", "items": {"$ref": "#"}});
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(fit(tree.clone(), &nested(40)).is_ok() && fit(tree, "[[1]]").is_err());
    let doubling = json!({"items": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}});
    assert!(fit(doubling, &nested(30)).unwrap_err().contains("too large or too deep"));
}

#[test]
fn a_long_list_of_ordinary_records_is_affordable() {
    let record = json!({"properties": {"id": {"type": "integer"}, "tag": {"enum": ["a", "b"]}}, "required": ["id"]});
    let list = Value::from_iter((0..10_000).map(|id| json!({"id": id, "tag": "a"})));
    assert!(fit(json!({"items": record}), &list.to_string()).is_ok());
}
