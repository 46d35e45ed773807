//! What every kind of stream shares: a fold of its events, its history, and a draft on which a command decides.

use std::{
    fmt::Display,
    hash::Hash,
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind},
};

use serde::Serialize;
use wardroom_schema::{
    Timestamp,
    chain::{Head, Link, Logged},
    notice::NewNotice,
};

use crate::{
    Fault, Log, Result, check_chain,
    index::{IndexTable, Row},
    write::Write,
};

/// State that is nothing but its events, applied in order.
pub trait Fold: Sized + Unpin + Send + 'static {
    type Id: Copy + Eq + Hash + Display + Unpin + Send + Sync;
    type Event: Serialize + Unpin + Send;
    /// The summary that is published to the rest of the server once events are committed.
    type Summary: Unpin;

    const LOG: Log;
    /// The noun for this kind of stream in a not-found refusal.
    const NOUN: &'static str;
    /// The tables that hold this fold's `index_rows`.
    const TABLES: &'static [&'static IndexTable];

    /// The state to which a stream's first event is then applied, or `None` if no stream can begin with that event.
    fn initial_state(id: Self::Id, first: &Self::Event) -> Option<Self>;

    /// Checks no rule and reads no configuration, so that old history replays after either changes.
    fn apply(&mut self, logged: &Logged<Self::Event>);

    /// Keeps what the stream holds outside its log, such as a room's vaults, in step with a write.
    fn apply_write(&mut self, _: &Write) {}

    /// The index rows that these events, already applied, may have changed.
    fn index_rows(&self, events: &[Logged<Self::Event>]) -> Vec<Row>;

    /// The notice, if any, for the event that was just applied.
    fn notice(&self, _: &Logged<Self::Event>) -> Option<NewNotice> {
        None
    }

    fn summary(&self, events: Vec<Logged<Self::Event>>) -> Self::Summary;

    /// The summary to publish when the actor has loaded its state, before any command runs.
    fn wake_summary(&self) -> Option<Self::Summary> {
        None
    }

    fn sleep_summary(_: Self::Id) -> Option<Self::Summary> {
        None
    }

    /// The bytes that are stored and hashed.
    fn encode(event: &Self::Event) -> String;

    /// Reads what `encode` wrote. Neither has a default, which would be compiled anew in every crate that calls it.
    fn decode(json: &str) -> serde_json::Result<Self::Event>;
}

/// An event as JSON, with its fields in the order of their declaration.
pub fn event_json(event: &impl Serialize) -> String {
    // Most events fit, and are then written without being moved.
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, event).expect("an event is plain data");
    String::from_utf8(json).expect("JSON is text")
}

/// A stream's events, read back and checked against their chain.
pub struct History<S: Fold> {
    pub id: S::Id,
    pub head: Head,
    pub events: Vec<Logged<S::Event>>,
}

impl<S: Fold> History<S> {
    /// For links that come from outside the store, such as an export's.
    pub fn from_links(id: S::Id, links: &[Link]) -> Result<Self> {
        let stream = id.to_string();
        check_chain(Head::empty(&stream), links).map_err(|why| Fault::Damaged { stream, why })?;
        Self::decode_all(id, links)
    }

    /// Decodes `links`, which must be a whole chain that has been checked.
    pub fn decode_all(id: S::Id, links: &[Link]) -> Result<Self> {
        let last = links.last().ok_or(Fault::not_found(S::NOUN))?;
        let mut events = Vec::with_capacity(links.len());
        for link in links {
            events.push(decode::<S>(link).map_err(|error| Fault::Damaged {
                stream: id.to_string(),
                why: format!("event {} cannot be read: {error}", link.seq),
            })?);
        }
        Ok(Self { id, head: Head { version: last.seq, hash: last.hash }, events })
    }

    /// The state after event `seq`, or after the last.
    pub fn fold(&self, seq: Option<u32>) -> Result<S> {
        self.walk(seq, |_, _| ())
    }

    /// Folds, and calls `each` with every event and the state after it.
    pub fn walk(&self, until: Option<u32>, mut each: impl FnMut(&S, &Logged<S::Event>)) -> Result<S> {
        let damaged = |why: String| Fault::Damaged { stream: self.id.to_string(), why };
        let mut state =
            S::initial_state(self.id, &self.events[0].event).ok_or_else(|| damaged("event 1 begins nothing".into()))?;
        for logged in self.events.iter().take_while(|logged| logged.seq <= until.unwrap_or(u32::MAX).max(1)) {
            // A file can be rewritten with its hashes, and may then name what never existed.
            catch_unwind(AssertUnwindSafe(|| state.apply(logged)))
                .map_err(|_| damaged(format!("event {} does not follow from those before it", logged.seq)))?;
            each(&state, logged);
        }
        Ok(state)
    }
}

pub fn decode<S: Fold>(link: &Link) -> serde_json::Result<Logged<S::Event>> {
    Ok(Logged { seq: link.seq, at: link.at, event: S::decode(&link.body)? })
}

/// A stream's state while one command decides on it. A command refuses before it emits or writes anything.
pub struct Draft<'a, S: Fold> {
    state: &'a mut S,
    version: u32,
    now: Timestamp,
    events: Vec<Logged<S::Event>>,
    writes: Vec<Write>,
}

impl<'a, S: Fold> Draft<'a, S> {
    pub fn new(state: &'a mut S, version: u32, now: Timestamp) -> Self {
        Self { state, version, now, events: Vec::new(), writes: Vec::new() }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Applies the event at once, so that the rest of the command sees it. Returns its `seq`.
    pub fn emit(&mut self, event: S::Event) -> u32 {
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
