//! The services of trees: `Trees` changes them, `TreeReads` reads them, and `Jobs` serves external runtimes.
//!
//! The services check who may do what, and send commands through `TreeActors`. The rules are in `wardroom-tree`.

mod actors;
mod commands;
mod history;
mod jobs;
mod reads;
mod retries;
mod sweeps;
mod thread_limiter;
mod unit_runs;

pub(crate) use actors::{TreeActors, not_found_as, receipts, run_and_save_answer};
pub use commands::Trees;
pub use history::TreeExport;
pub use jobs::Jobs;
pub use reads::TreeReads;
