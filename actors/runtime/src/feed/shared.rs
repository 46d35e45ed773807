//! State that the viewers of one thing share, for as long as any of them is there.

use std::{hash::Hash, sync::Arc};

use dashmap::DashMap;
use tokio::sync::{Mutex, MutexGuard};

pub(super) struct SharedStates<K, V>(Arc<DashMap<K, Arc<Mutex<V>>>>);

impl<K: Eq + Hash, V> Default for SharedStates<K, V> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K, V> Clone for SharedStates<K, V> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Copy + Eq + Hash, V> SharedStates<K, V> {
    pub fn join(&self, key: K, new_state: impl FnOnce() -> V) -> SharedState<K, V> {
        let state = self.0.entry(key).or_insert_with(|| Arc::new(new_state().into())).clone();
        SharedState { key, state: Some(state), all: self.clone() }
    }
}

/// One viewer's hold on a state. The last to be dropped frees it.
pub(super) struct SharedState<K: Eq + Hash, V> {
    key: K,
    state: Option<Arc<Mutex<V>>>,
    all: SharedStates<K, V>,
}

impl<K: Eq + Hash, V> SharedState<K, V> {
    pub async fn lock(&self) -> MutexGuard<'_, V> {
        self.state.as_ref().expect("it is held until the viewer is dropped").lock().await
    }
}

impl<K: Eq + Hash, V> Drop for SharedState<K, V> {
    fn drop(&mut self) {
        self.state = None;
        self.all.0.remove_if(&self.key, |_, state| Arc::strong_count(state) == 1);
    }
}
