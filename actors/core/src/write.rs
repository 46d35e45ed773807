//! The changes that a commit can make to what lives outside the logs.

use std::sync::Arc;

use wardroom_schema::{
    AssignmentId, RoomId, RootId, SeatId, Text, ThreadId, Timestamp, TokenId,
    chain::{Digest, Head},
    notice::NewNotice,
    room::{Notice, Papers, Sender},
    routine::RoutineRun,
    token::Token,
};

/// How long the answer under an idempotency key is kept: seven days, in milliseconds.
pub const KEY_LIFETIME: i64 = 7 * 24 * 3600 * 1000;

/// A change to what lives outside the logs.
pub enum Write {
    /// `None` forgets that entry.
    Remember {
        thread: ThreadId,
        n: u64,
        body: Option<String>,
    },
    /// `None` forgets it.
    WorkerState {
        id: AssignmentId,
        state: Option<String>,
    },
    Token {
        token: Token,
        hash: Digest,
        signed_in_by: Option<String>,
    },
    /// A token that goes when that of the seat `lender` does. It is not stored if that has gone, and never twice.
    Lend {
        lender: TokenId,
        token: Token,
        hash: Digest,
    },
    Revoke {
        id: TokenId,
        at: Timestamp,
        stops_work: bool,
    },
    /// The key stays locked until this is committed or has failed.
    Keep {
        key: Arc<HeldKey>,
        part: u32,
        answer: String,
    },
    RoomKey {
        room: RoomId,
        sender: Sender,
        secret: [u8; 32],
    },
    /// `seq` is that of the contentless event in the same append.
    VaultLine {
        room: RoomId,
        seat: SeatId,
        seq: u32,
        notice: Notice,
    },
    VaultPapers {
        room: RoomId,
        seat: SeatId,
        seq: u32,
        papers: Arc<Papers>,
    },
    /// `None` is every seat's.
    EraseVaults {
        room: RoomId,
        seat: Option<SeatId>,
    },
    /// `None` is every seat's, and the host's.
    EraseKeys {
        room: RoomId,
        seat: Option<SeatId>,
    },
    /// A seat's token, and those that it lent.
    EraseTokens {
        room: RoomId,
        seat: SeatId,
    },
    /// A room's invites and watchers' tokens, whoever lent them.
    EraseInvitations {
        room: RoomId,
    },
    RoomMedium {
        room: RoomId,
        hash: Digest,
        media_type: &'static str,
        bytes: Vec<u8>,
    },
    DeleteRoom {
        room: RoomId,
    },
    /// The shell writes these from `Fold::notice`.
    Notice(NewNotice),
    Posted {
        seq: u64,
    },
    /// `None` forgets the routine and its runs.
    Routine {
        name: Text,
        place: Option<RoutinePlace>,
    },
    RoutineRun {
        name: Text,
        n: u64,
        run: RoutineRun,
    },
    Owe {
        key: String,
        body: String,
    },
    /// Fails its append if the row has gone, so that nothing is received twice.
    Received {
        key: String,
    },
    /// Removes a backup's mark.
    Restored,
    /// Removes a stream, and a piece of its events. Fails its append unless the stream still stands at `head`.
    Prune {
        stream: String,
        head: Head,
    },
    /// Removes another piece.
    Shred {
        stream: String,
    },
    /// Removes some of the answers that were kept before a time.
    ExpireKeys {
        before: Timestamp,
    },
}

/// An idempotency key whose request is being answered.
pub struct HeldKey {
    pub key: Digest,
    pub fingerprint: Digest,
    pub salt: [u8; 32],
    pub at: Timestamp,
    /// A repeat of the request waits until this is dropped.
    pub _lock: Box<dyn Send + Sync>,
}

/// How far a routine has come.
#[derive(Clone, Debug, PartialEq)]
pub struct RoutinePlace {
    /// The expression and zone under which `through` was reached.
    pub schedule: String,
    /// No time up to this one is still owed a run.
    pub through: Timestamp,
    pub last_root: Option<RootId>,
    /// How many runs have been recorded.
    pub runs: u64,
}
