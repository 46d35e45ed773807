//! Index rows. A fold says what its rows hold; the writer stores them and `verify` compares them.

use std::sync::OnceLock;

pub use rusqlite::types::Value as Cell;

/// An index table, keyed by `(stream, n)`.
#[derive(Debug)]
pub struct Table {
    pub name: &'static str,
    /// The columns that never change. An update leaves them, and the indexes on them, alone.
    fixed: &'static [&'static str],
    changing: &'static [&'static str],
    upsert: OnceLock<String>,
}

impl Table {
    pub const fn new(name: &'static str, fixed: &'static [&'static str], changing: &'static [&'static str]) -> Self {
        Self { name, fixed, changing, upsert: OnceLock::new() }
    }

    pub fn columns(&self) -> Vec<&'static str> {
        [self.fixed, self.changing].concat()
    }

    pub(super) fn upsert(&self) -> &str {
        self.upsert.get_or_init(|| {
            let columns = self.columns();
            let updates: Vec<_> = self.changing.iter().map(|column| format!("{column} = excluded.{column}")).collect();
            let action =
                if updates.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {}", updates.join(", ")) };
            let (name, places) = (self.name, ", ?".repeat(columns.len()));
            format!(
                "INSERT INTO {name} (stream, n, {}) VALUES (?, ?{places}) ON CONFLICT DO {action}",
                columns.join(", ")
            )
        })
    }
}

#[derive(Debug)]
pub struct Row {
    pub table: &'static Table,
    pub n: u32,
    /// In the order of the table's columns. `None` removes the row.
    pub cells: Option<Vec<Cell>>,
}

pub mod tables {
    use super::Table;

    pub static ROOTS: Table = Table::new("roots", &["person", "bot"], &["status", "outcome", "live"]);
    pub static ASSIGNMENTS: Table = Table::new(
        "assignments",
        &["bot", "thread_id", "thread_kind", "person", "outsider", "sender", "retry_of", "created_at"],
        &[],
    );
    pub static CLOSED_THREADS: Table = Table::new("closed_threads", &["thread_id", "at"], &[]);
    pub static EFFECTS: Table = Table::new("effects", &["person"], &["state"]);
    pub static CARDS: Table = Table::new("cards", &["person", "for_chiefs"], &[]);
    pub static ROOMS: Table =
        Table::new("rooms", &["person", "ref", "goal", "opened", "closes"], &["phase", "alarm", "bots"]);
    pub static HOLDS: Table = Table::new("holds", &["person", "resource", "starts", "ends"], &[]);
    pub static UNITS: Table =
        Table::new("units", &["person", "forge", "repo"], &["base", "pr", "open", "state", "ending", "active"]);
    pub static CLAIMS: Table = Table::new("claims", &["unit"], &["target"]);
    pub static UNIT_EFFECTS: Table = Table::new("unit_effects", &["person"], &["state"]);
    pub static WAITS: Table =
        Table::new("waits", &["person", "outsider", "thread_id", "signal", "idle"], &["deadline"]);
    pub static HELD_ROOTS: Table = Table::new("held_roots", &[], &["taken_at"]);
    pub static INBOX: Table = Table::new("inbox", &["person", "outsider"], &[]);
}
