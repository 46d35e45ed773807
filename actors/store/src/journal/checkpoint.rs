//! Copying the write-ahead log into the database, on a thread of its own so that no commit waits for the bulk of it.
//!
//! SQLite reuses the log only if all of it was copied between two commits. So the checkpoint thread copies until it has
//! nearly caught up, and the writer copies the last few pages itself.

use std::{
    fs::File,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
    time::Duration,
};

use rusqlite::Connection;

/// SQLite's default, which Wardroom never changes.
pub(super) const PAGE_BYTES: u64 = 4096;
/// The writer waits for the checkpoint thread once the log has grown this long, or less on a small disk. A checkpoint
/// begins at half of that, and a page that was written many times since the last is copied once.
const MAX_WAL_PAGES: i64 = 16_000;
/// The most pages that the checkpoint thread leaves for the writer to copy.
const MAX_LEFTOVER_PAGES: i64 = 32;
/// Bounds the copying, since the checkpoint thread never catches up with a writer at full speed.
const MAX_COPY_ROUNDS: usize = 6;
/// How long the writer's checkpoint waits for readers. Every write waits with it, so this covers a request's read, but
/// not `wardroom verify` or a backup.
const CHECKPOINT_BUSY_TIMEOUT: Duration = Duration::from_millis(100);
/// rusqlite's default for every connection.
const DEFAULT_BUSY_TIMEOUT: Duration = Duration::from_secs(5);

struct CheckpointProgress {
    blocked: bool,
    written: i64,
    copied: i64,
}

fn checkpoint(connection: &Connection, sql: &str) -> rusqlite::Result<CheckpointProgress> {
    let progress = |row: &rusqlite::Row| {
        Ok(CheckpointProgress { blocked: row.get(0)?, written: row.get(1)?, copied: row.get(2)? })
    };
    connection.prepare_cached(sql)?.query_row([], progress)
}

fn blocking_checkpoint(writer: &Connection, sql: &str) -> rusqlite::Result<CheckpointProgress> {
    writer.busy_timeout(CHECKPOINT_BUSY_TIMEOUT)?;
    let progress = checkpoint(writer, sql);
    writer.busy_timeout(DEFAULT_BUSY_TIMEOUT).and(progress)
}

/// The writer's handle to the checkpoint thread.
pub(super) struct Checkpointer {
    begin: SyncSender<()>,
    done: Receiver<()>,
    copying: bool,
    /// The length of the log at which the next checkpoint begins.
    next_at_pages: i64,
    /// Log growth between checkpoints.
    interval_pages: i64,
}

impl Checkpointer {
    pub fn start(connection: Connection, database: Arc<File>, max_wal_bytes: u64) -> std::io::Result<Self> {
        let interval_pages = MAX_WAL_PAGES.min((max_wal_bytes / PAGE_BYTES) as i64) / 2;
        let (begin, begun) = mpsc::sync_channel(1);
        let (finish, done) = mpsc::sync_channel(1);
        std::thread::Builder::new().name("checkpoints".into()).spawn(move || {
            for () in begun {
                if let Err(error) = copy_until_caught_up(&connection, &database) {
                    // The writer's own checkpoint comes next, and can make room on a full disk.
                    tracing::warn!(%error, "a checkpoint failed, and will be tried again");
                }
                finish.send(()).ok();
            }
            drop(connection);
        })?;
        Ok(Self { begin, done, copying: false, next_at_pages: interval_pages, interval_pages })
    }

    /// Starts or completes a checkpoint when one is due. Call between commits.
    pub fn checkpoint_if_due(&mut self, writer: &Connection) -> rusqlite::Result<()> {
        let written = checkpoint(writer, "PRAGMA wal_checkpoint(NOOP)")?.written;
        if !self.copying {
            self.copying = written >= self.next_at_pages && self.begin.send(()).is_ok();
        } else if written >= self.next_at_pages + self.interval_pages && self.done.recv().is_ok()
            || self.done.try_recv().is_ok()
        {
            self.copying = false;
            self.next_at_pages = written + self.interval_pages;
            if !blocking_checkpoint(writer, "PRAGMA wal_checkpoint(RESTART)")?.blocked {
                self.next_at_pages = self.interval_pages;
            }
        }
        Ok(())
    }

    /// Empties the write-ahead log. Returns false if a reader still needs it.
    pub fn truncate_wal(&mut self, writer: &Connection) -> rusqlite::Result<bool> {
        if std::mem::take(&mut self.copying) {
            self.done.recv().ok();
        }
        let emptied = !blocking_checkpoint(writer, "PRAGMA wal_checkpoint(TRUNCATE)")?.blocked;
        if emptied {
            self.next_at_pages = self.interval_pages;
        }
        Ok(emptied)
    }

    /// Stops the checkpoint thread, and returns once its connection is closed.
    pub fn stop(self) {
        drop(self.begin);
        self.done.iter().for_each(drop);
    }
}

fn copy_until_caught_up(connection: &Connection, database: &File) -> Result<(), Box<dyn std::error::Error>> {
    let mut before = 0;
    for _ in 0..MAX_COPY_ROUNDS {
        let copied = checkpoint(connection, "PRAGMA wal_checkpoint(PASSIVE)")?.copied;
        // SQLite syncs the database only once all is copied, which would leave that to the writer.
        database.sync_data()?;
        if copied - std::mem::replace(&mut before, copied) <= MAX_LEFTOVER_PAGES {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use wardroom_core::write::Write;
    use wardroom_schema::RootId;

    use super::*;
    use crate::{Folder, Journal};

    #[test]
    fn the_log_outgrows_its_bound_only_while_a_reader_needs_it() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::lock(home.path()).unwrap();
        let (journal, id) = (Journal::open(&folder).unwrap(), RootId(ulid::Ulid(1)).assignment());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let state = |n: usize| (n % 10).to_string().repeat(1 << 20);
        let pages_after = |mebibytes: usize| {
            for n in 0..mebibytes {
                runtime.block_on(journal.write(vec![Write::SetWorkerState { id, state: Some(state(n)) }])).unwrap();
            }
            home.path().join("wardroom.db-wal").metadata().unwrap().len() as i64 / 4096
        };
        let bound = MAX_WAL_PAGES + 1000;
        assert!(pages_after(100) < bound);

        let read = journal.store().in_one_read(|store| {
            let before = store.trees().worker_state(id)?;
            assert!(pages_after(80) > bound);
            Ok(store.trees().worker_state(id)? == before)
        });
        assert_eq!(read, Ok(true));
        assert!(pages_after(75) < bound);
        runtime.block_on(journal.close());
        assert!(journal.store().trees().worker_state(id).unwrap() == Some(state(74)));
    }
}
