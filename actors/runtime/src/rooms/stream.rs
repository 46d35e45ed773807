//! What a room's actor reads from the store, besides its state.

use std::{sync::Arc, time::Duration};

use wardroom_core::{Fault, Log, Result, decode};
use wardroom_room::{MAX_LINES_SHOWN, Room, Vault};
use wardroom_schema::{EventId, RoomId, chain::Logged, room::RoomEvent};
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

/// A room's committed event with this id, if there is one. An unknown id costs one index lookup.
pub(super) fn find_event(store: &Store, room: RoomId, id: EventId) -> Result<Option<Logged<RoomEvent>>> {
    let Some(seq) = store.rooms().event_seq(room, id)? else { return Ok(None) };
    let stream = room.to_string();
    let links = store.streams().checked_links(Log::Rooms, &stream, seq.saturating_sub(1), 1)?;
    match links.first().map(|link| decode::<Room>(room, link)) {
        Some(Ok(logged)) if logged.event.statement.id == id => Ok(Some(logged)),
        _ => Err(Fault::Damaged { stream, why: format!("event {seq} is not the one that room_event_ids names") }),
    }
}
