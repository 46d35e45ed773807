//! What the model engine and the ACP engine share: a claimed turn, and the settings and handles that come with it.

mod context;
mod reply_stream;
mod running;
mod step_log;
pub(crate) mod unfinished;

pub use context::{EngineContext, EngineSettings};
pub(crate) use reply_stream::ReplyStream;
pub(crate) use running::{EngineTurn, FAULT_RETRY_DELAY};
pub(crate) use step_log::StepLog;
