//! When a request that may yet succeed is tried again.

use std::time::Duration;

use super::{failure::RetryDelay, settings::Model};

const FIRST_DELAY: Duration = Duration::from_millis(500);
/// Rate limits are set by the minute, so these delays also grow faster.
const FIRST_THROTTLED_DELAY: Duration = Duration::from_secs(1);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// A turn holds its slot while it waits, so a longer `Retry-After` fails the turn, with the delay in the message.
const MAX_ASKED_DELAY: Duration = Duration::from_secs(120);

pub struct Retries {
    allowed: u32,
    made: u32,
}

impl Retries {
    pub fn of(model: &Model) -> Self {
        Self { allowed: model.retries, made: 0 }
    }

    /// How long to wait before the next attempt, or why there is none.
    pub fn next_delay(&mut self, delay: RetryDelay) -> Result<Duration, String> {
        let delay = match delay {
            RetryDelay::Asked(asked) if asked > MAX_ASKED_DELAY => {
                return Err(format!("asks for a wait of {} seconds", asked.as_secs()));
            }
            RetryDelay::Asked(asked) => asked,
            RetryDelay::Throttled => (FIRST_THROTTLED_DELAY * 4u32.pow(self.made)).min(MAX_DELAY),
            RetryDelay::Usual => (FIRST_DELAY * 2u32.pow(self.made)).min(MAX_DELAY),
        };
        self.made += 1;
        match self.allowed {
            0 => Err("failed".into()),
            allowed if self.made > allowed => Err(format!("failed {} times", self.made)),
            _ => Ok(delay),
        }
    }
}
