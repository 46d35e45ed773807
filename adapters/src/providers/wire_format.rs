//! Everything in which one provider's API differs from another's. The defaults are OpenAI's ways, which most servers copy.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName};
use serde_json::{Map, Value, json};

use super::{
    answer::AnswerParser,
    message::{Image, ModelCall, ModelMessage, ModelRequest},
    settings::Model,
};

pub trait WireFormat: Sync {
    /// Part of each stored answer's `source`, so it must never change.
    fn name(&self) -> &'static str;

    /// The `base_url` of a model whose settings give none.
    fn default_base_url(&self) -> Option<&'static str> {
        None
    }

    /// What `base_url` must end with. It is added if it is missing.
    fn base_url_suffix(&self) -> &'static str {
        ""
    }

    /// The headers of every request, but for the key.
    fn fixed_headers(&self) -> HeaderMap {
        HeaderMap::new()
    }

    /// The header that carries the key, and the text before the key.
    fn key_header(&self) -> (HeaderName, &'static str) {
        (AUTHORIZATION, "Bearer ")
    }

    /// The route that lists the server's models, after `base_url`.
    fn models_route(&self) -> &'static str {
        "models"
    }

    /// The route that answers a conversation, after `base_url`.
    fn chat_route(&self) -> &'static str;

    /// The field of a body that lists the conversation.
    fn conversation_field(&self) -> &'static str {
        "messages"
    }

    /// A streamed request's body, but for its conversation, its limit and `extra`.
    fn chat_body(&self, model: &Model, request: &ModelRequest) -> Value;

    fn chat_messages(&self, request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value>;

    fn chat_parser(&self) -> Box<dyn AnswerParser>;

    /// The field that limits an answer's length, and then any other name by which some servers know it.
    fn limit_fields(&self, model: &Model) -> &'static [&'static str];

    /// The limit for a model whose settings give none, if the API needs one.
    fn default_limit(&self) -> Option<u32> {
        None
    }

    /// Adds a model's `extra` to a body.
    fn add_extra(&self, body: &mut Value, extra: &Map<String, Value>) {
        for (field, value) in extra {
            body[field] = value.clone();
        }
    }

    /// Why `extra` cannot have this field, if it cannot.
    fn extra_field_problem(&self, _field: &str) -> Option<&'static str> {
        None
    }

    /// Words, as one part of a message.
    fn text_part(&self, text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    /// A picture, as one part of a message.
    fn image_part(&self, image: &Image) -> Value;

    fn text_with_images(&self, text: &str, images: &[Image]) -> Value {
        std::iter::once(self.text_part(text)).chain(images.iter().map(|image| self.image_part(image))).collect()
    }

    /// A plain string where there are no images, which is all that some servers take.
    fn content(&self, text: &str, images: &[Image]) -> Value {
        if images.is_empty() { text.into() } else { self.text_with_images(text, images) }
    }

    /// A call's result, for an API that takes pictures in one.
    fn result_content(&self, call: &ModelCall) -> Value {
        self.content(call.stage.result(), &call.images)
    }
}
