//! The machine's own clocks and randomness.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use wardroom_core::world::{Source, World};
use wardroom_schema::Timestamp;

struct Machine(Instant);

impl Source for Machine {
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
    World::new(Arc::new(Machine(Instant::now())))
}
