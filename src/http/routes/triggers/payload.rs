//! A webhook's body as a brief. A forge sends a delivery once and cannot shorten it, so a long one is trimmed, not refused.

use serde_json::{Map, Value};
use wardroom_adapters::secrets::Redactor;
use wardroom_core::text::{MAX_MESSAGE_BYTES, truncate};
use wardroom_schema::{Text, lossy_json};

const MAX_EVENT_NAME_BYTES: usize = 64;
/// The longest text in bytes and the longest list, tried in turn until the JSON fits.
const TRIM_LIMITS: [(usize, usize); 4] = [(16 * 1024, 100), (4096, 20), (1024, 10), (256, 3)];

/// Some senders repeat the webhook's `secret` in the body, and it is blanked there.
pub fn brief(event: Option<&str>, content_type: Option<&str>, body: &[u8], secret: &str) -> Text {
    let secrets = redactor(secret);
    // No signature covers the event header, so only a short, plain value is used.
    let is_valid_name = |event: &&str| {
        event.len() <= MAX_EVENT_NAME_BYTES && event.chars().all(|c| c.is_ascii_alphanumeric() || " ._-".contains(c))
    };
    let head = event.filter(is_valid_name).map(|event| format!("Event: {event}\n\n")).unwrap_or_default();
    let head = secrets.redact(&head);
    let text = decoded(content_type, body);
    let text = secrets.redact(&cleaned_json(&text, &secrets).unwrap_or(text));
    let text = if text.trim().is_empty() { "(The delivery had no body.)" } else { &text };
    format!("{head}{}", fit_to(text, MAX_MESSAGE_BYTES - head.len())).into()
}

/// The same JSON is the same body, however it is spaced and ordered.
pub fn canonical(body: &[u8]) -> Vec<u8> {
    let Ok(mut value) = lossy_json::from_slice::<Value>(body) else { return body.into() };
    value.sort_all_objects();
    value.to_string().into()
}

/// A `whsec_` secret is as good without its prefix.
fn redactor(secret: &str) -> Redactor {
    Redactor::default().with_secret(secret.as_bytes()).with_secret(secret.trim_start_matches("whsec_").as_bytes())
}

/// JSON as it was sent but for ill-formed Unicode, or written anew if its strings hold a secret, which escapes may hide.
/// `None` if the text is not JSON.
fn cleaned_json(text: &str, secrets: &Redactor) -> Option<String> {
    let json = lossy_json::repair(text);
    let sent: Value = serde_json::from_str(&json).ok()?;
    let compact = sent.to_string();
    let redacted = secrets.redact_json(sent).to_string();
    Some(if redacted == compact { json.into() } else { redacted })
}

fn decoded(content_type: Option<&str>, body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let text = text.trim_start_matches('\u{feff}');
    let is_labelled =
        content_type.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded"));
    // curl calls whatever it is given a form.
    let has_right_shape =
        text.contains('=') && !text.trim().contains(char::is_whitespace) && !text.starts_with(['{', '[']);
    if !(is_labelled && has_right_shape) {
        return text.into();
    }
    let mut fields = Map::new();
    for (key, value) in form_urlencoded::parse(text.trim().as_bytes()) {
        match fields.entry(key).or_insert(Value::Null) {
            first @ Value::Null => *first = value.into(),
            Value::Array(values) => values.push(value.into()),
            first => *first = Value::Array(vec![first.take(), value.into()]),
        }
    }
    match fields.get("payload") {
        // This is how GitHub wraps its JSON in a form.
        Some(Value::String(json)) if fields.len() == 1 => json.clone(),
        _ => Value::Object(fields).to_string(),
    }
}

/// JSON stays JSON if it can, since a cut at the end would lose whole fields to one long one.
fn fit_to(text: &str, max_bytes: usize) -> Text {
    if text.len() <= max_bytes {
        return text.into();
    }
    let Ok(whole) = serde_json::from_str::<Value>(text) else { return truncate(&text.into(), max_bytes) };
    let mut json = whole.to_string();
    for (bytes, items) in TRIM_LIMITS {
        if json.len() > max_bytes {
            let mark = format!(
                "(Trimmed from {} bytes: API links are left out, and long texts and lists are cut.)",
                text.len()
            );
            json = format!("{mark}\n\n{}", trimmed(&whole, bytes, items));
        }
    }
    truncate(&json.into(), max_bytes)
}

