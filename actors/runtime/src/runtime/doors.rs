//! Limits concurrent messages to one thread. The rest wait here, and not in the queues that all threads share.

use tokio::sync::{Semaphore, SemaphorePermit};
use wardroom_schema::ThreadId;

const AT_ONCE: usize = 8;

/// Semaphores chosen by thread id. Two threads may map to the same one, and then share its permits.
pub struct Doors([Semaphore; 256]);

impl Default for Doors {
    fn default() -> Self {
        Self([const { Semaphore::const_new(AT_ONCE) }; 256])
    }
}

impl Doors {
    /// Waits for a permit. A thread's id ends in a hash, so its last byte picks the semaphore.
    pub async fn enter(&self, thread: ThreadId) -> SemaphorePermit<'_> {
        self.0[usize::from(thread.0.0 as u8)].acquire().await.expect("no door is ever closed")
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_full_door_holds_up_its_own_thread_alone() {
        let doors = Doors::default();
        let enter = |thread| doors.enter(ThreadId(ulid::Ulid(thread))).now_or_never();
        let mut inside: Vec<_> = (0..AT_ONCE).map(|_| enter(1).unwrap()).collect();
        assert!(enter(1).is_none() && enter(2).is_some());
        inside.pop();
        assert!(enter(1).is_some());
    }
}
