//! What a room's actor reads from the store, besides the log.

use std::{sync::Arc, time::Duration};

use wardroom_core::Result;
use wardroom_room::{MAX_LINES_SHOWN, Room, Vault};
use wardroom_store::{Store, StoredVault};

use crate::shell::Stream;

impl Stream for Room {
    /// People say a line every few seconds, and a room's log grows long.
    const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
    /// A room of 32 has nowhere near this many requests under way.
    const MAX_QUEUED_COMMANDS: usize = 256;

    fn load_side_state(&mut self, store: &Store) -> Result<()> {
        let seats = self.work().people().map(|(seat, _)| seat);
        let secrets = store.rooms().secrets(self.public.room, seats, MAX_LINES_SHOWN)?;
        let vault = |StoredVault { seat, lines, papers }| {
            (seat, Vault { lines: lines.into_iter().map(Arc::new).collect(), papers: Arc::new(papers) })
        };
        self.restore_secrets(secrets.keys.into_iter(), secrets.vaults.into_iter().map(vault).collect());
        Ok(())
    }
}
