//! The tokens that a provider says a call used, and their price.

use serde_json::Value;
pub use wardroom_core::spend::DEFAULT_CURRENCY;
use wardroom_schema::runtime::{OtherCost, Usage};

use super::settings::Model;

/// About what prose runs to.
const BYTES_PER_TOKEN: usize = 4;

/// The tokens of one call. `input` excludes those read from a cache or written to one.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct TokenCounts {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// Some servers write a count as `1000.0`.
pub fn count(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| Some(value.as_f64()? as u64))
}

/// Adds to an undercounted call's estimate what a request and an answer of these sizes cost, beyond the tokens that were
/// reported. Without it, a reply that is stopped before its last frame would be free.
pub fn estimate_unreported(usage: &mut Usage, model: &Model, input_bytes: usize, output_bytes: usize) {
    let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    // A provider reports its input all at once, and its output as it grows.
    let input = if usage.input_tokens == 0 { tokens(input_bytes) } else { 0 };
    let output = tokens(output_bytes).saturating_sub(usage.output_tokens);
    let Usage { cost, currency, .. } = TokenCounts { input, output, ..TokenCounts::default() }.usage(model);
    if let Some(cost) = cost
        && usage.undercounted_calls > 0
    {
        usage.estimate.get_or_insert_with(|| OtherCost { cost: 0.0, currency }.into()).cost += cost;
    }
}

/// What a request with this much text costs if its answer takes all the room that it has.
pub fn estimate_highest_cost(model: &Model, input_bytes: usize) -> f64 {
    let (input, output) = (input_bytes.div_ceil(BYTES_PER_TOKEN) as u64, model.answer_tokens().into());
    TokenCounts { input, output, ..TokenCounts::default() }.usage(model).cost.unwrap_or_default()
}

impl TokenCounts {
    /// Reads the `usage` of a chat completion, a response, a transcription or a picture.
    pub fn of(usage: &Value) -> Self {
        let field = |path| usage.pointer(path).and_then(count);
        let prompt = field("/prompt_tokens").or(field("/input_tokens"));
        let completion = field("/completion_tokens").or(field("/output_tokens")).unwrap_or(0);
        let details = usage.get("prompt_tokens_details").unwrap_or(&usage["input_tokens_details"]);
        let cache_read = count(&details["cached_tokens"]).unwrap_or(0);
        let cache_write = count(&details["cache_write_tokens"]).unwrap_or(0);
        // Gemini and xAI charge for reasoning as output, but count it only in the total.
        let surplus = prompt.zip(field("/total_tokens")).map_or(0, |(prompt, total)| total.saturating_sub(prompt));
        let surplus = surplus.saturating_sub(completion);
        let reasoning = surplus.min(field("/completion_tokens_details/reasoning_tokens").unwrap_or(surplus));
        let input = prompt.unwrap_or(0).saturating_sub(cache_read).saturating_sub(cache_write);
        Self { input, cache_read, cache_write, output: completion + reasoning }
    }

    /// Merges a later report of the same call. Counts only grow, so a closing chunk of zeros changes nothing.
    pub(super) fn update(&mut self, later: Self) {
        let inputs = if later.all_input() >= self.all_input() { later } else { *self };
        *self = Self { output: self.output.max(later.output), ..inputs };
    }

    pub fn all_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// The usage of one call. Every call reads something, so with no tokens its cost is not known.
    pub fn usage(&self, model: &Model) -> Usage {
        let is_reported = *self != Self::default();
        let priced = [
            (self.input, model.price_in),
            (self.cache_read, model.price_cache_read.or(model.price_in)),
            (self.cache_write, model.price_cache_write.or(model.price_in)),
            (self.output, model.price_out),
        ];
        let cost = priced.iter().filter_map(|&(tokens, price)| Some(tokens as f64 * price?)).reduce(|a, b| a + b);
        let cost = if is_reported { cost } else { None };
        Usage {
            model_calls: 1,
            undercounted_calls: u32::from(!is_reported),
            input_tokens: self.all_input(),
            output_tokens: self.output,
            cache_read_tokens: self.cache_read,
            cache_write_tokens: self.cache_write,
            cost: cost.map(|cost| cost / 1e6),
            currency: cost.map(|_| model.currency.clone().unwrap_or_else(|| DEFAULT_CURRENCY.into())),
            other_costs: Vec::new(),
            estimate: None,
        }
    }
}
