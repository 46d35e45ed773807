//! Deleting more than the disk has room to overwrite at once.
//!
//! `secure_delete` writes zeros for each freed page to the write-ahead log, so a deletion needs as much room as it
//! frees. One that does not fit leaves its pages as they are, and all free pages are then overwritten a few at a time.

use rusqlite::Connection;
use wardroom_core::lock;

use super::{
    checkpoint::PAGE_BYTES,
    full_disk::{WriteKind, database_bytes},
    writer::Writer,
};

const MAX_PAGES_PER_COMMIT: u64 = 128;
/// What SQLite stores of a long value in each of its overflow pages.
const OVERFLOW_PAGE_BYTES: u64 = PAGE_BYTES - 4;
/// A value this much longer than whole overflow pages keeps the excess in its row, and fills those pages to the end.
const IN_ROW_BYTES: u64 = 600;

impl Writer {
    /// Runs `delete` without overwriting the pages that it frees, and overwrites them afterwards.
    pub(super) fn delete_then_scrub<T>(
        &mut self,
        delete: impl FnOnce(&mut Self) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        // This row has the next boot finish the job after a crash.
        self.write_zeros(0)?;
        let deleted = self.without_overwriting(delete);
        self.finish_scrubbing();
        deleted
    }

    /// Overwrites the free pages, if a deletion has left that to do.
    pub(super) fn finish_scrubbing(&mut self) {
        if let Err(error) = self.scrub() {
            tracing::error!(%error, "free pages could not be overwritten, so deleted data stays in the file for now");
        }
    }

    fn scrub(&mut self) -> rusqlite::Result<()> {
        if !lock(&self.connection).prepare_cached("SELECT 1 FROM scrub")?.exists([])? {
            return Ok(());
        }
        loop {
            let free_pages = database_bytes(&lock(&self.connection))?.1 / PAGE_BYTES;
            if free_pages == 0 {
                break;
            }
            self.write_zeros(free_pages.min(MAX_PAGES_PER_COMMIT) * OVERFLOW_PAGE_BYTES + IN_ROW_BYTES)?;
            self.checkpoint_if_due();
        }
        self.without_overwriting(|writer| {
            writer.with_room(WriteKind::Deletion, 0, |connection, _| connection.execute("DELETE FROM scrub", []))
        })?;
        Ok(())
    }

    fn write_zeros(&mut self, bytes: u64) -> rusqlite::Result<()> {
        let sql = "INSERT INTO scrub VALUES (zeroblob(?))";
        self.with_room(WriteKind::Deletion, 0, |connection, _| connection.execute(sql, [bytes])).map(drop)
    }

    fn without_overwriting<T>(&mut self, write: impl FnOnce(&mut Self) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let set = |connection: &Connection, mode| connection.pragma_update(None, "secure_delete", mode);
        // `FAST` still overwrites within the pages that stay in use.
        set(&lock(&self.connection), "FAST")?;
        let result = write(self);
        set(&lock(&self.connection), "ON").and(result)
    }
}
