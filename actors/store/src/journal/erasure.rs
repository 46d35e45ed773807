//! The commits that erase a person. Each is small, so that other writes pass between them.

use std::time::{Duration, Instant};

use rusqlite::{OptionalExtension, Transaction, params};
use wardroom_core::Result;
use wardroom_schema::Person;

use super::{
    deletion::{Cleanup, delete_batch, remove_stream},
    queue::Journal,
    spend::anonymize,
};
use crate::read::PERSONS_TOKENS;

/// A commit takes up no further stream after this long.
const MAX_TIME_PER_COMMIT: Duration = Duration::from_millis(10);
/// An answer may be large, and a token has a page of its own in the index of hashes.
const MAX_ROWS_PER_COMMIT: u32 = 64;

pub(crate) enum ErasureStep {
    /// Makes streams unreadable, whatever state they are in, and drops what they owe or are owed.
    RemoveStreams { person: Person, streams: Vec<String> },
    /// Deletes some of what removed streams have left.
    DeleteLeftovers,
    /// Deletes some of a person's tokens and idempotent answers.
    DeleteRows(Person),
    /// Deletes the last rows that name a person. The write-ahead log is then emptied.
    Finish(Person),
}

impl ErasureStep {
    pub(super) fn run(&self, transaction: &Transaction) -> rusqlite::Result<()> {
        match self {
            Self::RemoveStreams { person, streams } => {
                streams.iter().try_for_each(|stream| remove_stream(transaction, stream))?;
                delete_outbox_rows(transaction, person, streams)
            }
            Self::DeleteLeftovers => delete_leftovers(transaction),
            Self::DeleteRows(person) => delete_rows(transaction, person, Some(MAX_ROWS_PER_COMMIT)),
            Self::Finish(person) => {
                delete_rows(transaction, person, None)?;
                delete_outbox_rows(transaction, person, &[])?;
                anonymize(transaction, person)?;
                for table in ["fork_subjects", "stored_bytes", "answer_bytes", "erasures"] {
                    transaction.execute(&format!("DELETE FROM {table} WHERE person = ?"), [&**person])?;
                }
                Ok(())
            }
        }
    }
}

/// Deletes the rows that are for these streams or tell of them, and those that would begin a tree of the person's.
fn delete_outbox_rows(transaction: &Transaction, person: &str, streams: &[String]) -> rusqlite::Result<()> {
    // An assignment's id begins with its root's, which has 29 characters.
    let sql = "WITH removed AS (SELECT value FROM json_each(?2))
               DELETE FROM outbox WHERE receiver IN removed OR CASE WHEN json_valid(body) THEN
                   substr(body ->> 'id', 1, 29) IN removed OR body ->> '$.root.origin.person' = ?1
                   OR body ->> '$.root.origin.fork' IN (SELECT stream FROM fork_subjects WHERE person = ?1) END";
    transaction.prepare_cached(sql)?.execute(params![person, serde_json::json!(streams).to_string()]).map(drop)
}

fn delete_leftovers(transaction: &Transaction) -> rusqlite::Result<()> {
    let began = Instant::now();
    let mut next = transaction.prepare_cached("SELECT stream FROM pruned LIMIT 1")?;
    while let Some(stream) = next.query_row([], |row| row.get::<_, String>(0)).optional()? {
        delete_batch(transaction, &stream)?;
        if began.elapsed() >= MAX_TIME_PER_COMMIT {
            break;
        }
    }
    Ok(())
}

fn delete_rows(transaction: &Transaction, person: &str, limit: Option<u32>) -> rusqlite::Result<()> {
    let values = params![person, limit.map_or(-1, i64::from)];
    let sql = "DELETE FROM idempotency WHERE rowid IN (SELECT rowid FROM idempotency WHERE owner = ?1 LIMIT ?2)";
    transaction.prepare_cached(sql)?.execute(values)?;
    let sql = format!("DELETE FROM tokens WHERE id IN ({} LIMIT ?2)", *PERSONS_TOKENS);
    transaction.prepare_cached(&sql)?.execute(values).map(drop)
}

/// The deletions that erase a person, in the order in which to make them.
impl Journal {
    /// Makes some of a person's streams unreadable. No event can be added to them afterwards.
    pub async fn remove_streams(&self, person: &Person, streams: Vec<String>) -> Result<()> {
        self.erase(ErasureStep::RemoveStreams { person: person.clone(), streams }).await
    }

    /// Deletes what is left of every removed stream, and the person's idempotent answers and tokens.
    pub async fn delete_remains(&self, person: &Person) -> Result<()> {
        let readers = &self.store().readers;
        while readers.exists("SELECT 1 FROM pruned LIMIT 1", [])? {
            self.erase(ErasureStep::DeleteLeftovers).await?;
        }
        // Few enough rows are left to `finish_erasure`, so that a steady flow of new ones cannot keep this going.
        let sql = format!(
            "SELECT 1 FROM idempotency WHERE owner = ?1 UNION ALL SELECT 1 FROM ({}) LIMIT 1 OFFSET ?2",
            *PERSONS_TOKENS
        );
        while readers.exists(&sql, params![&**person, MAX_ROWS_PER_COMMIT])? {
            self.erase(ErasureStep::DeleteRows(person.clone())).await?;
        }
        Ok(())
    }

    /// Deletes the last mentions of a person, and then has the write-ahead log emptied of them.
    pub async fn finish_erasure(&self, person: &Person) -> Result<()> {
        self.erase(ErasureStep::Finish(person.clone())).await?;
        self.forget_person(person);
        Ok(())
    }

    async fn erase(&self, step: ErasureStep) -> Result<()> {
        self.clean_up(Cleanup::Erase(step)).await
    }
}
