//! A picture, through an OpenAI-compatible `/images/generations`.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use img_parts::DynImage;
use serde_json::{Value, json};
use wardroom_schema::room::InputKind;

use super::{Picture, PricedResult, ServiceClients, format::MediaFormat, http::ExternalService};
use crate::providers::Model;

const MAX_PICTURE_BYTES: usize = 8 << 20;
/// Base64 adds a third.
const SERVICE: ExternalService =
    ExternalService { name: "the image service", max_response_bytes: 2 * MAX_PICTURE_BYTES };

impl ServiceClients {
    pub async fn draw(&self, model: &Model, prompt: &str) -> PricedResult<Picture> {
        self.call_model(SERVICE, model, "images/generations", |post| post.json(&body(model, prompt)), read).await
    }
}

/// The GPT Image models always answer in base64 and refuse `response_format`; most others give a link without it. For
/// a model whose name does not tell, an empty `response_format` in `extra` leaves the field out.
fn body(model: &Model, prompt: &str) -> Value {
    let mut body = model.extra.clone();
    if !model.model.contains("gpt-image") {
        body.entry("response_format").or_insert("b64_json".into());
    }
    body.retain(|field, value| field != "response_format" || value != "");
    body.extend([("model".into(), json!(model.model)), ("prompt".into(), json!(prompt))]);
    body.into()
}

fn read(answer: &Value) -> Option<Result<Picture, String>> {
    let image = answer["data"].get(0)?;
    match image["b64_json"].as_str().filter(|data| !data.is_empty()) {
        Some(data) => Some(picture(data)),
        // Fetching a link would let a provider choose where this server connects.
        None => image["url"].is_string().then(|| Err(format!("{SERVICE} gave a link instead of a picture"))),
    }
}

fn picture(data: &str) -> Result<Picture, String> {
    let bytes = Bytes::from(BASE64_STANDARD.decode(data).map_err(|_| SERVICE.unreadable_message())?);
    if bytes.len() > MAX_PICTURE_BYTES {
        return Err(format!("{SERVICE} gave a picture of more than {} MiB", MAX_PICTURE_BYTES >> 20));
    }
    let unfit = || format!("{SERVICE} gave something other than a PNG, JPEG or WebP picture");
    let format = MediaFormat::detect(&bytes).filter(|format| format.kind() == InputKind::Photo).ok_or_else(unfit)?;
    let image = DynImage::from_bytes(bytes.clone()).ok().flatten();
    let (width, height) = image.and_then(|image| image.dimensions()).ok_or_else(unfit)?;
    Ok(Picture { bytes: bytes.into(), media_type: format.media_type(), width, height })
}

#[cfg(test)]
mod tests {
    use super::{super::format::samples, *};

    #[test]
    fn base64_is_asked_for_unless_the_model_would_refuse_that() {
        let sent = |model: &str| body(&toml::from_str(model).unwrap(), "A fox");
        assert_eq!(sent("model = 'dall-e-3'")["response_format"], "b64_json");
        assert_eq!(sent("model = 'gpt-image-1'"), json!({"model": "gpt-image-1", "prompt": "A fox"}));
        assert_eq!(
            sent("model = 'ours'\nextra = { response_format = '', size = '256x256', prompt = 'A hen' }"),
            json!({"model": "ours", "prompt": "A fox", "size": "256x256"})
        );
    }

    #[test]
    fn only_a_picture_in_the_answer_itself_is_taken() {
        let drawn = |bytes: &[u8]| read(&json!({"data": [{"b64_json": BASE64_STANDARD.encode(bytes)}]})).unwrap();
        for (bytes, label) in
            [(samples::png(), "image/png"), (samples::jpeg(), "image/jpeg"), (samples::webp(), "image/webp")]
        {
            let picture = drawn(&bytes).unwrap();
            assert_eq!((picture.media_type, picture.width, picture.height, &*picture.bytes), (label, 3, 2, &*bytes));
        }
        for unfit in [b"<svg xmlns='http://www.w3.org/2000/svg'/>", &samples::png()[..12], samples::WAV] {
            assert!(drawn(unfit).err().unwrap().contains("other than a PNG"));
        }
        assert!(drawn(&[&samples::jpeg()[..], &vec![0; MAX_PICTURE_BYTES]].concat()).err().unwrap().contains("8 MiB"));
        let linked = read(&json!({"data": [{"url": "https://example.org/a.png", "b64_json": null}]})).unwrap();
        assert_eq!(linked.err().unwrap(), "the image service gave a link instead of a picture");
        assert!(read(&json!({"data": []})).is_none());
    }
}
