//! What is submitted to the journal, and what waits in its queue.

use tokio::sync::oneshot;
use wardroom_core::{Log, Result, index::Row, write::Write};
use wardroom_schema::chain::{Head, Link};

use super::{
    charges::estimated_bytes,
    deletion::{Cleanup, erases},
    erasure::ErasureStep,
};

/// New events of one stream, with the index rows that they change.
pub struct StreamExtension {
    pub log: Log,
    pub stream: String,
    /// The head that the stream must have, so that anything decided on top of a failed commit fails too.
    pub from: Head,
    pub links: Vec<Link>,
    pub rows: Vec<Row>,
}

/// Events and writes that are committed atomically.
#[derive(Default)]
pub struct Append {
    pub extension: Option<StreamExtension>,
    pub writes: Vec<Write>,
}

pub(super) struct SubmittedAppend {
    pub append: Append,
    pub estimated_bytes: u64,
    /// A step of retention, whose `append` is empty.
    pub cleanup: Option<Box<Cleanup>>,
    pub done: Box<dyn FnOnce(Result<()>) + Send>,
}

impl SubmittedAppend {
    pub fn new(append: Append, done: impl FnOnce(Result<()>) + Send + 'static) -> Self {
        Self { estimated_bytes: estimated_bytes(&append), append, cleanup: None, done: Box::new(done) }
    }

    /// Whether what it deletes must also leave the write-ahead log.
    pub fn erases(&self) -> bool {
        self.append.writes.iter().any(erases)
            || matches!(self.cleanup.as_deref(), Some(Cleanup::Erase(ErasureStep::Finish(_))))
    }
}

pub(super) enum WriterMessage {
    Append(SubmittedAppend),
    Close(oneshot::Sender<()>),
}
