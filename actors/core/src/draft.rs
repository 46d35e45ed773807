//! A stream's state while one command decides on it.

use std::{cell::OnceCell, ops::Deref};

use wardroom_schema::{Body, Timestamp, body::BodyValue, chain::Logged};

use crate::{BodyReader, Fault, Fold, Result, write::Write};

/// A command refuses before it emits or writes anything.
pub struct Draft<'a, S: Fold> {
    state: &'a mut S,
    version: u32,
    now: Timestamp,
    events: Vec<Logged<S::Event>>,
    writes: Vec<Write>,
    bodies: &'a BodyReader,
    /// The first failure to read a body.
    read_fault: OnceCell<Fault>,
}

impl<'a, S: Fold> Draft<'a, S> {
    pub fn new(state: &'a mut S, version: u32, now: Timestamp, bodies: &'a BodyReader) -> Self {
        Self { state, version, now, events: Vec::new(), writes: Vec::new(), bodies, read_fault: OnceCell::new() }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Applies the event at once, so that the rest of the command sees it. Returns its `seq`.
    pub fn emit(&mut self, mut event: S::Event) -> u32 {
        self.state.store_long_values(&mut event);
        self.version += 1;
        let logged = Logged { seq: self.version, at: self.now, event };
        self.state.apply(&logged);
        self.writes.extend(self.state.notice(&logged).map(Write::InsertNotice));
        self.events.push(logged);
        self.version
    }

    /// Adds to the transaction that will hold this command's events.
    pub fn write(&mut self, writes: impl IntoIterator<Item = Write>) {
        self.writes.extend(writes.into_iter().inspect(|write| self.state.apply_write(write)));
    }

    /// A body's value. If it cannot be read this returns an empty one, and the whole command fails once it is over, so
    /// a rule need not handle that.
    pub fn read<T: BodyValue>(&self, body: &Body<T>) -> T {
        self.read_with(|bodies| bodies.read(body))
    }

    /// As `read`, for whatever is made of bodies.
    pub fn read_with<T: Default>(&self, read: impl FnOnce(&BodyReader) -> Result<T>) -> T {
        read(self.bodies).map_err(|fault| self.read_fault.set(fault)).unwrap_or_default()
    }

    /// If this is set, the command's answer, events and state must all be dropped.
    pub fn read_fault(&self) -> Option<&Fault> {
        self.read_fault.get()
    }

    pub fn emitted(&self) -> &[Logged<S::Event>] {
        &self.events
    }

    /// The events and the writes, to be committed together.
    pub fn finish(self) -> (Vec<Logged<S::Event>>, Vec<Write>) {
        (self.events, self.writes)
    }
}

impl<S: Fold> Deref for Draft<'_, S> {
    type Target = S;
    fn deref(&self) -> &S {
        self.state
    }
}
