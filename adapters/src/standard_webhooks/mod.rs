//! The signatures of Standard Webhooks, for the notices that the server posts and the deliveries that it receives.

mod signer;
mod verifier;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
pub use signer::WebhookSigner;
pub use verifier::{SignedMessage, VerifyError, WebhookVerifier, is_public_key, is_signed_content};

const SECRET_PREFIX: &str = "whsec_";

/// The standard writes a shared key as `whsec_` and base64. Any other text is the key as it stands.
fn shared_key(secret: &str) -> Result<Vec<u8>, &'static str> {
    match secret.strip_prefix(SECRET_PREFIX) {
        Some(key) => decode_base64(key).ok_or("begins with whsec_, and what follows is not base64"),
        None => Ok(secret.into()),
    }
}

/// `None` if the text is empty or not base64. Padding is optional.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok().filter(|bytes| !bytes.is_empty())
}
