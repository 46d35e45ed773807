//! Validates a component tree against the catalog and the host's limits.
//!
//! The catalog file is the only list of components. It uses a subset of JSON Schema, which `check_schema` reads.
//! Errors give positions and names from the catalog, and never quote the tree.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;
use wardroom_goal::text::pattern;
use wardroom_schema::A2UI_CATALOG;

const MAX_NODES: usize = 500;
const MAX_DEPTH: usize = 24;

pub static CATALOG: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(A2UI_CATALOG).expect("the catalog is JSON"));
/// An http(s) URL with no user name before the host, and nothing that a browser would drop or read as a slash.
static WEB_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^https?://[^/?#@:\\\s\pC][^/?#@\\\s\pC]*([/?#][^\\\s\pC]*)?$"));

/// Accepts one tree of the catalog's components, under `root`, whose every node is reached exactly once.
pub fn validate(components: &[Value]) -> Result<(), String> {
    if components.len() > MAX_NODES {
        return Err(format!("a tree has at most {MAX_NODES} components"));
    }
    let mut unreached = BTreeMap::new();
    for (n, component) in components.iter().enumerate() {
        let (id, children) = check_component(component).map_err(|why| format!("components[{n}]: {why}"))?;
        if unreached.insert(id, (n, children)).is_some() {
            return Err(format!("components[{n}]: an earlier component has the same id"));
        }
    }

    let root = unreached.remove("root").ok_or("no component has the id `root`")?;
    let mut pending = vec![(root, 1)];
    while let Some(((n, children), depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err(format!("a tree is at most {MAX_DEPTH} components deep"));
        }
        for child in children {
            let Some(found) = unreached.remove(child) else {
                let exists = components.iter().any(|component| component["id"] == child);
                let why = if exists { "already has a place in the tree" } else { "does not exist" };
                return Err(format!("components[{n}]: a child {why}"));
            };
            pending.push((found, depth + 1));
        }
    }
    match unreached.values().map(|(n, _)| n).min() {
        Some(n) => Err(format!("components[{n}]: it cannot be reached from `root`")),
        None => Ok(()),
    }
}

/// Validates one component, and returns its id and its children's ids.
fn check_component(component: &Value) -> Result<(&str, Vec<&str>), String> {
    let schema = component["component"].as_str().and_then(|name| CATALOG["components"].get(name));
    check_schema(component, schema.ok_or("`component` names nothing in the catalog")?, "it")?;
    for key in ["url", "src"] {
        if component[key].as_str().is_some_and(|url| !WEB_URL.is_match(url)) {
            return Err(format!("`{key}` must be an http or https URL"));
        }
    }
    let id = component["id"].as_str().filter(|id| !id.is_empty()).ok_or("`id` must not be empty")?;
    let children = component["children"].as_array().into_iter().flatten().chain(component.get("child"));
    Ok((id, children.filter_map(Value::as_str).collect()))
}

fn check_schema(value: &Value, schema: &Value, name: &str) -> Result<(), String> {
    let kind = schema["$ref"].as_str().and_then(|uri| uri.rsplit('/').next()).or(schema["type"].as_str());
    let (right, wanted) = match kind {
        None => (*value == schema["const"], "the component's name"),
        Some("string" | "ComponentId") => (value.is_string(), "a string"),
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("array") => (value.is_array(), "a list"),
        Some("object") => (value.is_object(), "an object"),
        Some("ChildList") => (value.as_array().is_some_and(|ids| ids.iter().all(Value::is_string)), "a list of ids"),
        Some("DataBinding") => (is_binding(value), "a binding to an absolute path"),
        Some("DynamicString") => (value.is_string() || is_binding(value), "a string or a binding to an absolute path"),
        Some("Action") => (is_event(value), "an event with a name, and a context of plain values and bindings"),
        Some(_) => (false, "of a type that the host can check"),
    };
    if !right {
        return Err(format!("{name} must be {wanted}"));
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Err(format!("{name} must be one of {}", schema["enum"]));
    }
    if let (Some(items), Some(each)) = (value.as_array(), schema.get("items")) {
        items.iter().try_for_each(|item| check_schema(item, each, &format!("each of {name}")))?;
    }
    if let (Some(fields), Some(known)) = (value.as_object(), schema["properties"].as_object()) {
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        if let Some(missing) = required.find(|key| !fields.contains_key(*key)) {
            return Err(format!("{name} needs `{missing}`"));
        }
        for (key, field) in fields {
            let schema = known.get(key).ok_or_else(|| format!("{name} has a property that the catalog does not"))?;
            check_schema(field, schema, &format!("`{key}`"))?;
        }
    }
    Ok(())
}

fn has_only(value: &Value, keys: &[&str]) -> bool {
    value.as_object().is_some_and(|fields| fields.keys().all(|key| keys.contains(&key.as_str())))
}

fn is_binding(value: &Value) -> bool {
    has_only(value, &["path"]) && value["path"].as_str().is_some_and(|path| path.starts_with('/'))
}

fn is_event(action: &Value) -> bool {
    let event = &action["event"];
    let sendable = |value: &Value| is_binding(value) || !(value.is_object() || value.is_null());
    has_only(action, &["event"])
        && has_only(event, &["name", "context"])
        && event["name"].is_string()
        && event.get("context").is_none_or(|context| context.as_object().is_some_and(|map| map.values().all(sendable)))
}
