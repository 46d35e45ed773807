//! What the rules of trees, rooms and units share. Nothing here does I/O: a rule's events and writes are data, which the
//! runtime hands to the store.

mod bodies;
mod draft;
pub mod effect;
mod fault;
mod fold;
mod history;
pub mod image;
pub mod index;
mod log;
pub mod mac;
pub mod markdown;
pub mod outbox;
pub mod policy;
pub mod search;
pub mod spend;
pub mod steps;
pub mod text;
pub mod thread;
pub mod work_owner;
pub mod world;
pub mod write;

pub use bodies::{BodyReader, LinkedEvent};
pub use draft::Draft;
pub use fault::{Fault, Result};
pub use fold::Fold;
pub use history::{History, apply_stored, begin_stored, decode};
pub use log::{Log, check_chain};

/// Locks a mutex even if a holder panicked: a panic takes down one command, never the server.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
