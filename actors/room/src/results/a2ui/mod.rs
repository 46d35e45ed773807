//! A2UI v0.9: component trees for results and questions, the messages that carry them, and tree validation.

mod question;
mod result;
#[cfg(test)]
mod tests;
mod validate;

pub use question::question_messages;
pub use result::{result_components, result_messages};
use serde_json::{Value, json};
pub use validate::validate;

/// The `catalogId` of `schema/a2ui-catalog.json`.
pub const CATALOG_ID: &str = "urn:wardroom:a2ui:catalog:1";

/// The messages that a new renderer needs to show one surface.
fn messages(surface: &str, components: &[Value], data: Value) -> Vec<Value> {
    vec![
        json!({"version": "v0.9", "createSurface": {"surfaceId": surface, "catalogId": CATALOG_ID}}),
        json!({"version": "v0.9", "updateComponents": {"surfaceId": surface, "components": components}}),
        json!({"version": "v0.9", "updateDataModel": {"surfaceId": surface, "path": "/", "value": data}}),
    ]
}

fn data_binding(path: &str) -> Value {
    json!({"path": path})
}

fn text(id: &str, text: impl Into<Value>) -> Value {
    json!({"id": id, "component": "Text", "text": text.into()})
}
