//! Making one schema of several that are already simplified.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::{Value, json};

use super::keywords::{Schema, add_note, allows, list};

/// Adds `part`, which a value must also satisfy. Where the two give one keyword different values, `schema` keeps its own.
pub fn merge(schema: &mut Schema, part: Schema) {
    for (keyword, added) in part {
        match (keyword.as_str(), schema.get_mut(&keyword), added) {
            ("description", Some(known), Value::String(added)) if *known != added => add_note(schema, &added),
            ("required", Some(Value::Array(known)), Value::Array(added)) => known.extend(added),
            ("items", Some(Value::Object(known)), Value::Object(added)) => merge(known, added),
            ("properties", Some(Value::Object(known)), Value::Object(added)) => {
                for (name, property) in added {
                    if let (Value::Object(known), Value::Object(property)) =
                        (known.entry(name).or_insert(json!({})), property)
                    {
                        merge(known, property);
                    }
                }
            }
            (_, Some(_), _) => {}
            (_, None, added) => drop(schema.insert(keyword, added)),
        }
    }
}

/// A schema that allows what any of `choices` does, for a place below the top.
pub fn union(choices: Vec<Schema>) -> Schema {
    let mut seen = HashSet::new();
    let mut distinct: Vec<_> = choices.iter().filter(|choice| seen.insert(*choice)).cloned().collect();
    match distinct.len() {
        1 => distinct.remove(0),
        _ => Schema::from_iter([("anyOf".into(), distinct.into())]),
    }
}

/// One object for the top, where providers refuse a choice. It has the arguments of every choice, requires those that all
/// of them require, and says in words which go together.
pub fn flatten(mut choices: Vec<Schema>) -> Schema {
    if choices.iter().any(|choice| allows(choice, "object")) {
        choices.retain(|choice| allows(choice, "object"));
    } else {
        choices.truncate(1);
    }
    if choices.len() <= 1 {
        return choices.pop().unwrap_or_default();
    }
    let choices: Vec<Value> = choices.into_iter().map(Value::Object).collect();
    let mut variants = BTreeMap::<_, Vec<_>>::new();
    for (name, property) in choices.iter().filter_map(|choice| choice["properties"].as_object()).flatten() {
        variants.entry(name.clone()).or_default().extend(property.as_object().cloned());
    }
    let properties: Schema = variants.into_iter().map(|(name, variants)| (name, union(variants).into())).collect();
    let mut schema = Schema::from_iter([("properties".into(), properties.into())]);
    let required_by_each: Vec<_> = choices.iter().map(required_names).collect();
    let is_always_required = |name: &&str| required_by_each.iter().all(|names| names.contains(name));
    let required: Vec<_> = required_by_each[0].iter().copied().filter(is_always_required).collect();
    if !required.is_empty() {
        schema.insert("required".into(), json!(required));
    }
    // An argument that a choice only requires is offered too.
    for name in choices.iter().flat_map(|choice| list(&choice["required"])).filter_map(Value::as_str) {
        if schema["properties"][name].is_null() {
            schema["properties"][name] = json!({});
        }
    }
    let forms: Vec<_> = choices.iter().map(describe_choice).collect();
    add_note(&mut schema, &format!("Give the arguments in one of these forms:\n- {}", forms.join("\n- ")));
    schema
}

fn required_names(choice: &Value) -> BTreeSet<&str> {
    list(&choice["required"]).filter_map(Value::as_str).collect()
}

/// As in `kind = "url", address, title (optional)`, and then the choice's own description.
fn describe_choice(choice: &Value) -> String {
    let required = required_names(choice);
    let mut names = Vec::from_iter(required.iter().copied());
    names.extend(choice["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()));
    names.sort_unstable();
    names.dedup();
    let describe = |name: &str| {
        let fixed = choice["properties"][name]["enum"].as_array().filter(|values| values.len() == 1);
        let value = fixed.map(|values| format!(" = {}", values[0])).unwrap_or_default();
        format!("{name}{value}{}", if required.contains(name) { "" } else { " (optional)" })
    };
    let arguments =
        if names.is_empty() { "none".into() } else { names.into_iter().map(describe).collect::<Vec<_>>().join(", ") };
    match choice["description"].as_str() {
        Some(description) => format!("{arguments}: {description}"),
        None => arguments,
    }
}
