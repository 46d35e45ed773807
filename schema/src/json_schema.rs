//! Corrects the JSON Schemas that are derived from these types.

use std::collections::BTreeMap;

use serde_json::Value;

const ADDITIONAL_PROPERTIES: &str = "additionalProperties";

/// A type that refuses unknown fields gains others when an event holds it: a tag, a number, a time. The `allOf` that
/// joins them would match nothing, so this gives it a copy of that type which allows additional properties.
pub fn open_all_of_parts(named: &mut BTreeMap<String, Value>) {
    let mut opened = named.clone();
    opened.retain(|_, schema| {
        schema.as_object_mut().and_then(|schema| schema.remove(ADDITIONAL_PROPERTIES)) == Some(false.into())
    });
    for schema in named.values_mut() {
        replace_parts(schema, &opened);
    }
}

fn replace_parts(schema: &mut Value, opened: &BTreeMap<String, Value>) {
    for part in schema.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(open) = part["$ref"].as_str().and_then(|target| opened.get(target.rsplit('/').next()?)) {
            *part = open.clone();
        }
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(|field| replace_parts(field, opened)),
        Value::Array(entries) => entries.iter_mut().for_each(|entry| replace_parts(entry, opened)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_closed_type_is_open_only_as_a_part() {
        let [closed, open] = [json!({"required": ["a"], ADDITIONAL_PROPERTIES: false}), json!({"required": ["a"]})];
        let event = |part| json!({"oneOf": [{"allOf": [part, {"$ref": "#/$defs/Tag"}]}, {"$ref": "#/$defs/Work"}]});
        let named = |event| {
            BTreeMap::from([("Event".into(), event), ("Tag".into(), json!({})), ("Work".into(), closed.clone())])
        };
        let mut schemas = named(event(json!({"$ref": "#/$defs/Work"})));
        open_all_of_parts(&mut schemas);
        assert_eq!(schemas, named(event(open)));
    }
}