fn trimmed(value: &Value, bytes: usize, items: usize) -> Value {
    match value {
        Value::String(text) if text.len() > bytes => format!("{}…", &text[..text.floor_char_boundary(bytes)]).into(),
        Value::Array(all) => {
            let rest = (all.len() > items).then(|| format!("… and {} more", all.len() - items).into());
            all.iter().take(items).map(|item| trimmed(item, bytes, items)).chain(rest).collect()
        }
        Value::Object(fields) => {
            let is_api_link = |key: &str, value: &Value| {
                key.ends_with("_url")
                    && value.as_str().is_some_and(|url| url.contains("://api.") || url.contains("/api/v"))
            };
            let kept = fields.iter().filter(|(key, value)| !is_api_link(key, value));
            kept.map(|(key, value)| (key.clone(), trimmed(value, bytes, items))).collect()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_is_decoded_and_what_curl_calls_one_is_left_alone() {
        let form =
            |body: &str| brief(None, Some("application/x-www-form-urlencoded; charset=utf-8"), body.as_bytes(), "");
        assert_eq!(&*form("a=1+%26+2&b=x&b=y&b=z"), r#"{"a":"1 & 2","b":["x","y","z"]}"#);
        assert_eq!(&*form("payload=%7B%22ref%22%3A1%7D"), r#"{"ref":1}"#);
        for body in [r#"{"sum":"1+1=2"}"#, "the build is red, exit=1"] {
            assert_eq!(&*form(body), body);
        }
    }

    #[test]
    fn the_secret_is_blanked_however_it_is_written() {
        for (body, blanked) in [
            ("the key is whsec_abc/def+", "the key is ***"),
            (r#"{"secret": "whsec_abc\/def\u002b", "key": "abc/def+"}"#, r#"{"secret":"***","key":"***"}"#),
            ("token=whsec_abc%2Fdef%2B", r#"{"token":"***"}"#),
        ] {
            let form = Some("application/x-www-form-urlencoded");
            assert_eq!(&*brief(None, form, body.as_bytes(), "whsec_abc/def+"), blanked);
        }
    }

    #[test]
    fn half_a_character_costs_json_only_that_character() {
        let long = format!(r#"{{"log": "{}", "title": "Placed \ud83c"}}"#, "x".repeat(MAX_MESSAGE_BYTES));
        assert!(brief(None, None, long.as_bytes(), "").ends_with("\"title\":\"Placed \u{FFFD}\"}"));
        assert_eq!(canonical(br#"{ "a": "\ud83c" }"#), canonical(br#"{"a":"\ud83c"}"#));
        assert_eq!(&*brief(None, None, br"not JSON: \ud83c", ""), r"not JSON: \ud83c");
    }

    #[test]
    fn any_bytes_give_a_brief_that_fits() {
        assert_eq!(&*brief(Some("[From x]"), None, b" \n", ""), "(The delivery had no body.)");
        let wide: Map<_, _> = (0..20_000).map(|n| (n.to_string(), json!(n))).collect();
        for body in [vec![0xff; 100_000], json!(wide).to_string().into_bytes()] {
            let brief = brief(Some("push"), None, &body, "");
            assert!(brief.len() <= MAX_MESSAGE_BYTES && brief.starts_with("Event: push") && brief.contains("cut here"));
        }
    }

    #[test]
    fn a_large_push_keeps_its_shape_and_its_last_fields() {
        let commit = json!({ "message": "é".repeat(900), "modified": vec!["src/main.rs"; 300] });
        let repository =
            json!({ "html_url": "https://github.com/a/b", "forks_url": "https://api.github.com/repos/a/b/forks" });
        let push = json!({ "commits": vec![commit; 200], "ref": "refs/heads/main", "repository": repository });
        let brief = brief(Some("push"), Some("application/json"), push.to_string().as_bytes(), "");
        assert!(brief.len() <= MAX_MESSAGE_BYTES && brief.contains("(Trimmed from "));
        let kept: Value = serde_json::from_str(brief.lines().last().unwrap()).unwrap();
        assert_eq!((&kept["ref"], &kept["commits"][20]), (&push["ref"], &json!("… and 180 more")));
        assert_eq!(kept["repository"], json!({ "html_url": "https://github.com/a/b" }));
    }
}
