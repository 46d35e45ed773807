//! What a model is shown of a tool's result.

use serde_json::Value;
use wardroom_core::{
    image::CheckedImage,
    text::{MAX_MESSAGE_BYTES, truncate},
};
use wardroom_schema::lossy_json;

use crate::secrets::Redactor;

/// Anthropic takes 32 MB in a request, which leaves room for the text beside this many of the largest images.
const MAX_IMAGES: usize = 5;
const MAX_IMAGE_BASE64_BYTES: usize = 5 << 20;
/// What the text and `structuredContent` share. The rest of a message is left for the engine's own words.
const MAX_SHARED_BYTES: usize = MAX_MESSAGE_BYTES - 1024;
/// The keys that say nothing of their value. SDKs wrap a tool's one value in `result`, and the reference servers in `content`.
const WRAPPER_KEYS: [&str; 2] = ["result", "content"];

/// A result's text and its images. The text names each block that is not text, in its place.
pub fn show(result: &Value, secrets: &Redactor) -> (String, Vec<CheckedImage>) {
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut images = Vec::new();
    let mut lines = Vec::new();
    for block in blocks {
        lines.push(text_of(block).map_or_else(|| describe(block, &mut images), str::to_owned));
    }
    lines.retain(|line| !line.trim().is_empty());
    let structured = &result["structuredContent"];
    if !structured.is_null() && (lines.is_empty() || !repeats(structured, blocks)) {
        let mut structured = structured.clone();
        elide(&mut structured, &blocks.iter().filter_map(base64_of).collect::<Vec<_>>());
        // Secrets go first, so that no part of one is left at a cut.
        let parts = [lines.join("\n"), structured.to_string()].map(|part| secrets.redact(&part));
        lines = cut_to_share(parts).into_iter().filter(|part| !part.is_empty()).collect();
    }
    (if lines.is_empty() { "(The tool gave no output.)".into() } else { lines.join("\n") }, images)
}

/// Each part gets half of the room, and whatever the other leaves of its half.
fn cut_to_share([first, second]: [String; 2]) -> [String; 2] {
    let room_beside = |other: &str| MAX_SHARED_BYTES - other.len().min(MAX_SHARED_BYTES / 2);
    [(&first, &second), (&second, &first)]
        .map(|(part, other)| truncate(&part.as_str().into(), room_beside(other)).to_string())
}

fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().or(block["resource"]["text"].as_str())
}

fn base64_of(block: &Value) -> Option<&str> {
    block["data"].as_str().or(block["resource"]["blob"].as_str()).filter(|data| !data.is_empty())
}

/// Names a block that is not text, and adds it to `images` if a model can be shown it.
fn describe(block: &Value, images: &mut Vec<CheckedImage>) -> String {
    let media_type = block["mimeType"].as_str().or(block["resource"]["mimeType"].as_str());
    let uri = block["uri"].as_str().or(block["resource"]["uri"].as_str()).filter(|uri| !uri.is_empty());
    let name = [block["type"].as_str(), media_type, uri].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let is_labelled_image = block["type"] == "image" || media_type.is_some_and(|label| label.starts_with("image/"));
    match base64_of(block).map(read_image) {
        Some(Ok(_)) if images.len() == MAX_IMAGES => {
            format!("({name}: not shown, since only {MAX_IMAGES} images of a result are)")
        }
        Some(Ok(image)) => {
            let source = uri.map(|uri| format!(" {uri}")).unwrap_or_default();
            let line = format!("(image {}: {}{source})", images.len() + 1, image.media_type);
            images.push(image);
            line
        }
        Some(Err(why)) if is_labelled_image => format!("({name}: not shown, since {why})"),
        _ => format!("({name}: not shown)"),
    }
}

/// Whether the blocks already say all that `structured` does. The protocol asks for such a copy. SDKs also wrap a tool's
/// one value in an object, as in `{"result": "Done"}`, and give each item of a list a block.
fn repeats(structured: &Value, blocks: &[Value]) -> bool {
    let is_shown_by = |value: &Value, block: &Value| {
        let is_its_text = |text| value == text || lossy_json::from_str::<Value>(text).is_ok_and(|json| json == *value);
        value == block || text_of(block).is_some_and(is_its_text)
    };
    let is_shown = |value: &Value| match value {
        _ if blocks.iter().any(|block| is_shown_by(value, block)) => true,
        Value::Array(items) => {
            items.len() == blocks.len() && items.iter().zip(blocks).all(|(item, block)| is_shown_by(item, block))
        }
        _ => false,
    };
    let is_wrapped_copy = |(key, value): (&String, &Value)| WRAPPER_KEYS.contains(&key.as_str()) && is_shown(value);
    is_shown(structured) || structured.as_object().is_some_and(|fields| fields.iter().all(is_wrapped_copy))
}

