//! Amounts as they are written for people and spreadsheets.

use iso_currency::Currency;
use wardroom_schema::room::Amount;

/// The `currency` of a budget of time.
pub const MINUTES: &str = "minutes";

/// Formats an amount with the currency's usual decimals, or more where the amount has more. It is never rounded.
pub fn format_amount(amount: Amount, currency: &str) -> String {
    let usual = match currency {
        MINUTES => 0,
        code => Currency::from_code(code).and_then(|known| known.exponent()).unwrap_or(2).into(),
    };
    let units = amount.0 / Amount::ONE;
    let thousandths = format!("{:03}", amount.0 % Amount::ONE);
    match thousandths.trim_end_matches('0') {
        "" if usual == 0 => units.to_string(),
        decimals => format!("{units}.{decimals:0<usual$}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_have_their_currencys_decimals_and_lose_nothing() {
        for (thousandths, currency, expected) in [
            (0, "EUR", "0.00"),
            (12_500, "USD", "12.50"),
            (50, "GBP", "0.05"),
            (33_334, "EUR", "33.334"),
            (5_000_000, "JPY", "5000"),
            (1_500, "JPY", "1.5"),
            (1_500, "KWD", "1.500"),
            (7_000, "ZZZ", "7.00"),
            (45_000, "minutes", "45"),
            (Amount::MAX.0, "EUR", "999999999999.999"),
        ] {
            assert_eq!(format_amount(Amount(thousandths), currency), expected);
        }
    }
}
