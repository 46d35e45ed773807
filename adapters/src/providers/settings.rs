//! The settings of one model: `[models.NAME]`.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Map, Value};
use wardroom_schema::{Text, time::Period};

/// Room for an answer without long reasoning, which nearly every model can give.
pub const SHORT_ANSWER_TOKENS: u32 = 8192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// The Responses API at OpenAI's own address, and Chat Completions elsewhere.
    #[default]
    OpenAi,
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    #[serde(rename = "openai-chat")]
    OpenAiChat,
    Anthropic,
}

impl Provider {
    /// Whether it has OpenAI's routes for transcribing a recording and drawing a picture.
    pub fn serves_audio_and_images(self) -> bool {
        match self {
            Self::OpenAi | Self::OpenAiResponses | Self::OpenAiChat => true,
            Self::Anthropic => false,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(default)]
    pub provider: Provider,
    /// After `resolve`, the prefix of a route such as `/models`.
    #[serde(default)]
    pub base_url: String,
    pub model: String,
    pub api_key_env: Option<String>,
    /// In tokens: the size of the context window, and the limit on one answer.
    #[serde(default = "usual_context")]
    pub context: u32,
    pub max_tokens: Option<u32>,
    /// The idle timeout, before an answer or within one.
    #[serde(default = "usual_timeout")]
    pub timeout: Period,
    #[serde(default = "usual_retries")]
    pub retries: u32,
    /// Prices per million tokens.
    pub price_in: Option<f64>,
    pub price_out: Option<f64>,
    pub price_cache_read: Option<f64>,
    pub price_cache_write: Option<f64>,
    /// The price of each call for a room's recording or picture.
    pub price_call: Option<f64>,
    pub currency: Option<Text>,
    /// Further fields of each request, such as `temperature`.
    #[serde(default)]
    pub extra: Map<String, Value>,
}

fn usual_context() -> u32 {
    128_000
}

fn usual_timeout() -> Period {
    Period::seconds(120)
}

fn usual_retries() -> u32 {
    3
}

impl Model {
    /// Whether `base_url` is at this domain, or at one beneath it.
    pub(crate) fn is_hosted_at(&self, domain: &str) -> bool {
        let url = Url::parse(&self.base_url).ok();
        let rest = url.as_ref().and_then(|url| url.host_str()?.strip_suffix(domain));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }
}
