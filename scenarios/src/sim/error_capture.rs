//! Captures the errors that the server survives and reports to no caller: a panic in a task, and a logged error.

use std::{
    cell::RefCell,
    fmt::{Debug, Write},
    panic::{self, AssertUnwindSafe},
    sync::LazyLock,
};

use tracing::{
    Dispatch, Event, Level, Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};
use wardroom_core::Result;

thread_local! {
    /// The errors captured so far. `Some` only while this thread runs a seed.
    static CAUGHT: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

static ERROR_DISPATCH: LazyLock<Dispatch> = LazyLock::new(|| {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !record_error(panic.to_string()) {
            usual(panic);
        }
    }));
    Dispatch::new(ErrorSubscriber)
});

/// Calls `run`. Returns the panics and logged errors captured meanwhile, followed by the problems that it found.
pub fn capture_errors(run: impl FnOnce() -> Result<Vec<String>>) -> Vec<String> {
    CAUGHT.set(Some(Vec::new()));
    let found = tracing::dispatcher::with_default(&ERROR_DISPATCH, || panic::catch_unwind(AssertUnwindSafe(run)));
    let mut caught = CAUGHT.take().unwrap_or_default();
    caught.extend(found.into_iter().flat_map(|found| found.unwrap_or_else(|fault| vec![fault.to_string()])));
    caught
}

fn record_error(what: String) -> bool {
    CAUGHT.with_borrow_mut(|caught| caught.as_mut().map(|caught| caught.push(what)).is_some())
}

/// Captures error-level log events. An injected fault logs a warning at most, so an error means a bug in the server.
struct ErrorSubscriber;

impl Subscriber for ErrorSubscriber {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() == Level::ERROR
    }

    fn event(&self, event: &Event) {
        let mut line = String::from("the server logged an error:");
        event.record(&mut |field: &Field, value: &dyn Debug| write!(line, " {field}={value:?}").unwrap_or_default());
        record_error(line);
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
