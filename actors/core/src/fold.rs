//! What every kind of stream is: a fold of its events.

use std::{fmt::Display, hash::Hash};

use serde::Serialize;
use wardroom_schema::{body::BodyRef, chain::Logged, notice::NewNotice};

use crate::{
    BodyReader, Log,
    index::{IndexTable, Row},
    write::Write,
};

/// State that is nothing but its events, applied in order.
///
/// Its JSON is its snapshot. That must be the same for the same events, and hold nothing from outside the log.
pub trait Fold: Clone + Serialize + Unpin + Send + 'static {
    type Id: Copy + Eq + Hash + Display + Unpin + Send + Sync;
    type Event: Serialize + Unpin + Send;
    /// The summary that is published to the rest of the server once events are committed.
    type Summary: Unpin;

    const LOG: Log;
    /// The noun for this kind of stream in a not-found refusal.
    const NOUN: &'static str;
    /// The tables that hold this fold's `index_rows`.
    const TABLES: &'static [&'static IndexTable];
    /// Raise it when the state or `apply` changes. Snapshots of another version, or of another release, are rebuilt.
    const SNAPSHOT_VERSION: u32;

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

    fn summary(&self, events: Vec<Logged<Self::Event>>, bodies: &BodyReader) -> Self::Summary;

    /// The summary to publish when the actor has loaded its state, before any command runs.
    fn wake_summary(&self) -> Option<Self::Summary> {
        None
    }

    fn sleep_summary(_: Self::Id) -> Option<Self::Summary> {
        None
    }

    /// Turns an event's long values into references to bodies, before it is applied and stored.
    fn store_long_values(&self, _: &mut Self::Event) {}

    /// The JSON that is stored, and the bodies to which it refers.
    fn encode(event: &Self::Event) -> (String, Vec<BodyRef>);

    /// Reads what `encode` wrote. Neither has a default, which would be compiled anew in every crate that calls it.
    fn decode(json: &str) -> serde_json::Result<Self::Event>;

    fn decode_snapshot(json: &str) -> serde_json::Result<Self>;
}
