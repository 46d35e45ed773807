//! What a room's actor reads from the store, besides the log.

use std::sync::Arc;

use wardroom_core::Result;
use wardroom_room::{MAX_LINES_SHOWN, Room, Vault};
use wardroom_schema::{RoomId, SeatId};
use wardroom_store::Store;

impl crate::shell::Stream for Room {
    /// People say a line every few seconds, and a room's log grows long.
    const IDLE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);
    /// A room of 32 has nowhere near this many requests under way.
    const MAX_QUEUED_COMMANDS: usize = 256;

    fn load_side_state(&mut self, store: &Store) -> Result<()> {
        let room = self.public.room;
        let keys = store.room_keys(room)?.into_iter();
        let vault = |(seat, _)| Ok((seat, read_vault(store, room, seat)?));
        let vaults = self.work().people().map(vault).collect::<Result<_>>()?;
        self.restore_secrets(keys, vaults);
        Ok(())
    }
}

fn read_vault(store: &Store, room: RoomId, seat: SeatId) -> Result<Vault> {
    let lines = store.vault_lines(room, seat, MAX_LINES_SHOWN)?.into_iter().map(Arc::new).collect();
    let papers = Arc::new(store.vault_papers(room, seat)?.unwrap_or_default());
    Ok(Vault { lines, papers })
}
