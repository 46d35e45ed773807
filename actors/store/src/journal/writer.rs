//! The single writer. It commits everything queued as one transaction, so load sets the batch size and no timer is
//! used.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::{mpsc, oneshot};
use wardroom_core::{Fault, Result, lock, write::Write};

use super::{
    append::{Append, SubmittedAppend, WriterMessage},
    checkpoint::Checkpointer,
    full_disk::{DiskWatch, WriteKind, batch_bytes, is_disk_full, may_fit_in_parts},
    gauge::StorageGauge,
    metrics::COMMIT_METRICS,
    upserts::Upserts,
};

/// Bounds how long the first append of a batch waits for the last.
const MAX_BATCH_APPENDS: usize = 1024;
/// The delay before retrying an erasure that a reader blocked.
const ERASURE_RETRY_DELAY: Duration = Duration::from_secs(2);
/// How often a failing disk is probed, and how many bytes the probe must write for the disk to count as healthy.
const DISK_PROBE_INTERVAL: Duration = Duration::from_millis(500);
const DISK_PROBE_BYTES: u32 = 1 << 20;

/// The disk's error, while the disk is failing.
pub(super) type DiskFailure = Arc<Mutex<Option<String>>>;

pub(super) type EventListener = Arc<OnceLock<Box<dyn Fn() + Send + Sync>>>;

pub struct Writer {
    pub(super) connection: Arc<Mutex<Connection>>,
    queued: mpsc::UnboundedReceiver<WriterMessage>,
    queue: mpsc::WeakUnboundedSender<WriterMessage>,
    /// Set while the write-ahead log may still hold something that was erased.
    erase_again_at: Option<Instant>,
    /// `None` for an in-memory database.
    pub(super) checkpoints: Option<Checkpointer>,
    pub(super) event_listener: EventListener,
    pub(super) failure: DiskFailure,
    /// Set while the disk is failing.
    probe_at: Option<Instant>,
    pub(super) upserts: Upserts,
    pub(super) gauge: Arc<StorageGauge>,
    pub(super) disk: DiskWatch,
}

/// Appends that have left the queue and wait for their transaction.
pub struct AppendBatch(Vec<SubmittedAppend>);

impl AppendBatch {
    pub fn has_only_snapshots(&self) -> bool {
        self.0.iter().all(|SubmittedAppend { append, .. }| {
            append.extension.is_none() && matches!(append.writes[..], [Write::StoreSnapshot { .. }])
        })
    }

    /// Tells every append that its transaction failed.
    pub fn fail(self, why: &str) {
        self.finish(std::iter::repeat(Err(Fault::Storage(why.into()))));
    }

    fn finish(self, results: impl IntoIterator<Item = Result<()>>) {
        for (SubmittedAppend { append, done, .. }, result) in self.0.into_iter().zip(results) {
            for write in append.writes {
                if let (Write::StoreBody { reference, .. }, Ok(())) = (write, &result) {
                    reference.mark_saved();
                }
            }
            done(result);
        }
    }
}

impl Writer {
    pub(super) fn new(
        connection: Arc<Mutex<Connection>>,
        queued: mpsc::UnboundedReceiver<WriterMessage>,
        queue: mpsc::WeakUnboundedSender<WriterMessage>,
        gauge: Arc<StorageGauge>,
    ) -> Self {
        Self {
            connection,
            queued,
            queue,
            erase_again_at: None,
            checkpoints: None,
            event_listener: EventListener::default(),
            failure: DiskFailure::default(),
            probe_at: None,
            upserts: Upserts::default(),
            gauge,
            disk: DiskWatch::default(),
        }
    }

    pub(super) fn run(mut self, checkpoints: Checkpointer) {
        self.checkpoints = Some(checkpoints);
        let mut taken = Vec::new();
        let mut closers = Vec::new();
        // The last process may have died between an erasure and its checkpoint.
        self.finish_scrubbing();
        self.finish_erasing();
        self.measure_database();
        self.watch_disk();
        while self.queued.blocking_recv_many(&mut taken, MAX_BATCH_APPENDS) > 0 {
            let batch = self.collect_batch(taken.drain(..), &mut closers);
            COMMIT_METRICS.appends_queued.set(self.queued.len() as i64);
            self.commit(batch);
            if self.probe_at.is_some_and(|at| at <= Instant::now()) {
                self.probe_disk();
            }
            self.checkpoint_if_due();
            self.watch_disk();
        }
        // A stopped server's data is then all in one file, unless someone is reading it.
        if let Err(error) = self.empty_wal() {
            tracing::warn!(%error, "the last checkpoint failed, so the next boot makes it");
        }
        if !self.disk.is_reserve_whole {
            self.refill_reserve();
        }
        // Close the connections before telling anyone that the journal has closed.
        if let Some(checkpoints) = self.checkpoints.take() {
            checkpoints.stop();
        }
        drop(self);
    }

