//! How the writer goes on when the disk is full: it empties the write-ahead log, spends the reserve, and takes the
//! reserve back.

use std::time::{Duration, Instant};

use rusqlite::{
    Connection, ErrorCode,
    ffi::{self, SQLITE_FULL, SQLITE_IOERR_SHMSIZE},
};
use wardroom_core::{Result, lock};

use super::{
    append::SubmittedAppend, checkpoint::PAGE_BYTES, deletion::erases, metrics::COMMIT_METRICS, transaction::transact,
    upserts::Upserts, writer::Writer,
};
use crate::{
    folder::{DATABASE, WAL},
    reserve::Reserve,
};

/// How often the disk is looked at while it is full, or the reserve is not whole.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// A cancellation and an effect's report are smaller than this.
const MAX_SMALL_APPEND_BYTES: u64 = 8 << 10;

/// How far into the reserve a write may go. Each kind can still be written when the kinds before it no longer fit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WriteKind {
    /// Leaves a quarter of the reserve.
    Large,
    /// Leaves an eighth.
    Small,
    Deletion,
}

impl WriteKind {
    fn of(submitted: &SubmittedAppend) -> Self {
        if submitted.cleanup.is_some() || submitted.append.writes.iter().any(erases) {
            Self::Deletion
        } else if submitted.estimated_bytes <= MAX_SMALL_APPEND_BYTES {
            Self::Small
        } else {
            Self::Large
        }
    }
}

#[derive(Default)]
pub(super) struct DiskWatch {
    /// Whether the log last said that the disk is full.
    is_full: bool,
    pub is_reserve_whole: bool,
    next_look: Option<Instant>,
}

pub(super) fn is_disk_full(error: &rusqlite::Error) -> bool {
    error
        .sqlite_error()
        .is_some_and(|error| error.code == ErrorCode::DiskFull || error.extended_code.get() == SQLITE_IOERR_SHMSIZE)
}

/// Whether a part of a batch that found the disk full might fit by itself.
pub(super) fn may_fit_in_parts(appends: &[SubmittedAppend]) -> bool {
    let [first, _, ..] = appends else { return false };
    appends.iter().map(WriteKind::of).any(|kind| kind == WriteKind::Deletion || kind != WriteKind::of(first))
}

pub(super) fn batch_bytes(appends: &[SubmittedAppend]) -> u64 {
    appends.iter().map(|submitted| submitted.estimated_bytes).sum()
}

/// The size of the database with its log copied in, and the size of its free pages.
pub(super) fn database_bytes(connection: &Connection) -> rusqlite::Result<(u64, u64)> {
    let pages = |sql| connection.prepare_cached(sql)?.query_row([], |row| row.get::<_, u64>(0));
    Ok((pages("PRAGMA page_count")? * PAGE_BYTES, pages("PRAGMA freelist_count")? * PAGE_BYTES))
}

impl Writer {
    /// Stores a batch as `transact` does, making room for it if the disk is full.
    pub(super) fn transact_with_room(&mut self, appends: &[SubmittedAppend]) -> rusqlite::Result<Vec<Result<()>>> {
        let kind = appends.iter().map(WriteKind::of).min().unwrap_or(WriteKind::Small);
        let store = |writer: &mut Self| {
            writer.with_room(kind, batch_bytes(appends), |connection, upserts| transact(connection, upserts, appends))
        };
        match store(self) {
            Err(error) if is_disk_full(&error) && kind == WriteKind::Deletion && appends.len() == 1 => {
                self.delete_then_scrub(store)
            }
            results => results,
        }
    }

