//! Reads a model step's input and output back into messages, whichever provider's shape they have. As JSON, the messages
//! are those of OpenTelemetry's GenAI conventions.

use serde::Serialize;
use serde_json::Value;

use super::answer::{items, text};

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
    /// `None` unless `body` has a list of `messages`.
    pub fn read(body: &Value) -> Option<Self> {
        let mut messages: Vec<_> = body["messages"].as_array()?.iter().map(read_message).collect();
        let mut system = read_parts(&body["system"]);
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
    let Some(role) = message["role"].as_str() else {
        return Message { role: "unknown".into(), parts: read_parts(message) };
    };
    let mut parts = match message.get("tool_call_id") {
        Some(id) => vec![Part::ToolCallResponse { id: id.clone(), response: message["content"].clone() }],
        None => read_parts(&message["content"]),
    };
    parts.extend(items(&message["tool_calls"]).iter().map(|call| {
        let arguments = &call["function"]["arguments"];
        Part::ToolCall {
            id: call["id"].clone(),
            name: text(&call["function"]["name"]).into(),
            arguments: serde_json::from_str(text(arguments)).unwrap_or_else(|_| arguments.clone()),
        }
    }));
    Message { role: role.into(), parts }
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
        (_, "text") => Part::Text { content: text(&block["text"]).into() },
        (_, "thinking") => Part::Reasoning { content: text(&block["thinking"]).into() },
        (_, "tool_use") => Part::ToolCall {
            id: block["id"].clone(),
            name: text(&block["name"]).into(),
            arguments: block["input"].clone(),
        },
        (_, "tool_result") => {
            Part::ToolCallResponse { id: block["tool_use_id"].clone(), response: block["content"].clone() }
        }
        _ => Part::Other { value: block.clone() },
    }
}
