//! The symmetric signature of Standard Webhooks.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::keys::secret;

pub struct WebhookSigner(Hmac<Sha256>);

impl WebhookSigner {
    /// Reads the secret from an environment variable. The error says why it is unusable.
    pub fn from_variable(variable: &str) -> Result<Self, String> {
        let secret = secret(variable).ok_or(format!("{variable} is unset or empty"))?;
        Self::new(&secret).ok_or(format!("{variable} begins with whsec_, and what follows is not base64"))
    }

    /// The standard writes a key as `whsec_` and base64. Any other text is the key as it stands.
    fn new(secret: &str) -> Option<Self> {
        let key = match secret.strip_prefix("whsec_") {
            Some(key) => BASE64_STANDARD_NO_PAD.decode(key.trim_end_matches('=')).ok().filter(|key| !key.is_empty())?,
            None => secret.into(),
        };
        Hmac::new_from_slice(&key).ok().map(Self)
    }

    /// The value of `webhook-signature`.
    pub(super) fn sign(&self, id: &str, seconds: i64, body: &str) -> String {
        let signature = self.0.clone().chain_update(format!("{id}.{seconds}.{body}")).finalize().into_bytes();
        format!("v1,{}", BASE64_STANDARD.encode(signature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_signature_that_the_standards_libraries_test_for() {
        let signer = WebhookSigner::new("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signature = signer.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
        assert!(WebhookSigner::new("whsec_").is_none() && WebhookSigner::new("whsec_not base64").is_none());
    }
}
