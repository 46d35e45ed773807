//! A server's tool, made ready for a model.

use rmcp::model::Tool;
use serde_json::Value;
use wardroom_core::text::truncate;

use super::{Class, McpServer, argument_names::ArgumentNames, incoming::UNUSABLE_KEY, schema};
use crate::secrets::Redactor;

/// The name and its server's must fit in the name of a step.
const MAX_NAME_BYTES: usize = 200;
/// Every request carries each description.
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;

#[derive(Debug)]
pub struct ListedTool {
    /// The tool's name on its server.
    pub name: String,
    pub description: Option<String>,
    /// The schema of its arguments, in a form that providers accept.
    pub schema: Value,
    pub class: Class,
    pub(super) argument_names: ArgumentNames,
}

impl ListedTool {
    /// The tool, or why it is left out. Its description and its schema hold none of the `secrets`.
    pub(super) fn new(tool: &Tool, server: &McpServer, secrets: &Redactor) -> Result<Self, String> {
        if tool.name.trim().is_empty() || tool.name.len() > MAX_NAME_BYTES {
            return Err(format!("its name is not a text of 1 to {MAX_NAME_BYTES} bytes"));
        }
        if let Some(why) = tool.meta.as_ref().and_then(|meta| meta.get(UNUSABLE_KEY)?.as_str()) {
            return Err(why.into());
        }
        let mut schema = schema::simplify(&tool.input_schema)?;
        let argument_names = ArgumentNames::alter(&mut schema, secrets)?;
        let mut schema = secrets.redact_json(schema);
        if !schema::fits(&schema) {
            return Err(schema::TOO_LARGE.into());
        }
        schema.sort_all_objects();
        let reads = tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
        let hinted = if reads { Class::Read } else { Class::Outward };
        let description = tool.description.as_deref().filter(|words| !words.trim().is_empty());
        let description = description.map(|words| secrets.redact(words));
        Ok(Self {
            name: tool.name.to_string(),
            description: description.map(|words| truncate(&words.into(), MAX_DESCRIPTION_BYTES).to_string()),
            schema,
            class: server.classes.get(&*tool.name).copied().unwrap_or(hinted),
            argument_names,
        })
    }
}
