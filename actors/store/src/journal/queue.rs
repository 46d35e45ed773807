//! The handle through which appends are queued for the writer.

use std::sync::{Arc, Mutex, OnceLock};

use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};
use wardroom_core::{Fault, Result, lock, spend::SpendPeriod, write::Write};
use wardroom_schema::Person;

use super::{
    append::{Append, SubmittedAppend, WriterMessage},
    checkpoint::Checkpointer,
    deletion::Cleanup,
    gauge::StorageGauge,
    spend::SpendTotals,
    writer::{DiskFailure, EventListener, Writer},
};
use crate::{
    folder::{Folder, OpenError},
    memory::MemoryDatabase,
    read::{Readers, Store},
    reserve::Reserve,
};

type NoticeListener = Box<dyn Fn(Person) + Send + Sync>;

/// A handle to the single writer, and to the store for reading.
#[derive(Clone)]
pub struct Journal {
    queue: mpsc::UnboundedSender<WriterMessage>,
    store: Store,
    notice_listener: Arc<OnceLock<NoticeListener>>,
    event_listener: EventListener,
    failure: DiskFailure,
    gauge: Arc<StorageGauge>,
    spend: Arc<SpendTotals>,
}

impl Journal {
    /// Opens or creates the folder's database, and starts the thread that writes it.
    pub fn open(folder: &Folder) -> Result<Self, OpenError> {
        let connection = Arc::new(Mutex::new(folder.open_for_writing()?));
        let (journal, mut writer) =
            Self::with_connection(Store::new(Readers::pool(folder.database())), connection, folder.reserve.clone());
        let io = |source| OpenError::Io { path: folder.database(), source };
        let max_wal_bytes = folder.reserve.as_ref().map_or(u64::MAX, Reserve::max_wal_bytes);
        let checkpoints =
            Checkpointer::start(folder.open_for_writing()?, folder.file.clone(), max_wal_bytes).map_err(io)?;
        writer.refill_reserve();
        writer.measure_database();
        std::thread::Builder::new().name("journal".into()).spawn(move || writer.run(checkpoints)).map_err(io)?;
        Ok(journal)
    }

    /// A journal over an in-memory database. Nothing is committed until the caller drives the returned `Writer`.
    pub fn with_manual_writer(memory: &MemoryDatabase) -> (Self, Writer) {
        Self::with_connection(memory.store(), memory.0.clone(), None)
    }

    fn with_connection(store: Store, connection: Arc<Mutex<Connection>>, reserve: Option<Reserve>) -> (Self, Writer) {
        let (queue, queued) = mpsc::unbounded_channel();
        let gauge = Arc::new(StorageGauge::new(reserve));
        let writer = Writer::new(connection, queued, queue.downgrade(), gauge.clone());
        let (event_listener, failure) = (writer.event_listener.clone(), writer.failure.clone());
        (
            Self {
                queue,
                store,
                notice_listener: Arc::default(),
                event_listener,
                failure,
                gauge,
                spend: Arc::default(),
            },
            writer,
        )
    }

    /// Queues an append. `done` runs on the writer's thread, after the fsync, in the order of submission.
    pub fn submit(&self, append: Append, done: impl FnOnce(Result<()>) + Send + 'static) {
        let reader =
            |write: &Write| if let Write::InsertNotice(notice) = write { Some(notice.person.clone()) } else { None };
        let readers: Vec<_> = append.writes.iter().filter_map(reader).collect();
        let listener = self.notice_listener.clone();
        let charge = |write: &Write| if let Write::AddSpend(charge) = write { Some(charge.clone()) } else { None };
        let charges: Vec<_> = append.writes.iter().filter_map(charge).collect();
        let spend = self.spend.clone();
        charges.iter().for_each(|charge| spend.add(charge));
        let done = move |result: Result<()>| {
            if result.is_err() {
                charges.iter().for_each(|charge| spend.take_back(charge));
            }
            if let Some(listener) = listener.get() {
                for reader in readers {
                    listener(reader);
                }
            }
            done(result);
        };
        self.enqueue(SubmittedAppend::new(append, done));
    }

    fn enqueue(&self, submitted: SubmittedAppend) {
        self.gauge.note_submitted(submitted.estimated_bytes);
        if let Err(mpsc::error::SendError(WriterMessage::Append(refused))) =
            self.queue.send(WriterMessage::Append(submitted))
        {
            (refused.done)(Err(Fault::Unavailable));
        }
    }

    /// Commits writes that belong to no stream.
    pub async fn write(&self, writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        self.append(Append { extension: None, writes }).await
    }

    /// As `submit`, with the result as a future. The append is queued by this call.
    pub fn append(&self, append: Append) -> impl Future<Output = Result<()>> + use<> {
        let (done, committed) = oneshot::channel();
        self.submit(append, |result| drop(done.send(result)));
        async { committed.await.unwrap_or(Err(Fault::Unavailable)) }
    }

    /// Commits one step of retention.
    pub(crate) async fn clean_up(&self, cleanup: Cleanup) -> Result<()> {
        let (done, committed) = oneshot::channel();
        let empty = SubmittedAppend::new(Append::default(), |result| drop(done.send(result)));
        self.enqueue(SubmittedAppend { cleanup: Some(cleanup.into()), ..empty });
        committed.await.unwrap_or(Err(Fault::Unavailable))
    }

    /// Returns the disk's error, from the first failed commit until the disk takes writes again.
    pub fn health(&self) -> Result<()> {
        lock(&self.failure).clone().map_or(Ok(()), |why| Err(Fault::Storage(why)))
    }

    /// The bytes that new work may still add, if the disk's size is known. At 0 only what cannot wait should be written.
    pub fn disk_room(&self) -> Option<u64> {
        let room = self.gauge.room();
        // With new work refused, nothing else may wake the writer, which logs this and recovers space.
        if room == Some(0) && self.gauge.start_watching() {
            self.submit(Append::default(), drop);
        }
        room
    }

    /// Whether the disk has room for what can wait and is in no one's quota. That leaves new work the size of the reserve.
    pub fn has_spare_room(&self) -> bool {
        self.gauge.room().zip(self.gauge.reserve.as_ref()).is_none_or(|(room, reserve)| room > reserve.size)
    }

    /// Whether a person's trees, rooms and units hold more than `limit` bytes.
    pub fn stores_more_than(&self, person: &Person, limit: u64) -> Result<bool> {
        self.gauge.stores_more_than(&self.store, person, limit)
    }

    /// The billionths that a person has spent in a period. Charges that are still queued count too, if this was asked
    /// before they were submitted.
    pub fn spent(&self, person: &Person, period: SpendPeriod) -> Result<f64> {
        self.spend.spent(&self.store, person, period)
    }

    /// Drops what is held in memory of an erased person.
    pub(super) fn forget_person(&self, person: &Person) {
        self.spend.forget(person);
        self.gauge.forget(person);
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

    /// Sets the one listener that the writer calls after each transaction with events.
    pub fn on_events(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.event_listener.get_or_init(|| Box::new(listener));
    }

    pub fn store(&self) -> &Store {
        &self.store
    }
}
