//! The one actor around a tree, a room or a shipment. It makes a draft durable, and only then publishes and answers.

mod actor;
mod registry;

use std::time::Duration;

pub use registry::Registry;
use wardroom_core::{Fold, History, Result};
use wardroom_store::Store;
use wardroom_tree::Tree;

/// What the shell must know of a kind of stream, beyond its fold.
pub trait Stream: Fold {
    /// How long the actor stays awake after a command, since waking means reading the whole stream.
    const IDLE_TIMEOUT: Duration = Duration::from_millis(250);
    /// actix does not bound a mailbox, so commands past this many for one stream are shed.
    const MAX_QUEUED_COMMANDS: usize = 4096;

    /// Loads the state that is stored outside the stream's log, when its actor wakes. A replay skips this.
    fn load_side_state(&mut self, _: &Store) -> Result<()> {
        Ok(())
    }
}

impl Stream for Tree {}

/// Reads a stream's events from the store, checked against their chain.
pub fn read_history<S: Fold>(store: &Store, id: S::Id) -> Result<History<S>> {
    let stream = id.to_string();
    let streams = store.streams();
    streams.unless_damaged(&stream, || History::decode_all(id, &streams.checked_links(S::LOG, &stream, 0, u32::MAX)?))
}
