//! Limiting each caller's requests per second.

use std::{
    hash::Hash,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use dashmap::DashMap;
use wardroom_schema::Refusal;

const SECOND: Duration = Duration::from_secs(1);
/// Callers whose allowance has refilled are removed after this many requests.
const CLEANUP_INTERVAL_REQUESTS: usize = 1 << 16;

/// Each request takes `1 / limit` seconds to refill. A caller may have up to one second outstanding, which is its
/// burst.
pub struct RateLimiter<K> {
    refilled_at: DashMap<K, Duration>,
    requests: AtomicUsize,
}

impl<K: Eq + Hash> Default for RateLimiter<K> {
    fn default() -> Self {
        Self { refilled_at: DashMap::new(), requests: AtomicUsize::new(0) }
    }
}

impl<K: Eq + Hash> RateLimiter<K> {
    /// A `limit` of 0 means unlimited. A refused request costs nothing, so a caller that keeps trying still gets its
    /// share.
    pub fn admit(&self, caller: K, limit: u32, now: Duration) -> Result<(), Refusal> {
        let Some(share) = SECOND.checked_div(limit) else { return Ok(()) };
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(CLEANUP_INTERVAL_REQUESTS) {
            self.refilled_at.retain(|_, at| *at > now);
        }
        let mut refilled_at = self.refilled_at.entry(caller).or_default();
        let later = now.max(*refilled_at) + share;
        if later > now + SECOND {
            return Err(Refusal::RateLimited { limit });
        }
        *refilled_at = later;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_gets_one_burst_and_then_its_rate() {
        let limiter = RateLimiter::default();
        let admitted = |caller, limit, millis| {
            (0..100).filter(|_| limiter.admit(caller, limit, Duration::from_millis(millis)).is_ok()).count()
        };
        assert_eq!(admitted("a", 20, 0), 20);
        assert_eq!(admitted("b", 20, 0), 20);
        assert_eq!(admitted("a", 20, 49), 0);
        assert_eq!(admitted("a", 20, 250), 5);
        assert_eq!(admitted("a", 20, 60_000), 20);
        assert_eq!(admitted("a", 0, 60_000), 100);
    }
}
