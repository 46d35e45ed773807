//! Repairs a server's messages before rmcp reads them.
//!
//! rmcp reads a message whole or not at all. One odd entry would cost every tool of a list, and one odd block or character
//! the result of a call that has already acted.

use std::{collections::BTreeMap, io};

use bytes::Bytes;
use futures_util::{StreamExt, stream, stream::BoxStream};
use rmcp::model::{ContentBlock, ErrorCode};
use serde_json::{Value, json, value::RawValue};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use wardroom_schema::lossy_json;

use super::json_text;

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
    let message = json_text::mend(&message);
    match repair_answer(&message) {
        Some(repaired) => format!("{repaired}{}", &message[message.trim_end().len()..]),
        None => message.into_owned(),
    }
}

/// Rebuilds an answer from the fields that Wardroom uses. Any other message gives `None`.
fn repair_answer(message: &str) -> Option<Value> {
    let message = fields(message)?;
    let id = parse(message.get("id")?)?;
    if let Some(result) = message.get("result").and_then(|result| fields(result.get())) {
        return Some(json!({"jsonrpc": "2.0", "id": id, "result": repair_result(&result)?}));
    }
    let error = fields(message.get("error")?.get())?;
    let code = field(&error, "code").as_i64().and_then(|code| i32::try_from(code).ok());
    let error = json!({
        "code": code.unwrap_or(ErrorCode::INTERNAL_ERROR.0),
        "message": field(&error, "message").as_str().unwrap_or("its server gave no reason"),
        "data": field(&error, "data"),
    });
    Some(json!({"jsonrpc": "2.0", "id": id, "error": error}))
}

/// A result does not name its request, so its fields tell which one it answers.
fn repair_result(result: &RawFields) -> Option<Value> {
    let has = |name| result.contains_key(name);
    if matches!(field(result, "resultType").as_str(), Some("input_required" | "task")) {
        None
    } else if has("protocolVersion") && (has("capabilities") || has("serverInfo")) {
        let version = field(result, "protocolVersion");
        Some(json!({"protocolVersion": version, "capabilities": {}, "serverInfo": {"name": "", "version": ""}}))
    } else if has("tools") && !has("content") {
        Some(repair_page(result))
    } else if has("content") || has("structuredContent") || has("isError") {
        Some(repair_call_result(result))
    } else if has("supportedVersions") {
        Some(json!({
            "resultType": "complete",
            "supportedVersions": field(result, "supportedVersions"),
            "capabilities": {},
            "ttlMs": 0,
            "cacheScope": "private",
        }))
    } else {
        None
    }
}

fn repair_page(page: &RawFields) -> Value {
    // Go writes an empty list as null, and Lua as an empty object.
    let entries: Vec<&RawValue> = serde_json::from_str(page["tools"].get()).unwrap_or_default();
    let cursor = match field(page, "nextCursor") {
        Value::String(cursor) => Some(cursor),
        cursor => (cursor.is_number() || is_set(&cursor)).then(|| cursor.to_string()),
    };
    json!({"tools": Value::from_iter(entries.into_iter().map(repair_tool)), "nextCursor": cursor})
}

fn repair_call_result(result: &RawFields) -> Value {
    let content: Value = match field(result, "content") {
        Value::Null => json!([]),
        Value::Array(blocks) => blocks.into_iter().map(repair_block).collect(),
        block => json!([repair_block(block)]),
    };
    let structured = field(result, "structuredContent");
    json!({"content": content, "structuredContent": structured, "isError": is_set(&field(result, "isError"))})
}

/// Whether a value is other than the ways in which servers write "no" or "none".
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !matches!(text.to_ascii_lowercase().as_str(), "" | "0" | "false"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// Keeps what a model is shown of a block. One that rmcp cannot read becomes text.
fn repair_block(mut block: Value) -> Value {
    if let Some(fields) = block.as_object_mut() {
        fields.retain(|name, _| !matches!(name.as_str(), "annotations" | "_meta" | "icons"));
        if fields.contains_key("data") {
            fields.entry("mimeType").or_insert("application/octet-stream".into());
        }
    }
    if let Some(resource) = block.get_mut("resource").and_then(Value::as_object_mut) {
        resource
            .retain(|name, value| matches!(name.as_str(), "uri" | "mimeType" | "text" | "blob") && value.is_string());
        resource.entry("uri").or_insert("".into());
    }
    if serde_json::from_value::<ContentBlock>(block.clone()).is_ok() {
        return block;
    }
    let unknown = format!("({}: not shown)", block["type"].as_str().unwrap_or("a block"));
    let text = [&block, &block["text"], &block["resource"]["text"]].into_iter().find_map(Value::as_str);
    json!({"type": "text", "text": text.unwrap_or(&unknown)})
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

/// The field's value, or its JSON as a text if it is nested too deeply. A missing field is null.
fn field(fields: &RawFields, name: &str) -> Value {
    fields.get(name).map_or(Value::Null, |raw| parse(raw).unwrap_or_else(|| raw.get().into()))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
