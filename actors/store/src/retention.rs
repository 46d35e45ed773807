//! Finding and deleting what is past its age. The caller chooses the age, and may spare a stream that is found.

use ulid::Ulid;
use wardroom_core::{
    Log, Result,
    write::{IDEMPOTENCY_KEY_TTL_MILLIS, Write},
};
use wardroom_schema::{
    RoomId, RootId, ShipmentId, Timestamp,
    chain::{Digest, Head},
};

use crate::{
    journal::{Cleanup, Journal},
    read::Readers,
    sql::{events_table, listing_table},
};

/// The most streams that are offered at once, and so pruned in one commit.
const MAX_STREAMS_PER_PAGE: u32 = 16;

impl Journal {
    pub fn retention(&self) -> RetentionStore<'_> {
        RetentionStore { journal: self, readers: &self.store().readers }
    }
}

/// The deletions that retention makes. They block while they read.
pub struct RetentionStore<'a> {
    journal: &'a Journal,
    readers: &'a Readers,
}

impl<'a> RetentionStore<'a> {
    /// Deletes the idempotent answers whose lifetime has ended.
    pub async fn expire_idempotency_keys(&self, now: Timestamp) -> Result<()> {
        let before = Timestamp(now.0 - IDEMPOTENCY_KEY_TTL_MILLIS);
        while self.readers.exists("SELECT 1 FROM idempotency WHERE at < ? LIMIT 1", [before.0])? {
            self.journal.clean_up(Cleanup::ExpireIdempotencyKeys { before }).await?;
        }
        Ok(())
    }

    /// Searches a log for the finished streams that have had no event since `idle_since`, and in which the indexes show
    /// nothing unread, uncertain or undelivered. If `posts_notices`, an unposted notice keeps its stream.
    pub fn search(
        &self,
        log: Log,
        idle_since: Timestamp,
        now: Timestamp,
        posts_notices: bool,
    ) -> Result<PruneSearch<'a>> {
        // An id begins with its stream's time, so the younger ones need not be looked at.
        let youngest = Ulid::from_parts(idle_since.0 as u64, 0);
        let below = match log {
            Log::Assignments => RootId(youngest).to_string(),
            Log::Rooms => RoomId(youngest).to_string(),
            Log::Units => ShipmentId(youngest).to_string(),
        };
        let last_posted_notice = posts_notices.then(|| self.journal.store().notices().last_posted()).transpose()?;
        Ok(PruneSearch { readers: self.readers, log, after: String::new(), below, idle_since, now, last_posted_notice })
    }

    /// Whether `stream` is a room or a shipment that has not ended.
    pub fn is_open_room_or_shipment(&self, stream: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM rooms WHERE stream = ?1 AND alarm IS NOT NULL
                   UNION ALL SELECT 1 FROM units WHERE stream = ?1 AND state <> 'ended'";
        self.readers.exists(sql, [stream])
    }

    /// Makes a stream unreadable at once, unless it has changed since it was found. `reclaim_space` deletes the rest.
    pub async fn prune(&self, PrunableStream { id, head }: PrunableStream) -> Result<()> {
        self.journal.clean_up(Cleanup::PruneStream { stream: id, head }).await
    }

    /// Deletes what `Write::DeleteRoom` has left of a large room, and returns once no file holds any of it.
    pub async fn finish_deleting(&self, room: RoomId) -> Result<()> {
        let stream = room.to_string();
        let is_left = || self.readers.exists("SELECT 1 FROM pruned WHERE stream = ?", [&stream]);
        if !is_left()? {
            return Ok(());
        }
        while is_left()? {
            self.journal.clean_up(Cleanup::DeletePrunedEvents { stream: stream.clone() }).await?;
        }
        // There is nothing more to delete, but an erasure also empties the write-ahead log.
        self.journal.write(vec![Write::EraseVaults { room, seat: None }]).await
    }

    /// Deletes what is left of every pruned stream, including those pruned before a restart.
    pub async fn reclaim_space(&self) -> Result<()> {
        while let Some(stream) = self.readers.query_first("SELECT stream FROM pruned LIMIT 1", [], |row| row.get(0))? {
            self.journal.clean_up(Cleanup::DeletePrunedEvents { stream }).await?;
        }
        Ok(())
    }
}

/// A stream that the indexes show to be finished.
pub struct PrunableStream {
    pub id: String,
    head: Head,
}

/// A search for prunable streams, in the order of their ids.
pub struct PruneSearch<'a> {
    readers: &'a Readers,
    log: Log,
    after: String,
    below: String,
    idle_since: Timestamp,
    now: Timestamp,
    last_posted_notice: Option<u64>,
}

impl PruneSearch<'_> {
    /// The next streams, or `None` at the end of the search.
    pub fn next_page(&mut self) -> Result<Option<Vec<PrunableStream>>> {
        let table = listing_table(self.log).name;
        let events = events_table(self.log);
        let finished = finished_condition(self.log);
        let sql = format!(
            "SELECT s.id, s.version, s.hash FROM {table} first JOIN streams s ON s.id = first.stream
             WHERE first.n = 0 AND first.stream > :after AND first.stream < :below AND length(s.hash) = 32 AND {finished}
             AND (SELECT at FROM {events} WHERE stream = s.id AND seq = s.version) < min(:idle_since, :now)
             AND NOT EXISTS (SELECT 1 FROM notices WHERE stream = s.id AND seq > :posted)
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE instr(body, s.id))
             ORDER BY first.stream LIMIT :limit"
        );
        let values = rusqlite::named_params! {
            ":after": self.after, ":below": self.below, ":idle_since": self.idle_since.0, ":now": self.now.0,
            ":posted": self.last_posted_notice, ":limit": MAX_STREAMS_PER_PAGE,
        };
        let page = self.readers.query_all(&sql, values, |row| {
            Ok(PrunableStream { id: row.get(0)?, head: Head { version: row.get(1)?, hash: Digest(row.get(2)?) } })
        })?;
        let Some(last) = page.last() else { return Ok(None) };
        self.after = last.id.clone();
        Ok(Some(page))
    }
}

/// The SQL condition under which nothing needs the stream `s.id`, whose first index row is `first`, at the time `:now`.
fn finished_condition(log: Log) -> &'static str {
    match log {
        // While an attempt is stored, its retry is what keeps it from being tried a second time. While the retry is
        // live, it reads the attempt's steps.
        Log::Assignments => {
            "first.live = 0
             AND NOT EXISTS (SELECT 1 FROM inbox WHERE stream = s.id)
             AND NOT EXISTS (SELECT 1 FROM waits WHERE stream = s.id)
             AND NOT EXISTS (SELECT 1 FROM effects WHERE stream = s.id AND +state IN ('begun', 'uncertain'))
             AND NOT EXISTS (SELECT 1 FROM assignments retry JOIN roots USING (stream)
                 WHERE retry.retry_of >= s.id AND retry.retry_of < s.id || '.' AND roots.live = 1)
             AND NOT EXISTS (SELECT 1 FROM assignments WHERE stream = s.id AND EXISTS (
                 SELECT 1 FROM streams WHERE id = substr(retry_of, 1, length(s.id)) AND id <> s.id))"
        }
        Log::Rooms => "first.alarm IS NULL AND NOT EXISTS (SELECT 1 FROM holds WHERE stream = s.id AND ends > :now)",
        Log::Units => "NOT EXISTS (SELECT 1 FROM units WHERE stream = s.id AND state <> 'ended')",
    }
}
