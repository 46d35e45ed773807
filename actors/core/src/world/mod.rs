//! Time and randomness. Everything else takes them from here, so that a scenario or a seed can supply its own.

mod downtime;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use downtime::{ClockReading, Downtime};
use ulid::Ulid;
use wardroom_schema::Timestamp;

use crate::lock;

pub trait WorldSource: Send + Sync + 'static {
    /// The wall clock, which may jump either way.
    fn now(&self) -> Timestamp;
    /// A clock that never jumps, and stands still while the machine sleeps.
    fn monotonic(&self) -> Duration;
    fn random(&self) -> [u8; 32];
}

#[derive(Clone)]
pub struct World {
    source: Arc<dyn WorldSource>,
    last_id: Arc<Mutex<Ulid>>,
    downtime: Arc<Mutex<Downtime>>,
}

impl World {
    pub fn new(source: Arc<dyn WorldSource>) -> Self {
        Self { source, last_id: Arc::default(), downtime: Arc::default() }
    }

    /// The wall clock, which may jump either way.
    pub fn now(&self) -> Timestamp {
        self.read_clocks().wall
    }

    /// How long the server has run. It stands still while the machine sleeps or the process is frozen.
    pub fn monotonic(&self) -> Duration {
        self.read_clocks().running
    }

    /// How long this process did not run between two wall-clock times.
    pub fn downtime_between(&self, from: Timestamp, until: Timestamp) -> Duration {
        lock(&self.downtime).between(from, until)
    }

    /// Declares the `monotonic` time by which the clocks will be read again, so that a freeze can be told from
    /// idleness.
    pub fn expect_timer(&self, due: Option<Duration>) {
        lock(&self.downtime).set_timer(due);
    }

    /// As `expect_timer`, for the rooms' alarm.
    pub fn expect_room_timer(&self, due: Option<Duration>) {
        lock(&self.downtime).room_timer = due;
    }

    pub fn random(&self) -> [u8; 32] {
        self.source.random()
    }

    /// The clocks are read under the lock, so that readings are compared in the order in which they were made.
    fn read_clocks(&self) -> ClockReading {
        lock(&self.downtime).read(self.source.now(), self.source.monotonic())
    }

    /// A fresh id, greater than every one that this process made before.
    pub fn id(&self) -> Ulid {
        let random = self.random().first_chunk().copied().map_or(0, u128::from_be_bytes);
        let fresh = Ulid::from_parts(self.now().0.try_into().unwrap_or(0), random);
        let mut last = lock(&self.last_id);
        *last = fresh.max(Ulid(last.0 + 1));
        *last
    }
}
