//! JSON numbers, which keep the digits that were sent.
//!
//! serde_json's `arbitrary_precision` keeps them, and asks two things of the code:
//! - An `f64` within a tagged, untagged or flattened type needs [`float`] or [`optional_float`], since serde buffers a
//!   decimal there as a map.
//! - Such a type is read from text if it holds a `Value`. Read from a `Value`, it refuses an integer of 65 to 128 bits.

use serde::{Deserialize, Deserializer, Serializer, de::Error};
use serde_json::{Number, Value, json};

pub fn float<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    to_float(&Number::deserialize(deserializer)?)
}

pub fn optional_float<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Option::<Number>::deserialize(deserializer)?.as_ref().map(to_float).transpose()
}

/// Writes `-0.0` as zero, as canonical JSON does, so that a value is written the same before and after it is logged.
pub fn without_negative_zero<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(if *number == 0.0 { 0.0 } else { *number })
}

fn to_float<E: Error>(number: &Number) -> Result<f64, E> {
    number.as_f64().ok_or_else(|| E::custom("number out of range"))
}

/// Prepares a value for canonical JSON, which writes every number as a double. A number that this would round becomes an object
/// that holds its digits, under a key that no stored value may have.
pub fn preserve_digits(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(preserve_digits).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), preserve_digits(field))).collect(),
        Value::Number(number) => {
            let exact = scientific(number.as_str());
            if number.as_f64().is_some_and(|double| scientific(&format!("{double:e}")) == exact) {
                value.clone()
            } else {
                json!({ "$serde_json::private::digits": exact })
            }
        }
        Value::Null | Value::Bool(_) | Value::String(_) => value.clone(),
    }
}

/// The one spelling of a number's value: its significant digits and a power of ten.
fn scientific(number: &str) -> String {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return number.into() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let digits = digits.trim_start_matches(['-', '0']);
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return "0".into();
    }
    let sign = if number.starts_with('-') { "-" } else { "" };
    let exponent = i64::from(exponent) - fraction.len() as i64 + (digits.len() - significant.len()) as i64;
    format!("{sign}{significant}e{exponent}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        room::{Amount, DeviceField},
        runtime::Usage,
    };

    #[test]
    fn only_what_a_double_would_round_is_guarded() {
        let guarded = |text| preserve_digits(&serde_json::from_str(text).unwrap());
        for held in ["0", "-0.0", "100", "0.10", "-1.5E3", "1e21", "9007199254740992", "0.30000000000000004"] {
            assert!(guarded(held).is_number(), "{held}");
        }
        for rounded in ["9007199254740993", "0.1000000000000000001", "1e999", "1e-999", "1e99999999999"] {
            assert!(guarded(rounded).is_object(), "{rounded}");
        }
        assert_eq!(guarded("123456789012345678901"), guarded("1.234567890123456789010e20"));
        assert_ne!(guarded("123456789012345678901"), guarded("-123456789012345678901"));
    }

    #[test]
    fn floats_are_read_within_a_tagged_type() {
        #[derive(Deserialize)]
        #[serde(tag = "kind")]
        enum Tagged {
            All { usage: Usage, field: DeviceField, amount: Amount },
        }
        let text = r#"{"kind": "All", "amount": 12.50, "field": {"id": "heat", "threshold": 7.5},
            "usage": {"model_calls": 1, "input_tokens": 0, "output_tokens": 0, "cost": 1e-07}}"#;
        let Tagged::All { usage, field, amount } = serde_json::from_str(text).unwrap();
        assert_eq!((usage.cost, field.threshold, amount), (Some(1e-7), 7.5, Amount(12_500)));
    }
}
