//! Parsing a list of values so that the same value matches however it was typed.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;
use wardroom_schema::{Refusal, Text};

/// Someone who could give every possible value would learn what the others share.
const MAX_SET_VALUES: usize = 20;
const MAX_VALUE_CHARS: usize = 60;

/// Normalises width, case and spacing, so that "Thai" and " thai." are the same.
pub fn normalise(text: &str) -> String {
    let folded: String = text.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    folded.trim().trim_end_matches(['.', '。']).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn parse_values(text: &str) -> Result<Vec<Text>, Refusal> {
    let values = text.split([',', '，', '、', '،', ';', '\n']).map(normalise).filter(|value| !value.is_empty());
    let values: BTreeSet<Text> = values.map(Into::into).collect();
    if !(1..=MAX_SET_VALUES).contains(&values.len())
        || values.iter().any(|value| value.chars().count() > MAX_VALUE_CHARS)
    {
        let why = format!(
            "this question takes 1 to {MAX_SET_VALUES} values of up to {MAX_VALUE_CHARS} characters, with commas between"
        );
        return Err(Refusal::invalid(why));
    }
    Ok(values.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_the_same_however_they_are_typed() {
        let clean = parse_values("strasse, thai food").unwrap();
        for typed in ["Thai  Food.,STRAßE,, thai food", "ｔｈａｉ food，Straße\r\n", "thai food; strasse"] {
            assert_eq!(parse_values(typed).unwrap(), clean, "{typed}");
        }
        let many: Vec<_> = (0..=MAX_SET_VALUES).map(|n| n.to_string()).collect();
        assert!(parse_values(" , ").is_err() && parse_values(&many.join(",")).is_err());
    }
}
