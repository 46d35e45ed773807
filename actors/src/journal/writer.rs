//! The one writer. It commits whatever has queued as one transaction, so the load decides the batch and no timer does.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rusqlite::{Connection, OptionalExtension, ToSql, Transaction, TransactionBehavior, params};
use tokio::sync::mpsc;
use wardroom_schema::{
    Refusal,
    chain::{Digest, Head},
    token::Grant,
};

use super::{Append, Checkpoints, Log, Queued, Row, Submitted, Write, erase, units};
use crate::{Fault, Result, access::KEY_LIFETIME, lock};

/// Bounds how long the first append of a batch waits for the last.
const LARGEST_BATCH: usize = 1024;
/// A routine keeps this many records. The roots of older runs stay in the logs.
const RUNS_KEPT: u64 = 1000;
/// How long after a reader held it up an erasure is tried again.
const ERASURE_PAUSE: Duration = Duration::from_secs(2);

pub struct Writer {
    connection: Arc<Mutex<Connection>>,
    queued: mpsc::UnboundedReceiver<Queued>,
    queue: mpsc::WeakUnboundedSender<Queued>,
    /// Set while the write-ahead log may still hold something that was erased.
    erase_again_at: Option<Instant>,
    /// A store in memory has none.
    checkpoints: Option<Checkpoints>,
}

/// Appends that have left the queue and wait for their transaction.
pub struct Batch(Vec<Submitted>);

impl Batch {
    /// Tells every append that its transaction failed.
    pub fn fail(self, why: &str) {
        self.finish(std::iter::repeat(Err(Fault::Storage(why.into()))));
    }

    fn finish(self, results: impl IntoIterator<Item = Result<()>>) {
        for (Submitted { append, done }, result) in self.0.into_iter().zip(results) {
            drop(append);
            done(result);
        }
    }
}

impl Writer {
    pub(super) fn new(
        connection: Arc<Mutex<Connection>>,
        queued: mpsc::UnboundedReceiver<Queued>,
        queue: mpsc::WeakUnboundedSender<Queued>,
    ) -> Self {
        Self { connection, queued, queue, erase_again_at: None, checkpoints: None }
    }

    pub(super) fn run(mut self, checkpoints: Checkpoints) {
        self.checkpoints = Some(checkpoints);
        let (mut taken, mut closers) = (Vec::new(), Vec::new());
        // The last process may have died between an erasure and its checkpoint.
        self.finish_erasing();
        while self.queued.blocking_recv_many(&mut taken, LARGEST_BATCH) > 0 {
            let batch = self.sort(taken.drain(..), &mut closers);
            self.commit(batch);
            if let Some(Err(error)) = self.checkpoints.as_mut().map(|them| them.tend(&lock(&self.connection))) {
                tracing::error!(%error, "a checkpoint failed, so the write-ahead log grows for now");
            }
        }
        // The connections close before anyone is told that the journal has.
        self.checkpoints.take().into_iter().for_each(Checkpoints::stop);
        drop(self);
    }

    /// Waits for up to `most` appends. `None` once the journal has closed.
    pub async fn next(&mut self, most: usize) -> Option<Batch> {
        let mut taken = Vec::new();
        (self.queued.recv_many(&mut taken, most).await > 0).then(|| self.sort(taken.into_iter(), &mut Vec::new()))
    }

    fn sort(
        &mut self,
        taken: impl Iterator<Item = Queued>,
        closers: &mut Vec<tokio::sync::oneshot::Sender<()>>,
    ) -> Batch {
        let mut appends = Vec::new();
        for queued in taken {
            match queued {
                Queued::Append(append) => appends.push(append),
                Queued::Close(closer) => {
                    self.queued.close();
                    closers.push(closer);
                }
            }
        }
        Batch(appends)
    }

    pub fn commit(&mut self, batch: Batch) {
        let results = transact(&mut lock(&self.connection), &batch.0);
        let erased =
            results.is_ok() && batch.0.iter().flat_map(|submitted| &submitted.append.writes).any(Write::erases);
        if self.erase_again_at.map_or(erased, |at| at <= Instant::now()) {
            self.finish_erasing();
        }
        match results {
            Ok(results) => batch.finish(results),
            Err(error) => {
                tracing::error!(%error, appends = batch.0.len(), "a commit failed");
                batch.fail(&error.to_string());
            }
        }
    }

    /// If it cannot now, an empty append wakes the writer to try again, so that an idle server tries too.
    fn finish_erasing(&mut self) {
        let Some(checkpoints) = &mut self.checkpoints else { return };
        let emptied = checkpoints.empty_the_log(&lock(&self.connection)).unwrap_or_else(|error| {
            tracing::error!(%error, "a checkpoint failed, so erased data stays in the files for now");
            false
        });
        self.erase_again_at = (!emptied).then(|| Instant::now() + ERASURE_PAUSE);
        if !emptied {
            let queue = self.queue.clone();
            std::thread::spawn(move || {
                std::thread::sleep(ERASURE_PAUSE);
                let nudge = Submitted { append: Append::default(), done: Box::new(drop) };
                queue.upgrade().map(|queue| queue.send(Queued::Append(nudge)).is_ok())
            });
        }
    }
}

