//! A tool as an MCP client is shown it.

use rmcp::model::Tool;
use serde_json::{Value, json};

pub fn tool(name: &'static str, description: String, input_schema: Value) -> Tool {
    let mut schema = input_schema.as_object().cloned().unwrap_or_default();
    // Some providers refuse an object schema that has no `properties`.
    schema.entry("properties").or_insert_with(|| json!({}));
    Tool::new(name, description, schema)
}
