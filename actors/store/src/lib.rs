//! The one SQLite file. All SQL is in this folder.

mod access;
mod backup;
mod checkpoint;
mod damage;
mod erase;
mod folder;
mod prune;
mod rooms;
mod rows;
mod streams;
mod triggers;
mod units;
mod work;
mod writer;
mod writes;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

pub use access::KeptAnswer;
pub use access::StoredToken;
pub use backup::{Restoring, back_up};
use checkpoint::Checkpoints;
use damage::DamagedStreams;
pub use folder::{Folder, OpenError};
pub use prune::Aged;
pub use rows::{Cell, Row, Table, tables};
use rusqlite::Connection;
pub(crate) use streams::check_chain;
use tokio::sync::{mpsc, oneshot};
pub use triggers::{OpenWait, RoutinePlace};
use wardroom_schema::{
    Person,
    chain::{Head, Link},
};
pub use work::ThreadFacts;
pub use writer::{Batch, Writer};
pub use writes::Write;

use crate::{Fault, Result, lock, notifier::Notifier};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    Assignments,
    Rooms,
    Units,
}

impl Log {
    pub const ALL: [Self; 3] = [Self::Assignments, Self::Rooms, Self::Units];

    pub fn table(self) -> &'static str {
        match self {
            Self::Assignments => "assignment_events",
            Self::Rooms => "room_events",
            Self::Units => "unit_events",
        }
    }

    /// The index table that lists this log's streams.
    fn index(self) -> &'static Table {
        match self {
            Self::Assignments => &tables::ROOTS,
            Self::Rooms => &tables::ROOMS,
            Self::Units => &tables::UNITS,
        }
    }
}

/// New events of one stream, with the index rows that they change.
pub struct Extension {
    pub log: Log,
    pub stream: String,
    /// Where the stream must stand. Whatever was decided on top of a failed commit fails here too.
    pub from: Head,
    pub links: Vec<Link>,
    pub rows: Vec<Row>,
}

/// What is committed whole or not at all.
#[derive(Default)]
pub struct Append {
    pub extension: Option<Extension>,
    pub writes: Vec<Write>,
}

struct Submitted {
    append: Append,
    done: Box<dyn FnOnce(Result<()>) + Send>,
}

enum Queued {
    Append(Submitted),
    Close(oneshot::Sender<()>),
}

/// The way in to the one writer, and to the readers.
#[derive(Clone)]
pub struct Journal {
    queue: mpsc::UnboundedSender<Queued>,
    store: Store,
    noticed: Arc<Notifier<Option<Person>>>,
    failure: writer::Failure,
}

impl Journal {
    /// Opens or creates the folder's database, and starts the thread that writes it.
    pub fn open(folder: &Folder) -> Result<Self, OpenError> {
        let connection = Arc::new(Mutex::new(folder.open_for_writing()?));
        let (journal, writer) = Self::over(Store::pool(folder.database()), connection);
        let io = |source| OpenError::Io { path: folder.database(), source };
        let checkpoints = Checkpoints::start(folder.open_for_writing()?, folder.file.clone()).map_err(io)?;
        std::thread::Builder::new().name("journal".into()).spawn(move || writer.run(checkpoints)).map_err(io)?;
        Ok(journal)
    }

    /// A journal over a store in memory. Nothing is committed until the caller has the writer do it.
    pub fn stepped(memory: &Memory) -> (Self, Writer) {
        Self::over(memory.store(), memory.0.clone())
    }

    fn over(store: Store, connection: Arc<Mutex<Connection>>) -> (Self, Writer) {
        let (queue, queued) = mpsc::unbounded_channel();
        let writer = Writer::new(connection, queued, queue.downgrade());
        (Self { queue, store, noticed: Arc::default(), failure: writer.failure.clone() }, writer)
    }

