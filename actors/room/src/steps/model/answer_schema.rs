//! Builders for the JSON Schemas of answers. A provider may enforce the schema; the room checks the answer either way.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// Every field is required, which is what the strictest servers demand.
pub fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let required: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
    let properties: Map<_, _> = fields.iter().map(|(name, schema)| ((*name).into(), schema.clone())).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn list(item: Value, min_items: usize, max_items: usize) -> Value {
    json!({"type": "array", "items": item, "minItems": min_items, "maxItems": max_items})
}

pub fn text(max_chars: usize) -> Value {
    json!({"type": "string", "maxLength": max_chars})
}

pub fn number() -> Value {
    json!({"type": "number"})
}

pub fn local_time() -> Value {
    json!({"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}$"})
}

pub fn one_of(values: impl IntoIterator<Item: Serialize>) -> Value {
    json!({"enum": values.into_iter().map(|value| json!(value)).collect::<Value>()})
}

pub fn one_or_null(values: impl IntoIterator<Item: Serialize>) -> Value {
    one_of(values.into_iter().map(Some).chain([None]))
}

/// A list of any of `values`. An empty `enum` is invalid, so with no values this is the schema of an empty list.
pub fn some_of(values: &[impl Serialize]) -> Value {
    list(if values.is_empty() { text(0) } else { one_of(values) }, 0, values.len())
}
