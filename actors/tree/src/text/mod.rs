//! The words that go in and out of turns: the questions in them, and the envelope around them.

mod compose;
mod defuse;
pub(crate) mod envelope;
mod person_only;
mod question;
pub mod wait_brief;

pub use compose::{compose, compose_paragraph};
pub use defuse::{defuse, defuse_code};
pub(crate) use question::is_for_person;
pub use question::{ParsedQuestion, QUESTION_MARKER};
