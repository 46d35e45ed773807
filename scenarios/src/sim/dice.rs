//! The seeded random generator behind every choice in a run.

use std::cell::RefCell;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

pub struct Dice(RefCell<Xoshiro256PlusPlus>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(Xoshiro256PlusPlus::seed_from_u64(seed)))
    }

    /// A random number in `least..=most`.
    pub fn between(&self, least: u64, most: u64) -> u64 {
        self.0.borrow_mut().random_range(least..=most)
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.between(1, 100) <= percent
    }

    pub fn pick<T>(&self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<_> = choices.into_iter().collect();
        let last = choices.len().checked_sub(1)?;
        Some(choices.swap_remove(self.between(0, last as u64) as usize))
    }

    pub fn one_of<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.between(1, choices.len() as u64) as usize - 1]
    }
}
