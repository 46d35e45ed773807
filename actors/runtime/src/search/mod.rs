//! Searching and filtering the listings of roots, rooms and units.
//!
//! `texts.rs` says what an event has to find, and who may find it. `indexer.rs` follows the logs and hands those texts
//! to the index in batches (`batch.rs`). `listing.rs` makes a page from the index's candidates, each of which
//! `matching.rs` confirms from the events themselves.

mod batch;
mod indexer;
mod listing;
mod matching;
mod texts;

pub use indexer::Indexer;
pub(crate) use listing::{ListedRow, Listing};
