//! A tool as an MCP client is shown it.

use rmcp::model::Tool;
use serde_json::Value;

pub fn tool(name: &'static str, description: String, input_schema: Value) -> Tool {
    Tool::new(name, description, input_schema.as_object().cloned().unwrap_or_default())
}
