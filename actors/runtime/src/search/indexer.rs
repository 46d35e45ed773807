//! The thread that keeps the search index up to date. It sleeps until events are committed, lets them gather, and leaves
//! a busy server alone for a while. A search that finds the index behind has it catch up at once.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    time::{Duration, Instant},
};

use wardroom_core::{Fault, Log, Result, lock, search::IndexBatch, write::Write};
use wardroom_store::{Append, Journal};

use super::batch::next_batch;

/// How long events gather before they are indexed.
const GATHER_DELAY: Duration = Duration::from_secs(1);
/// A server that commits more events than this within `GATHER_DELAY` is busy.
const BUSY_EVENTS: i64 = 500;
/// The longest that indexing is put off for a busy server. It bounds what a search may have to wait for.
const MAX_DEFERRAL: Duration = Duration::from_secs(30);
/// How long a search waits for the index, before it answers from what is there.
const MAX_SEARCH_WAIT: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Indexer {
    journal: Journal,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    state: Mutex<IndexerState>,
    changed: Condvar,
}

#[derive(Default)]
struct IndexerState {
    has_new_events: bool,
    is_search_waiting: bool,
    is_closed: bool,
    /// Whether the last attempt failed, so that waiting for the index is of no use.
    is_failing: bool,
    rounds_done: u64,
}

impl Signals {
    fn update(&self, change: impl FnOnce(&mut IndexerState)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    /// Waits until `is_ready` holds, the indexer is closed, or `timeout` has passed.
    fn wait(&self, timeout: Duration, is_ready: impl Fn(&IndexerState) -> bool) -> MutexGuard<'_, IndexerState> {
        let keeps_waiting = |state: &mut IndexerState| !state.is_closed && !is_ready(state);
        self.changed
            .wait_timeout_while(lock(&self.state), timeout, keeps_waiting)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }
}

impl Indexer {
    pub(crate) fn new(journal: Journal) -> Self {
        Self { journal, signals: Arc::default() }
    }

    /// Starts the thread. Call once the server has booted.
    pub fn start(&self) -> std::io::Result<()> {
        let signals = self.signals.clone();
        self.journal.on_events(move || {
            if !std::mem::replace(&mut lock(&signals.state).has_new_events, true) {
                signals.changed.notify_all();
            }
        });
        let indexer = self.clone();
        std::thread::Builder::new().name("indexer".into()).spawn(move || indexer.run()).map(drop)
    }

    pub(crate) fn close(&self) {
        self.signals.update(|state| state.is_closed = true);
    }

    /// Blocks until all that `log` now holds is indexed. Returns false if that takes too long.
    pub(crate) fn catch_up(&self, log: Log) -> Result<bool> {
        let deadline = Instant::now() + MAX_SEARCH_WAIT;
        let mut target = i64::MAX;
        loop {
            let rounds_done = lock(&self.signals.state).rounds_done;
            let progress = self.journal.store().search().progress(log)?;
            target = target.min(progress.committed);
            if progress.indexed >= target {
                return Ok(true);
            }
            self.signals.update(|state| state.is_search_waiting = true);
            let timeout = deadline.saturating_duration_since(Instant::now());
            let state = self.signals.wait(timeout, |state| state.rounds_done > rounds_done || state.is_failing);
            if state.rounds_done == rounds_done || timeout.is_zero() {
                return Ok(false);
            }
        }
    }

    fn run(self) {
        while !lock(&self.signals.state).is_closed {
            match self.wait_for_quiet().and_then(|()| self.index_committed()) {
                Ok(()) => {
                    drop(self.signals.wait(Duration::MAX, |state| state.has_new_events || state.is_search_waiting))
                }
                Err(Fault::Unavailable) => return self.close(),
                Err(fault) => {
                    if !std::mem::replace(&mut lock(&self.signals.state).is_failing, true) {
                        tracing::warn!(%fault, "the search index is behind, and indexing will be tried again");
                    }
                    self.signals.changed.notify_all();
                    drop(self.signals.wait(RETRY_DELAY, |_| false));
                }
            }
        }
    }

    fn wait_for_quiet(&self) -> Result<()> {
        let deadline = Instant::now() + MAX_DEFERRAL;
        let count_events = || -> Result<i64> {
            Log::ALL.iter().map(|&log| Ok(self.journal.store().search().progress(log)?.committed)).sum()
        };
        let mut before = count_events()?;
        loop {
            if self.signals.wait(GATHER_DELAY, |state| state.is_search_waiting).is_search_waiting {
                return Ok(());
            }
            let after = count_events()?;
            if after - before <= BUSY_EVENTS || Instant::now() >= deadline {
                return Ok(());
            }
            before = after;
        }
    }

    /// Indexes the events that are committed by now. The logs take turns, so that a long one holds up no other.
    fn index_committed(&self) -> Result<()> {
        self.signals.update(|state| (state.has_new_events, state.is_search_waiting) = (false, false));
        let store = self.journal.store();
        let mut targets = [i64::MAX; Log::ALL.len()];
        let mut is_behind = true;
        while std::mem::take(&mut is_behind) && !lock(&self.signals.state).is_closed {
            // A search may be waiting for events that came later.
            if std::mem::take(&mut lock(&self.signals.state).is_search_waiting) {
                targets.fill(i64::MAX);
            }
            for (log, target) in Log::ALL.into_iter().zip(&mut targets) {
                let progress = store.search().progress(log)?;
                *target = progress.committed.min(*target);
                if progress.indexed < *target {
                    self.check_disk()?;
                    next_batch(store, log)?.map_or(Ok(()), |batch| self.commit(batch))?;
                    is_behind = true;
                }
            }
            self.signals.update(|state| (state.rounds_done, state.is_failing) = (state.rounds_done + 1, false));
        }
        Ok(())
    }

    /// Otherwise the index of one person's words could take the room that their quota leaves for others.
    fn check_disk(&self) -> Result<()> {
        if !self.journal.has_spare_room() {
            return Err(Fault::Storage("the disk is nearly full".into()));
        }
        self.journal.health()
    }

    fn commit(&self, batch: IndexBatch) -> Result<()> {
        let (done, committed) = mpsc::channel();
        let append = Append { extension: None, writes: vec![Write::IndexForSearch(batch.into())] };
        self.journal.submit(append, move |result| drop(done.send(result)));
        committed.recv().unwrap_or(Err(Fault::Unavailable))
    }
}
