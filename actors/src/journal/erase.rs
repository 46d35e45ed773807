//! Making what was deleted leave the files. `secure_delete` zeroes it in the pages that a commit writes, and the older
//! copies of those pages go when the write-ahead log is emptied into the database.

use rusqlite::Transaction;
use wardroom_schema::RoomId;

use super::Write;

/// The tables whose `stream` column can name a room.
const OF_A_ROOM: [&str; 7] = ["room_events", "rooms", "holds", "room_media", "room_keys", "vaults", "vault_papers"];

impl Write {
    pub(super) fn erases(&self) -> bool {
        matches!(self, Self::EraseVaults { .. } | Self::EraseKeys { .. } | Self::DeleteRoom { .. })
    }
}

pub(super) fn delete_room(transaction: &Transaction, room: RoomId) -> rusqlite::Result<()> {
    let others = [
        "DELETE FROM streams WHERE id = ?",
        "DELETE FROM tokens WHERE room_id = ?",
        "UPDATE notices SET person = '', room_id = NULL, body = NULL WHERE room_id = ?",
    ];
    let own = OF_A_ROOM.map(|table| format!("DELETE FROM {table} WHERE stream = ?"));
    own.iter()
        .map(String::as_str)
        .chain(others)
        .try_for_each(|sql| transaction.execute(sql, [room.to_string()]).map(drop))
}
