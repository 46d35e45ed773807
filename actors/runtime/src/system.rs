//! The machine's own clocks and randomness.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use wardroom_core::world::{World, WorldSource};
use wardroom_schema::Timestamp;

struct SystemSource(Instant);

impl WorldSource for SystemSource {
    fn now(&self) -> Timestamp {
        Timestamp(jiff::Timestamp::now().as_millisecond())
    }

    fn monotonic(&self) -> Duration {
        self.0.elapsed()
    }

    fn random(&self) -> [u8; 32] {
        rand::random()
    }
}

pub fn system_world() -> World {
    World::new(Arc::new(SystemSource(Instant::now())))
}
