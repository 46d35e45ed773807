//! Keys in the server's environment, and the headers that carry them.

use reqwest::header::HeaderValue;

/// Holds the operator's token, which no child process is given.
pub const TOKEN_VARIABLE: &str = "WARDROOM_ADMIN_TOKEN";

/// A variable's value, less the space that a file or a shell may have left around it. An empty one is no secret.
pub fn secret(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty())
}

/// Each names its variable.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadKey {
    #[error("the variable {0} is not set")]
    Unset(String),
    #[error("the variable {0} holds a character that no header can carry")]
    Malformed(String),
}

pub(crate) fn header(scheme: &str, variable: &str) -> Result<HeaderValue, BadKey> {
    let key = secret(variable).ok_or_else(|| BadKey::Unset(variable.into()))?;
    let mut value = HeaderValue::try_from(format!("{scheme}{key}")).map_err(|_| BadKey::Malformed(variable.into()))?;
    value.set_sensitive(true);
    Ok(value)
}
