//! Reading the rooms' index, and what a room keeps outside its log: keys, vaults and pictures.

use rusqlite::{params, params_from_iter};
use wardroom_core::{Fault, Log, Result};
use wardroom_schema::{
    BotId, EventId, Person, RoomId, SeatId, Timestamp,
    chain::Digest,
    room::{Charter, ListedRoom, Notice, Papers, RoomKind, RoomQuery, Sender, Window},
};

use super::{
    filter::{Filter, RowRange},
    pool::Readers,
};
use crate::sql::parse_column;

const IS_CHAT: &str = "EXISTS (SELECT 1 FROM chat_lines WHERE chat_lines.stream = rooms.stream)";

fn select_listed_rooms() -> String {
    format!("SELECT stream, goal, phase, ref, person, closes, opened, {IS_CHAT}, bots FROM rooms")
}

fn listed_room(row: &rusqlite::Row) -> rusqlite::Result<ListedRoom> {
    Ok(ListedRoom {
        id: parse_column(row, 0)?,
        kind: if row.get(7)? { RoomKind::Chat } else { RoomKind::Plan },
        goal: row.get_ref(1)?.as_str()?.into(),
        phase: parse_column(row, 2)?,
        r#ref: row.get_ref(3)?.as_str_or_null()?.map(Into::into),
        person: row.get_ref(4)?.as_str()?.into(),
        closes: Some(Timestamp(row.get(5)?)).filter(|closes| *closes != Charter::NO_DEADLINE),
        opened_at: Timestamp(row.get(6)?),
    })
}

pub struct RoomSecrets {
    pub keys: Vec<(Sender, [u8; 32])>,
    pub vaults: Vec<StoredVault>,
}

pub struct StoredVault {
    pub seat: SeatId,
    /// Oldest first, each with the `seq` of its event.
    pub lines: Vec<(u32, Notice)>,
    pub papers: Papers,
}

pub(super) fn read_keys(readers: &Readers, room: RoomId) -> Result<Vec<(Sender, [u8; 32])>> {
    let sql = "SELECT sender, secret FROM room_keys WHERE stream = ?";
    readers.query_all(sql, [room.to_string()], |row| Ok((parse_column(row, 0)?, row.get(1)?)))
}

/// The rooms' index, keys, vaults and pictures.
pub struct RoomStore<'a>(pub(super) &'a Readers);

