//! What the rules of trees, rooms and units share. Nothing here does I/O: a rule's events and writes are data, which the
//! runtime hands to the store.

pub mod effect;
mod fault;
mod fold;
pub mod index;
mod log;
pub mod mac;
pub mod outbox;
pub mod policy;
pub mod text;
pub mod thread;
pub mod work_owner;
pub mod world;
pub mod write;

pub use fault::{Fault, Result};
pub use fold::{Draft, Fold, History, decode, event_json};
pub use log::{Log, check_chain};

/// Locks a mutex even if a holder panicked: a panic takes down one command, never the server.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
