//! What a room's calls to models and services have cost.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Number;
use wardroom_schema::{
    Text,
    room::{CostMeter, Spend},
};

const MILLION: u64 = 1_000_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Meter {
    pub calls: u32,
    /// How many of `calls` were for a model's steps.
    pub steps: u32,
    pub vendors: BTreeSet<Text>,
    /// Millionths of each currency, in the order in which the currencies were first paid.
    spent: Vec<(Text, u64)>,
}

impl Meter {
    pub fn count_calls(&mut self, vendor: &Text, calls: u32) {
        self.calls = self.calls.saturating_add(calls);
        self.vendors.insert(vendor.clone());
    }

    pub fn add_cost(&mut self, currency: &Text, millionths: u64) {
        match self.spent.iter_mut().find(|(known, _)| known == currency) {
            Some((_, total)) => *total = total.saturating_add(millionths),
            None => self.spent.push((currency.clone(), millionths)),
        }
    }

    pub fn view(&self) -> CostMeter {
        let spend =
            |(currency, millionths): &(Text, u64)| Spend { spent: number(*millionths), currency: currency.clone() };
        let by_currency: Vec<_> = self.spent.iter().map(spend).collect();
        CostMeter {
            spent: by_currency.first().map_or(0.into(), |first| first.spent.clone()),
            currency: by_currency.first().map(|first| first.currency.clone()),
            calls: self.calls,
            by_currency,
        }
    }

    /// The total, such as "0.002 EUR + 4.00 USD", or `None` if no call had a price.
    pub fn total_text(&self) -> Option<String> {
        let amounts: Vec<_> =
            self.spent.iter().map(|(currency, millionths)| format!("{} {currency}", decimal(*millionths))).collect();
        (!amounts.is_empty()).then(|| amounts.join(" + "))
    }
}

/// A whole amount is written without a fraction.
fn number(millionths: u64) -> Number {
    match Number::from_f64(millionths as f64 / MILLION as f64) {
        Some(fraction) if !millionths.is_multiple_of(MILLION) => fraction,
        _ => (millionths / MILLION).into(),
    }
}

/// Formats an amount with two to six decimals.
fn decimal(millionths: u64) -> String {
    let mut amount = format!("{}.{:06}", millionths / MILLION, millionths % MILLION);
    let up_to_cents = amount.len() - 4;
    amount.truncate(amount.trim_end_matches('0').len().max(up_to_cents));
    amount
}
