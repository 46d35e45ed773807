//! Validation that several configuration tables share.

use reqwest::Url;
use wardroom_core::policy::InvalidSetting;

/// A key of some table, and what is wrong with it.
pub(super) struct InvalidKey(pub &'static str, pub String);

impl InvalidKey {
    pub fn ensure(is_valid: bool, key: &'static str, why: impl Into<String>) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self(key, why.into())) }
    }

    pub fn in_table(self, table: &str, name: &str) -> InvalidSetting {
        InvalidSetting::at(&[table, name, self.0], self.1)
    }
}

pub(super) fn parse_http_url(key: &'static str, url: &str) -> Result<Url, InvalidKey> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| InvalidKey(key, "must be an address that begins with http:// or https://".into()))?;
    let has_no_credentials = url.username().is_empty() && url.password().is_none();
    InvalidKey::ensure(has_no_credentials, key, "must hold no password; name a secret by its variable")?;
    Ok(url)
}

/// Parses a URL to which routes are appended, and returns it without a trailing slash.
pub(super) fn parse_base_url(key: &'static str, url: &str) -> Result<String, InvalidKey> {
    let url = parse_http_url(key, url)?;
    InvalidKey::ensure(url.query().is_none() && url.fragment().is_none(), key, "must end with its path")?;
    Ok(url.as_str().trim_end_matches('/').into())
}

/// The error omits the value, since the usual mistake is to write the secret itself.
pub(super) fn check_variable_name(key: &'static str, name: &str) -> Result<(), InvalidKey> {
    let is_valid =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    InvalidKey::ensure(
        is_valid,
        key,
        "must be the name of an environment variable, such as MODEL_KEY, and not its value",
    )
}
