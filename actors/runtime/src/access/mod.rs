//! Authentication, rate limits and idempotency keys.

mod holders;
mod once;
mod pace;
mod signin;
mod tickets;
mod tokens;

pub(crate) use holders::{Revocation, access_is_unbroken};
pub use once::{IdempotencyKey, IdempotencyKeys};
pub use pace::RateLimiter;
pub use signin::SignInCodes;
pub use tokens::{Caller, ServerSecrets, Tokens};