    /// Runs a transaction that adds about `bytes`. While it finds the disk full, makes more room and runs it again.
    pub(super) fn with_room<T>(
        &mut self,
        kind: WriteKind,
        bytes: u64,
        write: impl Fn(&mut Connection, &mut Upserts) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        if !self.leaves_enough(kind, bytes)? {
            let why = "the disk is full, and the rest of its reserve is kept for cancelling and deleting";
            return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(SQLITE_FULL), Some(why.into())));
        }
        let attempt = |writer: &mut Self| write(&mut lock(&writer.connection), &mut writer.upserts);
        let result = attempt(self);
        if !result.as_ref().is_err_and(is_disk_full) {
            return result;
        }
        let Some(reserve) = self.gauge.reserve.clone() else { return result };
        self.empty_wal().ok();
        let keep = self.reserve_to_keep(&reserve, kind, bytes)?;
        let result = self.spending_reserve(keep, attempt);
        // The log now holds what was spent, even if the transaction failed.
        self.empty_wal().ok();
        self.refill_reserve();
        result
    }

    /// Whether a write may be tried. One that fits in the log may still need the reserve for its checkpoint, and a
    /// log that cannot be copied stops every write, so this is decided beforehand.
    fn leaves_enough(&mut self, kind: WriteKind, bytes: u64) -> rusqlite::Result<bool> {
        if bytes == 0 || kind == WriteKind::Deletion || self.disk.is_reserve_whole && self.gauge.room() != Some(0) {
            return Ok(true);
        }
        let Some(reserve) = self.gauge.reserve.clone() else { return Ok(true) };
        let fits = |writer: &Self| -> rusqlite::Result<bool> {
            let space = reserve.available().unwrap_or(u64::MAX).saturating_add(reserve.held());
            Ok(space >= writer.reserve_to_keep(&reserve, kind, bytes)? + bytes)
        };
        if fits(self)? {
            return Ok(true);
        }
        self.empty_wal().ok();
        self.refill_reserve();
        fits(self)
    }

    /// Copies the write-ahead log into the database and truncates it. Returns false if a reader still needs it.
    /// This may spend all of the reserve, since it then frees at least as much as it took.
    pub(super) fn empty_wal(&mut self) -> rusqlite::Result<bool> {
        self.spending_reserve(0, |writer| match &mut writer.checkpoints {
            Some(checkpoints) => checkpoints.truncate_wal(&lock(&writer.connection)),
            None => Ok(true),
        })
    }

    /// Repeats `attempt` with ever more of the reserve given up, until it fits or only `keep` bytes are left.
    fn spending_reserve<T>(
        &mut self,
        keep: u64,
        attempt: impl Fn(&mut Self) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let mut steps = 1;
        loop {
            let result = attempt(self);
            let release = |reserve: &Reserve| reserve.release(steps * reserve.step(), keep);
            if !(result.as_ref().is_err_and(is_disk_full) && self.gauge.reserve.as_ref().is_some_and(release)) {
                return result;
            }
            self.disk.is_reserve_whole = false;
            steps *= 2;
        }
    }

    /// What a write of `bytes` must leave of the reserve: the part for more urgent kinds, and room for its checkpoint.
    fn reserve_to_keep(&self, reserve: &Reserve, kind: WriteKind, bytes: u64) -> rusqlite::Result<u64> {
        let for_others = match kind {
            WriteKind::Deletion => return Ok(0),
            WriteKind::Large => reserve.size / 4,
            WriteKind::Small => reserve.size / 8,
        };
        let (size, free) = database_bytes(&lock(&self.connection))?;
        let uncopied = size.saturating_sub(reserve.length_of(DATABASE));
        // A write into free pages only borrows its space, until the log is emptied.
        Ok(uncopied + (for_others + bytes).saturating_sub(free))
    }

    pub(super) fn refill_reserve(&mut self) {
        let Some(reserve) = &self.gauge.reserve else { return };
        if let Err(error) = reserve.refill() {
            tracing::debug!(%error, "the reserve could not be taken, and will be tried again");
        }
        let held = reserve.held();
        self.disk.is_reserve_whole = held >= reserve.size;
        COMMIT_METRICS.disk_reserve_bytes.set(held as i64);
    }

    /// Tells the gauge how much of the database is in use.
    pub(super) fn measure_database(&self) {
        if self.gauge.reserve.is_some()
            && let Ok((size, free)) = database_bytes(&lock(&self.connection))
        {
            self.gauge.set_used(size.saturating_sub(free));
        }
    }

    /// Logs when the disk fills and when it has room again, and meanwhile recovers what space it can. Call between
    /// commits.
    pub(super) fn watch_disk(&mut self) {
        let Some(room) = self.gauge.room() else { return };
        let is_well = room > 0 && !self.disk.is_full && self.disk.is_reserve_whole;
        if is_well {
            return self.gauge.stop_watching();
        }
        if self.disk.next_look.is_some_and(|at| at > Instant::now()) {
            return;
        }
        let Some(reserve) = self.gauge.reserve.clone() else { return };
        if room == 0 && !self.disk.is_full {
            tracing::warn!("the disk is nearly full, so new work is refused; free some space, or delete old work");
        } else if room > 0 && self.disk.is_full {
            tracing::info!(room, "the disk has room for new work again");
        }
        self.disk.is_full = room == 0;
        self.finish_scrubbing();
        if reserve.length_of(WAL) > reserve.max_wal_bytes() {
            self.empty_wal().ok();
        }
        if !self.disk.is_reserve_whole {
            self.refill_reserve();
        }
        self.measure_database();
        self.disk.next_look = Some(self.wake_in(WATCH_INTERVAL));
    }
}
