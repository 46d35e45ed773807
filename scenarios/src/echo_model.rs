//! A stand-in for a room's model, for tests. It fills in the requested JSON schema, and echoes given words in every
//! text field.

use serde_json::{Value, json};

/// An answer that fits the schema `shape`, with `words` in its texts. `material` is the prompt's JSON.
pub fn answer(shape: &Value, material: &Value, words: &str) -> Value {
    EchoModel { material, words }.fill("", shape, 0)
}

struct EchoModel<'a> {
    material: &'a Value,
    words: &'a str,
}

impl EchoModel<'_> {
    /// The value of `field` in the `n`th entry of a list.
    fn fill(&self, field: &str, shape: &Value, n: usize) -> Value {
        let size = |bound: &str| shape[bound].as_u64().map(|size| size as usize);
        match (field, shape["type"].as_str()) {
            ("slots", _) => {
                let days = self.material["suggested_slots"].as_array().into_iter().flatten();
                days.filter_map(|day| day.as_str()?.split(' ').next_back()).collect()
            }
            ("topic", _) => json!(["times", "limit", "note"][n]),
            ("take" | "drop", _) => json!([]),
            ("start", _) => json!("2031-07-10T18:00"),
            ("end", _) => json!("2031-07-10T19:30"),
            ("minutes", _) => json!(22),
            (_, None) => shape["enum"].as_array().map_or(Value::Null, |values| values[n % values.len()].clone()),
            (_, Some("object")) => {
                let fields = shape["properties"].as_object().into_iter().flatten();
                fields.map(|(field, shape)| (field.clone(), self.fill(field, shape, n))).collect()
            }
            (_, Some("array")) => {
                let length = 3.clamp(size("minItems").unwrap_or(0), size("maxItems").unwrap_or(3));
                (0..length).map(|n| self.fill(field, &shape["items"], n)).collect()
            }
            (_, Some("number")) => json!(1),
            _ => {
                let text = format!("{field} {n} {}", self.words);
                json!(text.chars().take(size("maxLength").unwrap_or(usize::MAX)).collect::<String>())
            }
        }
    }
}
