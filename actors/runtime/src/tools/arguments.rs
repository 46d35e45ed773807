//! The JSON Schema of a tool's arguments, in a form that every provider takes.

use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// It has no references, and each optional field has one type, since Gemini may refuse a list of types. A call may still send
/// null for such a field.
pub fn arguments_schema<T: ToSchema>() -> Value {
    let mut named = Vec::new();
    T::schemas(&mut named);
    let named =
        named.into_iter().map(|(name, schema)| (format!("#/components/schemas/{name}"), json!(schema))).collect();
    let mut schema = json!(T::schema());
    simplify(&mut schema, &named);
    // Some providers refuse an object schema that has no `properties`.
    if schema["properties"].is_null() {
        schema["properties"] = json!({});
    }
    schema
}

fn simplify(schema: &mut Value, named: &Map<String, Value>) {
    let fields = match schema {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter_mut().for_each(|item| simplify(item, named)),
        _ => return,
    };
    if let Some(only) = only_choice(fields.get("oneOf"), |choice| choice["type"] == "null") {
        fields.remove("oneOf");
        add_missing(fields, &only);
    }
    if let Some(Value::String(reference)) = fields.remove("$ref") {
        add_missing(fields, &named[&reference]);
    }
    if let Some(only) = only_choice(fields.get("type"), |name| name == "null") {
        fields["type"] = only;
    }
    fields.retain(|_, value| !value.is_null());
    fields.values_mut().for_each(|value| simplify(value, named));
}

/// The item of a list that is not null, if there is just one.
fn only_choice(list: Option<&Value>, is_null: fn(&Value) -> bool) -> Option<Value> {
    let mut choices = list?.as_array()?.iter().filter(|choice| !is_null(choice));
    choices.next().filter(|_| choices.next().is_none()).cloned()
}

fn add_missing(fields: &mut Map<String, Value>, more: &Value) {
    for (keyword, value) in more.as_object().into_iter().flatten() {
        fields.entry(keyword).or_insert_with(|| value.clone());
    }
}
