//! `limits.person_spend`, which can only count what has a price in its currency.

use wardroom_core::{
    policy::{Engine, InvalidSetting},
    spend::{DEFAULT_CURRENCY, SpendLimit},
};
use wardroom_schema::{Text, room::SearchProvider};

use super::settings::Config;

const NEEDED: &str = "so that limits.person_spend can count it; write 0 if it is free";

pub(super) fn check(config: &Config) -> Result<(), InvalidSetting> {
    let Some(limit) = &config.policy.limits.person_spend else { return Ok(()) };
    if limit.currency.len() != 3 || !limit.currency.bytes().all(|byte| byte.is_ascii_uppercase()) {
        let why = "its currency must be three capital letters, such as \"USD\"";
        return Err(InvalidSetting::at(&["limits", "person_spend"], why));
    }
    let rooms = &config.policy.rooms;
    // A bot may choose any configured model, so each needs prices.
    for (name, model) in &config.models {
        let path = ["models", name];
        let is_named = |setting: &Option<Text>| setting.as_ref() == Some(name);
        let is_priced_by_call = is_named(&rooms.voice) || is_named(&rooms.image);
        if is_priced_by_call && model.price_call.is_none() {
            return Err(InvalidSetting::at(&path, format!("needs price_call, {NEEDED}")));
        }
        let chats = is_named(&rooms.model) || config.policy.bots.values().any(|bot| is_named(&bot.model));
        let is_service = is_priced_by_call || (is_named(&rooms.photo) && model.price_call.is_some());
        if (chats || !is_service) && (model.price_in.is_none() || model.price_out.is_none()) {
            return Err(InvalidSetting::at(&path, format!("needs price_in and price_out, {NEEDED}")));
        }
        check_currency(&path, model.currency.as_deref(), limit)?;
    }
    let path = ["rooms", "search"];
    match &rooms.search {
        Some(search) if search.price_call.is_some() => check_currency(&path, search.currency.as_deref(), limit),
        Some(search) if search.provider == SearchProvider::Brave => {
            Err(InvalidSetting::at(&path, format!("needs price_call, {NEEDED}")))
        }
        _ => Ok(()),
    }
}

fn check_currency(path: &[&str], currency: Option<&str>, limit: &SpendLimit) -> Result<(), InvalidSetting> {
    let currency = currency.unwrap_or(DEFAULT_CURRENCY);
    if currency == &*limit.currency {
        return Ok(());
    }
    let why =
        format!("has its prices in {currency}, and limits.person_spend is in {}; use one currency", limit.currency);
    Err(InvalidSetting::at(path, why))
}

impl Config {
    /// Names the bots whose spending the server learns only from their own reports, if there is a limit.
    pub fn spend_warning(&self) -> Option<String> {
        let limit = self.policy.limits.person_spend.as_ref()?;
        let reporting = self.policy.bots.iter().filter(|(_, bot)| bot.engine != Engine::Model);
        let bots: Vec<_> = reporting.map(|(id, _)| &**id).collect();
        (!bots.is_empty()).then(|| {
            format!(
                "limits.person_spend counts only the cost that these bots report, and takes it to be in {}: {}",
                limit.currency,
                bots.join(", ")
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::parse;

    const GOOD: &str = "[limits]\nperson_spend = { amount = 5, currency = 'USD', per = '1d' }\n\
                        [models.m]\nbase_url = 'http://localhost/v1'\nmodel = 'm'\nprice_in = 1\nprice_out = 0\n\
                        [models.ears]\nbase_url = 'http://localhost/v1'\nmodel = 'e'\nprice_call = 0.5\n\
                        [rooms]\nvoice = 'ears'";

    #[test]
    fn a_limit_that_cannot_count_is_named_with_its_line() {
        parse(Path::new("w.toml"), GOOD).unwrap();
        for (right, wrong, line, words) in [
            ("amount = 5", "amount = 0", 2, "above 0"),
            ("amount = 5", "amount = inf", 2, "above 0"),
            ("'USD'", "'usd'", 2, "three capital letters"),
            (", per = '1d'", "", 2, "missing field `per`"),
            ("'USD'", "'EUR'", 8, "prices in USD"),
            ("price_out = 0", "", 3, "needs price_in and price_out"),
            ("price_call = 0.5", "", 8, "needs price_call"),
            ("voice = 'ears'", "voice = 'ears'\nmodel = 'ears'", 8, "needs price_in and price_out"),
        ] {
            let error = parse(Path::new("w.toml"), &GOOD.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(&format!("w.toml, line {line}: ")) && error.contains(words), "{error}");
        }
    }
}
