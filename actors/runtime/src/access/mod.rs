//! Authentication, rate limits and idempotency keys.

mod holders;
mod once;
mod pace;
mod signin;
mod tickets;
mod tokens;

pub(crate) use holders::{Revocation, outlasts_rotations};
pub use once::{Keys, Once};
pub use pace::Pace;
pub use signin::SignInCodes;
pub use tokens::{Caller, Secrets, Tokens};
