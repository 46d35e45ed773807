//! All of a request's body but its conversation. A turn sends the same one again and again, so it is encoded once.

use serde_json::{Map, Value};

/// The body's JSON, which ends with its list for the conversation. That list holds a system prompt at most.
pub struct RequestHead(String);

const END: &str = "]}";

impl RequestHead {
    pub fn new(mut fields: Map<String, Value>, conversation_field: &str) -> Self {
        let messages = fields.remove(conversation_field).filter(Value::is_array).unwrap_or(Value::Array(Vec::new()));
        let mut json = serde_json::to_string(&fields).expect("a value is JSON");
        json.pop();
        Self(format!("{json},\"{conversation_field}\":{messages}}}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The whole body.
    pub fn with_conversation(&self, messages: &[Value]) -> Vec<u8> {
        let mut body = self.0.as_bytes()[..self.0.len() - END.len()].to_vec();
        for message in messages {
            if !body.ends_with(b"[") {
                body.push(b',');
            }
            serde_json::to_writer(&mut body, message).expect("a value is JSON");
        }
        body.extend(END.as_bytes());
        body
    }
}
