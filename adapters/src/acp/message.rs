//! Rewrites an agent's message so that the protocol crate reads it without loss.
//!
//! The crate passes each message through serde's buffer, which holds no integer past 64 bits, and takes a decimal for an `f64`
//! only if it is spelt as Rust would spell it. So a call's input and output cross it as text, and other numbers as doubles.

use serde_json::Value;
use wardroom_schema::lossy_json;

pub fn pack(line: &str) -> serde_json::Result<String> {
    let mut message = lossy_json::from_str(line)?;
    pack_value(&mut message);
    Ok(message.to_string())
}

/// A call's input or output, as the agent sent it.
pub fn unpack(packed: Value) -> Value {
    packed.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or(packed)
}

fn pack_value(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                if matches!(name.as_str(), "rawInput" | "rawOutput") && !field.is_null() {
                    *field = field.to_string().into();
                } else {
                    pack_value(field);
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                pack_value(item);
            }
        }
        Value::Number(number) if !number.is_u64() && !number.is_i64() => *value = number.as_f64().into(),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}
