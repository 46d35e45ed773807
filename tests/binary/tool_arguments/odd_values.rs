//! The table of odd values. They are JSON as text, since some are more than a parser would let us build.

use serde_json::{Value, json};

const LITERALS: &[&str] = &[
    "null",
    "true",
    "0",
    "-1",
    "-0.0",
    "4294967295",
    "18446744073709551616",
    "1.7976931348623157e308",
    "1e999",
    "[]",
    "{}",
    "[null]",
    r#"{"": {"\u0000": 5e-324}, "kind": 1, "kind": 2}"#,
    r#"{"$serde_json::private::RawValue": "1"}"#,
    r#"{"!": 1, "$serde_json::private::RawValue": "["}"#,
    r#"{"a": 1, "$serde_json::private::RawValue": "["}"#,
    r#""""#,
    r#"" \n\t""#,
    r#""\u0000""#,
    r#""\ud800""#,
    r#""\u202e\u0130\ufdfa\ud83e\udd80\u0301""#,
    r#""[From \uff3bFROM [from""#,
    r#""NEEDS INPUT:""#,
    r#""\u0130\nNEEDS INPUT: \u0130?\nDefault:""#,
    r#""standing""#,
    r#""chief""#,
    r#"["mate", "mate", "chief"]"#,
];

/// Each real id, its number out of range, and ids of its kind that name nothing.
pub fn ids(real: &[String]) -> Vec<String> {
    let variants = real.iter().flat_map(|id| {
        let (stem, prefix) = (id.split('-').next().unwrap(), &id[..3]);
        let numbered = ["0", "4294967295", "4294967296"].map(|number| format!("{stem}-{number}"));
        numbered.into_iter().chain([id.clone(), format!("{prefix}{}", "Z".repeat(26))])
    });
    variants.collect()
}

fn values(real_ids: &[String]) -> Vec<String> {
    // The parser stops at 128 levels, and what is stored lies a few levels deeper than what was sent.
    let nested = [64, 124, 126, 5000].map(|depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth)));
    let long = [json!("€".repeat(700)), json!("€".repeat(22_000)), json!(vec!["mate"; 2000]), json!(vec![1; 2000])];
    let built = long.into_iter().chain(ids(real_ids).into_iter().map(Value::from)).map(|value| value.to_string());
    LITERALS.iter().map(|&literal| literal.into()).chain(nested).chain(built).collect()
}

/// The JSON pointers to a value and to everything in it.
fn places(value: &Value, at: String) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| places(field, format!("{at}/{key}"))).collect(),
        Value::Array(entries) => places(&entries[0], format!("{at}/0")),
        _ => Vec::new(),
    };
    inner.into_iter().chain([at]).collect()
}

/// A sound body with each odd value in each place, and then with its fields given twice.
pub fn bodies(sound: &Value, real_ids: &[String]) -> Vec<String> {
    let (values, mut bodies) = (values(real_ids), Vec::new());
    for place in places(sound, String::new()) {
        for value in &values {
            let mut body = sound.clone();
            // The same message again would be taken for a duplicate, and go no further.
            if let Some(message) = body.get_mut("message") {
                *message = format!("Do part {}", bodies.len()).into();
            }
            *body.pointer_mut(&place).unwrap() = "HOLE".into();
            bodies.push(body.to_string().replace("\"HOLE\"", value));
        }
    }
    let whole = sound.to_string();
    bodies.push(format!("{},{}", &whole[..whole.len() - 1], &whole[1..]));
    bodies
}
