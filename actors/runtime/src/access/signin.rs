//! One-use codes that a browser exchanges for an operator's token. They are held in memory, so a restart voids them.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use wardroom_core::lock;
use wardroom_schema::{Timestamp, TokenId, chain::Digest};

/// Short, because the server prints a code, and its output may be kept in a log.
const CODE_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// Past this many unused codes, the oldest is voided.
const MAX_CODES: usize = 64;

pub struct SignInCode {
    hash: Digest,
    expires: Timestamp,
    /// The token that asked for the code, which the browser's token does not outlive. `None` is the admin token.
    pub issuer: Option<TokenId>,
}

#[derive(Default)]
pub struct SignInCodes(Mutex<VecDeque<SignInCode>>);

impl SignInCodes {
    /// A new code, and when it expires.
    pub fn issue(&self, issuer: Option<TokenId>, random: [u8; 32], now: Timestamp) -> (String, Timestamp) {
        let code = hex::encode(&random[..16]);
        let mut codes = lock(&self.0);
        if codes.len() == MAX_CODES {
            codes.pop_front();
        }
        codes.push_back(SignInCode { hash: Digest::of(&code), expires: now + CODE_LIFETIME, issuer });
        (code, now + CODE_LIFETIME)
    }

    /// Consumes the code. Returns `None` if it is unknown or has expired.
    pub fn redeem(&self, code: &str, now: Timestamp) -> Option<SignInCode> {
        let hash = Digest::of(code);
        let mut codes = lock(&self.0);
        let found = codes.iter().position(|issued| issued.hash == hash).and_then(|at| codes.remove(at));
        found.filter(|code| now < code.expires)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_stands_until_it_expires_or_is_crowded_out() {
        let (codes, start) = (SignInCodes::default(), Timestamp(0));
        let issued: Vec<_> = (0..=MAX_CODES as u8).map(|n| codes.issue(None, [n; 32], start).0).collect();
        assert!(codes.redeem(&issued[0], start).is_none());
        assert!(codes.redeem(&issued[1], Timestamp(599_999)).is_some());
        assert!(codes.redeem(&issued[2], Timestamp(600_000)).is_none());
    }
}
