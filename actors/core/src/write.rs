//! The changes that a commit can make to what lives outside the logs.

use std::sync::Arc;

use wardroom_schema::{
    AssignmentId, Person, RoomId, RootId, SeatId, Text, ThreadId, Timestamp, TokenId,
    body::{BodyContent, BodyRef},
    chain::{Digest, Head, Link},
    notice::NewNotice,
    room::{Notice, Papers, Sender},
    routine::RoutineRun,
    token::Token,
};

use crate::{Log, search::IndexBatch, spend::Charge};

/// How long the answer under an idempotency key is kept: seven days, in milliseconds.
pub const IDEMPOTENCY_KEY_TTL_MILLIS: i64 = 7 * 24 * 3600 * 1000;

/// A change to a table outside the event logs.
pub enum Write {
    /// A `body` of `None` deletes the entry.
    SetThreadMemory {
        thread: ThreadId,
        n: u64,
        body: Option<String>,
    },
    /// A `state` of `None` deletes the saved state.
    SetWorkerState {
        id: AssignmentId,
        state: Option<String>,
    },
    InsertToken {
        token: Token,
        hash: Digest,
        signed_in_by: Option<String>,
    },
    /// Stores a token that is erased together with the seat token `lender`. Does nothing if `lender` is already erased,
    /// or if this token is already stored.
    InsertLentToken {
        lender: TokenId,
        token: Token,
        hash: Digest,
    },
    RevokeToken {
        id: TokenId,
        at: Timestamp,
        stops_work: bool,
    },
    DeleteToken {
        id: TokenId,
    },
    /// The idempotency key stays locked until this write is committed or has failed.
    StoreIdempotentAnswer {
        key: Arc<LockedKey>,
        part: u32,
        answer: String,
        /// Set for an answer that comes with no event, since nothing else would bound how many are kept.
        charged_to: Option<Person>,
    },
    InsertRoomKey {
        room: RoomId,
        sender: Sender,
        secret: [u8; 32],
    },
    /// `seq` is that of the contentless event in the same append.
    AppendVaultLine {
        room: RoomId,
        seat: SeatId,
        seq: u32,
        notice: Notice,
    },
    SetVaultPapers {
        room: RoomId,
        seat: SeatId,
        seq: u32,
        papers: Arc<Papers>,
    },
    /// A `seat` of `None` erases every seat's vault.
    EraseVaults {
        room: RoomId,
        seat: Option<SeatId>,
    },
    /// A `seat` of `None` erases every seat's key, and the host's.
    EraseRoomKeys {
        room: RoomId,
        seat: Option<SeatId>,
    },
    /// Erases a seat's token, and the tokens that it lent.
    EraseSeatTokens {
        room: RoomId,
        seat: SeatId,
    },
    /// Erases a room's invites and watchers' tokens, whoever lent them.
    EraseInvitations {
        room: RoomId,
    },
    InsertRoomMedia {
        room: RoomId,
        hash: Digest,
        media_type: &'static str,
        bytes: Vec<u8>,
    },
    DeleteRoom {
        room: RoomId,
    },
    /// The shell writes these from `Fold::notice`.
    InsertNotice(NewNotice),
    MarkNoticesPosted {
        seq: u64,
    },
    /// Puts the trace cursor after the last event of any tree, unless there is a cursor.
    StartTraceCursor,
    /// Moves the trace cursor to a row of the trees' events. Does nothing if that row no longer has this `hash` column.
    MoveTraceCursor {
        rowid: i64,
        hash: Vec<u8>,
    },
    DeleteTraceCursor,
    /// A `cursor` of `None` deletes the routine and its runs.
    SetRoutineCursor {
        name: Text,
        cursor: Option<RoutineCursor>,
    },
    /// Records a run, as number `cursor.runs`, and moves its routine on to `cursor`.
    RecordRoutineRun {
        name: Text,
        run: RoutineRun,
        cursor: RoutineCursor,
    },
    /// Adds an outbox row for the stream `receiver`, after all that it is owed already.
    EnqueueOutbox {
        receiver: String,
        body: String,
    },
    /// Deletes an outbox row. Fails its append if the row is already gone, so that no message is received twice.
    DequeueOutbox {
        seq: i64,
    },
    /// Stores a body unless it is there, and keeps it for as long as `stream` exists.
    StoreBody {
        stream: String,
        content: Arc<BodyContent>,
        reference: BodyRef,
    },
    /// Stores a body of a step's content, and keeps it for as long as `root` exists or else, if it is set, `room`.
    StoreStepContent {
        root: RootId,
        room: Option<RoomId>,
        digest: Digest,
        content: BodyContent,
    },
    /// Replaces a stream's snapshot. Does nothing if the stream is gone.
    StoreSnapshot {
        stream: String,
        snapshot: Snapshot,
    },
    /// For the migration: stores an event in another form, with the same hash.
    ReplaceLink {
        log: Log,
        stream: String,
        link: Link,
    },
    /// Records that every stream up to `through` is migrated, or with `None` that all are.
    SetMigrationProgress {
        through: Option<String>,
    },
    AddSpend(Box<Charge>),
    /// Records that `root` copies the work of whoever `source` belongs to or copies. Fails its append if `source` is
    /// gone without a trace, so that no copy escapes an erasure.
    InheritForkSubject {
        root: RootId,
        source: RootId,
    },
    /// Has every boot go on erasing this person, until that is done.
    BeginErasure(Person),
    IndexForSearch(Box<IndexBatch>),
    /// Removes a backup's mark.
    ClearBackupMark,
    /// Sets or removes the mark by which a boot knows that the last server was asked to stop.
    MarkOrderlyStop(bool),
}

/// A fold's state after one event, as JSON. It can always be dropped, and rebuilt from the log.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    pub head: Head,
    /// The release that wrote it, and the fold's `SNAPSHOT_VERSION`.
    pub version: String,
    pub state: String,
}

/// An idempotency key whose request is being answered.
pub struct LockedKey {
    pub key: Digest,
    pub fingerprint: Digest,
    pub salt: [u8; 32],
    pub at: Timestamp,
    /// A repeat of the request waits until this is dropped.
    pub _lock: Box<dyn Send + Sync>,
}

/// A routine's progress through its schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct RoutineCursor {
    /// The expression and zone under which `through` was reached.
    pub schedule: String,
    /// Every due time up to this one has been handled.
    pub through: Timestamp,
    pub last_root: Option<RootId>,
    /// How many runs have been recorded.
    pub runs: u64,
}