    pub(super) fn checkpoint_if_due(&mut self) {
        let Some(checkpoints) = &mut self.checkpoints else { return };
        let mut result = checkpoints.checkpoint_if_due(&lock(&self.connection));
        if result.as_ref().is_err_and(is_disk_full) {
            result = self.empty_wal().map(drop);
            self.refill_reserve();
        }
        if let Err(error) = result {
            tracing::error!(%error, "a checkpoint failed, so the write-ahead log grows for now");
        }
    }

    /// Waits for up to `max` appends. Returns `None` once the journal has closed.
    pub async fn next_batch(&mut self, max: usize) -> Option<AppendBatch> {
        let mut taken = Vec::new();
        (self.queued.recv_many(&mut taken, max).await > 0)
            .then(|| self.collect_batch(taken.into_iter(), &mut Vec::new()))
    }

    fn collect_batch(
        &mut self,
        taken: impl Iterator<Item = WriterMessage>,
        closers: &mut Vec<oneshot::Sender<()>>,
    ) -> AppendBatch {
        let mut appends = Vec::new();
        for queued in taken {
            match queued {
                WriterMessage::Append(append) => appends.push(append),
                WriterMessage::Close(closer) => {
                    self.queued.close();
                    closers.push(closer);
                }
            }
        }
        AppendBatch(appends)
    }

    pub fn commit(&mut self, batch: AppendBatch) {
        let results = self.commit_or_split(&batch.0);
        let erased = batch.0.iter().zip(&results).any(|(submitted, result)| result.is_ok() && submitted.erases());
        if self.erase_again_at.map_or(erased, |at| at <= Instant::now()) {
            self.finish_erasing();
        }
        self.measure_database();
        self.gauge.note_finished(batch_bytes(&batch.0));
        if let Some(listener) = self.event_listener.get()
            && batch.0.iter().any(|submitted| submitted.append.extension.is_some())
        {
            listener();
        }
        batch.finish(results);
    }

    /// Returns each append's result. If one append breaks the transaction, each half is committed separately until that
    /// append is isolated, so that a sound batch needs no savepoints.
    fn commit_or_split(&mut self, appends: &[SubmittedAppend]) -> Vec<Result<()>> {
        // A transaction needs its size twice: in the write-ahead log, and then in the database.
        let max_bytes = self.gauge.reserve.as_ref().map_or(u64::MAX, |reserve| reserve.size / 8);
        if appends.len() > 1 && batch_bytes(appends) > max_bytes {
            return self.commit_halves(appends);
        }
        let timer = COMMIT_METRICS.commit_seconds.start_timer();
        let results = self.transact_with_room(appends);
        timer.observe_duration();
        COMMIT_METRICS.commit_appends.observe(appends.len() as f64);
        match (results, appends) {
            (Ok(results), _) => results,
            (Err(error), _) if is_disk_full(&error) && may_fit_in_parts(appends) => self.commit_halves(appends),
            (Err(error), _) if !is_caused_by_an_append(&error) => {
                COMMIT_METRICS.commit_failures.inc();
                if self.probe_at.is_none() {
                    tracing::error!(%error, appends = appends.len(), "a commit failed; not ready until the disk takes writes");
                    *lock(&self.failure) = Some(error.to_string());
                    self.probe_at = Some(self.wake_in(DISK_PROBE_INTERVAL));
                }
                vec![Err(Fault::Storage(error.to_string())); appends.len()]
            }
            (Err(error), [] | [_]) => {
                let stream = appends.first().and_then(|only| Some(&*only.append.extension.as_ref()?.stream));
                tracing::error!(stream, %error, "the database rejected an append; run `wardroom verify`");
                vec![Err(Fault::Bug); appends.len()]
            }
            (Err(_), _) => self.commit_halves(appends),
        }
    }

