//! Adding parts to the search index, and deleting a stream's.

use rusqlite::{Transaction, params};
use wardroom_core::{
    Log,
    search::{IndexBatch, Term, stream_ulid},
};

use crate::sql::{events_table, part_ids, terms_table};

/// The terms after which a batch of deletions ends. Each that is overwritten is on a page of its own.
fn max_terms_per_delete(overwrites: bool) -> usize {
    if overwrites { 1000 } else { 16_000 }
}

/// The text that FTS5 is given for a part's terms.
fn document(terms: impl ExactSizeIterator<Item = Term>) -> String {
    let mut text = String::with_capacity(9 * terms.len());
    for term in terms {
        term.write_to(&mut text);
        text.push(' ');
    }
    text
}

/// Does nothing if the batch's last event has been deleted since it was read, since new events may then have the rowids
/// that the batch would pass over. Leaves out the parts of deleted streams.
pub(super) fn store_batch(transaction: &Transaction, batch: &IndexBatch) -> rusqlite::Result<()> {
    let IndexBatch { log, through, parts } = batch;
    let events = events_table(*log);
    let sql = format!(
        "UPDATE search_progress SET through = ?1
         WHERE events = '{events}' AND through < ?1 AND EXISTS (SELECT 1 FROM {events} WHERE rowid = ?1 AND hash = ?2)"
    );
    if transaction.prepare_cached(&sql)?.execute(params![through.number, through.hash])? == 0 {
        return Ok(());
    }
    let mut last_id = transaction.prepare_cached("SELECT max(id) FROM search_parts WHERE id BETWEEN ? AND ?")?;
    let mut insert_part =
        transaction.prepare_cached("INSERT INTO search_parts SELECT ?, id, ?, ?, ?, ? FROM streams WHERE id = ?")?;
    let mut documents = Vec::with_capacity(parts.len());
    for part in parts {
        let ids = part_ids(part.row.ulid);
        let last: Option<i64> = last_id.query_row([ids.start(), ids.end()], |row| row.get(0))?;
        let id = last.map_or(*ids.start(), |last| last.saturating_add(1));
        let terms: Vec<u8> = part.terms.iter().flat_map(|term| term.0).collect();
        let values = params![id, part.row.n, part.events.start(), part.events.end(), terms, part.row.stream(*log)];
        if ids.contains(&id) && insert_part.execute(values)? > 0 {
            documents.push((id, part));
        }
    }
    // FTS5 writes a segment whenever another statement opens a savepoint, so its inserts stand together.
    let sql = format!("INSERT INTO {} (rowid, terms) VALUES (?, ?)", terms_table(*log));
    let mut insert_terms = transaction.prepare_cached(&sql)?;
    for (id, part) in documents {
        insert_terms.execute(params![id, document(part.terms.iter().copied())])?;
    }
    Ok(())
}

/// Deletes a batch of a removed stream's parts. Returns whether none remain. Call it after deleting events.
pub(super) fn delete_part_batch(transaction: &Transaction, log: Log, stream: &str) -> rusqlite::Result<bool> {
    // SQLite gives the rowids of a table's last rows out again, and the indexer must not pass over those events.
    let events = events_table(log);
    let last = format!("(SELECT coalesce(max(rowid), 0) FROM {events})");
    let sql = format!("UPDATE search_progress SET through = {last} WHERE events = '{events}' AND through > {last}");
    transaction.prepare_cached(&sql)?.execute([])?;

    let Some(ids) = stream_ulid(stream).map(part_ids) else { return Ok(true) };
    // FTS5 only marks deleted terms unless it is told to overwrite them, as it always is for rooms.
    let is_erasure = log != Log::Rooms && transaction.prepare_cached("SELECT 1 FROM erasures")?.exists([])?;
    let sql = "SELECT id, terms FROM search_parts WHERE id BETWEEN ? AND ? AND stream = ? ORDER BY id";
    let mut select = transaction.prepare_cached(sql)?;
    let mut rows = select.query(params![ids.start(), ids.end(), stream])?;
    let (mut parts, mut term_count) = (Vec::new(), 0);
    while term_count < max_terms_per_delete(log == Log::Rooms || is_erasure)
        && let Some(row) = rows.next()?
    {
        let (terms, _) = row.get_ref(1)?.as_blob()?.as_chunks();
        term_count += terms.len();
        parts.push((row.get::<_, i64>(0)?, document(terms.iter().copied().map(Term))));
    }
    let is_last_batch = rows.next()?.is_none();
    drop(rows);
    let table = terms_table(log);
    let set_overwriting = |is_on: bool| -> rusqlite::Result<()> {
        if is_erasure && term_count > 0 {
            let sql = format!("INSERT INTO {table} ({table}, rank) VALUES ('secure-delete', ?)");
            transaction.prepare_cached(&sql)?.execute([is_on])?;
        }
        Ok(())
    };
    set_overwriting(true)?;
    let sql = format!("INSERT INTO {table} ({table}, rowid, terms) VALUES ('delete', ?, ?)");
    for (id, terms) in parts {
        transaction.prepare_cached(&sql)?.execute(params![id, terms])?;
        transaction.prepare_cached("DELETE FROM search_parts WHERE id = ?")?.execute([id])?;
    }
    set_overwriting(false)?;
    Ok(is_last_batch)
}
