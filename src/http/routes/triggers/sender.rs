//! The ways in which a delivery's sender proves that it knows the webhook's secret.

use std::time::SystemTime;

use actix_web::HttpRequest;
use hmac::Mac;
use wardroom_adapters::standard_webhooks::{SignedMessage, WebhookVerifier, is_public_key, is_signed_content};
use wardroom_core::mac::hmac_of;

use crate::http::{bearer::bearer, problem::Problem};

/// How the names of Standard Webhooks' headers begin. Svix sends the same headers under its own name.
const STANDARD_HEADER_PREFIXES: [&str; 2] = ["webhook", "svix"];
const NO_PROOF: &str = "send the webhook's secret as the bearer or in X-Gitlab-Token, or sign with it in \
                        X-Hub-Signature-256 or Webhook-Signature";
const AMBIGUOUS_SIGNATURE: &str = "a body of the form ID.TIMESTAMP.JSON is what Standard Webhooks signs, so its \
                                   X-Hub-Signature-256 could be an expired Webhook-Signature; send the secret as the \
                                   bearer, or use a secret that begins with whsec_";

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
    if let Some(secret) = secret.filter(|secret| !is_public_key(secret)) {
        if has_token(secret, request) {
            return Ok(Proof::Secret);
        }
        if has_body_signature(secret, request, body) {
            if !is_signed_content(secret, body) {
                return Ok(Proof::Secret);
            }
            why = AMBIGUOUS_SIGNATURE.into();
        }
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
fn has_token(secret: &str, request: &HttpRequest) -> bool {
    let expected = hmac_of(secret.as_bytes(), &[secret.as_bytes()]).finalize().into_bytes();
    let mut tokens = [bearer(request), header_text(request, "x-gitlab-token")].into_iter().flatten();
    tokens.any(|token| hmac_of(secret.as_bytes(), &[token.as_bytes()]).verify(&expected).is_ok())
}

fn has_body_signature(secret: &str, request: &HttpRequest, body: &[u8]) -> bool {
    let signature =
        header_text(request, "x-hub-signature-256").and_then(|text| hex::decode(text.strip_prefix("sha256=")?).ok());
    signature.is_some_and(|signature| hmac_of(secret.as_bytes(), &[body]).verify_slice(&signature).is_ok())
}
