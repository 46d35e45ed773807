//! Index rows. A fold says what its rows hold; the writer stores them and `verify` compares them.

use wardroom_schema::{BotId, Timestamp, WaitId};

/// One column's value in an index row.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Null,
    Integer(i64),
    Text(String),
    /// No fold gives one of these last two, but a damaged row may hold one.
    Real(f64),
    Blob(Vec<u8>),
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<u32> for Cell {
    fn from(number: u32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// An index table, keyed by `(stream, n)`.
#[derive(Debug)]
pub struct IndexTable {
    pub name: &'static str,
    /// The columns that never change. An update leaves them, and the indexes on them, alone.
    fixed: &'static [&'static str],
    pub changing: &'static [&'static str],
    /// The data format that added the table. A stream has no rows in it until it is migrated to that format.
    pub since_format: usize,
}

impl IndexTable {
    pub const fn new(name: &'static str, fixed: &'static [&'static str], changing: &'static [&'static str]) -> Self {
        Self { name, fixed, changing, since_format: 1 }
    }

    pub const fn since_format(self, since_format: usize) -> Self {
        Self { since_format, ..self }
    }

    pub fn columns(&self) -> Vec<&'static str> {
        [self.fixed, self.changing].concat()
    }
}

#[derive(Debug)]
pub struct Row {
    pub table: &'static IndexTable,
    pub n: u32,
    /// In the order of the table's columns. `None` removes the row.
    pub cells: Option<Vec<Cell>>,
}

pub mod tables {
    use super::IndexTable;

    pub static ROOTS: IndexTable = IndexTable::new("roots", &["person", "bot"], &["status", "outcome", "live"]);
    pub static ASSIGNMENTS: IndexTable = IndexTable::new(
        "assignments",
        &["bot", "thread_id", "thread_kind", "person", "outsider", "sender", "retry_of", "created_at"],
        &[],
    );
    pub static CLOSED_THREADS: IndexTable = IndexTable::new("closed_threads", &["thread_id", "at"], &[]);
    pub static EFFECTS: IndexTable = IndexTable::new("effects", &["person"], &["state"]);
    pub static CARDS: IndexTable = IndexTable::new("cards", &["person", "for_chiefs"], &[]);
    pub static ROOT_RECORDS: IndexTable = IndexTable::new("root_records", &[], &["record"]).since_format(2);
    pub static CARD_RECORDS: IndexTable =
        IndexTable::new("card_records", &["bot", "for_approvers"], &["record"]).since_format(2);
    pub static EFFECT_RECORDS: IndexTable =
        IndexTable::new("effect_records", &["assignment"], &["record"]).since_format(2);
    pub static THREAD_STEPS: IndexTable =
        IndexTable::new("thread_steps", &["thread_id", "position"], &["record"]).since_format(2);
    pub static ROOT_METADATA: IndexTable = IndexTable::new("root_metadata", &["key", "value"], &[]).since_format(2);
    pub static CONVERSATION_ROOTS: IndexTable =
        IndexTable::new("conversation_roots", &["thread_id", "person", "bot", "name"], &["at"]).since_format(2);
    pub static FORKS: IndexTable = IndexTable::new("forks", &["source"], &[]).since_format(2);
    pub static UNSUCCESSFUL_ASSIGNMENTS: IndexTable =
        IndexTable::new("unsuccessful_assignments", &["status", "outcome"], &[]).since_format(2);
    pub static ROOMS: IndexTable =
        IndexTable::new("rooms", &["person", "ref", "goal", "opened", "closes"], &["phase", "alarm", "bots"]);
    pub static HOLDS: IndexTable = IndexTable::new("holds", &["person", "resource", "starts", "ends"], &[]);
    pub static ROOM_EVENT_IDS: IndexTable = IndexTable::new("room_event_ids", &["id"], &[]).since_format(2);
    pub static CHAT_LINES: IndexTable = IndexTable::new("chat_lines", &["kind"], &[]).since_format(2);
    pub static UNITS: IndexTable =
        IndexTable::new("units", &["person", "forge", "repo"], &["base", "pr", "open", "state", "ending", "active"]);
    pub static CLAIMS: IndexTable = IndexTable::new("claims", &["unit"], &["target"]);
    pub static UNIT_EFFECTS: IndexTable = IndexTable::new("unit_effects", &["person"], &["state"]);
    pub static WAITS: IndexTable =
        IndexTable::new("waits", &["person", "outsider", "thread_id", "signal", "idle"], &["deadline"]);
    pub static HELD_ROOTS: IndexTable = IndexTable::new("held_roots", &[], &["taken_at"]);
    pub static INBOX: IndexTable = IndexTable::new("inbox", &["person", "outsider"], &[]);
}

/// A row of `waits`: what the supervisor must know of a wait that is open.
pub struct OpenWait {
    pub id: WaitId,
    pub idle: Option<BotId>,
    pub deadline: Timestamp,
}
