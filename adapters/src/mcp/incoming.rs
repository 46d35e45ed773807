//! Repairs a server's messages before rmcp reads them.
//!
//! rmcp reads a message whole or not at all. One odd entry would cost every tool of a list, and one odd block or character
//! the result of a call that has already acted.

use std::{collections::BTreeMap, io};

use bytes::Bytes;
use futures_util::{StreamExt, stream, stream::BoxStream};
use rmcp::model::ContentBlock;
use serde_json::{Map, Value, json, value::RawValue};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use wardroom_schema::lossy_json;

/// The key in a tool's `_meta` that says why its entry cannot be used.
pub const UNUSABLE_KEY: &str = "wardroom/unusable";

/// rmcp's own limit. A longer line reaches it in pieces, and it fails the request that the line answers.
const MAX_LINE_BYTES: u64 = rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH as u64;
/// serde_json reads 128 levels, of which the message around a value takes a few.
const MAX_DEPTH: usize = 120;

/// An object whose values are not parsed yet, so that any depth can be read.
type RawFields<'a> = BTreeMap<String, &'a RawValue>;

/// Passes each line of `input` through `repair_line`.
pub fn map_lines(
    input: impl AsyncBufRead + Send + Unpin + 'static,
    repair_line: fn(&[u8]) -> String,
) -> BoxStream<'static, io::Result<Bytes>> {
    let lines = stream::try_unfold(input, move |mut input| async move {
        let mut line = Vec::new();
        let bytes_read = (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
        Ok((bytes_read > 0).then(|| (repair_line(&line).into(), input)))
    });
    lines.boxed()
}

/// The message with well-formed Unicode, and with its result in a form that rmcp reads. A final newline stays.
pub fn repair(message: &[u8]) -> String {
    let message = lossy_json::repair_bytes(message);
    match repair_result(&message) {
        Some(repaired) => format!("{repaired}{}", &message[message.trim_end().len()..]),
        None => message.into_owned(),
    }
}

/// Rewrites an answer to `tools/list` or `tools/call`. Any other message gives `None`.
fn repair_result(message: &str) -> Option<Value> {
    let message = fields(message)?;
    let raw_result = fields(message.get("result")?.get())?;
    let mut result: Map<_, _> = raw_result.iter().map(|(name, raw)| (name.clone(), parse_or_quote(raw))).collect();
    if let Some(content) = result.get_mut("content") {
        *content = match content.take() {
            Value::Null => json!([]),
            Value::Array(blocks) => blocks.into_iter().map(repair_block).collect(),
            block => json!([repair_block(block)]),
        };
    } else {
        // Go writes an empty list as null.
        let entries: Option<Vec<&RawValue>> = serde_json::from_str(raw_result.get("tools")?.get()).ok()?;
        result["tools"] = entries.into_iter().flatten().map(repair_tool).collect();
        if let Some(cursor) = result.get_mut("nextCursor").filter(|cursor| cursor.is_number()) {
            *cursor = cursor.to_string().into();
        }
    }
    Some(json!({"jsonrpc": "2.0", "id": parse(message.get("id")?)?, "result": result}))
}

/// Keeps what a model is shown of a block. One that rmcp cannot read becomes text.
fn repair_block(mut block: Value) -> Value {
    if let Some(fields) = block.as_object_mut() {
        fields.retain(|name, _| !matches!(name.as_str(), "annotations" | "_meta" | "icons"));
        if fields.contains_key("data") {
            fields.entry("mimeType").or_insert("application/octet-stream".into());
        }
    }
    if serde_json::from_value::<ContentBlock>(block.clone()).is_ok() {
        return block;
    }
    let unknown = format!("({}: not shown)", block["type"].as_str().unwrap_or("a block"));
    json!({"type": "text", "text": block.as_str().or(block["text"].as_str()).unwrap_or(&unknown)})
}

/// Keeps what Wardroom uses of a tool's entry, each part only if it has the right type.
fn repair_tool(entry: &RawValue) -> Value {
    let entry = fields(entry.get()).unwrap_or_default();
    let field = |name: &str| entry.get(name).map_or(Some(Value::Null), |raw| parse(raw));
    let [name, description, annotations, execution] =
        ["name", "description", "annotations", "execution"].map(|name| field(name).unwrap_or_default());
    let mut tool = json!({
        "name": name.as_str().unwrap_or_default(),
        "description": description.as_str(),
        "inputSchema": {},
        "annotations": {"readOnlyHint": annotations["readOnlyHint"].as_bool()},
    });
    let mut unusable = |why: &str| tool["_meta"] = json!({UNUSABLE_KEY: why});
    match field("inputSchema") {
        _ if execution["taskSupport"] == "required" => unusable("it runs only as an MCP task"),
        Some(schema @ Value::Object(_)) => tool["inputSchema"] = schema,
        Some(Value::Null | Value::Bool(true)) => {}
        // PHP and Lua write an empty object as an empty list.
        Some(Value::Array(items)) if items.is_empty() => {}
        Some(_) => unusable("its inputSchema is not a JSON object"),
        None => unusable("its inputSchema is nested too deeply to be read"),
    }
    tool
}

fn fields(json: &str) -> Option<RawFields<'_>> {
    serde_json::from_str(json).ok()
}

/// The value, unless it is nested too deeply for rmcp.
fn parse(raw: &RawValue) -> Option<Value> {
    serde_json::from_str(raw.get()).ok().filter(|value| depth(value) <= MAX_DEPTH)
}

fn parse_or_quote(raw: &RawValue) -> Value {
    parse(raw).unwrap_or_else(|| raw.get().into())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
