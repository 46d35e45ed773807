//! The settings of one model: `[models.NAME]`.

use serde::Deserialize;
use serde_json::{Map, Value};
use wardroom_schema::{Text, time::Period};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    OpenAi,
    Anthropic,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(default)]
    pub provider: Provider,
    /// Once settled, what goes before a route such as `/models`.
    #[serde(default)]
    pub base_url: String,
    pub model: String,
    pub api_key_env: Option<String>,
    /// In tokens: what the model can hold, and the most in one answer.
    #[serde(default = "usual_context")]
    pub context: u32,
    pub max_tokens: Option<u32>,
    /// The longest silence, before an answer or within one.
    #[serde(default = "usual_timeout")]
    pub timeout: Period,
    #[serde(default = "usual_retries")]
    pub retries: u32,
    /// For a million tokens.
    pub price_in: Option<f64>,
    pub price_out: Option<f64>,
    pub price_cache_read: Option<f64>,
    pub price_cache_write: Option<f64>,
    /// For each recording or picture of a room.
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
    /// The room that an answer is given in the context.
    pub fn answer_tokens(&self) -> u32 {
        self.max_tokens.unwrap_or((self.context / 4).min(8192))
    }
}
