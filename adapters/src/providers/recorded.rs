//! Reads a model step's input and output back into messages, whichever provider's shape they have. As JSON, the messages
//! are those of OpenTelemetry's GenAI conventions.

use serde::Serialize;
use serde_json::Value;
use wardroom_core::steps::conversation_field;
use wardroom_schema::lossy_json;

use super::answer::{items, text};

/// Stands for a picture, whose bytes would drown the rest.
const IMAGE: &str = "(an image)";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: String,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        content: String,
    },
    Reasoning {
        content: String,
    },
    ToolCall {
        id: Value,
        name: String,
        arguments: Value,
    },
    ToolCallResponse {
        id: Value,
        response: Value,
    },
    /// Anything in a shape that is not known here.
    Other {
        value: Value,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub system: Vec<Part>,
    pub tool_names: Vec<String>,
    pub messages: Vec<Message>,
}

impl Request {
    /// `None` unless `body` has a conversation.
    pub fn read(body: &Value) -> Option<Self> {
        let mut messages: Vec<_> = body[conversation_field(body)].as_array()?.iter().map(read_message).collect();
        let mut system = read_parts(body.get("instructions").unwrap_or(&body["system"]));
        let leading = messages.iter().take_while(|message| message.role == "system").count();
        system.extend(messages.drain(..leading).flat_map(|message| message.parts));
        let tool_name = |tool: &Value| text(&tool.get("function").unwrap_or(tool)["name"]).to_owned();
        Some(Self { system, tool_names: items(&body["tools"]).iter().map(tool_name).collect(), messages })
    }
}

impl Message {
    pub fn of_text(role: &str, content: impl Into<String>) -> Self {
        Self { role: role.into(), parts: vec![Part::Text { content: content.into() }] }
    }

    /// A model step's output. A worker's may be any JSON.
    pub fn of_answer(output: &Value) -> Self {
        let call = |call: &Value| Part::ToolCall {
            id: call["id"].clone(),
            name: text(&call["name"]).into(),
            arguments: call.get("broken_args").unwrap_or(&call["args"]).clone(),
        };
        let parts = match &output["calls"] {
            Value::Array(calls) => read_parts(&output["text"]).into_iter().chain(calls.iter().map(call)).collect(),
            _ => read_parts(output),
        };
        Self { role: "assistant".into(), parts }
    }
}

fn read_message(message: &Value) -> Message {
    let Some(role) = message["role"].as_str() else { return read_item(message) };
    let mut parts = match message.get("tool_call_id") {
        Some(id) => vec![read_result(id, &message["content"])],
        None => read_parts(&message["content"]),
    };
    parts.extend(items(&message["tool_calls"]).iter().map(|call| read_call(&call["id"], &call["function"])));
    Message { role: role.into(), parts }
}

/// An item of the Responses API that is no message.
fn read_item(item: &Value) -> Message {
    let (role, parts) = match text(&item["type"]) {
        "function_call" => ("assistant", vec![read_call(&item["call_id"], item)]),
        "function_call_output" => ("tool", vec![read_result(&item["call_id"], &item["output"])]),
        "reasoning" => {
            let summary = items(&item["summary"]).iter();
            ("assistant", summary.map(|part| Part::Reasoning { content: text(&part["text"]).into() }).collect())
        }
        _ => ("unknown", read_parts(item)),
    };
    Message { role: role.into(), parts }
}

fn read_call(id: &Value, function: &Value) -> Part {
    let arguments = &function["arguments"];
    let arguments = lossy_json::from_str(text(arguments)).unwrap_or_else(|_| arguments.clone());
    Part::ToolCall { id: id.clone(), name: text(&function["name"]).into(), arguments }
}

fn read_result(id: &Value, content: &Value) -> Part {
    let response = match content {
        Value::Array(blocks) => {
            blocks.iter().map(|block| if is_image(block) { IMAGE.into() } else { block.clone() }).collect()
        }
        content => content.clone(),
    };
    Part::ToolCallResponse { id: id.clone(), response }
}

fn is_image(block: &Value) -> bool {
    matches!(text(&block["type"]), "image" | "image_url" | "input_image")
}

fn read_parts(content: &Value) -> Vec<Part> {
    match content {
        Value::Null => Vec::new(),
        Value::String(words) if words.is_empty() => Vec::new(),
        Value::Array(blocks) => blocks.iter().map(read_block).collect(),
        block => vec![read_block(block)],
    }
}

fn read_block(block: &Value) -> Part {
    match (block, text(&block["type"])) {
        (Value::String(words), _) => Part::Text { content: words.clone() },
        _ if is_image(block) => Part::Text { content: IMAGE.into() },
        (_, "text" | "input_text" | "output_text") => Part::Text { content: text(&block["text"]).into() },
        (_, "thinking") => Part::Reasoning { content: text(&block["thinking"]).into() },
        (_, "tool_use") => Part::ToolCall {
            id: block["id"].clone(),
            name: text(&block["name"]).into(),
            arguments: block["input"].clone(),
        },
        (_, "tool_result") => read_result(&block["tool_use_id"], &block["content"]),
        _ => Part::Other { value: block.clone() },
    }
}