    /// Queues an append. `done` runs on the writer's thread, after the fsync, in the order of submission.
    pub fn submit(&self, append: Append, done: impl FnOnce(Result<()>) + Send + 'static) {
        let reader = |write: &Write| if let Write::Notice(notice) = write { Some(notice.person.clone()) } else { None };
        let readers: Vec<_> = append.writes.iter().filter_map(reader).collect();
        let noticed = self.noticed.clone();
        let done = move |result| {
            readers.into_iter().flat_map(|person| [Some(person), None]).for_each(|reader| noticed.notify(&reader));
            done(result);
        };
        if let Err(mpsc::error::SendError(Queued::Append(refused))) =
            self.queue.send(Queued::Append(Submitted { append, done: Box::new(done) }))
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

    /// Why commits fail, from the first that does until the disk has room again.
    pub fn health(&self) -> Result<()> {
        lock(&self.failure).clone().map_or(Ok(()), |why| Err(Fault::Storage(why)))
    }

    /// Commits what is queued, then stops the writer. Later appends fail as unavailable.
    pub async fn close(&self) {
        let (done, closed) = oneshot::channel();
        if self.queue.send(Queued::Close(done)).is_ok() {
            closed.await.ok();
        }
    }

    /// Wakes those who wait for one person's notices, or under `None` for anyone's.
    pub(crate) fn noticed(&self) -> &Notifier<Option<Person>> {
        &self.noticed
    }

    pub fn store(&self) -> &Store {
        &self.store
    }
}

/// A database that lasts as long as this value, through any number of journals.
#[derive(Clone)]
pub struct Memory(Arc<Mutex<Connection>>);

impl Memory {
    pub fn new() -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        folder::prepare(&mut connection)?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub fn store(&self) -> Store {
        Store::new(Readers::Shared(self.0.clone()))
    }
}

/// Reads what has been committed.
#[derive(Clone)]
pub struct Store {
    readers: Arc<Readers>,
    damaged: Arc<DamagedStreams>,
}

enum Readers {
    Pool { path: PathBuf, idle: Mutex<Vec<Connection>> },
    Shared(Arc<Mutex<Connection>>),
}

impl Store {
    /// More connections than this are closed after use, since each keeps a page cache.
    const MOST_IDLE: usize = 8;

    /// Opens a data folder only to read it, whether or not a server holds it.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        folder::existing_database(folder).map(Self::pool)
    }

    fn new(readers: Readers) -> Self {
        Self { readers: Arc::new(readers), damaged: Arc::default() }
    }

    fn pool(path: PathBuf) -> Self {
        Self::new(Readers::Pool { path, idle: Mutex::default() })
    }

    /// Runs `read` against the store as it stands now, unmoved by later commits.
    pub fn frozen<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        let Readers::Pool { path, .. } = &*self.readers else { return read(self) };
        let connection = folder::open_for_reading(path)?;
        connection.execute_batch("BEGIN")?;
        read(&Self::new(Readers::Shared(Arc::new(Mutex::new(connection)))))
    }

    fn with<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        match &*self.readers {
            Readers::Shared(connection) => Ok(read(&lock(connection))?),
            Readers::Pool { path, idle } => {
                let spare = lock(idle).pop();
                let connection = spare.map_or_else(|| folder::open_for_reading(path), Ok)?;
                let result = read(&connection);
                let mut idle = lock(idle);
                if idle.len() < Self::MOST_IDLE {
                    idle.push(connection);
                }
                Ok(result?)
            }
        }
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        row: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with(|connection| connection.prepare_cached(sql)?.query_map(params, row)?.collect())
    }

    fn first<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        row: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(|connection| {
            rusqlite::OptionalExtension::optional(connection.prepare_cached(sql)?.query_row(params, row))
        })
    }
}

/// Reads a text column as the id or word that it spells.
fn parsed<T>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T>
where
    T: std::str::FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    row.get_ref(column)?.as_str()?.parse().map_err(|error| unreadable(column, error))
}

fn unreadable(column: usize, error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(error))
}