/// A stream's head and an index row are each written once in a batch, however often they changed in it.
#[derive(Default)]
struct Pending<'a> {
    heads: BTreeMap<&'a str, Head>,
    rows: BTreeMap<(&'static str, &'a str, u32), &'a Row>,
}

fn transact(connection: &mut Connection, batch: &[Submitted]) -> rusqlite::Result<Vec<Result<()>>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut pending = Pending::default();
    let mut results = Vec::with_capacity(batch.len());
    for Submitted { append, .. } in batch {
        results.push(match conflict(&transaction, &pending, append)? {
            Some(fault) => Err(fault),
            None => Ok(store(&transaction, &mut pending, append)?),
        });
    }
    for (stream, head) in pending.heads {
        let sql = "INSERT INTO streams VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET version = excluded.version, hash = excluded.hash";
        transaction.prepare_cached(sql)?.execute(params![stream, head.version, head.hash.0])?;
    }
    for ((table, stream, n), row) in pending.rows {
        let key = [&stream as &dyn ToSql, &n];
        match &row.cells {
            Some(cells) => transaction
                .prepare_cached(row.table.upsert())?
                .execute(rusqlite::params_from_iter(key.into_iter().chain(cells.iter().map(|cell| cell as _))))?,
            None => {
                transaction.prepare_cached(&format!("DELETE FROM {table} WHERE stream = ? AND n = ?"))?.execute(key)?
            }
        };
    }
    transaction.commit()?;
    Ok(results)
}

/// Everything that can turn one append away is checked before any of it is written, so none needs a savepoint.
fn conflict(transaction: &Transaction, pending: &Pending, append: &Append) -> rusqlite::Result<Option<Fault>> {
    if let Some(extension) = &append.extension {
        let head = match pending.heads.get(&*extension.stream) {
            Some(head) => *head,
            None => transaction
                .prepare_cached("SELECT version, hash FROM streams WHERE id = ?")?
                .query_row([&extension.stream], |row| Ok(Head { version: row.get(0)?, hash: Digest(row.get(1)?) }))
                .optional()?
                .unwrap_or_else(|| Head::empty(&extension.stream)),
        };
        if head != extension.from {
            let (stream, expected) = (&extension.stream, extension.from.version);
            let why =
                format!("{stream} is at event {}, and this was decided on another event {expected}", head.version);
            return Ok(Some(Fault::Storage(why)));
        }
        if let Some(owner) = units::rival(transaction, &pending.rows, extension)? {
            return Ok(Some(Refusal::Owned { owner }.into()));
        }
    }
    for write in &append.writes {
        if let Write::Received { key } = write
            && !transaction.prepare_cached("SELECT 1 FROM outbox WHERE key = ?")?.exists([key])?
        {
            return Ok(Some(Fault::Storage(format!("{key} has already been received"))));
        }
    }
    Ok(None)
}

fn store<'a>(transaction: &Transaction, pending: &mut Pending<'a>, append: &'a Append) -> rusqlite::Result<()> {
    if let Some(extension) = &append.extension {
        let mut insert = transaction.prepare_cached(match extension.log {
            Log::Assignments => "INSERT INTO assignment_events VALUES (?, ?, ?, ?, ?)",
            Log::Rooms => "INSERT INTO room_events VALUES (?, ?, ?, ?, ?)",
            Log::Units => "INSERT INTO unit_events VALUES (?, ?, ?, ?, ?)",
        })?;
        for link in &extension.links {
            insert.execute(params![extension.stream, link.seq, link.at.0, link.hash.0, link.body])?;
        }
        if let Some(last) = extension.links.last() {
            pending.heads.insert(&extension.stream, Head { version: last.seq, hash: last.hash });
        }
        pending.rows.extend(extension.rows.iter().map(|row| ((row.table.name, &*extension.stream, row.n), row)));
    }
    for write in &append.writes {
        if let Write::DeleteRoom { room } = write {
            let room = room.to_string();
            pending.heads.remove(&*room);
            pending.rows.retain(|(_, stream, _), _| *stream != room);
        }
        store_write(transaction, write)?;
    }
    Ok(())
}

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

