//! The allocator.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PAUSE: Duration = Duration::from_secs(2);

/// Run it on each thread that holds much. The allocator gives freed memory back only while a thread goes on
/// allocating, so a server that fell quiet would keep all that it had at its busiest.
pub async fn give_back() {
    loop {
        tokio::time::sleep(PAUSE).await;
        mimalloc::collect(true);
    }
}
