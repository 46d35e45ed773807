//! Wakes the long polls that wait on a key. A key that nobody waits on costs nothing.

use std::{
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use dashmap::DashMap;
use tokio::{sync::Notify, time::Instant};

/// Wakes a key's waiters in arrival order. tokio's `watch` picks at random, which a seeded run could not repeat.
#[derive(Default)]
struct KeySignal {
    notifications: AtomicU64,
    closed: AtomicBool,
    waiters: Notify,
}

/// Owns a `KeySignal`. Dropping the owner ends every wait on that signal.
#[derive(Default)]
struct KeySignalOwner(Arc<KeySignal>);

impl Drop for KeySignalOwner {
    fn drop(&mut self) {
        self.0.closed.store(true, Ordering::SeqCst);
        self.0.waiters.notify_waiters();
    }
}

pub struct Notifier<K> {
    keys: Arc<DashMap<K, KeySignalOwner>>,
    closed: AtomicBool,
}

impl<K: Eq + Hash + Clone> Default for Notifier<K> {
    fn default() -> Self {
        Self { keys: Arc::default(), closed: AtomicBool::new(false) }
    }
}

impl<K: Eq + Hash + Clone> Notifier<K> {
    /// Subscribe before reading, so that a change between the read and the wait is not missed.
    pub fn subscribe(&self, key: K) -> Subscription<K> {
        let signal = self.keys.entry(key.clone()).or_default().0.clone();
        let last_seen = signal.notifications.load(Ordering::SeqCst);
        let subscription = Subscription { keys: self.keys.clone(), key, signal: Some(signal), last_seen };
        if self.closed.load(Ordering::SeqCst) {
            self.keys.clear();
        }
        subscription
    }

    pub fn notify(&self, key: &K) {
        if let Some(owner) = self.keys.get(key) {
            owner.0.notifications.fetch_add(1, Ordering::SeqCst);
            owner.0.waiters.notify_waiters();
        }
    }

    /// Ends every current and future wait.
    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        self.keys.clear();
    }
}

pub struct Subscription<K: Eq + Hash> {
    keys: Arc<DashMap<K, KeySignalOwner>>,
    key: K,
    signal: Option<Arc<KeySignal>>,
    last_seen: u64,
}

impl<K: Eq + Hash> Subscription<K> {
    /// Whether something has changed since this was last asked.
    pub fn take_change(&mut self) -> bool {
        let Some(signal) = &self.signal else { return false };
        let notifications = signal.notifications.load(Ordering::SeqCst);
        std::mem::replace(&mut self.last_seen, notifications) != notifications
    }

    /// Whether something changed before the deadline and before the notifier closed.
    pub async fn changed_before(&mut self, deadline: Instant) -> bool {
        Instant::now() < deadline && tokio::time::timeout_at(deadline, self.changed()).await.unwrap_or(false)
    }

    /// Whether something changed before the notifier closed.
    pub async fn changed(&mut self) -> bool {
        let Some(signal) = &self.signal else { return false };
        loop {
            // Create the future before reading the count, so that a notification between the two is not missed.
            let notified = signal.waiters.notified();
            let notifications = signal.notifications.load(Ordering::SeqCst);
            if std::mem::replace(&mut self.last_seen, notifications) != notifications {
                return true;
            }
            if signal.closed.load(Ordering::SeqCst) {
                return false;
            }
            notified.await;
        }
    }
}

impl<K: Eq + Hash> Drop for Subscription<K> {
    fn drop(&mut self) {
        self.signal = None;
        self.keys.remove_if(&self.key, |_, owner| Arc::strong_count(&owner.0) == 1);
    }
}
