//! The currencies that a line names, by code, sign or name.

use std::{collections::HashMap, sync::LazyLock};

use super::line::TokenizedLine;

/// Each code with its signs and names. A code itself is read in capitals, or in any case if it is listed again.
const CURRENCIES: &str = "
    EUR € eur euro euros евро, USD $ usd dollar dollars bucks dolares dollari, GBP £ gbp pound pounds quid, JPY
    ¥ jpy yen 円, CHF chf franken francs, CNY 元 块 yuan rmb, INR ₹ inr rs rupees, KRW ₩ won 원, BRL brl reais, CAD,
    AUD, NZD, MXN, ARS, CLP, COP, SEK sek kr kronor, NOK nok, DKK dkk, ISK, PLN pln zł zloty złotych, CZK czk
    kc, HUF forint, RON lei, TRY ₺ tl, RUB ₽ руб рублеи, UAH ₴ грн, ILS ₪ shekels, THB ฿ baht, VND ₫, PHP ₱, NGN
    ₦ naira, ZAR rand, KES ksh, SGD, HKD, TWD, IDR rp, MYR ringgit, AED dirhams, SAR, EGP, KWD, BHD, JOD, OMR,
    TND";
static CODES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let names = |entry: &'static str| entry.split_whitespace().map(move |name| (name, &entry.trim_start()[..3]));
    CURRENCIES.split(',').flat_map(names).collect()
});
/// (default code, local code, zone name prefixes): what an ambiguous currency sign means in certain time zones.
const LOCAL_CURRENCIES: [(&str, &str, &str); 9] = [
    ("USD", "CAD", "America/Toronto America/Vancouver America/Edmonton America/Winnipeg America/Halifax Canada/"),
    ("USD", "AUD", "Australia/"),
    ("USD", "NZD", "Pacific/Auckland"),
    ("USD", "MXN", "America/Mexico_City"),
    ("USD", "SGD", "Asia/Singapore"),
    ("USD", "HKD", "Asia/Hong_Kong"),
    ("JPY", "CNY", "Asia/Shanghai"),
    ("SEK", "NOK", "Europe/Oslo"),
    ("SEK", "DKK", "Europe/Copenhagen"),
];
pub const DOLLAR_PREFIXES: [(&str, &str); 10] = [
    ("us", "USD"),
    ("r", "BRL"),
    ("c", "CAD"),
    ("ca", "CAD"),
    ("a", "AUD"),
    ("au", "AUD"),
    ("nz", "NZD"),
    ("hk", "HKD"),
    ("s", "SGD"),
    ("mx", "MXN"),
];

pub fn currency(line: &TokenizedLine, i: usize, zone: &str) -> Option<&'static str> {
    let key = line.key(i);
    let written = line.source_text(i..i.saturating_add(1));
    if key.is_empty() || !line.is_unclaimed(i) || key.starts_with("pound") && line.key(i + 1) == "of" {
        return None;
    }
    let code = *CODES.get(written).or(CODES.get(key))?;
    let marked =
        DOLLAR_PREFIXES.iter().find(|(mark, _)| key == "$" && line.is_attached(i) && line.key_before(i) == *mark);
    let here = |(usual, _, zones): &&(&str, &str, &str)| {
        *usual == code && !key.eq_ignore_ascii_case(code) && zones.split(' ').any(|name| zone.starts_with(name))
    };
    Some(marked.map(|(_, code)| *code).or(LOCAL_CURRENCIES.iter().find(here).map(|(_, code, _)| *code)).unwrap_or(code))
}

pub fn is_currency(line: &TokenizedLine, i: usize) -> bool {
    currency(line, i, "").is_some()
}
