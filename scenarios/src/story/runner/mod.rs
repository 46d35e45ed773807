//! `StoryRunner`, which plays a script: `play` takes the steps in order, and each other file runs one family of them.

mod expect;
mod people;
mod play;
mod restarts;
mod room;
mod room_shorthands;
mod triggers;
mod turn_steps;
mod unit;
mod unit_bots;
#[cfg(test)]
mod unit_tests;
mod workers;

pub use play::{MAX_WAIT, play};
