//! How much room the disk has for new work, and whether a person is past a quota. Both are asked for each message and
//! line, so they are usually answered from memory.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use wardroom_core::{Result, lock};
use wardroom_schema::Person;

use crate::{
    folder::{DATABASE, WAL},
    read::Store,
    reserve::Reserve,
};

/// How long a measurement of the disk is used. Only other programs' writes outdate it.
const MAX_MEASUREMENT_AGE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct StorageGauge {
    /// `None` for an in-memory database, and on a file system that does not tell its size.
    pub reserve: Option<Reserve>,
    /// The bytes of all appends that were ever queued, and of those that the writer is done with.
    submitted: AtomicU64,
    finished: AtomicU64,
    /// The size of the database's pages that are in use.
    used: AtomicU64,
    /// Whether the writer has been told that the disk is full, and has yet to find room.
    is_watched: AtomicBool,
    /// The result of `measure_capacity`, and its time.
    capacity: Mutex<Option<(u64, Instant)>>,
    /// What each person stored when that was last read, and the value of `finished` before that read.
    people: Mutex<HashMap<Person, (u64, u64)>>,
}

impl StorageGauge {
    pub fn new(reserve: Option<Reserve>) -> Self {
        Self { reserve, ..Self::default() }
    }

    pub fn note_submitted(&self, bytes: u64) {
        self.submitted.fetch_add(bytes, SeqCst);
    }

    pub fn note_finished(&self, bytes: u64) {
        self.finished.fetch_add(bytes, SeqCst);
    }

    pub fn set_used(&self, bytes: u64) {
        self.used.store(bytes, SeqCst);
    }

    /// Returns whether the writer must be told that the disk is full.
    pub fn start_watching(&self) -> bool {
        !self.is_watched.swap(true, SeqCst)
    }

    pub fn stop_watching(&self) {
        self.is_watched.store(false, SeqCst);
    }

    /// The bytes that new work may still add. Queued appends count as stored, so that a burst cannot overshoot.
    pub fn room(&self) -> Option<u64> {
        let reserve = self.reserve.as_ref()?;
        let cached = lock(&self.capacity).filter(|(_, at)| at.elapsed() < MAX_MEASUREMENT_AGE);
        let capacity = match cached {
            Some((capacity, _)) => capacity,
            None => {
                let capacity = measure_capacity(reserve)?;
                *lock(&self.capacity) = Some((capacity, Instant::now()));
                capacity
            }
        };
        let finished = self.finished.load(SeqCst);
        let queued = self.submitted.load(SeqCst).saturating_sub(finished);
        Some(capacity.saturating_sub(self.used.load(SeqCst) + queued))
    }

    pub fn forget(&self, person: &Person) {
        lock(&self.people).remove(person);
    }

    /// Reads the store only if the person could be past `limit` had they written everything since the last read.
    pub fn stores_more_than(&self, store: &Store, person: &Person, limit: u64) -> Result<bool> {
        let at_most = |&(stored, finished): &(u64, u64)| stored + self.submitted.load(SeqCst).saturating_sub(finished);
        if lock(&self.people).get(person).is_some_and(|known| at_most(known) <= limit) {
            return Ok(false);
        }
        let finished = self.finished.load(SeqCst);
        let stored = store.stored_bytes(person)?;
        lock(&self.people).insert(person.clone(), (stored, finished));
        Ok(stored > limit)
    }
}

/// The size to which new work may take the database. It leaves the reserve, and as much again for the write-ahead log
/// and for the work under way.
fn measure_capacity(reserve: &Reserve) -> Option<u64> {
    // A long read can hold the log past its bound, and that part cannot be reused.
    let wal = reserve.length_of(WAL).min(reserve.max_wal_bytes());
    let outside_database = reserve.available().ok()?.saturating_add(reserve.held() + wal);
    // The database's free pages are of no use without room for the log.
    if outside_database < reserve.step() {
        return Some(0);
    }
    let total = outside_database.saturating_add(reserve.length_of(DATABASE)).min(reserve.max_file_bytes);
    Some(total.saturating_sub(2 * reserve.size))
}
