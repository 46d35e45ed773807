//! The keys of models and MCP servers: the headers that carry them, and the forms in which one could come back.

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::{
    config::{
        Config,
        models::{Model, Provider},
        secret,
    },
    engines::Secrets,
};

/// A shorter value is a stand-in such as `none`, and hiding it would mangle ordinary words.
const SHORTEST: usize = 8;
/// A program is also passed plain settings, such as a folder, which its results must be able to name.
const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"];

/// Each names its variable.
#[derive(Debug, thiserror::Error)]
pub enum BadKey {
    #[error("the variable {0} is not set")]
    Unset(String),
    #[error("the variable {0} holds a character that no header can carry")]
    Malformed(String),
}

pub fn header(scheme: &str, variable: &str) -> Result<HeaderValue, BadKey> {
    let key = secret(variable).ok_or_else(|| BadKey::Unset(variable.into()))?;
    let mut value = HeaderValue::try_from(format!("{scheme}{key}")).map_err(|_| BadKey::Malformed(variable.into()))?;
    value.set_sensitive(true);
    Ok(value)
}

/// What every request to a model carries.
pub fn model_headers(model: &Model) -> Result<HeaderMap, BadKey> {
    let mut headers = HeaderMap::new();
    let (name, scheme) = match model.provider {
        Provider::OpenAi => (AUTHORIZATION, "Bearer "),
        Provider::Anthropic => {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            (HeaderName::from_static("x-api-key"), "")
        }
    };
    if let Some(variable) = &model.api_key_env {
        headers.insert(name, header(scheme, variable)?);
    }
    Ok(headers)
}

/// Every key that the configuration gives a model or an MCP server.
pub fn secrets(config: &Config) -> Secrets {
    let keys = config.models.values().flat_map(|model| &model.api_key_env);
    let tokens = config.mcp.values().flat_map(|server| server.token_env.iter().chain(server.headers_env.values()));
    let passed = config.mcp.values().flat_map(|server| &server.env);
    let passed = passed.filter(|name| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word)));
    let mut forms = Vec::new();
    for value in keys.chain(tokens).chain(passed).filter_map(|name| secret(name)) {
        // A header's value may be `Basic …`, and a result may be JSON within text.
        forms.extend(value.split_once(' ').map(|(_, credentials)| credentials.to_owned()));
        forms.extend([value.escape_default().to_string(), value.replace('/', "\\/"), value]);
    }
    forms.retain(|form| form.len() >= SHORTEST);
    forms.dedup();
    forms.iter().fold(Secrets::default(), |secrets, form| secrets.and(form.as_bytes()))
}
