//! Threads for reads that take too long to share a thread with actors or connections.

use std::sync::Arc;

use tokio::sync::Semaphore;
use wardroom_core::{Fault, Result};
use wardroom_store::Store;

/// Runs a bounded number of reads at once, and the rest in the order in which they came.
#[derive(Clone)]
pub(crate) struct ReadThreads {
    store: Store,
    permits: Arc<Semaphore>,
}

impl ReadThreads {
    pub fn new(store: Store, threads: usize) -> Self {
        Self { store, permits: Arc::new(Semaphore::new(threads)) }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// A database in memory is read on the caller's thread, which also keeps a simulation repeatable.
    pub async fn run<T: Send + 'static>(&self, read: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<T> {
        if !self.store.reads_in_parallel() {
            return read(&self.store);
        }
        let permit = self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        let store = self.store.clone();
        let read = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            read(&store)
        });
        read.await.unwrap_or(Err(Fault::Bug))
    }
}
