//! The keywords of one schema that hold no other schema, and those that providers insist on.

use serde_json::{Map, Value, json};

pub type Schema = Map<String, Value>;

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Copies each such keyword whose value is valid in draft 2020-12, against which Anthropic checks. Older forms are converted.
pub fn plain_keywords(original: &Value) -> Schema {
    let mut schema = Schema::new();
    for (keyword, value) in original.as_object().into_iter().flatten() {
        let is_valid = match keyword.as_str() {
            "description" | "title" | "format" => value.is_string(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            "multipleOf" => value.as_f64().is_some_and(|factor| factor > 0.0),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => value.is_u64(),
            "uniqueItems" | "deprecated" => value.is_boolean(),
            "enum" | "examples" => list(value).next().is_some(),
            "default" => true,
            _ => false,
        };
        if is_valid {
            schema.insert(keyword.clone(), value.clone());
        }
    }
    if let Some(value) = original.get("const") {
        schema.insert("enum".into(), json!([value]));
    }
    // Draft 4 makes a bound exclusive with a flag.
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if original[flag] == true
            && let Some(bound) = schema.remove(bound)
        {
            schema.insert(flag.into(), bound);
        }
    }
    match original["pattern"].as_str() {
        Some(pattern) if is_portable(pattern) => drop(schema.insert("pattern".into(), pattern.into())),
        Some(pattern) => add_note(&mut schema, &format!("Must match the regular expression {pattern}")),
        None => {}
    }
    match &types(original)[..] {
        [] => {}
        [one] => drop(schema.insert("type".into(), json!(one))),
        several => drop(schema.insert("type".into(), json!(several))),
    }
    schema
}

/// The types that a schema names. None means any.
fn types(original: &Value) -> Vec<&'static str> {
    // Some servers write a type's name in place of a schema.
    let named = original.get("type").unwrap_or(original);
    let mut types = Vec::new();
    for name in named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice) {
        let name = if name.is_null() && named.is_array() { "null" } else { name.as_str().unwrap_or_default() };
        types.push(match name.to_ascii_lowercase().as_str() {
            "string" | "str" => "string",
            "integer" | "int" => "integer",
            "number" | "float" | "double" => "number",
            "boolean" | "bool" => "boolean",
            "array" | "list" => "array",
            "object" | "dict" => "object",
            "null" => "null",
            _ => return Vec::new(),
        });
    }
    // OpenAPI 3.0 has a keyword of its own for null.
    if original["nullable"] == true && !types.is_empty() {
        types.push("null");
    }
    types.sort_by_key(|name| (*name == "null", *name));
    types.dedup();
    types
}

/// Providers compile a pattern, each with another engine. None of them takes all of JavaScript's syntax.
fn is_portable(pattern: &str) -> bool {
    let has_special_group = pattern.replace("(?:", "").contains("(?");
    let has_unicode_escape = [r"\p", r"\P", r"\u"].iter().any(|escape| pattern.contains(escape));
    !has_special_group && !has_unicode_escape && regex_syntax::ast::parse::Parser::new().parse(pattern).is_ok()
}

pub fn allows(schema: &Schema, type_name: &str) -> bool {
    schema.get("type").is_none_or(|types| types == type_name || list(types).any(|name| name == type_name))
}

/// Tells the model in words what the schema can no longer say.
pub fn add_note(schema: &mut Schema, note: &str) {
    let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{description}\n{note}").trim_start().into();
    schema.insert("description".into(), description);
}

/// Adds, at every level, what JSON Schema leaves optional and some provider does not.
pub fn fill_in(mut schema: Schema) -> Value {
    if schema.contains_key("type") && allows(&schema, "array") {
        schema.entry("items").or_insert(json!({}));
    }
    if schema.contains_key("type") && allows(&schema, "object") && !schema.contains_key("properties") {
        schema.insert("properties".into(), json!({}));
        // A server that builds a grammar from the schema would otherwise allow only `{}`.
        schema.entry("additionalProperties").or_insert(true.into());
    }
    if let Some(Value::Array(mut required)) = schema.remove("required") {
        required.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
        required.dedup();
        let properties = schema.entry("properties").or_insert(json!({}));
        for name in required.iter().filter_map(Value::as_str) {
            if properties[name].is_null() {
                properties[name] = json!({});
            }
        }
        schema.insert("required".into(), required.into());
    }
    for (keyword, value) in &mut schema {
        let inner: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("anyOf", Value::Array(choices)) => choices.iter_mut().collect(),
            ("items" | "additionalProperties", value) => vec![value],
            _ => Vec::new(),
        };
        for value in inner {
            if let Value::Object(inner) = value {
                *value = fill_in(std::mem::take(inner));
            }
        }
    }
    schema.into()
}
