//! A step's fields, and reading them as a typed value.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub type StepFields = Map<String, Value>;

/// Reads a table as the variant that one of its own keys names.
pub fn parse_by_verb<T: DeserializeOwned>(table: StepFields, verbs: &[&str]) -> Result<T, String> {
    let Some(&verb) = verbs.iter().find(|verb| table.contains_key(**verb)) else {
        let keys: Vec<_> = table.keys().collect();
        return Err(format!("none of {keys:?} says what to do; expected one of {}", verbs.join(", ")));
    };
    parse(json!({ verb: table }))
}

pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}