fn store_write(transaction: &Transaction, write: &Write) -> rusqlite::Result<()> {
    let run = |sql: &str, params: &[&dyn ToSql]| transaction.prepare_cached(sql)?.execute(params).map(drop);
    match write {
        Write::Remember { thread, n, body: Some(body) } => {
            run("INSERT OR REPLACE INTO thread_memory VALUES (?, ?, ?)", params![thread.to_string(), n, body])
        }
        Write::Remember { thread, n, body: None } => {
            run("DELETE FROM thread_memory WHERE thread_id = ? AND n = ?", params![thread.to_string(), n])
        }
        Write::WorkerState { id, state: Some(state) } => {
            run("INSERT OR REPLACE INTO worker_state VALUES (?, ?)", params![id.to_string(), state])
        }
        Write::WorkerState { id, state: None } => {
            run("DELETE FROM worker_state WHERE assignment_id = ?", params![id.to_string()])
        }
        Write::Token { token, hash } => {
            let grant = json(&token.grant)?;
            let room = token.grant.room().map(|room| room.to_string());
            let seat = if let Grant::Seat { seat, .. } | Grant::Device { seat, .. } = token.grant {
                Some(seat.to_string())
            } else {
                None
            };
            run(
                "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, NULL)",
                params![token.id.to_string(), hash.0, room, seat, grant, token.created_at.0],
            )
        }
        Write::Lend { lender, token, hash } => run(
            "INSERT OR IGNORE INTO tokens SELECT ?, ?, room_id, seat, ?, ?, NULL FROM tokens WHERE id = ?",
            params![token.id.to_string(), hash.0, json(&token.grant)?, token.created_at.0, lender.to_string()],
        ),
        Write::Revoke { id, at } => {
            run("UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", params![at.0, id.to_string()])
        }
        Write::Keep { key, part, answer } => {
            // Each new answer removes up to two expired ones, so the table shrinks without a sweep.
            let expired = key.at.0 - KEY_LIFETIME;
            run(
                "DELETE FROM idempotency WHERE rowid IN (SELECT rowid FROM idempotency ORDER BY rowid LIMIT 2) AND at < ?",
                params![expired],
            )?;
            run(
                "INSERT OR REPLACE INTO idempotency VALUES (?, ?, ?, ?, ?, ?)",
                params![key.key.0, part, key.fingerprint.0, key.salt, key.at.0, answer],
            )
        }
        Write::RoomKey { room, sender, secret } => {
            run("INSERT INTO room_keys VALUES (?, ?, ?)", params![room.to_string(), sender.to_string(), secret])
        }
        Write::VaultLine { room, seat, seq, notice } => run(
            "INSERT INTO vaults VALUES (?, ?, ?, ?, ?, ?)",
            params![room.to_string(), seat.to_string(), seq, notice.at.0, notice.from.as_str(), &*notice.text],
        ),
        Write::VaultPapers { room, seat, seq, papers } => run(
            "INSERT OR REPLACE INTO vault_papers VALUES (?, ?, ?, ?)",
            params![room.to_string(), seat.to_string(), seq, json(papers)?],
        ),
        Write::EraseVaults { room, seat } => {
            let whose = params![room.to_string(), seat.map(|seat| seat.to_string())];
            run("DELETE FROM vaults WHERE stream = ?1 AND seat = coalesce(?2, seat)", whose)?;
            run("DELETE FROM vault_papers WHERE stream = ?1 AND seat = coalesce(?2, seat)", whose)
        }
        Write::EraseKeys { room, seat } => run(
            "DELETE FROM room_keys WHERE stream = ?1 AND sender = coalesce(?2, sender)",
            params![room.to_string(), seat.map(|seat| seat.to_string())],
        ),
        Write::EraseTokens { room, seat } => {
            run("DELETE FROM tokens WHERE room_id = ? AND seat = ?", params![room.to_string(), seat.to_string()])
        }
        Write::RoomMedium { room, hash, media_type, bytes } => run(
            "INSERT OR IGNORE INTO room_media VALUES (?, ?, ?, ?)",
            params![room.to_string(), hash.0, media_type, bytes],
        ),
        Write::DeleteRoom { room } => erase::delete_room(transaction, *room),
        Write::Notice(notice) => run(
            "INSERT INTO notices (person, body, room_id) VALUES (?, ?, ?)",
            params![&*notice.person, json(notice)?, notice.subject.room().map(|room| room.to_string())],
        ),
        Write::Posted { seq } => run("INSERT OR REPLACE INTO notices_posted VALUES (1, ?)", params![seq]),
        Write::Routine { name, place: Some(place) } => run(
            "INSERT OR REPLACE INTO routines VALUES (?, ?, ?, ?, ?)",
            params![&**name, place.schedule, place.through.0, place.last_root.map(|root| root.to_string()), place.runs],
        ),
        Write::Routine { name, place: None } => {
            run("DELETE FROM routines WHERE name = ?", params![&**name])?;
            run("DELETE FROM routine_runs WHERE name = ?", params![&**name])
        }
        Write::RoutineRun { name, n, run: record } => {
            run("DELETE FROM routine_runs WHERE name = ? AND n <= ?", params![&**name, n.saturating_sub(RUNS_KEPT)])?;
            let root = record.root_id.map(|root| root.to_string());
            run(
                "INSERT OR REPLACE INTO routine_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![&**name, n, record.due.0, record.first_due.0, record.at.0, record.state.as_str(), root],
            )
        }
        Write::Owe { key, body } => run("INSERT INTO outbox VALUES (?, ?)", params![key, body]),
        Write::Received { key } => run("DELETE FROM outbox WHERE key = ?", params![key]),
    }
}
