//! What the calls to a `[models.NAME]` share: its headers and its prices.

use reqwest::RequestBuilder;
use serde_json::Value;
use wardroom_runtime::metrics::METRICS;
use wardroom_schema::Text;

use super::{
    PricedResult, ServiceClients,
    http::{self, ExternalService},
};
use crate::providers::{DEFAULT_CURRENCY, Model, TokenCounts, model_headers};

impl ServiceClients {
    /// Posts what `fill` writes to `route`. `read` gives `None` for an answer of another shape, which costs nothing
    /// unless it reports its usage.
    pub(super) async fn call_model<T>(
        &self,
        service: ExternalService,
        model: &Model,
        route: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
        read: impl FnOnce(&Value) -> Option<Result<T, String>>,
    ) -> PricedResult<T> {
        let mut began = false;
        let mut tokens = TokenCounts::default();
        let asked = async {
            let sent = service.send(fill(self.post(model, route)?), model.timeout.0).await;
            began = sent.as_ref().map_or_else(|failure| failure.accepted, |answer| answer.status.is_success());
            let answer = service.json(&sent?)?;
            tokens = TokenCounts::of(&answer["usage"]);
            let value = match read(&answer) {
                Some(value) => value,
                None if answer["usage"].is_object() => Err(service.unreadable_message()),
                None => return Err(service.unreadable_message().into()),
            };
            Ok(PricedResult { value, cost: cost(model, &answer["usage"]) })
        };
        let result = asked.await.unwrap_or_else(|failure| PricedResult::failed(failure, cost(model, &Value::Null)));
        if began {
            METRICS.record_model_calls(&tokens.usage(model));
        }
        result
    }

    fn post(&self, model: &Model, route: &str) -> Result<RequestBuilder, String> {
        let post = self.clients.for_url(&model.base_url)?.post(format!("{}/{route}", model.base_url));
        Ok(post.headers(model_headers(model).map_err(http::redacted_key_error)?))
    }
}

/// The price of a call, plus that of the tokens which the answer counts.
fn cost(model: &Model, usage: &Value) -> Option<(f64, Text)> {
    let amount = TokenCounts::of(usage).usage(model).cost.into_iter().chain(model.price_call).reduce(|a, b| a + b)?;
    Some((amount, model.currency.clone().unwrap_or_else(|| DEFAULT_CURRENCY.into())))
}

/// A model's text, trimmed and with no control characters but newlines and tabs. `None` if nothing is left.
pub fn clean_text(text: &str) -> Option<String> {
    let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_costs_its_own_price_and_that_of_its_tokens() {
        let cost = |prices: &str, usage| cost(&toml::from_str(&format!("model = 'm'\n{prices}")).unwrap(), &usage);
        let tokens = "price_in = 2.0\nprice_out = 8.0\nprice_cache_read = 1.0";
        let chat = json!({
            "prompt_tokens": 1_000_000,
            "prompt_tokens_details": {"cached_tokens": 500_000},
            "completion_tokens": 250_000,
        });
        assert_eq!(cost(tokens, chat.clone()), Some((3.5, "USD".into())));
        let reasoned = json!({"prompt_tokens": 500_000.0, "completion_tokens": 0, "total_tokens": 750_000});
        assert_eq!(cost(tokens, reasoned), Some((3.0, "USD".into())));
        let both = format!("{tokens}\nprice_call = 0.25\ncurrency = 'EUR'");
        assert_eq!(cost(&both, json!({"input_tokens": 500_000, "output_tokens": 125_000})), Some((2.25, "EUR".into())));
        assert_eq!(cost(&both, json!({"type": "duration", "seconds": 3})), Some((0.25, "EUR".into())));
        assert_eq!((cost("", chat), cost(tokens, Value::Null)), (None, None));
    }
}
