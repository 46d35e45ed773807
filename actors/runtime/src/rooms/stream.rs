//! What a room's actor reads from the store, besides its state.

use std::time::Duration;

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
        let vault = |StoredVault { seat, lines, papers }| (seat, Vault::restore(self.work(), seat, lines, papers));
        let vaults = secrets.vaults.into_iter().map(vault).collect();
        self.restore_secrets(secrets.keys.into_iter(), vaults);
        Ok(())
    }
}

/// A room's committed event with this id, if there is one. An unknown id costs one index lookup.
pub(super) fn find_event(store: &Store, room: RoomId, id: EventId) -> Result<Option<Logged<RoomEvent>>> {
    let Some(seq) = store.rooms().event_seq(room, id)? else { return Ok(None) };
    let logged = read_event(store, room, seq)?.filter(|logged| logged.event.statement.id == id);
    logged.map(Some).ok_or_else(|| misindexed(room, seq, "room_event_ids"))
}

/// A room's event at `seq`, checked against the chain. `None` if there is none, or it cannot be decoded.
pub(super) fn read_event(store: &Store, room: RoomId, seq: u32) -> Result<Option<Logged<RoomEvent>>> {
    let links = store.streams().checked_links(Log::Rooms, &room.to_string(), seq.saturating_sub(1), 1)?;
    Ok(links.first().and_then(|link| decode::<Room>(room, link).ok()))
}

pub(super) fn misindexed(room: RoomId, seq: u32, index: &str) -> Fault {
    Fault::Damaged { stream: room.to_string(), why: format!("event {seq} is not the one that {index} names") }
}
