//! The one SQLite file. All SQL is in this crate, which stores events as bytes and does not know what they mean.
//!
//! - `Journal` (`journal/`) is the only way to write: it commits each `Append` atomically, in the order of submission.
//! - `Store` (`read/`) reads what is committed. It has one part for each domain, such as `store.rooms()`.
//! - `Journal::retention` (`retention.rs`) finds and deletes what is past its age.
//! - `reserve.rs` holds space for a full disk, which `journal/full_disk.rs` spends.
//! - `Folder` locks a data folder, `back_up` and `PendingRestore` copy one, and `MemoryDatabase` stands in for one.
//!
//! Another database would implement these types anew. No SQLite type appears in their signatures.

mod backup;
mod folder;
mod journal;
mod memory;
mod read;
mod reserve;
mod retention;
mod sql;

pub use backup::{PendingRestore, back_up};
pub use folder::{Folder, OpenError};
pub use journal::{Append, AppendBatch, Journal, StreamExtension, Writer, register_metrics};
pub use memory::MemoryDatabase;
pub use read::{
    Candidate, Candidates, Conversation, FolderFormat, Miscount, RowRange, Store, StoredSnapshot, StoredToken,
    StoredVault, TableProblem, TokenKey, UnmatchedNotices, WaitFilter, unindexed_statuses,
};
pub use retention::PrunableStream;
