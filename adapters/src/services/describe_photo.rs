//! What a photo shows, through a chat model that reads images.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{PricedResult, ServiceClients, Upload, http::ExternalService, model::clean_text};
use crate::providers::{FinishReason, Model, Provider, strip_reasoning};

const SERVICE: ExternalService = ExternalService { name: "the photo service", max_response_bytes: 1 << 20 };

impl ServiceClients {
    pub async fn describe_photo(&self, model: &Model, photo: &Upload, instruction: &str) -> PricedResult<String> {
        let route = model.provider.wire_format().chat_route();
        let read = |answer: &Value| read(model.provider, answer);
        self.call_model(SERVICE, model, route, |post| post.json(&body(model, photo, instruction)), read).await
    }
}

fn body(model: &Model, photo: &Upload, instruction: &str) -> Value {
    let format = model.provider.wire_format();
    let image = format.image_part(photo.format.media_type(), &BASE64_STANDARD.encode(&photo.bytes));
    let mut body = json!({"model": model.model});
    format.limit_answer(model, &mut body);
    for (field, value) in &model.extra {
        body[field] = value.clone();
    }
    body["messages"] = json!([{"role": "user", "content": [image, {"type": "text", "text": instruction}]}]);
    body
}

fn read(provider: Provider, answer: &Value) -> Option<Result<String, String>> {
    let (content, finish) = provider.wire_format().whole_content(answer)?;
    let text: String = match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        text => text.as_str().unwrap_or_default().into(),
    };
    Some(match finish {
        FinishReason::Refused => Err(format!("{SERVICE} declined the photo")),
        FinishReason::Length => Err(format!("{SERVICE} ran out of tokens before it had finished")),
        FinishReason::Calls | FinishReason::Abnormal(_) => Err(format!("{SERVICE} broke off before it had finished")),
        FinishReason::Done | FinishReason::Unspecified => {
            clean_text(strip_reasoning(&text)).ok_or_else(|| format!("{SERVICE} said nothing of the photo"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_completion_gives_its_words_or_why_not() {
        let said = |message, stop| {
            read(Provider::OpenAi, &json!({"choices": [{"message": message, "finish_reason": stop}]})).unwrap()
        };
        assert_eq!(said(json!({"content": "A menu. ", "refusal": null}), "stop").unwrap(), "A menu.");
        assert_eq!(said(json!({"content": [{"type": "text", "text": "A menu."}]}), "stop").unwrap(), "A menu.");
        let refused = said(json!({"content": null, "refusal": "I cannot."}), "stop");
        assert_eq!(refused.unwrap_err(), "the photo service declined the photo");
        assert!(said(json!({"content": "A me"}), "length").unwrap_err().contains("ran out of tokens"));
        for unfinished in ["network_error", "abort", "error", "tool_calls"] {
            assert!(said(json!({"content": "A me"}), unfinished).unwrap_err().contains("before it had finished"));
        }
        assert!(said(json!({"content": ""}), "stop").unwrap_err().contains("said nothing"));
        assert!(said(json!({"content": "<think>Hm"}), "stop").unwrap_err().contains("said nothing"));
        for (field, value) in [("error", "Lost"), ("native_finish_reason", "MAX_TOKENS")] {
            let choice = json!({"message": {"content": "A me"}, "finish_reason": "stop", field: value});
            assert!(read(Provider::OpenAi, &json!({"choices": [choice]})).unwrap().is_err(), "{field}");
        }
        assert_eq!(read(Provider::OpenAi, &json!({"choices": []})), None);
    }

    #[test]
    fn an_anthropic_message_gives_its_words_without_its_thinking() {
        let content = json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A menu."}]);
        let said = |stop| read(Provider::Anthropic, &json!({"content": content, "stop_reason": stop})).unwrap();
        assert_eq!(said("end_turn").unwrap(), "A menu.");
        assert!(said("refusal").unwrap_err().contains("declined"));
        assert_eq!(read(Provider::Anthropic, &json!({"type": "error"})), None);
    }
}
