//! A server's tool, made ready for a model.

use std::collections::BTreeMap;

use rmcp::model::Tool;
use serde_json::{Map, Value};
use wardroom_core::text::truncate;

use super::{Class, McpServer, incoming::UNUSABLE_KEY, schema};

/// The name and its server's must fit in the name of a step.
const MAX_NAME_BYTES: usize = 200;
/// Every request carries each description.
const MAX_DESCRIPTION_BYTES: usize = 16 << 10;
/// Anthropic's limit on an argument's name.
const MAX_ARGUMENT_NAME_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct ListedTool {
    /// The tool's name on its server.
    pub name: String,
    pub description: Option<String>,
    /// The schema of its arguments, in a form that providers accept.
    pub schema: Value,
    pub class: Class,
    /// The server's name for each argument that a model knows by another.
    renamed_arguments: BTreeMap<String, String>,
}

impl ListedTool {
    /// The tool, or why it is left out.
    pub(super) fn new(tool: &Tool, server: &McpServer) -> Result<Self, String> {
        if tool.name.trim().is_empty() || tool.name.len() > MAX_NAME_BYTES {
            return Err(format!("its name is not a text of 1 to {MAX_NAME_BYTES} bytes"));
        }
        if let Some(why) = tool.meta.as_ref().and_then(|meta| meta.get(UNUSABLE_KEY)?.as_str()) {
            return Err(why.into());
        }
        let mut schema = schema::simplify(&tool.input_schema)?;
        let renamed_arguments = rename_arguments(&mut schema);
        schema.sort_all_objects();
        let reads = tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
        let hinted = if reads { Class::Read } else { Class::Outward };
        let description = tool.description.as_deref().filter(|words| !words.trim().is_empty());
        Ok(Self {
            name: tool.name.to_string(),
            description: description.map(|words| truncate(&words.into(), MAX_DESCRIPTION_BYTES).to_string()),
            schema,
            class: server.classes.get(&*tool.name).copied().unwrap_or(hinted),
            renamed_arguments,
        })
    }

    /// A model's arguments, under the names that the server knows.
    pub(super) fn server_arguments(&self, arguments: Map<String, Value>) -> Map<String, Value> {
        let server_name = |name: String| self.renamed_arguments.get(&name).cloned().unwrap_or(name);
        arguments.into_iter().map(|(name, value)| (server_name(name), value)).collect()
    }
}

/// Renames each argument that Anthropic would refuse, such as `$filter` or `ids[]`. Returns the old names by the new.
fn rename_arguments(schema: &mut Value) -> BTreeMap<String, String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let is_refused =
        |name: &&String| name.is_empty() || name.len() > MAX_ARGUMENT_NAME_BYTES || !name.chars().all(is_allowed);
    let mut renamed = BTreeMap::new();
    let Some(properties) = schema["properties"].as_object_mut() else { return renamed };
    let mut refused: Vec<_> = properties.keys().filter(is_refused).cloned().collect();
    refused.sort();
    for (n, old) in refused.into_iter().enumerate() {
        let stem = old.replace(|c| !is_allowed(c), "_");
        let with_suffix = |suffix: String| format!("{stem:.*}{suffix}", MAX_ARGUMENT_NAME_BYTES - suffix.len());
        let mut names = [String::new()].into_iter().chain((n + 1..).map(|n| format!("_{n}"))).map(with_suffix);
        let new =
            names.find(|name| !name.is_empty() && !properties.contains_key(name)).expect("numbers do not run out");
        let mut property = properties.remove(&old).unwrap_or_default();
        if let Some(property) = property.as_object_mut() {
            schema::add_note(property, &format!("Stands for {old:?}."));
        }
        properties.insert(new.clone(), property);
        renamed.insert(new, old);
    }
    for required in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some((new, _)) = renamed.iter().find(|(_, old)| required == *old) {
            *required = new.as_str().into();
        }
    }
    renamed
}
