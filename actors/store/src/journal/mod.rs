//! Writing. `queue.rs` takes appends, `writer.rs` batches them on its thread, and `transaction.rs` stores a batch.

mod append;
mod charges;
mod checkpoint;
mod claims;
mod deletion;
mod erasure;
mod full_disk;
mod gauge;
mod metrics;
mod queue;
mod scrub;
mod search_index;
mod spend;
mod transaction;
mod upserts;
mod writer;
mod writes;

pub use append::{Append, StreamExtension};
pub(crate) use deletion::Cleanup;
pub use metrics::register_metrics;
pub use queue::Journal;
pub use writer::{AppendBatch, Writer};
