//! Wardroom's rules, the actors that run them, and the journal beneath both.
//!
//! This crate is internal and has no stable API. It knows nothing of HTTP.

pub mod access;
mod fault;
pub mod feed;
pub mod journal;
pub mod metrics;
pub mod notifier;
pub mod policy;
pub mod room;
pub mod root;
pub mod runtime;
pub mod saved;
pub mod schedule;
pub mod shell;
pub mod supervisor;
pub mod thread;
pub mod unit;
pub mod verify;
pub mod world;

pub use fault::{Fault, Result};

/// Locks a mutex even if a holder panicked: a panic takes down one command, never the server.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
