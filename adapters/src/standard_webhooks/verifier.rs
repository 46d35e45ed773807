//! Checks a message's signature and timestamp, and answers a sender's challenge.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, VerifyingKey};
use hmac::Mac;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};
use wardroom_core::mac::hmac_of;
use wardroom_schema::lossy_json;

use super::{decode_base64, shared_key};

const PUBLIC_KEY_PREFIX: &str = "whpk_";
/// How far a timestamp may be from the server's clock, either way. The standard's own libraries allow as much.
const MAX_CLOCK_DIFFERENCE_SECONDS: u64 = 300;
/// A sender signs once with each of its live keys. Each check is a pass over the body, so further signatures are ignored.
const MAX_SIGNATURES: usize = 16;
/// Derives the key for answers to challenges, so that no answer can serve as a message's signature.
const CHALLENGE_LABEL: &[u8] = b"wev-v1";

/// A message's three headers and its body, as they were sent.
pub struct SignedMessage<'a> {
    pub id: &'a str,
    pub timestamp: &'a str,
    /// Separated by spaces, each as `SCHEME,BASE64`.
    pub signatures: &'a str,
    pub body: &'a [u8],
}

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error("no signature matches the webhook's key")]
    NoMatch,
    /// Dots separate the signed parts, so one signature could stand for two messages.
    #[error("the signed id holds a dot, which Standard Webhooks does not allow")]
    DotInId,
    #[error("the signed timestamp is not a whole number of seconds since 1970")]
    MalformedTimestamp,
    #[error(
        "the signed timestamp is {seconds} seconds {side} the server's clock, and may be \
         {MAX_CLOCK_DIFFERENCE_SECONDS} at most; check both clocks, and sign each attempt anew"
    )]
    OutOfTime { seconds: u64, side: &'static str },
}

pub enum WebhookVerifier {
    /// The scheme `v1`: HMAC-SHA256.
    Shared(Vec<u8>),
    /// Ed25519. With an endpoint's id the scheme is `v2a`, which signs that id too. Without one it is `v1a`.
    Public { key: VerifyingKey, endpoint_id: Option<String> },
}

/// Whether a webhook's variable holds its sender's public key, which is no secret.
pub fn is_public_key(text: &str) -> bool {
    text.starts_with(PUBLIC_KEY_PREFIX)
}

/// Whether an HMAC of a whole body, keyed with the text of `secret`, is also the signature of a message with a JSON payload.
/// The body then has the form `ID.TIMESTAMP.PAYLOAD`.
pub fn is_signed_content(secret: &str, body: &[u8]) -> bool {
    let [_, timestamp, payload] = body.splitn(3, |&byte| byte == b'.').collect::<Vec<_>>()[..] else { return false };
    shared_key(secret).is_ok_and(|key| key == secret.as_bytes())
        && timestamp.len() == 10
        && timestamp.iter().all(u8::is_ascii_digit)
        && matches!(payload.trim_ascii_start(), [b'{' | b'[', ..])
        && lossy_json::from_slice::<IgnoredAny>(payload).is_ok()
}

impl WebhookVerifier {
    /// One verifier for each key that the text may stand for. The error says why it stands for none.
    pub fn candidates(text: &str, endpoint_id: Option<&str>) -> Result<Vec<Self>, &'static str> {
        if let Some(key) = text.strip_prefix(PUBLIC_KEY_PREFIX) {
            let key = decode_base64(key).and_then(|bytes| VerifyingKey::try_from(bytes.as_slice()).ok());
            let key = key.ok_or("begins with whpk_, and what follows is not an Ed25519 public key in base64")?;
            return Ok(vec![Self::Public { key, endpoint_id: endpoint_id.map(Into::into) }]);
        }
        // The standard's libraries decode a key that lacks its prefix too.
        Ok([shared_key(text)?].into_iter().chain(decode_base64(text)).map(Self::Shared).collect())
    }

    /// Finds the verifier whose key signed the message. `now` is in seconds since 1970.
    pub fn find_signer(candidates: Vec<Self>, message: &SignedMessage, now: i64) -> Result<Self, VerifyError> {
        let signer = candidates.into_iter().find(|it| it.has_signed(message)).ok_or(VerifyError::NoMatch)?;
        if message.id.contains('.') {
            return Err(VerifyError::DotInId);
        }
        let sent: i64 = message.timestamp.parse().map_err(|_| VerifyError::MalformedTimestamp)?;
        let seconds = sent.abs_diff(now);
        if seconds > MAX_CLOCK_DIFFERENCE_SECONDS {
            return Err(VerifyError::OutOfTime { seconds, side: if sent < now { "behind" } else { "ahead of" } });
        }
        Ok(signer)
    }

    /// The value of `webhook-challenge-response`.
    pub fn answer_challenge(&self, challenge: &str) -> String {
        let endpoint_key = match self {
            Self::Shared(key) => key.clone(),
            Self::Public { key, endpoint_id: None } => key.as_bytes().into(),
            Self::Public { key, endpoint_id: Some(id) } => [&key.as_bytes()[..], b".", id.as_bytes()].concat(),
        };
        let challenge_key = hmac_of(&endpoint_key, &[CHALLENGE_LABEL]).finalize().into_bytes();
        let answer = hmac_of(&challenge_key, &[challenge.as_bytes()]).finalize().into_bytes();
        format!("{},{}", self.scheme(), BASE64_STANDARD.encode(answer))
    }

    fn scheme(&self) -> &'static str {
        match self {
            Self::Shared(_) => "v1",
            Self::Public { endpoint_id: None, .. } => "v1a",
            Self::Public { endpoint_id: Some(_), .. } => "v2a",
        }
    }

    fn has_signed(&self, SignedMessage { id, timestamp, signatures, body }: &SignedMessage) -> bool {
        let in_scheme = signatures.split(' ').filter_map(|it| it.strip_prefix(self.scheme())?.strip_prefix(','));
        let mut signatures = in_scheme.take(MAX_SIGNATURES).filter_map(decode_base64);
        let head = format!("{id}.{timestamp}.");
        match self {
            Self::Shared(key) => {
                let mac = hmac_of(key, &[head.as_bytes(), body]);
                signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok())
            }
            Self::Public { key, endpoint_id } => {
                let signed = match endpoint_id {
                    Some(id) => Sha256::new_with_prefix(format!("{id}.{head}")).chain_update(body).finalize().to_vec(),
                    None => [head.as_bytes(), body].concat(),
                };
                let mut signatures = signatures.filter_map(|bytes| Signature::from_slice(&bytes).ok());
                signatures.any(|signature| key.verify_strict(&signed, &signature).is_ok())
            }
        }
    }
}
