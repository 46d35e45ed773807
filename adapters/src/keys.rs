//! Keys in the server's environment, and the headers that carry them.

use reqwest::header::HeaderValue;

/// Holds the operator's token, which no child process is given.
pub const TOKEN_VARIABLE: &str = "WARDROOM_ADMIN_TOKEN";

/// Reads a secret from an environment variable, trimming whitespace. An empty value counts as unset.
pub fn secret(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty())
}

/// Why a key cannot be used. Each variant holds the variable's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("the variable {0} is not set")]
    Unset(String),
    #[error("the variable {0} holds a character that no header can carry")]
    Malformed(String),
}

pub(crate) fn header(scheme: &str, variable: &str) -> Result<HeaderValue, KeyError> {
    let key = secret(variable).ok_or_else(|| KeyError::Unset(variable.into()))?;
    let mut value =
        HeaderValue::try_from(format!("{scheme}{key}")).map_err(|_| KeyError::Malformed(variable.into()))?;
    value.set_sensitive(true);
    Ok(value)
}
