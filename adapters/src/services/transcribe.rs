//! The words of a recording, through an OpenAI-compatible `/audio/transcriptions`.

use reqwest::{
    header::{CONTENT_TYPE, HeaderMap, HeaderValue},
    multipart::{Form, Part},
};
use serde_json::Value;

use super::{PricedResult, ServiceClients, Upload, http::ExternalService, model::clean_text};
use crate::providers::Model;

const SERVICE: ExternalService = ExternalService { name: "the transcription service", max_response_bytes: 1 << 20 };

impl ServiceClients {
    pub async fn transcribe(&self, model: &Model, recording: &Upload) -> PricedResult<String> {
        self.call_model(SERVICE, model, "audio/transcriptions", |post| post.multipart(form(model, recording)), read)
            .await
    }
}

fn form(model: &Model, recording: &Upload) -> Form {
    let mut form = Form::new().percent_encode_noop().text("model", model.model.clone()).text("response_format", "json");
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for (field, value) in model.extra.iter().filter(|(field, _)| !matches!(field.as_str(), "file" | "response_format"))
    {
        form = match value {
            Value::Array(items) => items.iter().fold(form, |form, item| form.text(format!("{field}[]"), text(item))),
            value => form.text(field.clone(), text(value)),
        };
    }
    let label = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(recording.format.media_type()))]);
    // The service tells the format by the name's extension.
    let name = format!("recording.{}", recording.format.extension());
    form.part("file", Part::stream(recording.bytes.clone()).file_name(name).headers(label))
}

fn read(answer: &Value) -> Option<Result<String, String>> {
    // whisper.cpp writes this mark for silence.
    let text = answer["text"].as_str()?.replace("[BLANK_AUDIO]", "");
    // Silence is no failure of the service. The room refuses a reading that has no words.
    Some(Ok(clean_text(&text).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn words_silence_and_another_shape_are_told_apart() {
        assert_eq!(read(&json!({"text": " Friday\u{1b} suits me.\n"})), Some(Ok("Friday suits me.".into())));
        assert_eq!(read(&json!({"text": " [BLANK_AUDIO]\n"})), Some(Ok(String::new())));
        assert_eq!(read(&json!({"error": "failed to read audio data"})), None);
    }
}
