//! Full-text search, for the listings that `crate::listing` makes.
//!
//! `texts.rs` says what an event has to find, and who may find it. `indexer.rs` follows the logs and hands those texts
//! to the index in batches (`batch.rs`). `matching.rs` confirms each of the index's candidates from its events.

mod batch;
mod indexer;
mod matching;
mod steps;
mod texts;

pub use indexer::Indexer;
pub(crate) use matching::Matcher;
