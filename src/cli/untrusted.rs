//! Reading untrusted events, which the rules may not have written.
//!
//! The chain is not keyed, so anyone can rewrite a history with its hashes. The rules panic on a state that they could
//! never have reached. In a server that is a bug; here it is bad input, and gets a reason in place of a crash report.

use std::panic::{self, AssertUnwindSafe};

use anyhow::anyhow;

pub fn catch_panics<T>(read: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    panic::set_hook(previous_hook);
    outcome.unwrap_or_else(|panic| {
        let why = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(anyhow!("the events contradict each other, or have met a bug in Wardroom: {}", why.unwrap_or_default()))
    })
}
