//! The outside services that `[rooms]` names.

use wardroom_adapters::keys::secret;
use wardroom_core::policy::{InvalidSetting, SearchSettings};
use wardroom_schema::room::SearchProvider;

use super::{
    settings::Config,
    validate::{InvalidKey, check_variable_name, parse_base_url},
};

pub(super) fn resolve(config: &mut Config) -> Result<(), InvalidSetting> {
    for (name, model) in &config.models {
        check_price(model.price_call, model.currency.as_deref()).map_err(|invalid| invalid.in_table("models", name))?;
    }
    let rooms = &mut config.policy.rooms;
    if let Some(search) = &mut rooms.search {
        resolve_search(search).map_err(|invalid| invalid.in_table("rooms", "search"))?;
    }
    for (key, name, needs_openai) in [
        ("model", &rooms.model, false),
        ("voice", &rooms.voice, true),
        ("photo", &rooms.photo, false),
        ("image", &rooms.image, true),
    ] {
        let Some(name) = name else { continue };
        let invalid_setting = |why| InvalidSetting::at(&["rooms", key], why);
        let model = config.models.get(name).ok_or_else(|| invalid_setting(format!("there is no [models.{name}]")))?;
        if needs_openai && !model.provider.serves_audio_and_images() {
            return Err(invalid_setting(format!(
                "needs a model with provider = \"openai\", which [models.{name}] is not"
            )));
        }
    }
    Ok(())
}

fn resolve_search(search: &mut SearchSettings) -> Result<(), InvalidKey> {
    let address = match (search.url.as_str(), search.provider) {
        ("", SearchProvider::Brave) => "https://api.search.brave.com",
        ("", SearchProvider::Ddg) => "https://html.duckduckgo.com",
        ("", SearchProvider::Meta) => {
            return Err(InvalidKey("provider", "needs url, a SearXNG instance's address".into()));
        }
        (address, _) => address,
    };
    search.url = parse_base_url("url", address)?;
    match (&search.api_key_env, search.provider == SearchProvider::Brave) {
        (Some(name), true) => check_variable_name("api_key_env", name)?,
        (None, true) => {
            return Err(InvalidKey("provider", "needs api_key_env, the variable that holds its key".into()));
        }
        (Some(_), false) => return Err(InvalidKey("api_key_env", "is only for provider = \"brave\"".into())),
        (None, false) => {}
    }
    check_price(search.price_call, search.currency.as_deref())
}

fn check_price(price: Option<f64>, currency: Option<&str>) -> Result<(), InvalidKey> {
    InvalidKey::ensure(price.is_none_or(|price| price.is_finite() && price >= 0.0), "price_call", "must be 0 or more")?;
    let Some(currency) = currency.filter(|_| price.is_some()) else { return Ok(()) };
    let is_code = currency.len() == 3 && currency.bytes().all(|byte| byte.is_ascii_uppercase());
    InvalidKey::ensure(is_code, "currency", "must be three capital letters, such as \"USD\"")
}

/// What this environment lacks for web search.
pub fn probe(config: &Config) -> Vec<String> {
    let variables = config.policy.rooms.search.iter().filter_map(|search| search.api_key_env.as_ref());
    let unset = variables.filter(|name| secret(name).is_none());
    unset.map(|name| format!("rooms.search: {name} is unset or empty, so every search fails")).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{super::parse, *};

    const GOOD: &str = "[models.m]\nbase_url = 'http://localhost/v1'\nmodel = 'm'\nprice_call = 0.5\ncurrency = 'EUR'\n\
                        [rooms]\nvoice = 'm'\nphoto = \"m\"\n\
                        [rooms.search]\nprovider = 'brave'\napi_key_env = 'UNSET_SEARCH_KEY'\n\
                        price_call = 1\ncurrency = 'USD'";

    #[test]
    fn a_provider_has_its_usual_address_and_its_unset_key_is_reported() {
        let config = parse(Path::new("w.toml"), GOOD).unwrap();
        assert_eq!(config.policy.rooms.search.as_ref().unwrap().url, "https://api.search.brave.com");
        assert_eq!(probe(&config), ["rooms.search: UNSET_SEARCH_KEY is unset or empty, so every search fails"]);
        let own = parse(Path::new("w.toml"), "rooms.search = { provider = 'meta', url = 'http://localhost/x/' }");
        assert_eq!(own.unwrap().policy.rooms.search.unwrap().url, "http://localhost/x");
    }

    #[test]
    fn a_price_needs_no_currency() {
        parse(Path::new("w.toml"), &GOOD.replace("currency = 'EUR'", "").replace("currency = 'USD'", "")).unwrap();
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        for (right, wrong, line, words) in [
            ("0.5", "nan", 4, "0 or more"),
            ("base_url = 'http://localhost/v1'", "provider = 'anthropic'", 7, "provider = \"openai\""),
            ("\"m\"", "'eyes'", 8, "there is no [models.eyes]"),
            ("'brave'", "'meta'", 10, "needs url"),
            ("'brave'", "'brave'\nurl = 'http://ann:pw@localhost'", 11, "no password"),
            ("'brave'", "'ddg'", 11, "only for provider"),
            ("api_key_env = 'UNSET_SEARCH_KEY'", "", 10, "needs api_key_env"),
            ("UNSET_SEARCH_KEY", "BSA-123", 11, "name of an environment variable"),
            ("= 1", "= -1", 12, "0 or more"),
            ("'USD'", "'$'", 13, "three capital letters"),
        ] {
            let error = parse(Path::new("w.toml"), &GOOD.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(&format!("w.toml, line {line}: ")) && error.contains(words), "{error}");
        }
    }
}
