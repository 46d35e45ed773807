//! Signs a message with a shared key.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::Mac;
use wardroom_core::mac::hmac_of;

use super::shared_key;
use crate::keys::secret;

pub struct WebhookSigner(Vec<u8>);

impl WebhookSigner {
    /// Reads the secret from an environment variable. The error says why it is unusable.
    pub fn from_variable(variable: &str) -> Result<Self, String> {
        let secret = secret(variable).ok_or(format!("{variable} is unset or empty"))?;
        shared_key(&secret).map(Self).map_err(|why| format!("{variable} {why}"))
    }

    /// The value of `webhook-signature`.
    pub(crate) fn sign(&self, id: &str, seconds: i64, body: &str) -> String {
        let signature = hmac_of(&self.0, &[format!("{id}.{seconds}.{body}").as_bytes()]).finalize().into_bytes();
        format!("v1,{}", BASE64_STANDARD.encode(signature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_signature_that_the_standards_libraries_test_for() {
        let signer = WebhookSigner(shared_key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap());
        let signature = signer.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
        assert!(shared_key("whsec_").is_err() && shared_key("whsec_not base64").is_err());
    }
}
