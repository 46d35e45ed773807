//! Counting what each stream and each person stores, in the transaction that stores or deletes it.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, ToSql, Transaction, params};
use wardroom_core::{Log, write::Write};
use wardroom_schema::{body::whole_length, chain::Link};

use super::append::{Append, StreamExtension};
use crate::sql::{ROW_OVERHEAD_BYTES, TOKEN_BYTES, listing_table};

/// About what a term takes in the search index, when no other part has it.
const TERM_BYTES: usize = 20;

/// An event is charged its whole size, whether or not its bodies are shared, and a row's overhead.
fn event_bytes(extension: &StreamExtension) -> u64 {
    let size = |link: &Link| if link.seal.is_some() { whole_length(&link.json) } else { link.json.len() };
    extension.links.iter().map(|link| size(link) as u64 + ROW_OVERHEAD_BYTES).sum()
}

/// Roughly what an append adds to the database, whether or not anyone is charged for it. A quota is looked at
/// again only once these estimates could have used it up.
pub(super) fn estimated_bytes(append: &Append) -> u64 {
    let write_bytes = |write: &Write| match write {
        Write::InsertRoomMedia { bytes, .. } => bytes.len(),
        Write::AppendVaultLine { notice, .. } => notice.text.len(),
        Write::SetThreadMemory { body: Some(text), .. }
        | Write::SetWorkerState { state: Some(text), .. }
        | Write::EnqueueOutbox { body: text, .. } => text.len(),
        Write::StoreStepContent { content, .. } => content.json.len(),
        Write::StoreSnapshot { snapshot, .. } => snapshot.state.len(),
        Write::StoreIdempotentAnswer { answer, .. } => answer.len() + ROW_OVERHEAD_BYTES as usize,
        Write::InsertToken { .. } | Write::InsertLentToken { .. } => TOKEN_BYTES as usize,
        Write::IndexForSearch(batch) => batch.parts.iter().map(|part| part.terms.len() * TERM_BYTES).sum(),
        _ => 0,
    };
    append.extension.as_ref().map_or(0, event_bytes) + append.writes.iter().map(write_bytes).sum::<usize>() as u64
}

/// One batch's changes to the sizes of streams.
#[derive(Default)]
pub(super) struct Charges<'a>(BTreeMap<&'a str, (Log, i64)>);

impl<'a> Charges<'a> {
    /// Charges an append to its stream. `store_writes` makes the append's writes, and returns the bytes that its steps add.
    pub fn charge(
        &mut self,
        transaction: &Transaction,
        append: &'a Append,
        store_writes: impl FnOnce() -> rusqlite::Result<usize>,
    ) -> rusqlite::Result<()> {
        let before = touched_bytes(transaction, &append.writes)?;
        let step_bytes = store_writes()? as i64;
        if let Some(extension) = &append.extension {
            let change =
                event_bytes(extension) as i64 + step_bytes + touched_bytes(transaction, &append.writes)? - before;
            self.0.entry(&extension.stream).or_insert((extension.log, 0)).1 += change;
        }
        Ok(())
    }

    pub fn of(&self, stream: &str) -> i64 {
        self.0.get(stream).map_or(0, |(_, bytes)| *bytes)
    }

    /// Drops the charge of a stream that this batch deletes.
    pub fn forget(&mut self, stream: &str) {
        self.0.remove(stream);
    }

    /// Updates each person's total. Call it after the batch's index rows are written, since they name the people.
    /// `has_new_head` tells the streams whose size was written with their head.
    pub fn store(&self, transaction: &Transaction, has_new_head: impl Fn(&str) -> bool) -> rusqlite::Result<()> {
        let mut people = BTreeMap::<String, i64>::new();
        for (&stream, &(log, bytes)) in self.0.iter().filter(|(_, (_, bytes))| *bytes != 0) {
            if !has_new_head(stream) {
                let sql = "UPDATE streams SET bytes = bytes + ? WHERE id = ?";
                transaction.prepare_cached(sql)?.execute(params![bytes, stream])?;
            }
            if let Some(person) = person_of(transaction, log, stream)? {
                *people.entry(person).or_default() += bytes;
            }
        }
        for (person, bytes) in people {
            let sql = "INSERT INTO stored_bytes VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes";
            transaction.prepare_cached(sql)?.execute(params![person, bytes])?;
        }
        Ok(())
    }
}

