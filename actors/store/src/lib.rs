//! The one SQLite file. All SQL is in this crate, which stores events as bytes and does not know what they mean.

mod access;
mod backup;
mod cells;
mod checkpoint;
mod damage;
mod erase;
mod folder;
mod metrics;
mod prune;
mod rooms;
mod streams;
mod trees;
mod triggers;
mod units;
mod writer;
mod writes;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

pub use access::{IdempotentAnswer, StoredToken};
pub use backup::{PendingRestore, back_up};
use checkpoint::Checkpointer;
use damage::DamagedStreams;
pub use folder::{Folder, OpenError};
pub use metrics::register_metrics;
pub use prune::RetentionQuery;
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};
use wardroom_core::{Fault, Log, Result, index::Row, lock, write::Write};
use wardroom_schema::{
    Person,
    chain::{Head, Link},
};
pub use writer::{AppendBatch, Writer};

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

struct SubmittedAppend {
    append: Append,
    done: Box<dyn FnOnce(Result<()>) + Send>,
}

enum WriterMessage {
    Append(SubmittedAppend),
    Close(oneshot::Sender<()>),
}

type NoticeListener = Box<dyn Fn(Person) + Send + Sync>;

/// A handle to the single writer, and to the store for reading.
#[derive(Clone)]
pub struct Journal {
    queue: mpsc::UnboundedSender<WriterMessage>,
    store: Store,
    notice_listener: Arc<OnceLock<NoticeListener>>,
    failure: writer::DiskFailure,
}

impl Journal {
    /// Opens or creates the folder's database, and starts the thread that writes it.
    pub fn open(folder: &Folder) -> Result<Self, OpenError> {
        let connection = Arc::new(Mutex::new(folder.open_for_writing()?));
        let (journal, writer) = Self::with_connection(Store::pool(folder.database()), connection);
        let io = |source| OpenError::Io { path: folder.database(), source };
        let checkpoints = Checkpointer::start(folder.open_for_writing()?, folder.file.clone()).map_err(io)?;
        std::thread::Builder::new().name("journal".into()).spawn(move || writer.run(checkpoints)).map_err(io)?;
        Ok(journal)
    }

    /// A journal over an in-memory database. Nothing is committed until the caller drives the returned `Writer`.
    pub fn with_manual_writer(memory: &MemoryDatabase) -> (Self, Writer) {
        Self::with_connection(memory.store(), memory.0.clone())
    }

    fn with_connection(store: Store, connection: Arc<Mutex<Connection>>) -> (Self, Writer) {
        let (queue, queued) = mpsc::unbounded_channel();
        let writer = Writer::new(connection, queued, queue.downgrade());
        (Self { queue, store, notice_listener: Arc::default(), failure: writer.failure.clone() }, writer)
    }

    /// Queues an append. `done` runs on the writer's thread, after the fsync, in the order of submission.
    pub fn submit(&self, append: Append, done: impl FnOnce(Result<()>) + Send + 'static) {
        let reader =
            |write: &Write| if let Write::InsertNotice(notice) = write { Some(notice.person.clone()) } else { None };
        let readers: Vec<_> = append.writes.iter().filter_map(reader).collect();
        let listener = self.notice_listener.clone();
        let done = move |result| {
            if let Some(listener) = listener.get() {
                readers.into_iter().for_each(listener);
            }
            done(result);
        };
        if let Err(mpsc::error::SendError(WriterMessage::Append(refused))) =
            self.queue.send(WriterMessage::Append(SubmittedAppend { append, done: Box::new(done) }))
        {
            (refused.done)(Err(Fault::Unavailable));
        }
    }

    /// Commits writes that belong to no stream.
    pub async fn write(&self, writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let (done, committed) = oneshot::channel();
        self.submit(Append { extension: None, writes }, |result| drop(done.send(result)));
        committed.await.unwrap_or(Err(Fault::Unavailable))
    }

