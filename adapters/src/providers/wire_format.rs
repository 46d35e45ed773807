//! Everything in which one provider's API differs from another's.

use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Value;

use super::{
    answer::AnswerParser,
    finish::FinishReason,
    message::{ModelMessage, ModelRequest},
    settings::Model,
};

pub trait WireFormat: Sync {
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
    fn key_header(&self) -> (HeaderName, &'static str);

    /// The route that lists the server's models, after `base_url`.
    fn models_route(&self) -> &'static str;

    /// The route that answers a conversation, after `base_url`.
    fn chat_route(&self) -> &'static str;

    /// A request's body without its conversation, which will be added to the end of `messages`.
    fn chat_body(&self, model: &Model, request: &ModelRequest) -> Value;

    fn chat_messages(&self, request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value>;

    fn chat_parser(&self) -> Box<dyn AnswerParser>;

    /// Sets the limit on the answer's length, in a body that `chat_body` did not write.
    fn limit_answer(&self, model: &Model, body: &mut Value);

    /// A picture, as one part of a user's message.
    fn image_part(&self, media_type: &str, base64: &str) -> Value;

    /// The content of an answer that was not streamed, and why it ended. `None` if the answer has another shape.
    fn whole_content<'a>(&self, answer: &'a Value) -> Option<(&'a Value, FinishReason)>;
}
