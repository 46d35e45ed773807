//! What models cost, and what their providers still allow.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Text, Timestamp, words};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub model_calls: u32,
    /// The calls whose provider reported no usage, or was cut off before it had reported all. With any, the tokens and
    /// the cost are lower bounds.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub undercounted_calls: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Of the input tokens, those that were read from the provider's cache, and those written to it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read_tokens: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// Null unless the model has prices, or the agent reports a cost.
    #[serde(default, deserialize_with = "crate::number::optional_float")]
    pub cost: Option<f64>,
    pub currency: Option<Text>,
    /// In a sum: what was spent in any further currency, since costs in two currencies cannot be added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_costs: Vec<OtherCost>,
    /// Only in the event of one undercounted call: about what it cost beyond `cost`. Its person is charged that too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Box<OtherCost>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OtherCost {
    #[serde(deserialize_with = "crate::number::float")]
    pub cost: f64,
    pub currency: Option<Text>,
}

fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}

impl Usage {
    /// Adds the usage of one call.
    pub fn add(&mut self, more: &Self) {
        self.model_calls = self.model_calls.saturating_add(more.model_calls);
        self.undercounted_calls = self.undercounted_calls.saturating_add(more.undercounted_calls);
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(more.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(more.cache_write_tokens);
        let Some(cost) = more.cost else { return };
        if self.cost.is_none() || self.currency == more.currency {
            (self.cost, self.currency) = (Some(self.cost.unwrap_or(0.0) + cost), more.currency.clone());
        } else if let Some(other) = self.other_costs.iter_mut().find(|other| other.currency == more.currency) {
            other.cost += cost;
        } else {
            self.other_costs.push(OtherCost { cost, currency: more.currency.clone() });
        }
    }
}

words! {
    pub enum AllowanceStatus {
        Known,
        /// The model has not been called since the server started.
        Unknown,
        /// Its provider reports no limits.
        Unsupported,
    }
}

/// One of a provider's rate limits, as its last answer gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Allowance {
    /// What it limits, such as `requests` or `tokens`.
    pub of: Text,
    pub percent_used: f64,
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ModelAllowances {
    pub model: Text,
    pub status: AllowanceStatus,
    pub limits: Vec<Allowance>,
    pub checked_at: Option<Timestamp>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_keeps_every_currency() {
        let mut sum = Usage::default();
        for (cost, currency) in [(0.5, "EUR"), (2.0, "USD"), (0.25, "EUR"), (2.0, "USD")] {
            sum.add(&Usage { cost: Some(cost), currency: Some(currency.into()), ..Usage::default() });
        }
        assert_eq!((sum.cost, sum.currency.as_deref()), (Some(0.75), Some("EUR")));
        assert_eq!(sum.other_costs, [OtherCost { cost: 4.0, currency: Some("USD".into()) }]);
    }
}
