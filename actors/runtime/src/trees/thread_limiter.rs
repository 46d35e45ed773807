//! Limits concurrent messages to one thread. The rest wait here, and not in the queues that all threads share.

use tokio::sync::{Semaphore, SemaphorePermit};
use wardroom_schema::ThreadId;

const MAX_CONCURRENT_MESSAGES: usize = 8;

/// Semaphores chosen by thread id. Two threads may map to the same one, and then share its permits.
pub struct ThreadLimiter([Semaphore; 256]);

impl Default for ThreadLimiter {
    fn default() -> Self {
        Self([const { Semaphore::const_new(MAX_CONCURRENT_MESSAGES) }; 256])
    }
}

impl ThreadLimiter {
    /// Waits for a permit. A thread's id ends in a hash, so its last byte picks the semaphore.
    pub async fn acquire(&self, thread: ThreadId) -> SemaphorePermit<'_> {
        self.0[usize::from(thread.0.0 as u8)].acquire().await.expect("no door is ever closed")
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_thread_at_its_limit_holds_up_no_other() {
        let limiter = ThreadLimiter::default();
        let acquire = |thread| limiter.acquire(ThreadId(ulid::Ulid(thread))).now_or_never();
        let mut permits: Vec<_> = (0..MAX_CONCURRENT_MESSAGES).map(|_| acquire(1).unwrap()).collect();
        assert!(acquire(1).is_none() && acquire(2).is_some());
        permits.pop();
        assert!(acquire(1).is_some());
    }
}
