//! The ways in which a delivery's sender proves that it knows the webhook's secret.

use std::time::SystemTime;

use actix_web::HttpRequest;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use wardroom_adapters::standard_webhooks::{SignedMessage, WebhookVerifier, is_public_key};

use crate::http::{bearer::bearer, problem::Problem};

/// How the names of Standard Webhooks' headers begin. Svix sends the same headers under its own name.
const STANDARD_HEADER_PREFIXES: [&str; 2] = ["webhook", "svix"];
const NO_PROOF: &str = "send the webhook's secret as the bearer or in X-Gitlab-Token, or sign with it in \
                        X-Hub-Signature-256 or Webhook-Signature";

pub enum Proof<'a> {
    /// The secret itself, or a signature of the body alone.
    Secret,
    /// A Standard Webhooks signature, which also covers the delivery's id and its time.
    Standard { id: &'a str, verifier: Box<WebhookVerifier> },
}

/// `secret` is `None` if its variable is unset, which a sender cannot tell from a wrong secret.
pub fn authenticate<'a>(
    secret: Option<&str>,
    endpoint_id: Option<&str>,
    request: &'a HttpRequest,
    body: &'a [u8],
) -> Result<Proof<'a>, Problem> {
    let mut why = NO_PROOF.to_owned();
    if let Some(message) = standard_message(request, body) {
        let candidates = secret.and_then(|secret| WebhookVerifier::candidates(secret, endpoint_id).ok());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        match WebhookVerifier::find_signer(candidates.unwrap_or_default(), &message, now) {
            Ok(verifier) => return Ok(Proof::Standard { id: message.id, verifier: verifier.into() }),
            Err(error) => why = error.to_string(),
        }
    }
    // GitLab can send both a signature and a token, and the variable holds the secret of only one.
    if secret.is_some_and(|secret| !is_public_key(secret) && proves_secret(secret, request, body)) {
        return Ok(Proof::Secret);
    }
    Err(Problem::unauthorized(&why))
}

pub fn header_text<'a>(request: &'a HttpRequest, header: &str) -> Option<&'a str> {
    let value = request.headers().get(header)?;
    std::str::from_utf8(value.as_bytes()).ok().filter(|text| !text.is_empty())
}

fn standard_message<'a>(request: &'a HttpRequest, body: &'a [u8]) -> Option<SignedMessage<'a>> {
    STANDARD_HEADER_PREFIXES.into_iter().find_map(|prefix| {
        let header = |name| header_text(request, &format!("{prefix}-{name}"));
        Some(SignedMessage {
            id: header("id")?,
            timestamp: header("timestamp")?,
            signatures: header("signature")?,
            body,
        })
    })
}

/// A token is compared through its MAC, so that no check takes a time that depends on the secret or its length.
fn proves_secret(secret: &str, request: &HttpRequest, body: &[u8]) -> bool {
    let Ok(mac) = Hmac::<Sha256>::new_from_slice(secret.as_bytes()) else { return false };
    let mac_of = |message: &[u8]| mac.clone().chain_update(message);
    let is_secret = |token: &str| mac_of(token.as_bytes()).verify(&mac_of(secret.as_bytes()).finalize().into_bytes());
    let signature =
        header_text(request, "x-hub-signature-256").and_then(|text| hex::decode(text.strip_prefix("sha256=")?).ok());
    signature.is_some_and(|signature| !is_standard_content(body) && mac_of(body).verify_slice(&signature).is_ok())
        || [bearer(request), header_text(request, "x-gitlab-token")]
            .into_iter()
            .flatten()
            .any(|it| is_secret(it).is_ok())
}

/// Whether a body has the form `ID.TIMESTAMP.BODY`. That is what Standard Webhooks signs, so an expired signature could
/// otherwise be sent again as GitHub's signature of such a body.
fn is_standard_content(body: &[u8]) -> bool {
    let [id, timestamp, _] = body.splitn(3, |&byte| byte == b'.').collect::<Vec<_>>()[..] else { return false };
    id.iter().all(|byte| byte.is_ascii_graphic() && !b"\"&".contains(byte))
        && timestamp.len() == 10
        && timestamp.iter().all(u8::is_ascii_digit)
}