impl RoomStore<'_> {
    pub fn get(&self, room: RoomId) -> Result<Option<ListedRoom>> {
        self.0.query_first(&format!("{} WHERE stream = ?", select_listed_rooms()), [room.to_string()], listed_room)
    }

    /// One person's rooms or everyone's, newest first.
    pub fn list(
        &self,
        query: &RoomQuery,
        person: Option<&Person>,
        range: &RowRange,
        limit: u32,
    ) -> Result<Vec<ListedRoom>> {
        let mut filter = Filter::default();
        // A `ref` matches few rooms, so a unary `+` stops SQLite from choosing the other indexes.
        let unindexed = if query.r#ref.is_some() { "+" } else { "" };
        filter.and_value("ref = ?", query.r#ref.as_ref());
        filter.and_value(&format!("{unindexed}phase = ?"), query.phase);
        filter.and_value(&format!("{unindexed}person = ?"), person);
        if let Some(kind) = query.kind {
            filter.sql += &format!(" AND {}{IS_CHAT}", if kind.is_plan() { "NOT " } else { "" });
        }
        filter.and_range(Log::Rooms, range);
        filter.values.push(limit.into());
        let sql = format!("{} WHERE TRUE{} ORDER BY stream DESC LIMIT ?", select_listed_rooms(), filter.sql);
        self.0.query_all(&sql, params_from_iter(filter.values), listed_room)
    }

    /// Each bot, once for every open room in which it sits.
    pub fn seated_bots(&self) -> Result<Vec<BotId>> {
        let sql = "SELECT value FROM rooms, json_each(bots) WHERE bots IS NOT NULL";
        self.0.query_all(sql, [], |row| Ok(row.get::<_, String>(0)?.into()))
    }

    /// One person's open rooms in which a bot sits, newest first, each with all of its bots.
    pub fn open_with_bot(&self, person: &Person, bot: &BotId, limit: u32) -> Result<Vec<(ListedRoom, Vec<BotId>)>> {
        let sql = select_listed_rooms()
            + " WHERE person = ? \
            AND bots IS NOT NULL AND ? IN (SELECT value FROM json_each(bots)) ORDER BY stream DESC LIMIT ?";
        self.0.query_all(&sql, params![&**person, &**bot, limit], |row| {
            Ok((listed_room(row)?, serde_json::from_str(row.get_ref(8)?.as_str()?).unwrap_or_default()))
        })
    }

    /// The windows from `now` on in which this person's other rooms hold `resource`.
    pub fn booked_windows(
        &self,
        person: &Person,
        resource: &str,
        except: RoomId,
        now: Timestamp,
    ) -> Result<Vec<Window>> {
        let sql = "SELECT starts, ends FROM holds WHERE person = ? AND resource = ? AND ends > ? AND stream != ?";
        self.0.query_all(sql, params![&**person, resource, now.0, except.to_string()], |row| {
            Ok(Window { start: Timestamp(row.get(0)?), end: Timestamp(row.get(1)?) })
        })
    }

    pub fn due(&self, now: Timestamp) -> Result<Vec<RoomId>> {
        self.0
            .query_all("SELECT stream FROM rooms WHERE alarm <= ? ORDER BY alarm", [now.0], |row| parse_column(row, 0))
    }

    pub fn next_alarm(&self, after: Timestamp) -> Result<Option<Timestamp>> {
        let sql = "SELECT alarm FROM rooms WHERE alarm > ? ORDER BY alarm LIMIT 1";
        self.0.query_first(sql, [after.0], |row| row.get(0).map(Timestamp))
    }

    /// The `seq` of the room's event with this id.
    pub fn event_seq(&self, room: RoomId, event: EventId) -> Result<Option<u32>> {
        let sql = "SELECT n FROM room_event_ids WHERE stream = ? AND id = ?";
        self.0.query_first(sql, [room.to_string(), event.to_string()], |row| row.get(0))
    }

    /// The `seq`s of a chat room's last `limit` public lines before `before`, newest first.
    pub fn chat_line_seqs(&self, room: RoomId, before: u32, limit: usize) -> Result<Vec<u32>> {
        let sql = "SELECT n FROM chat_lines WHERE stream = ? AND n < ? ORDER BY n DESC LIMIT ?";
        self.0.query_all(sql, params![room.to_string(), before, limit], |row| row.get(0))
    }

    /// A picture's media type and bytes.
    pub fn media(&self, room: RoomId, hash: Digest) -> Result<Option<(String, Vec<u8>)>> {
        let sql = "SELECT media_type, bytes FROM room_media WHERE stream = ? AND hash = ?";
        self.0.query_first(sql, params![room.to_string(), hash.0], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// What a room needs beside its log: every key, and each of `seats`' vaults with its last `max_lines` lines.
    pub fn secrets(&self, room: RoomId, seats: impl Iterator<Item = SeatId>, max_lines: usize) -> Result<RoomSecrets> {
        let vault = |seat| {
            let lines = self.vault_lines(room, seat, u32::MAX, max_lines)?;
            Ok(StoredVault { seat, lines, papers: self.vault_papers(room, seat)?.unwrap_or_default() })
        };
        Ok(RoomSecrets { keys: read_keys(self.0, room)?, vaults: seats.map(vault).collect::<Result<_>>()? })
    }

    /// A seat's last `limit` private lines before `before`, oldest first, each with the `seq` of its event.
    pub fn vault_lines(&self, room: RoomId, seat: SeatId, before: u32, limit: usize) -> Result<Vec<(u32, Notice)>> {
        let sql = "SELECT at, voice, text, seq FROM vaults WHERE stream = ? AND seat = ? AND seq < ? \
            ORDER BY seq DESC LIMIT ?";
        let mut notices = self.0.query_all(sql, params![room.to_string(), seat.to_string(), before, limit], |row| {
            let notice = Notice {
                at: Timestamp(row.get(0)?),
                from: parse_column(row, 1)?,
                text: row.get_ref(2)?.as_str()?.into(),
            };
            Ok((row.get(3)?, notice))
        })?;
        notices.reverse();
        Ok(notices)
    }

    fn vault_papers(&self, room: RoomId, seat: SeatId) -> Result<Option<Papers>> {
        let sql = "SELECT body FROM vault_papers WHERE stream = ? AND seat = ?";
        let body: Option<String> = self.0.query_first(sql, [room.to_string(), seat.to_string()], |row| row.get(0))?;
        // The parser's own message could quote an answer.
        let damaged =
            |_| Fault::Damaged { stream: room.to_string(), why: format!("the vault of {seat} cannot be read") };
        body.map(|body| serde_json::from_str(&body).map_err(damaged)).transpose()
    }
}
