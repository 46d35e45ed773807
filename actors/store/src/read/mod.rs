//! Reading committed data. Each domain's reads are in the file of that name. A domain with only one or two reads,
//! such as `idempotency.rs`, has them on `Store` itself.

mod audit;
mod bodies;
mod damage;
mod filter;
mod idempotency;
mod migration;
mod notices;
mod operator;
mod outbox;
mod people;
mod pool;
mod rooms;
mod roots;
mod routines;
mod search;
mod snapshots;
mod spend;
mod stored_bytes;
mod streams;
mod threads;
mod tokens;
mod traces;
mod trees;
mod units;
mod waits;

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

pub use audit::{TableProblem, UnmatchedNotices};
use damage::DamagedStreams;
pub use filter::RowRange;
pub use migration::FolderFormat;
pub(crate) use people::PERSONS_TOKENS;
pub(crate) use pool::Readers;
pub use rooms::StoredVault;
pub use roots::unindexed_statuses;
pub use search::{Candidate, Candidates};
pub use snapshots::StoredSnapshot;
pub use stored_bytes::Miscount;
pub use threads::Conversation;
pub use tokens::{StoredToken, TokenKey};
pub use waits::WaitFilter;
use wardroom_core::{BodyReader, Result};

use crate::{
    folder::{self, OpenError},
    sql::fault_of,
};

/// Read access to committed data.
#[derive(Clone)]
pub struct Store {
    pub(crate) readers: Arc<Readers>,
    damaged: Arc<DamagedStreams>,
    bodies: BodyReader,
}

impl Store {
    /// Opens a data folder only to read it, whether or not a server holds it.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        folder::existing_database(folder).map(Readers::pool).map(Self::new)
    }

    pub(crate) fn new(readers: Readers) -> Self {
        let (readers, damaged) = (Arc::new(readers), Arc::<DamagedStreams>::default());
        Self { bodies: bodies::body_reader(readers.clone(), damaged.clone()), readers, damaged }
    }

    /// Whether reads on several threads can run at once. They cannot on a database in memory.
    pub fn reads_in_parallel(&self) -> bool {
        matches!(*self.readers, Readers::Pool { .. })
    }

    /// Runs `read` against the store as it is now, which later commits do not change.
    pub fn in_one_read<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let Readers::Pool { path, .. } = &*self.readers else { return read(self) };
        let connection = folder::open_for_reading(path).map_err(fault_of)?;
        connection.execute_batch("BEGIN").map_err(fault_of)?;
        read(&Self::new(Readers::Shared(Arc::new(Mutex::new(connection)))))
    }

    pub fn streams(&self) -> streams::StreamStore<'_> {
        streams::StreamStore { readers: &self.readers, damaged: &self.damaged }
    }

    pub fn trees(&self) -> trees::TreeStore<'_> {
        trees::TreeStore(&self.readers)
    }

    pub fn threads(&self) -> threads::ThreadStore<'_> {
        threads::ThreadStore(&self.readers)
    }

    pub fn waits(&self) -> waits::WaitStore<'_> {
        waits::WaitStore(&self.readers)
    }

    pub fn rooms(&self) -> rooms::RoomStore<'_> {
        rooms::RoomStore(&self.readers)
    }

    pub fn units(&self) -> units::UnitStore<'_> {
        units::UnitStore(&self.readers)
    }

    pub fn search(&self) -> search::SearchStore<'_> {
        search::SearchStore(&self.readers)
    }

    pub fn tokens(&self) -> tokens::TokenStore<'_> {
        tokens::TokenStore(&self.readers)
    }

    pub fn routines(&self) -> routines::RoutineStore<'_> {
        routines::RoutineStore(&self.readers)
    }

    pub fn notices(&self) -> notices::NoticeStore<'_> {
        notices::NoticeStore(&self.readers)
    }

    pub fn audit(&self) -> audit::AuditStore<'_> {
        audit::AuditStore(&self.readers)
    }
}
