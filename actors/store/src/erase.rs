//! Erasing deleted data from the files. `secure_delete` zeroes it in the pages that a commit writes, and the older
//! copies of those pages disappear when the write-ahead log is truncated.

use rusqlite::Transaction;
use wardroom_core::write::Write;
use wardroom_schema::RoomId;

use super::prune;

pub(super) fn erases(write: &Write) -> bool {
    matches!(write, Write::EraseVaults { .. } | Write::EraseRoomKeys { .. } | Write::DeleteRoom { .. })
}

/// Deletes the whole room in one commit, since the caller is told that it is gone.
pub(super) fn delete_room(transaction: &Transaction, room: RoomId) -> rusqlite::Result<()> {
    let stream = room.to_string();
    prune::remove_stream(transaction, &stream)?;
    while !prune::delete_event_batch(transaction, &stream)? {}
    Ok(())
}
