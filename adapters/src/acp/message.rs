//! Rewrites an agent's message so that the protocol crate reads it without loss.
//!
//! The crate passes each message through serde's buffer, which holds no integer past 64 bits, and takes a decimal for an `f64`
//! only if it is spelt as Rust would spell it. So a call's input and output cross it as text, and other numbers as doubles.

use serde_json::Value;

pub fn pack(line: &str) -> serde_json::Result<String> {
    let mut message = serde_json::from_str(line).or_else(|_| serde_json::from_str(&replace_lone_surrogates(line)))?;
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

/// JavaScript that cuts a text within a character leaves half a surrogate pair, which serde_json refuses. It becomes U+FFFD.
fn replace_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\u{FFFD}")),
            _ => (rest.ceil_char_boundary(2.min(rest.len())), None),
        };
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_a_character_is_replaced() {
        let packed = pack(r#"["a\ud83e", "\udd80\ud83e\udd80", "\\ud83e\u00e9\n"]"#).unwrap();
        assert_eq!(serde_json::from_str::<[String; 3]>(&packed).unwrap(), ["a\u{FFFD}", "\u{FFFD}🦀", "\\ud83eé\n"]);
    }
}
