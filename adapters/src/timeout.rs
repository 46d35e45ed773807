//! A timeout that counts only the time in which the server ran.

use std::time::Duration;

use tokio::time::error::Elapsed;

const MIN_SLICE: Duration = Duration::from_millis(1);
const MAX_SLICE: Duration = Duration::from_secs(1);

/// Tokio's timers run on while the process is frozen, as by SIGSTOP, and then fire before a waiting answer is read. Here
/// the limit is spent in slices, so a freeze of any length costs one slice.
pub fn timeout<F: Future>(limit: Duration, work: F) -> impl Future<Output = Result<F::Output, Elapsed>> {
    // Held inline, a future as large as an MCP handshake overflows the stack of a debug build.
    let mut work = Box::pin(work);
    let mut left = limit;
    let slice = (limit / 10).clamp(MIN_SLICE, MAX_SLICE);
    async move {
        loop {
            match tokio::time::timeout(slice.min(left), &mut work).await {
                Err(_) if left > slice => left -= slice,
                ended => return ended,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, time::Instant};

    use super::*;

    const LIMIT: Duration = Duration::from_millis(100);

    #[tokio::test]
    async fn a_freeze_does_not_spend_the_limit() {
        let work = async {
            tokio::task::yield_now().await;
            std::thread::sleep(2 * LIMIT);
            tokio::time::sleep(LIMIT / 10).await;
        };
        assert!(timeout(LIMIT, work).await.is_ok());
    }

    #[tokio::test]
    async fn running_time_does() {
        let began = Instant::now();
        assert!(timeout(LIMIT, pending::<()>()).await.is_err());
        assert!(began.elapsed() >= LIMIT);
    }
}
