//! The services of trees: `Trees` changes them, `TreeReads` reads them, and `Jobs` serves external runtimes.
//!
//! The services check who may do what, and send commands through `TreeActors`. The rules are in `wardroom-tree`.

mod actors;
mod answers;
mod card_context;
mod commands;
mod conversations;
mod environment;
mod export;
mod history;
mod jobs;
mod listings;
mod ownership;
mod reads;
mod retries;
mod steps;
mod sweeps;
mod thread_limiter;
mod transcripts;
mod unattended;
mod uncommitted;
mod unit_runs;

pub(crate) use actors::TreeActors;
pub(crate) use answers::{receipts, run_and_save_answer};
pub(crate) use commands::Delivered;
pub use commands::Trees;
pub use export::{TreeExport, TreeExporter};
pub use jobs::Jobs;
pub(crate) use ownership::not_found_as;
pub use reads::TreeReads;
pub(crate) use sweeps::SweepScope;
