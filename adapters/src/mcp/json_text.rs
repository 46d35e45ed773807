//! Mends the text of a message in which serde_json would refuse or misread a value.

use std::borrow::Cow;

/// What Python's `json.dumps` writes for a number that JSON lacks.
const NON_FINITE_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
/// serde_json takes an object with such a key for its own wrapper of a number or of raw JSON.
const RESERVED_KEY_PREFIX: &str = "$serde_json::private::";

/// Quotes each number that is not finite, and puts `_` before each reserved key.
pub fn mend(json: &str) -> Cow<'_, str> {
    if !["NaN", "Infinity", "serde_json"].iter().any(|word| json.contains(word)) {
        return json.into();
    }
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find(['"', 'N', 'I', '-']) {
        mended.push_str(&rest[..start]);
        let token;
        (token, rest) = rest[start..].split_at(token_bytes(&rest[start..]));
        if NON_FINITE_NUMBERS.contains(&token) {
            mended.extend(["\"", token, "\""]);
        } else if rest.trim_start().starts_with(':') && is_reserved_key(token) {
            mended.extend(["\"_", &token[1..]]);
        } else {
            mended.push_str(token);
        }
    }
    (mended + rest).into()
}

/// The length of the string or the non-finite number with which `json` begins, or else 1.
fn token_bytes(json: &str) -> usize {
    if !json.starts_with('"') {
        return NON_FINITE_NUMBERS.iter().find(|number| json.starts_with(*number)).map_or(1, |number| number.len());
    }
    let mut next = 1;
    while let Some(found) = json.as_bytes().get(next..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json.as_bytes()[next + found] == b'"' {
            return next + found + 1;
        }
        next += found + 2;
    }
    json.len()
}

fn is_reserved_key(token: &str) -> bool {
    serde_json::from_str::<String>(token).is_ok_and(|key| key.starts_with(RESERVED_KEY_PREFIX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_serde_json_cannot_read_is_changed() {
        assert_eq!(mend(r#"[NaN,-Infinity,"\\",Infinity,-1]"#), r#"["NaN","-Infinity","\\","Infinity",-1]"#);
        assert_eq!(mend(r#"{"\u0024serde_json::private::Number" :1}"#), r#"{"_\u0024serde_json::private::Number" :1}"#);
        for same in [r#"{"NaN":"é \" NaN","a":"$serde_json::private::Number"}"#, r#"No "NaN \é \"#] {
            assert_eq!(mend(same), same);
        }
    }
}
