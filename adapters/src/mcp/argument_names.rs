//! The names under which a model knows a tool's arguments, where they cannot be the server's own.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::schema;
use crate::secrets::Redactor;

/// Anthropic's limit on an argument's name.
const MAX_NAME_BYTES: usize = 64;

/// The server's name for each argument that a model knows by another.
#[derive(Debug)]
pub struct ArgumentNames(BTreeMap<String, String>);

impl ArgumentNames {
    /// Renames each argument that Anthropic would refuse, such as `$filter` or `ids[]`, and each whose name holds a secret.
    pub fn alter(schema: &mut Value, secrets: &Redactor) -> Result<Self, String> {
        let mut originals = BTreeMap::new();
        let Some(properties) = schema["properties"].as_object_mut() else { return Ok(Self(originals)) };
        let altered: BTreeMap<_, _> =
            properties.keys().filter_map(|name| Some((name.clone(), altered_name(name, secrets)?))).collect();
        for (old, new) in &altered {
            let mut property = properties.remove(old).unwrap_or_default();
            if let Some(property) = property.as_object_mut() {
                schema::add_note(property, &format!("Stands for {old:?}."));
            }
            if properties.insert(new.clone(), property).is_some() {
                return Err(format!("two of its arguments would both be named {new}"));
            }
            originals.insert(new.clone(), old.clone());
        }
        for required in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(new) = required.as_str().and_then(|old| altered.get(old)) {
                *required = new.as_str().into();
            }
        }
        Ok(Self(originals))
    }

    /// A model's arguments under the server's names. One that is given under both of its names is an error, since the
    /// server would get only one of the two values that a card shows.
    pub fn restore(&self, arguments: &Map<String, Value>) -> Result<Map<String, Value>, String> {
        let restore = |(name, value): (&String, &Value)| match self.0.get(name) {
            Some(original) if arguments.contains_key(original) => {
                Err(format!("{name:?} and {original:?} are the same argument. Give only {name:?}."))
            }
            original => Ok((original.unwrap_or(name).clone(), value.clone())),
        };
        arguments.iter().map(restore).collect()
    }
}

/// An altered name ends in a hash of the original and depends on no other argument, so that it means the same in every list.
fn altered_name(original: &str, secrets: &Redactor) -> Option<String> {
    let stem = secrets.redact(original).replace(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c), "_");
    if stem == original && (1..=MAX_NAME_BYTES).contains(&stem.len()) {
        return None;
    }
    Some(with_hash(&stem, original, MAX_NAME_BYTES))
}

/// Ends a changed name in a hash of the `original`, so that it never comes to mean anything else. `stem` is ASCII.
pub fn with_hash(stem: &str, original: &str, max_bytes: usize) -> String {
    let mark = format!("_{}", hex::encode(&Sha256::digest(original)[..4]));
    format!("{stem:.*}{mark}", max_bytes - mark.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names_of(arguments: &[&str]) -> Result<ArgumentNames, String> {
        let properties: Value = arguments.iter().map(|name| (*name, json!({}))).collect();
        ArgumentNames::alter(&mut json!({"properties": properties}), &Redactor::default())
    }

    #[test]
    fn an_altered_name_means_the_same_whatever_arguments_are_added() {
        let shown = altered_name("@id", &Redactor::default()).unwrap();
        for arguments in [&["@id"][..], &["$id", "@id"], &["#id", "@id", "_id"]] {
            let restored = names_of(arguments).unwrap().restore(&Map::from_iter([(shown.clone(), json!(5))]));
            assert_eq!(json!(restored.unwrap()), json!({"@id": 5}));
        }
        assert!(names_of(&["@id", &shown]).unwrap_err().contains("would both be named"));
    }
}