    fn commit_halves(&mut self, appends: &[SubmittedAppend]) -> Vec<Result<()>> {
        let (earlier, later) = appends.split_at(appends.len() / 2);
        let mut results = self.commit_or_split(earlier);
        self.checkpoint_if_due();
        results.extend(self.commit_or_split(later));
        results
    }

    /// Tests whether the disk has room again with a large write, since a small commit may fit where the next does not.
    fn probe_disk(&mut self) {
        let write_probe = |writer: &mut Self| {
            writer.with_room(WriteKind::Large, DISK_PROBE_BYTES.into(), |connection, _| {
                connection.execute("INSERT INTO ballast VALUES (zeroblob(?))", [DISK_PROBE_BYTES])
            })?;
            writer.with_room(WriteKind::Deletion, 0, |connection, _| connection.execute("DELETE FROM ballast", []))
        };
        // Emptying the write-ahead log may be what makes room.
        let is_healthy = write_probe(self).is_ok() || self.empty_wal().is_ok() && write_probe(self).is_ok();
        self.probe_at = (!is_healthy).then(|| self.wake_in(DISK_PROBE_INTERVAL));
        if is_healthy {
            tracing::info!("the disk takes writes again");
            *lock(&self.failure) = None;
        }
    }

    /// Wakes the writer with an empty append after `pause`, so that an idle server retries too. Returns when the pause
    /// ends.
    pub(super) fn wake_in(&self, pause: Duration) -> Instant {
        let queue = self.queue.clone();
        let end = Instant::now() + pause;
        std::thread::spawn(move || {
            std::thread::sleep(pause);
            let nudge = SubmittedAppend::new(Append::default(), drop);
            queue.upgrade().map(|queue| queue.send(WriterMessage::Append(nudge)).is_ok())
        });
        end
    }

    fn finish_erasing(&mut self) {
        let emptied = self.empty_wal().unwrap_or_else(|error| {
            tracing::error!(%error, "a checkpoint failed, so erased data stays in the files for now");
            false
        });
        self.erase_again_at = (!emptied).then(|| self.wake_in(ERASURE_RETRY_DELAY));
    }
}

/// Whether the error lies in what an append holds or in the rows that it touches, and not in the disk.
fn is_caused_by_an_append(error: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, DatabaseCorrupt, TooBig, TypeMismatch};
    matches!(error.sqlite_error_code(), None | Some(ConstraintViolation | DatabaseCorrupt | TooBig | TypeMismatch))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use wardroom_schema::{RoomId, room::Sender};

    use super::*;
    use crate::{Journal, MemoryDatabase};

    #[test]
    fn an_append_that_breaks_a_constraint_fails_alone() {
        let (journal, mut writer) = Journal::with_manual_writer(&MemoryDatabase::new().unwrap());
        let room = RoomId(Default::default());
        let write = |name: &str| match name {
            "key" => Write::InsertRoomKey { room, sender: Sender::Host, secret: [0; 32] },
            _ => Write::EnqueueOutbox { receiver: name.into(), body: "{}".into() },
        };
        let (sender, results) = std::sync::mpsc::channel();
        // The third repeats a key of the first, after a write that is sound.
        for keys in [&["a", "key"][..], &["b"], &["c", "key"], &["d"], &["e"]] {
            let (append, sender) =
                (Append { extension: None, writes: keys.iter().copied().map(write).collect() }, sender.clone());
            journal.submit(append, move |result| sender.send(result).unwrap());
        }
        let batch = writer.next_batch(MAX_BATCH_APPENDS).now_or_never().flatten().unwrap();
        assert_eq!(batch.0.len(), 5);
        writer.commit(batch);

        assert_eq!(Vec::from_iter(results.try_iter()), [Ok(()), Ok(()), Err(Fault::Bug), Ok(()), Ok(())]);
        let stored = journal.store().outbox().receivers(0, 10).unwrap();
        assert_eq!(Vec::from_iter(stored.iter().map(|(_, receiver)| &**receiver)), ["a", "b", "d", "e"]);
        assert_eq!(journal.health(), Ok(()));
    }
}
