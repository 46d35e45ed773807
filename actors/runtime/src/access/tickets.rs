//! Tickets, which stand in for a token in a URL. A ticket is signed and not stored, so there is nothing to bound or sweep.

use std::time::Duration;

use hmac::{Hmac, Mac};
use sha2::Sha256;
use wardroom_core::mac::hmac_of;
use wardroom_schema::{Timestamp, TokenId};

/// Short, because proxies log URLs.
const TICKET_LIFETIME: Duration = Duration::from_secs(60);

fn tag(key: &str, claim: &str) -> Hmac<Sha256> {
    hmac_of(key.as_bytes(), &[b"ticket:", claim.as_bytes()])
}

/// A new ticket, and when it expires.
pub fn issue(key: &str, token: TokenId, now: Timestamp) -> (String, Timestamp) {
    let expires = now + TICKET_LIFETIME;
    let claim = format!("{token}.{}", expires.0);
    (format!("{claim}.{}", hex::encode(tag(key, &claim).finalize().into_bytes())), expires)
}

/// The token for which a ticket stands, until it expires.
pub fn verify(key: &str, ticket: &str, now: Timestamp) -> Option<TokenId> {
    let (claim, given) = ticket.rsplit_once('.')?;
    tag(key, claim).verify_slice(&hex::decode(given).ok()?).ok()?;
    let (token, expires) = claim.split_once('.')?;
    (now < Timestamp(expires.parse().ok()?)).then_some(token.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_stands_for_a_minute_and_only_as_it_was_issued() {
        let token = TokenId(ulid::Ulid(7));
        let (ticket, expires) = issue("key", token, Timestamp(1000));
        assert_eq!(expires, Timestamp(61_000));
        assert_eq!(verify("key", &ticket, Timestamp(60_999)), Some(token));
        assert_eq!(verify("key", &ticket, expires), None);
        assert_eq!(verify("key", &ticket.replace(".61000.", ".99000."), expires), None);
        assert_eq!(verify("another key", &ticket, Timestamp(1000)), None);
    }
}
