//! The words that go in and out of turns: the questions in them, and the envelope around them.

mod defuse;
pub mod envelope;
mod personal;
mod question;
pub mod waking;

pub use defuse::defuse;
pub use question::{ParsedQuestion, is_for_person};
