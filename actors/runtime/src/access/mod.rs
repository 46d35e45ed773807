//! Authentication, rate limits and idempotency keys.

mod customers;
mod idempotency;
mod rate_limit;
mod revocation;
mod signin;
mod tickets;
mod token_cache;
mod tokens;

pub use idempotency::{IdempotencyKey, IdempotencyKeys};
pub use rate_limit::RateLimiter;
pub(crate) use revocation::{Revocation, access_is_unbroken};
pub use signin::{SignInCode, SignInCodes};
pub use tokens::{Caller, ServerSecrets, Tokens};
