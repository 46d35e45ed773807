//! One batch of appends as one transaction.

use std::collections::BTreeMap;

use rusqlite::{Connection, Transaction, TransactionBehavior, params, params_from_iter, types::ValueRef};
use wardroom_core::{
    Fault, Log, Result,
    index::{Cell, Row},
    write::Write,
};
use wardroom_schema::{Refusal, chain::Head};

use super::{
    append::{Append, StreamExtension, SubmittedAppend},
    charges::{Charges, person_of},
    claims::conflicting_owner,
    deletion::Cleanup,
    erasure::ErasureStep,
    upserts::{Upserts, bind},
    writes::{StreamOwner, store_write},
};
use crate::sql::{hash_and_seal, listing_table, read_head};

/// Stream heads and index rows, which are each written once per batch, however often they changed in it.
#[derive(Default)]
struct DeferredWrites<'a> {
    heads: BTreeMap<&'a str, Head>,
    rows: BTreeMap<(&'static str, &'a str, u32), &'a Row>,
    charges: Charges<'a>,
}

impl DeferredWrites<'_> {
    /// Drops what waits to be written for a stream that this batch deletes.
    fn forget(&mut self, deleted: &str) {
        self.heads.remove(deleted);
        self.rows.retain(|(_, stream, _), _| *stream != deleted);
        self.charges.forget(deleted);
    }

    /// Whose stream an extension adds to. A new stream's index row, which begins with its person, is still deferred.
    fn owner_of(&self, transaction: &Transaction, extension: &StreamExtension) -> rusqlite::Result<Option<String>> {
        let row = self.rows.get(&(listing_table(extension.log).name, &*extension.stream, 0));
        match row.and_then(|row| row.cells.as_ref()?.first()) {
            Some(Cell::Text(person)) => Ok(Some(person.clone())),
            _ => person_of(transaction, extension.log, &extension.stream),
        }
    }
}

/// Stores a batch, and returns the result of each append. An error means that nothing was stored.
pub(super) fn transact(
    connection: &mut Connection,
    upserts: &mut Upserts,
    batch: &[SubmittedAppend],
) -> rusqlite::Result<Vec<Result<()>>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut pending = DeferredWrites::default();
    let mut results = Vec::with_capacity(batch.len());
    for submitted in batch {
        if let Some(fault) = conflict(&transaction, &pending, submitted)? {
            results.push(Err(fault));
            continue;
        }
        store_append(&transaction, &mut pending, &submitted.append)?;
        if let Some(cleanup) = &submitted.cleanup {
            if let Cleanup::Erase(ErasureStep::RemoveStreams { streams, .. }) = &**cleanup {
                streams.iter().for_each(|stream| pending.forget(stream));
            }
            cleanup.run(&transaction)?;
        }
        results.push(Ok(()));
    }
    for (stream, head) in &pending.heads {
        let sql = "INSERT INTO streams (id, version, hash, bytes) VALUES (?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET version = excluded.version, hash = excluded.hash, bytes = bytes + excluded.bytes";
        transaction.prepare_cached(sql)?.execute(params![
            stream,
            head.version,
            head.hash.0,
            pending.charges.of(stream)
        ])?;
    }
    for ((table, stream, n), row) in pending.rows {
        let key = [ValueRef::from(stream), ValueRef::Integer(n.into())];
        match &row.cells {
            Some(values) => transaction
                .prepare_cached(upserts.sql(row.table))?
                .execute(params_from_iter(key.into_iter().chain(values.iter().map(bind))))?,
            None => {
                transaction.prepare_cached(&format!("DELETE FROM {table} WHERE stream = ? AND n = ?"))?.execute(key)?
            }
        };
    }
    pending.charges.store(&transaction, |stream| pending.heads.contains_key(stream))?;
    transaction.commit()?;
    Ok(results)
}

fn head_of(transaction: &Transaction, pending: &DeferredWrites, stream: &str) -> rusqlite::Result<Head> {
    if let Some(head) = pending.heads.get(stream) {
        return Ok(*head);
    }
    Ok(read_head(transaction, stream)?.unwrap_or_else(|| Head::empty(stream)))
}

/// Checks the expected reasons to reject an append before any of it is written, so that no savepoint is needed.
fn conflict(
    transaction: &Transaction,
    pending: &DeferredWrites,
    SubmittedAppend { append, cleanup, .. }: &SubmittedAppend,
) -> rusqlite::Result<Option<Fault>> {
    if let Some(extension) = &append.extension {
        let head = head_of(transaction, pending, &extension.stream)?;
        if head != extension.from {
            let (stream, expected) = (&extension.stream, extension.from.version);
            let why =
                format!("{stream} is at event {}, and this was decided on another event {expected}", head.version);
            return Ok(Some(Fault::Storage(why)));
        }
        if let Some(owner) = conflicting_owner(transaction, &pending.rows, extension)? {
            return Ok(Some(Refusal::Owned { owner }.into()));
        }
    }
    for write in &append.writes {
        if let Write::DequeueOutbox { seq } = write
            && !transaction.prepare_cached("SELECT 1 FROM outbox WHERE seq = ?")?.exists([seq])?
        {
            return Ok(Some(Fault::Storage(format!("outbox row {seq} has already been received"))));
        }
        if let Write::InheritForkSubject { source, .. } = write {
            let sql = "SELECT 1 FROM fork_subjects WHERE stream = ?1 UNION ALL SELECT 1 FROM roots WHERE stream = ?1";
            if !transaction.prepare_cached(sql)?.exists([source.to_string()])? {
                return Ok(Some(Fault::not_found("step")));
            }
        }
    }
    if let Some(Cleanup::PruneStream { stream, head }) = cleanup.as_deref()
        && head_of(transaction, pending, stream)? != *head
    {
        return Ok(Some(Fault::Storage(format!("{stream} has changed since it was found finished"))));
    }
    Ok(None)
}

fn store_append<'a>(
    transaction: &Transaction,
    pending: &mut DeferredWrites<'a>,
    append: &'a Append,
) -> rusqlite::Result<()> {
    if let Some(extension) = &append.extension {
        let mut insert = transaction.prepare_cached(match extension.log {
            Log::Assignments => "INSERT INTO assignment_events VALUES (?, ?, ?, ?, ?)",
            Log::Rooms => "INSERT INTO room_events VALUES (?, ?, ?, ?, ?)",
            Log::Units => "INSERT INTO unit_events VALUES (?, ?, ?, ?, ?)",
        })?;
        for link in &extension.links {
            insert.execute(params![extension.stream, link.seq, link.at.0, hash_and_seal(link), link.json])?;
        }
        if let Some(last) = extension.links.last() {
            pending.heads.insert(&extension.stream, last.head());
        }
        pending.rows.extend(extension.rows.iter().map(|row| ((row.table.name, &*extension.stream, row.n), row)));
    }
    for write in &append.writes {
        if let Write::DeleteRoom { room } = write {
            pending.forget(&room.to_string());
        }
    }
    let keeps_answer = append.writes.iter().any(|write| matches!(write, Write::StoreIdempotentAnswer { .. }));
    let owner = match &append.extension {
        Some(extension) if keeps_answer => {
            pending.owner_of(transaction, extension)?.map(|person| StreamOwner { stream: &extension.stream, person })
        }
        _ => None,
    };
    let store_writes = || append.writes.iter().map(|write| store_write(transaction, write, owner.as_ref())).sum();
    pending.charges.charge(transaction, append, store_writes)
}
