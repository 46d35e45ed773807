//! The one actor around a tree, a room or a shipment. It makes a draft durable, and only then publishes and answers.

mod actor;
mod appending;
mod loading;
mod registry;
mod snapshots;

use std::time::Duration;

pub use loading::{LoadedState, read_history, read_state};
pub use registry::Registry;
pub(crate) use snapshots::SnapshotLag;
pub use snapshots::{snapshot_of, snapshot_version};
use wardroom_core::{Fold, Result};
use wardroom_store::Store;
use wardroom_tree::Tree;

/// What the shell must know of a kind of stream, beyond its fold.
pub trait Stream: Fold {
    /// How long the actor stays awake after a command.
    const IDLE_TIMEOUT: Duration = Duration::from_millis(250);
    /// actix does not bound a mailbox, so commands past this many for one stream are shed.
    const MAX_QUEUED_COMMANDS: usize = 4096;

    /// Loads the state that is stored outside the stream's log, when its actor wakes. A replay skips this.
    fn load_side_state(&mut self, _: &Store) -> Result<()> {
        Ok(())
    }

    /// Whether another command is sure to come, so that the actor stays awake for it.
    fn expects_command(&self) -> bool {
        false
    }
}

impl Stream for Tree {
    /// A running turn sends heartbeats, or is cut when its lease lapses. Slots bound how many there are.
    fn expects_command(&self) -> bool {
        self.live.iter().any(|&n| self.node(n).turn().is_some())
    }
}
