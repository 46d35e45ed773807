//! Ollama cuts a request that is longer than its context, and answers as if it had read it all. Its default context may
//! be only 4,096 tokens, and only its own API tells.

use serde_json::Value;

use super::{
    Endpoint,
    answer::{ModelAnswer, items, text},
};

const USUAL_PORT: &str = ":11434/";
/// The sizes of Ollama's default context, at which it counts a single message that it has cut.
const SMALL_CONTEXTS: [u64; 2] = [2048, 4096];
/// Text has between these many bytes in a token.
const MIN_BYTES_PER_TOKEN: u64 = 3;
const MAX_BYTES_PER_TOKEN: u64 = 5;

/// What to do about a server that holds only `context` tokens.
pub fn small_context_advice(context: u64) -> String {
    format!(
        "its server holds only {context} tokens, and silently cuts what is longer. Give it more, as with \
         OLLAMA_CONTEXT_LENGTH=64000 for Ollama, and set context to the same number"
    )
}

impl Endpoint<'_> {
    pub fn has_ollama_port(&self) -> bool {
        self.model.base_url.contains(USUAL_PORT)
    }

    /// The context that Ollama has given this model. `None` for another server, or a model that is not loaded.
    pub async fn ollama_context(&self) -> Option<u64> {
        let root = self.model.base_url.strip_suffix("/v1")?;
        let loaded = self.get_json(format!("{root}/api/ps")).await.ok()??;
        let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let is_this = |model: &&Value| untagged(text(&model["name"])) == untagged(&self.model.model);
        items(&loaded["models"]).iter().find(is_this)?["context_length"].as_u64()
    }

    /// The server's context, if it cut the request that `answer` is to. That request had `text_bytes` of text.
    pub async fn context_that_cut(&self, text_bytes: usize, answer: &ModelAnswer) -> Option<u64> {
        let (sent, read) = (text_bytes as u64, answer.tokens.all_input());
        let is_at_default = SMALL_CONTEXTS.contains(&read) && self.model.base_url.starts_with("http:");
        if !(answer.is_from_ollama || self.has_ollama_port() || is_at_default) {
            return None;
        }
        let has_too_few_tokens = read * MAX_BYTES_PER_TOKEN < sent;
        let context = self.ollama_context().await.or((is_at_default && has_too_few_tokens).then_some(read))?;
        (read >= context || (has_too_few_tokens && sent > context * MIN_BYTES_PER_TOKEN)).then_some(context)
    }
}
