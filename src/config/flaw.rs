//! Validation that several configuration tables share.

use reqwest::Url;
use wardroom_core::policy::Mistake;

/// A key of some table, and what is wrong with it.
pub(super) struct Flaw(pub &'static str, pub String);

impl Flaw {
    pub fn unless(sound: bool, key: &'static str, why: impl Into<String>) -> Result<(), Self> {
        if sound { Ok(()) } else { Err(Self(key, why.into())) }
    }

    pub fn within(self, table: &str, name: &str) -> Mistake {
        Mistake::at(&[table, name, self.0], self.1)
    }
}

pub(super) fn web_address(key: &'static str, url: &str) -> Result<Url, Flaw> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Flaw(key, "must be an address that begins with http:// or https://".into()))?;
    let bare = url.username().is_empty() && url.password().is_none();
    Flaw::unless(bare, key, "must hold no password; name a secret by its variable")?;
    Ok(url)
}

/// Parses a URL to which routes are appended, and returns it without a trailing slash.
pub(super) fn base_address(key: &'static str, url: &str) -> Result<String, Flaw> {
    let url = web_address(key, url)?;
    Flaw::unless(url.query().is_none() && url.fragment().is_none(), key, "must end with its path")?;
    Ok(url.as_str().trim_end_matches('/').into())
}

/// The error omits the value, since the usual mistake is to write the secret itself.
pub(super) fn variable(key: &'static str, name: &str) -> Result<(), Flaw> {
    let sound =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    Flaw::unless(sound, key, "must be the name of an environment variable, such as MODEL_KEY, and not its value")
}