/// Takes out each copy of a block's base64, which would only fill the model's context.
fn elide(value: &mut Value, encoded: &[&str]) {
    match value {
        Value::String(text) if encoded.contains(&text.as_str()) => *text = "(named above)".into(),
        Value::Array(items) => items.iter_mut().for_each(|item| elide(item, encoded)),
        Value::Object(fields) => fields.values_mut().for_each(|field| elide(field, encoded)),
        _ => {}
    }
}

fn read_image(data: &str) -> Result<CheckedImage, &'static str> {
    let image = CheckedImage::from_base64(data)?;
    if image.base64.len() > MAX_IMAGE_BASE64_BYTES { Err("it is over 5 MB in base64") } else { Ok(image) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use base64::{Engine, prelude::BASE64_STANDARD};

    use super::*;

    /// The start of a PNG, in base64.
    fn png(width: u32, height: u32) -> String {
        BASE64_STANDARD.encode(
            [&b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes(), &[8]].concat(),
        )
    }

    #[test]
    fn an_image_over_anthropics_limit_is_refused() {
        let padded = format!("{}{}", &png(3, 2)[..32], "A".repeat(MAX_IMAGE_BASE64_BYTES));
        assert_eq!(read_image(&padded), Err("it is over 5 MB in base64"));
    }

    fn show(result: &Value) -> (String, Vec<CheckedImage>) {
        super::show(result, &Redactor::default().with_secret(b"~~secret~~"))
    }

    #[test]
    fn a_long_text_and_structured_content_share_the_room() {
        let shown =
            |text: &str, id: &str| show(&json!({"content": [{"text": text}], "structuredContent": {"id": id}})).0;
        let (long, secrets) = ("x".repeat(70_000), "~~secret~~".repeat(30_000));
        let text = shown(&long, "7");
        assert!(text.ends_with(")\n{\"id\":\"7\"}") && text.len() > 60_000 && text.len() < MAX_MESSAGE_BYTES);
        let text = shown(&long, &"y".repeat(70_000));
        assert!(["x", "y"].iter().all(|part| text.contains(&part.repeat(30_000))) && text.len() < MAX_MESSAGE_BYTES);
        assert!(!shown(&secrets, &secrets).contains('~'));
    }

    #[test]
    fn structured_content_is_shown_unless_the_text_is_a_copy() {
        for (texts, structured, shown) in [
            (&["Found 1"][..], json!({"ids": [7]}), "Found 1\n{\"ids\":[7]}"),
            (&["Done"], json!({"status": "Done", "id": 7}), "Done\n{\"status\":\"Done\",\"id\":7}"),
            (&["Found", r#"{ "b": 2, "a": 1 }"#], json!({"a": 1, "b": 2}), "Found\n{ \"b\": 2, \"a\": 1 }"),
            (&["a file"], json!({"content": "a file"}), "a file"),
            (&["a.pdf"], json!({"failed_to_delete": "a.pdf"}), "a.pdf\n{\"failed_to_delete\":\"a.pdf\"}"),
            (&["5"], json!({"result": 5}), "5"),
            (&["a", "b"], json!({"result": ["a", "b"]}), "a\nb"),
            (&["Nothing"], json!({"result": []}), "Nothing\n{\"result\":[]}"),
            (&["Done"], json!({}), "Done"),
            (&[" "], json!([1]), "[1]"),
            (&[], json!(null), "(The tool gave no output.)"),
        ] {
            let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            assert_eq!(show(&json!({"content": content, "structuredContent": structured})), (shown.into(), vec![]));
        }
    }

    #[test]
    fn images_are_kept_and_all_else_is_named() {
        let content = json!([
            {"type": "image", "mimeType": "image/jpeg", "data": png(1, 1)},
            {"type": "resource", "resource": {"uri": "file:///a", "blob": png(2, 2)}},
            {"type": "image", "mimeType": "image/png", "data": png(9000, 1)},
            {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="},
            {"type": "resource_link", "uri": "file:///b", "name": "b"},
        ]);
        let (text, images) = show(&json!({"content": content, "structuredContent": {"width": 1, "shot": png(1, 1)}}));
        let lines = [
            "(image 1: image/png)",
            "(image 2: image/png file:///a)",
            "(image image/png: not shown, since it has too many pixels)",
            "(audio audio/wav: not shown)",
            "(resource_link file:///b: not shown)",
            r#"{"width":1,"shot":"(named above)"}"#,
        ];
        assert_eq!(text, lines.join("\n"));
        assert_eq!(images, [png(1, 1), png(2, 2)].map(|base64| CheckedImage { media_type: "image/png", base64 }));
    }

    #[test]
    fn the_number_of_images_is_bounded() {
        let (text, images) = show(&json!({"content": vec![json!({"type": "image", "data": png(1, 1)}); 6]}));
        assert_eq!(images.len(), 5);
        assert!(text.ends_with("(image: not shown, since only 5 images of a result are)"), "{text}");
    }
}
