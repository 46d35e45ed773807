//! Making what was deleted leave the files. `secure_delete` zeroes it in the pages that a commit writes, and the older
//! copies of those pages go when the write-ahead log is emptied into the database.

use rusqlite::Transaction;
use wardroom_core::write::Write;
use wardroom_schema::RoomId;

use super::prune;

pub(super) fn erases(write: &Write) -> bool {
    matches!(write, Write::EraseVaults { .. } | Write::EraseKeys { .. } | Write::DeleteRoom { .. })
}

/// All of it goes in one commit, since whoever asked is told that it has gone.
pub(super) fn delete_room(transaction: &Transaction, room: RoomId) -> rusqlite::Result<()> {
    let stream = room.to_string();
    prune::remove(transaction, &stream)?;
    while !prune::shred(transaction, &stream)? {}
    Ok(())
}
