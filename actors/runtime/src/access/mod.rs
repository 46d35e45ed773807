//! Who is calling, how often, and whether they have asked this before.

mod holders;
mod once;
mod pace;
mod signin;
mod tickets;
mod tokens;

use hmac::{Hmac, KeyInit, Mac};
pub(crate) use holders::{Revocation, outlasts_rotations};
pub use once::{HeldKey, KEY_LIFETIME, Keys, Once};
pub use pace::Pace;
use sha2::Sha256;
pub use signin::SignInCodes;
pub use tokens::{Caller, Secrets, Tokens, clean_name};

pub(crate) fn keyed(key: &[u8], parts: &[&[u8]]) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().fold(mac, |mac, part| mac.chain_update(part))
}
