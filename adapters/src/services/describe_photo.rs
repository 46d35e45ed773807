//! What a photo shows, through a chat model that reads images.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{PricedResult, ServiceClients, Upload, http::ExternalService, model::clean_text};
use crate::providers::{FinishReason, Image, Model, ModelAnswer, strip_reasoning};

const SERVICE: ExternalService = ExternalService { name: "the photo service", max_response_bytes: 1 << 20 };

impl ServiceClients {
    pub async fn describe_photo(&self, model: &Model, photo: &Upload, instruction: &str) -> PricedResult<String> {
        let route = model.wire_format().chat_route();
        let read = |answer: &Value| read(model, answer);
        self.call_model(SERVICE, model, route, |post| post.json(&body(model, photo, instruction)), read).await
    }
}

fn body(model: &Model, photo: &Upload, instruction: &str) -> Value {
    let format = model.wire_format();
    let image =
        Image { media_type: photo.format.media_type().into(), base64: BASE64_STANDARD.encode(&photo.bytes).into() };
    let mut body = json!({"model": model.model});
    if let Some(limit) = model.answer_limit() {
        body[format.limit_fields(model)[0]] = limit.into();
    }
    format.add_extra(&mut body, &model.extra);
    let content = [format.image_part(&image), format.text_part(instruction)];
    body[format.conversation_field()] = json!([{"role": "user", "content": content}]);
    body
}

fn read(model: &Model, answer: &Value) -> Option<Result<String, String>> {
    let mut parser = model.wire_format().chat_parser();
    parser.on_whole_body(answer.clone()).ok()?;
    let ModelAnswer { text, finish, .. } = parser.take_answer();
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

    fn model(provider: &str) -> Model {
        toml::from_str(&format!("provider = '{provider}'\nmodel = 'm'")).unwrap()
    }

    #[test]
    fn a_chat_completion_gives_its_words_or_why_not() {
        let said = |message, stop| {
            read(&model("openai"), &json!({"choices": [{"message": message, "finish_reason": stop}]})).unwrap()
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
            assert!(read(&model("openai"), &json!({"choices": [choice]})).unwrap().is_err(), "{field}");
        }
        assert_eq!(read(&model("openai"), &json!({"choices": []})), None);
    }

    #[test]
    fn a_response_gives_its_words_without_its_reasoning() {
        let message = json!({"type": "message", "content": [{"type": "output_text", "text": "A menu."}]});
        let output = json!([{"type": "reasoning", "summary": [{"text": "Hm."}]}, message]);
        let said = |status| {
            let cut = json!({"reason": "max_output_tokens"});
            read(&model("openai-responses"), &json!({"status": status, "incomplete_details": cut, "output": output}))
        };
        assert_eq!(said("completed").unwrap().unwrap(), "A menu.");
        assert!(said("incomplete").unwrap().unwrap_err().contains("ran out of tokens"));
    }

    #[test]
    fn an_anthropic_message_gives_its_words_without_its_thinking() {
        let content = json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A menu."}]);
        let said = |stop| read(&model("anthropic"), &json!({"content": content, "stop_reason": stop})).unwrap();
        assert_eq!(said("end_turn").unwrap(), "A menu.");
        assert!(said("refusal").unwrap_err().contains("declined"));
        assert_eq!(read(&model("anthropic"), &json!({"type": "error"})), None);
    }
}