    /// Returns the disk's error, from the first failed commit until the disk takes writes again.
    pub fn health(&self) -> Result<()> {
        lock(&self.failure).clone().map_or(Ok(()), |why| Err(Fault::Storage(why)))
    }

    /// Commits what is queued, then stops the writer. Later appends fail as unavailable.
    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        if self.queue.send(WriterMessage::Close(done)).is_ok() {
            closed.await.ok();
        }
    }

    /// Sets the one listener, which is given the reader of each notice once its transaction has ended.
    pub fn on_notice(&self, listener: impl Fn(Person) + Send + Sync + 'static) {
        self.notice_listener.get_or_init(|| Box::new(listener));
    }

    pub fn store(&self) -> &Store {
        &self.store
    }
}

/// An in-memory database that lasts as long as this value, through any number of journals.
#[derive(Clone)]
pub struct MemoryDatabase(Arc<Mutex<Connection>>);

impl MemoryDatabase {
    pub fn new() -> Result<Self> {
        let mut connection = Connection::open_in_memory().map_err(fault_of)?;
        folder::migrate(&mut connection).map_err(fault_of)?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub fn store(&self) -> Store {
        Store::new(ReadConnections::Shared(self.0.clone()))
    }
}

/// Read access to committed data.
#[derive(Clone)]
pub struct Store {
    readers: Arc<ReadConnections>,
    damaged: Arc<DamagedStreams>,
}

enum ReadConnections {
    Pool { path: PathBuf, idle: Mutex<Vec<Connection>> },
    Shared(Arc<Mutex<Connection>>),
}

impl Store {
    /// More connections than this are closed after use, since each keeps a page cache.
    const MAX_IDLE_CONNECTIONS: usize = 8;

    /// Opens a data folder only to read it, whether or not a server holds it.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        folder::existing_database(folder).map(Self::pool)
    }

    fn new(readers: ReadConnections) -> Self {
        Self { readers: Arc::new(readers), damaged: Arc::default() }
    }

    fn pool(path: PathBuf) -> Self {
        Self::new(ReadConnections::Pool { path, idle: Mutex::default() })
    }

    /// Runs `read` against a snapshot of the store, which later commits do not change.
    pub fn with_snapshot<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let ReadConnections::Pool { path, .. } = &*self.readers else { return read(self) };
        let connection = folder::open_for_reading(path).map_err(fault_of)?;
        connection.execute_batch("BEGIN").map_err(fault_of)?;
        read(&Self::new(ReadConnections::Shared(Arc::new(Mutex::new(connection)))))
    }

    fn with_connection<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        match &*self.readers {
            ReadConnections::Shared(connection) => read(&lock(connection)).map_err(fault_of),
            ReadConnections::Pool { path, idle } => {
                let spare = lock(idle).pop();
                let connection = spare.map_or_else(|| folder::open_for_reading(path), Ok).map_err(fault_of)?;
                let result = read(&connection);
                let mut idle = lock(idle);
                if idle.len() < Self::MAX_IDLE_CONNECTIONS {
                    idle.push(connection);
                }
                result.map_err(fault_of)
            }
        }
    }

    fn query_all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        row: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_connection(|connection| connection.prepare_cached(sql)?.query_map(params, row)?.collect())
    }

    fn query_first<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        row: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with_connection(|connection| {
            rusqlite::OptionalExtension::optional(connection.prepare_cached(sql)?.query_row(params, row))
        })
    }
}

/// Parses a text column as an id or an enum.
fn parse_column<T>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T>
where
    T: std::str::FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    row.get_ref(column)?.as_str()?.parse().map_err(|error| conversion_error(column, error))
}

fn conversion_error(column: usize, error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(error))
}

fn fault_of(error: rusqlite::Error) -> Fault {
    use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
    // Retrying does not help when the stored data is invalid.
    let is_unreadable = error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseCorrupt)
        || matches!(
            error,
            FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..) | Utf8Error(..)
        );
    if is_unreadable {
        return Fault::Damaged { stream: "the database".into(), why: format!("a row cannot be read: {error}") };
    }
    Fault::Storage(error.to_string())
}
