//! The statements that make each `Write`.

use rusqlite::{ToSql, Transaction, params};
use wardroom_core::write::{RoutineCursor, Snapshot, Write};
use wardroom_schema::{body::BodyContent, chain::Digest, token::Grant};

use super::{deletion::delete_room, search_index, spend::store_charge};
use crate::sql::{events_table, hash_and_seal, snapshot_checksum};

/// A routine keeps this many run records. The roots of older runs stay in the logs.
const MAX_STORED_RUNS: u64 = 1000;

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Stores a body. A copy that differs is damaged, and is mended by this one.
fn store_body(transaction: &Transaction, digest: Digest, content: &BodyContent) -> rusqlite::Result<()> {
    let sql = "INSERT INTO bodies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET owner = excluded.owner, json = excluded.json \
               WHERE (owner, json) <> (excluded.owner, excluded.json)";
    transaction.prepare_cached(sql)?.execute(params![digest.0, &*content.owner, content.json]).map(drop)
}

/// The stream that an append extends, and whose it is.
pub(super) struct StreamOwner<'a> {
    pub stream: &'a str,
    pub person: String,
}

/// Makes a write, and returns the bytes of steps' content that it adds to its tree. Only an idempotent answer needs `owner`.
pub(super) fn store_write(
    transaction: &Transaction,
    write: &Write,
    owner: Option<&StreamOwner>,
) -> rusqlite::Result<usize> {
    let mut step_bytes = 0;
    let run = |sql: &str, params: &[&dyn ToSql]| transaction.prepare_cached(sql)?.execute(params).map(drop);
    let set_cursor = |name: &str, RoutineCursor { schedule, through, last_root, runs }: &RoutineCursor| {
        let last_root = last_root.map(|root| root.to_string());
        run(
            "INSERT OR REPLACE INTO routines VALUES (?, ?, ?, ?, ?)",
            params![name, schedule, through.0, last_root, runs],
        )
    };
    match write {
        Write::SetThreadMemory { thread, n, body: Some(body) } => {
            run("INSERT OR REPLACE INTO thread_memory VALUES (?, ?, ?)", params![thread.to_string(), n, body])
        }
        Write::SetThreadMemory { thread, n, body: None } => {
            run("DELETE FROM thread_memory WHERE thread_id = ? AND n = ?", params![thread.to_string(), n])
        }
        Write::SetWorkerState { id, state: Some(state) } => {
            run("INSERT OR REPLACE INTO worker_state VALUES (?, ?)", params![id.to_string(), state])
        }
        Write::SetWorkerState { id, state: None } => {
            run("DELETE FROM worker_state WHERE assignment_id = ?", params![id.to_string()])
        }
        Write::InsertToken { token, hash, signed_in_by } => {
            let grant = json(&token.grant)?;
            let room = token.grant.room().map(|room| room.to_string());
            let seat = if let Grant::Seat { seat, .. } | Grant::Device { seat, .. } = token.grant {
                Some(seat.to_string())
            } else {
                None
            };
            let expires_at = token.expires_at.map(|at| at.0);
            run(
                "INSERT INTO tokens (id, hash, room_id, seat, grants, created_at, expires_at, signed_in_by) \
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![token.id.to_string(), hash.0, room, seat, grant, token.created_at.0, expires_at, signed_in_by],
            )
        }
        Write::InsertLentToken { lender, token, hash } => run(
            "INSERT OR IGNORE INTO tokens (id, hash, room_id, seat, grants, created_at) \
             SELECT ?, ?, room_id, seat, ?, ? FROM tokens WHERE id = ?",
            params![token.id.to_string(), hash.0, json(&token.grant)?, token.created_at.0, lender.to_string()],
        ),
        Write::RevokeToken { id, at, stops_work } => run(
            "UPDATE tokens SET revoked_at = coalesce(revoked_at, ?), work_stopped = max(work_stopped, ?) WHERE id = ?",
            params![at.0, stops_work, id.to_string()],
        ),
        Write::DeleteToken { id } => run("DELETE FROM tokens WHERE id = ?", params![id.to_string()]),
        Write::StoreIdempotentAnswer { key, part, answer, charged_to } => run(
            "INSERT OR REPLACE INTO idempotency \
             VALUES (?, ?, ?, ?, ?, ?, ?7, coalesce((SELECT person FROM fork_subjects WHERE stream = ?8), ?9, ?7))",
            params![
                key.key.0,
                part,
                key.fingerprint.0,
                key.salt,
                key.at.0,
                answer,
                charged_to.as_deref(),
                owner.map(|owner| owner.stream),
                owner.map(|owner| &owner.person)
            ],
        ),
        Write::InsertRoomKey { room, sender, secret } => {
            run("INSERT INTO room_keys VALUES (?, ?, ?)", params![room.to_string(), sender.to_string(), secret])
        }
        Write::AppendVaultLine { room, seat, seq, notice } => run(
            "INSERT INTO vaults VALUES (?, ?, ?, ?, ?, ?)",
            params![room.to_string(), seat.to_string(), seq, notice.at.0, notice.from.as_str(), &*notice.text],
        ),
        Write::SetVaultPapers { room, seat, seq, papers } => run(
            "INSERT OR REPLACE INTO vault_papers VALUES (?, ?, ?, ?)",
            params![room.to_string(), seat.to_string(), seq, json(papers)?],
        ),
        Write::EraseVaults { room, seat } => {
            let whose = params![room.to_string(), seat.map(|seat| seat.to_string())];
            run("DELETE FROM vaults WHERE stream = ?1 AND seat = coalesce(?2, seat)", whose)?;
            run("DELETE FROM vault_papers WHERE stream = ?1 AND seat = coalesce(?2, seat)", whose)
        }
        Write::EraseRoomKeys { room, seat } => run(
            "DELETE FROM room_keys WHERE stream = ?1 AND sender = coalesce(?2, sender)",
            params![room.to_string(), seat.map(|seat| seat.to_string())],
        ),
        Write::EraseSeatTokens { room, seat } => {
            run("DELETE FROM tokens WHERE room_id = ? AND seat = ?", params![room.to_string(), seat.to_string()])
        }
        Write::EraseInvitations { room } => run(
            "DELETE FROM tokens WHERE room_id = ? AND grants ->> 'kind' IN ('invite', 'watcher')",
            params![room.to_string()],
        ),
        Write::InsertRoomMedia { room, hash, media_type, bytes } => run(
            "INSERT OR IGNORE INTO room_media VALUES (?, ?, ?, ?)",
            params![room.to_string(), hash.0, media_type, bytes],
        ),
        Write::DeleteRoom { room } => {
            run("DELETE FROM outbox WHERE receiver = ?", params![room.to_string()])?;
            delete_room(transaction, *room)
        }
        Write::InsertNotice(notice) => run(
            "INSERT INTO notices (person, body, stream) VALUES (?, ?, ?)",
            params![&*notice.person, json(notice)?, notice.subject.stream()],
        ),
        Write::MarkNoticesPosted { seq } => run("INSERT OR REPLACE INTO notices_posted VALUES (1, ?)", params![seq]),
        Write::StartTraceCursor => run(
            "INSERT OR IGNORE INTO trace_cursor SELECT 1, coalesce(max(rowid), 0) FROM assignment_events",
            params![],
        ),
        Write::MoveTraceCursor { rowid, hash } => run(
            "UPDATE trace_cursor SET through = ?1 \
             WHERE EXISTS (SELECT 1 FROM assignment_events WHERE rowid = ?1 AND hash = ?2)",
            params![rowid, hash],
        ),
        Write::DeleteTraceCursor => run("DELETE FROM trace_cursor", params![]),
        Write::SetRoutineCursor { name, cursor: Some(cursor) } => set_cursor(name, cursor),
        Write::SetRoutineCursor { name, cursor: None } => {
            run("DELETE FROM routines WHERE name = ?", params![&**name])?;
            run("DELETE FROM routine_runs WHERE name = ?", params![&**name])
        }
        Write::RecordRoutineRun { name, run: record, cursor } => {
            let n = cursor.runs;
            run(
                "DELETE FROM routine_runs WHERE name = ? AND n <= ?",
                params![&**name, n.saturating_sub(MAX_STORED_RUNS)],
            )?;
            let root = record.root_id.map(|root| root.to_string());
            run(
                "INSERT OR REPLACE INTO routine_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![&**name, n, record.due.0, record.first_due.0, record.at.0, record.state.as_str(), root],
            )?;
            set_cursor(name, cursor)
        }
        Write::StoreBody { stream, content, reference } => {
            store_body(transaction, reference.digest(), content)?;
            run("INSERT OR IGNORE INTO body_references VALUES (?, ?, NULL)", params![stream, reference.digest().0])
        }
        Write::StoreStepContent { root, room: None, digest, content } => {
            let size = content.json.len();
            let mut insert = transaction.prepare_cached("INSERT OR IGNORE INTO body_references VALUES (?, ?, ?)")?;
            // A tree that already refers to the body has it.
            if insert.execute(params![root.to_string(), digest.0, size])? == 0 {
                return Ok(0);
            }
            step_bytes = size;
            store_body(transaction, *digest, content)
        }
        Write::StoreStepContent { room: Some(room), digest, content, .. } => {
            let sql = "INSERT OR IGNORE INTO body_references SELECT id, ?, 0 FROM streams WHERE id = ?";
            match transaction.prepare_cached(sql)?.execute(params![digest.0, room.to_string()])? {
                0 => Ok(()),
                _ => store_body(transaction, *digest, content),
            }
        }
        Write::StoreSnapshot { stream, snapshot } => {
            let Snapshot { head, version, state } = snapshot;
            run(
                "INSERT OR REPLACE INTO snapshots SELECT id, ?, ?, ?, ?, ? FROM streams WHERE id = ?",
                params![head.version, head.hash.0, version, snapshot_checksum(snapshot).0, state, stream],
            )
        }
        Write::ReplaceLink { log, stream, link } => run(
            &format!("UPDATE {} SET hash = ?, body = ? WHERE stream = ? AND seq = ?", events_table(*log)),
            params![hash_and_seal(link), link.json, stream, link.seq],
        ),
        Write::SetMigrationProgress { through: Some(through) } => {
            run("UPDATE migration SET through = ?", params![through])
        }
        Write::SetMigrationProgress { through: None } => run("DELETE FROM migration", params![]),
        Write::EnqueueOutbox { receiver, body } => {
            run("INSERT INTO outbox (receiver, body) VALUES (?, ?)", params![receiver, body])
        }
        Write::DequeueOutbox { seq } => run("DELETE FROM outbox WHERE seq = ?", params![seq]),
        Write::AddSpend(charge) => store_charge(transaction, charge),
        Write::InheritForkSubject { root, source } => run(
            "INSERT INTO fork_subjects VALUES (?1, coalesce((SELECT person FROM fork_subjects WHERE stream = ?2), \
             (SELECT person FROM roots WHERE stream = ?2)))",
            params![root.to_string(), source.to_string()],
        ),
        Write::BeginErasure(person) => run("INSERT OR IGNORE INTO erasures VALUES (?)", params![&**person]),
        Write::IndexForSearch(batch) => search_index::store_batch(transaction, batch),
        Write::ClearBackupMark => run("DELETE FROM backup", params![]),
        Write::MarkOrderlyStop(true) => run("INSERT OR IGNORE INTO orderly_stop VALUES (1)", params![]),
        Write::MarkOrderlyStop(false) => run("DELETE FROM orderly_stop", params![]),
    }?;
    Ok(step_bytes)
}
