//! Reading the rooms' index, and what a room keeps outside its log: keys, vaults and pictures.

use rusqlite::{params, params_from_iter};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    BotId, Person, RoomId, SeatId, Timestamp,
    chain::Digest,
    room::{ListedRoom, Notice, Papers, RoomQuery, Sender, Window},
};

use super::{Store, parse_column, trees::Filter};

const SELECT_LISTED_ROOMS: &str = "SELECT stream, goal, phase, ref, person, closes, opened FROM rooms";

fn listed_room(row: &rusqlite::Row) -> rusqlite::Result<ListedRoom> {
    Ok(ListedRoom {
        id: parse_column(row, 0)?,
        goal: row.get_ref(1)?.as_str()?.into(),
        phase: parse_column(row, 2)?,
        r#ref: row.get_ref(3)?.as_str_or_null()?.map(Into::into),
        person: row.get_ref(4)?.as_str()?.into(),
        closes: Timestamp(row.get(5)?),
        opened_at: Timestamp(row.get(6)?),
    })
}

impl Store {
    pub fn room(&self, room: RoomId) -> Result<Option<ListedRoom>> {
        self.query_first(&format!("{SELECT_LISTED_ROOMS} WHERE stream = ?"), [room.to_string()], listed_room)
    }

    /// One person's rooms or everyone's, newest first.
    pub fn rooms(&self, query: &RoomQuery, person: Option<&Person>, limit: u32) -> Result<Vec<ListedRoom>> {
        let mut filter = Filter::default();
        // A `ref` matches few rooms, so a unary `+` stops SQLite from choosing the other indexes.
        let unindexed = if query.r#ref.is_some() { "+" } else { "" };
        filter.and_value("ref = ?", query.r#ref.as_ref());
        filter.and_value(&format!("{unindexed}phase = ?"), query.phase);
        filter.and_value(&format!("{unindexed}person = ?"), person);
        filter.and_value("stream < ?", query.after);
        filter.values.push(limit.into());
        let sql = format!("{SELECT_LISTED_ROOMS} WHERE TRUE{} ORDER BY stream DESC LIMIT ?", filter.sql);
        self.query_all(&sql, params_from_iter(filter.values), listed_room)
    }

    /// Each bot, once for every open room in which it sits.
    pub fn seated_bots(&self) -> Result<Vec<BotId>> {
        let sql = "SELECT value FROM rooms, json_each(bots) WHERE bots IS NOT NULL";
        self.query_all(sql, [], |row| Ok(row.get::<_, String>(0)?.into()))
    }

    /// One person's open rooms in which a bot sits, newest first, each with all of its bots.
    pub fn open_rooms_with_bot(
        &self,
        person: &Person,
        bot: &BotId,
        limit: u32,
    ) -> Result<Vec<(ListedRoom, Vec<BotId>)>> {
        let sql = "SELECT stream, goal, phase, ref, person, closes, opened, bots FROM rooms WHERE person = ? \
            AND bots IS NOT NULL AND ? IN (SELECT value FROM json_each(bots)) ORDER BY stream DESC LIMIT ?";
        self.query_all(sql, params![&**person, &**bot, limit], |row| {
            Ok((listed_room(row)?, serde_json::from_str(row.get_ref(7)?.as_str()?).unwrap_or_default()))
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
        self.query_all(sql, params![&**person, resource, now.0, except.to_string()], |row| {
            Ok(Window { start: Timestamp(row.get(0)?), end: Timestamp(row.get(1)?) })
        })
    }

    /// Pairs of rooms whose holds on one resource overlap.
    pub fn double_booked_rooms(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT a.stream, b.stream FROM holds a JOIN holds b USING (person, resource) \
            WHERE (a.stream, a.n) < (b.stream, b.n) AND a.starts < b.ends AND b.starts < a.ends";
        self.query_all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// A picture's media type and bytes.
    pub fn room_media(&self, room: RoomId, hash: Digest) -> Result<Option<(String, Vec<u8>)>> {
        let sql = "SELECT media_type, bytes FROM room_media WHERE stream = ? AND hash = ?";
        self.query_first(sql, params![room.to_string(), hash.0], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The seats that have a token in this room.
    pub fn seats_with_tokens(&self, room: RoomId) -> Result<Vec<SeatId>> {
        let sql = "SELECT DISTINCT seat FROM tokens WHERE room_id = ? AND seat IS NOT NULL";
        self.query_all(sql, [room.to_string()], |row| parse_column(row, 0))
    }

    /// The rooms that a token names, and that are not in the logs.
    pub fn missing_token_rooms(&self) -> Result<Vec<String>> {
        let sql =
            "SELECT DISTINCT room_id FROM tokens WHERE room_id IS NOT NULL AND room_id NOT IN (SELECT id FROM streams)";
        self.query_all(sql, [], |row| row.get(0))
    }

    pub fn room_keys(&self, room: RoomId) -> Result<Vec<(Sender, [u8; 32])>> {
        let sql = "SELECT sender, secret FROM room_keys WHERE stream = ?";
        self.query_all(sql, [room.to_string()], |row| Ok((parse_column(row, 0)?, row.get(1)?)))
    }

    /// The last `limit` lines of a seat's vault, oldest first.
    pub fn vault_lines(&self, room: RoomId, seat: SeatId, limit: usize) -> Result<Vec<Notice>> {
        let sql = "SELECT at, voice, text FROM vaults WHERE stream = ? AND seat = ? ORDER BY seq DESC LIMIT ?";
        let mut notices = self.query_all(sql, params![room.to_string(), seat.to_string(), limit], |row| {
            Ok(Notice {
                at: Timestamp(row.get(0)?),
                from: parse_column(row, 1)?,
                text: row.get_ref(2)?.as_str()?.into(),
            })
        })?;
        notices.reverse();
        Ok(notices)
    }

    pub fn vault_papers(&self, room: RoomId, seat: SeatId) -> Result<Option<Papers>> {
        let sql = "SELECT body FROM vault_papers WHERE stream = ? AND seat = ?";
        let body: Option<String> = self.query_first(sql, [room.to_string(), seat.to_string()], |row| row.get(0))?;
        // The parser's own message could quote an answer.
        let damaged =
            |_| Fault::Damaged { stream: room.to_string(), why: format!("the vault of {seat} cannot be read") };
        body.map(|body| serde_json::from_str(&body).map_err(damaged)).transpose()
    }

    /// The event number and seat of each row in a room's vaults, without the row's content.
    pub fn vault_row_keys(&self, room: RoomId) -> Result<Vec<(u32, Sender)>> {
        let sql = "SELECT seq, seat FROM vaults WHERE stream = ?1 UNION ALL SELECT seq, seat FROM vault_papers WHERE stream = ?1";
        self.query_all(sql, [room.to_string()], |row| Ok((row.get(0)?, parse_column(row, 1)?)))
    }

    pub fn rooms_due(&self, now: Timestamp) -> Result<Vec<RoomId>> {
        self.query_all("SELECT stream FROM rooms WHERE alarm <= ? ORDER BY alarm", [now.0], |row| parse_column(row, 0))
    }

    pub fn next_room_alarm(&self, after: Timestamp) -> Result<Option<Timestamp>> {
        let sql = "SELECT alarm FROM rooms WHERE alarm > ? ORDER BY alarm LIMIT 1";
        self.query_first(sql, [after.0], |row| row.get(0).map(Timestamp))
    }
}
