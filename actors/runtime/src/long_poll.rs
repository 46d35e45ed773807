//! How long a request may wait for something to change.

use std::time::Duration;

use tokio::time::Instant;
use wardroom_schema::Refusal;

/// No long poll waits longer than this, whatever it asks for.
pub const MAX_POLL_TIMEOUT: Duration = Duration::from_secs(300);

/// Converts a request's `wait` in seconds to a duration of at most `MAX_POLL_TIMEOUT`.
pub(crate) fn poll_timeout(wait: Option<f64>) -> Result<Duration, Refusal> {
    let seconds = wait.unwrap_or(0.0);
    if seconds.is_nan() || seconds < 0.0 {
        return Err(Refusal::invalid("wait is a number of seconds, 0 or more"));
    }
    Ok(Duration::from_secs_f64(seconds.min(MAX_POLL_TIMEOUT.as_secs_f64())))
}

pub(crate) fn poll_deadline(wait: Option<f64>) -> Result<Instant, Refusal> {
    Ok(Instant::now() + poll_timeout(wait)?)
}