/// Takes a stream's size off its person's total. Call it before the stream is removed.
pub(super) fn refund(transaction: &Transaction, log: Log, stream: &str) -> rusqlite::Result<()> {
    let Some(person) = person_of(transaction, log, stream)? else { return Ok(()) };
    let sql = "UPDATE stored_bytes SET bytes = bytes - coalesce((SELECT bytes FROM streams WHERE id = ?), 0)
               WHERE person = ?";
    transaction.prepare_cached(sql)?.execute([stream, &person])?;
    transaction.prepare_cached("DELETE FROM stored_bytes WHERE person = ? AND bytes = 0")?.execute([&person]).map(drop)
}

pub(super) fn person_of(transaction: &Transaction, log: Log, stream: &str) -> rusqlite::Result<Option<String>> {
    let sql = format!("SELECT person FROM {} WHERE stream = ? AND n = 0", listing_table(log).name);
    transaction.prepare_cached(&sql)?.query_row([stream], |row| row.get(0)).optional()
}

/// The present size of the media, vault and token rows that `writes` add, replace or erase. Each row counts once.
fn touched_bytes(transaction: &Transaction, writes: &[Write]) -> rusqlite::Result<i64> {
    let sum = |rows: &str, size: &str, values: &[&dyn ToSql]| -> rusqlite::Result<i64> {
        let sql = format!("SELECT coalesce(sum({size}), 0) FROM {rows}");
        transaction.prepare_cached(&sql)?.query_row(values, |row| row.get(0))
    };
    let mut total = 0;
    let (mut media, mut papers) = (Vec::new(), Vec::new());
    // An erasure may cover rows that other writes name, so the room's vaults are then measured whole.
    let erased = writes.iter().find_map(|write| match write {
        Write::EraseVaults { room, .. } => Some(room.to_string()),
        _ => None,
    });
    if let Some(room) = &erased {
        total += sum("vaults WHERE stream = ?", "octet_length(text)", &[room])?
            + sum("vault_papers WHERE stream = ?", "octet_length(body)", &[room])?;
    }
    let erased_tokens = writes.iter().find_map(|write| match write {
        Write::EraseSeatTokens { room, .. } | Write::EraseInvitations { room } => Some(room.to_string()),
        _ => None,
    });
    if let Some(room) = &erased_tokens {
        total += sum("tokens WHERE room_id = ?", &TOKEN_BYTES.to_string(), &[room])?;
    }
    for write in writes {
        match write {
            Write::InsertToken { token, .. } | Write::InsertLentToken { token, .. } if erased_tokens.is_none() => {
                total += sum(
                    "tokens WHERE id = ? AND room_id IS NOT NULL",
                    &TOKEN_BYTES.to_string(),
                    &[&token.id.to_string()],
                )?;
            }
            Write::InsertRoomMedia { room, hash, .. } if !media.contains(hash) => {
                media.push(*hash);
                total += sum(
                    "room_media WHERE stream = ? AND hash = ?",
                    "octet_length(bytes)",
                    params![room.to_string(), hash.0],
                )?;
            }
            Write::AppendVaultLine { room, seat, seq, .. } if erased.is_none() => {
                let key = params![room.to_string(), seat.to_string(), seq];
                total += sum("vaults WHERE stream = ? AND seat = ? AND seq = ?", "octet_length(text)", key)?;
            }
            Write::SetVaultPapers { room, seat, .. } if erased.is_none() && !papers.contains(seat) => {
                papers.push(*seat);
                let key = params![room.to_string(), seat.to_string()];
                total += sum("vault_papers WHERE stream = ? AND seat = ?", "octet_length(body)", key)?;
            }
            _ => {}
        }
    }
    Ok(total)
}
