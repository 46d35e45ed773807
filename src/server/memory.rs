//! The allocator.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const COLLECT_INTERVAL: Duration = Duration::from_secs(2);

/// Returns freed memory to the system; run this on each thread that allocates much. The allocator does so only while a
/// thread keeps allocating, so an idle server would otherwise keep its peak memory.
pub async fn release_periodically() {
    loop {
        tokio::time::sleep(COLLECT_INTERVAL).await;
        mimalloc::collect(true);
    }
}
