//! One request to a model, and its answer. Start at `endpoint.rs`.
//!
//! To add a provider: implement `WireFormat` in a file beside `anthropic.rs`, add a variant to `Provider` in `settings.rs`,
//! and pair the two in `Model::wire_format` below.

pub(crate) mod adjustment;
mod answer;
mod anthropic;
mod chat_completions;
mod endpoint;
mod error_report;
mod failure;
mod finish;
mod limits;
mod message;
mod object_end;
mod ollama;
pub mod recorded;
mod request_head;
mod response_body;
mod responses;
mod retries;
mod settings;
mod tokens;
mod wire_format;

pub use self::settings::{Model, Provider};
pub(crate) use self::tokens::{estimate_highest_cost, estimate_unreported};
pub(crate) use self::{
    answer::{ModelAnswer, strip_reasoning},
    endpoint::{Endpoint, model_headers},
    failure::{ProviderError, SizeLimit},
    finish::FinishReason,
    message::{CallStage, Image, ModelCall, ModelMessage, ModelRequest, ModelStep, ToolDefinition},
    ollama::small_context_advice,
    request_head::RequestHead,
    response_body::AnswerObserver,
    retries::Retries,
    tokens::{DEFAULT_CURRENCY, TokenCounts},
};
use self::{settings::SHORT_ANSWER_TOKENS, wire_format::WireFormat};

impl Model {
    pub(crate) fn wire_format(&self) -> &'static dyn WireFormat {
        match self.provider {
            Provider::OpenAi if self.is_hosted_at("api.openai.com") => &responses::Responses,
            Provider::OpenAiResponses => &responses::Responses,
            Provider::OpenAi | Provider::OpenAiChat => &chat_completions::ChatCompletions,
            Provider::Anthropic => &anthropic::Anthropic,
        }
    }

    /// The `base_url` of a model whose settings give none.
    pub fn default_base_url(&self) -> Option<&'static str> {
        self.wire_format().default_base_url()
    }

    /// What `base_url` must end with.
    pub fn base_url_suffix(&self) -> &'static str {
        self.wire_format().base_url_suffix()
    }

    /// A field of `extra` that this model's API cannot be given, and why.
    pub fn extra_problem(&self) -> Option<(&str, &'static str)> {
        self.extra.keys().find_map(|field| Some((&**field, self.wire_format().extra_field_problem(field)?)))
    }

    /// The tokens of the context that are reserved for an answer.
    pub fn answer_tokens(&self) -> u32 {
        let usual = self.wire_format().default_limit().unwrap_or(SHORT_ANSWER_TOKENS);
        self.max_tokens.unwrap_or((self.context / 4).min(usual))
    }

    /// The limit on an answer that the server is told.
    pub(crate) fn answer_limit(&self) -> Option<u32> {
        self.max_tokens.or(self.wire_format().default_limit()).map(|_| self.answer_tokens())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_openai_takes_the_responses_api_at_openais_own_address_alone() {
        for (provider, base_url, route) in [
            ("openai", "https://api.openai.com/v1", "responses"),
            ("openai", "https://EU.api.openai.com:443/v1", "responses"),
            ("openai", "https://api.openai.com.example.org/v1", "chat/completions"),
            ("openai", "https://notapi.openai.com/v1", "chat/completions"),
            ("openai", "http://127.0.0.1:8080/api.openai.com", "chat/completions"),
            ("openai-chat", "https://api.openai.com/v1", "chat/completions"),
            ("openai-responses", "http://127.0.0.1:8080/v1", "responses"),
        ] {
            let table = format!("provider = '{provider}'\nbase_url = '{base_url}'\nmodel = 'm'");
            assert_eq!(toml::from_str::<Model>(&table).unwrap().wire_format().chat_route(), route, "{table}");
        }
    }
}
