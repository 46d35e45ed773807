//! A client for the rooms of one booted server, with requests and answers in the JSON that HTTP gives them.

use std::sync::Arc;

use futures_util::FutureExt;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wardroom_core::{Fault, History, Result};
use wardroom_room::{Room, Viewer};
use wardroom_runtime::{Services, access::Caller, feed::FeedConnection, rooms::Rooms};
use wardroom_schema::{BotId, DeviceId, Refusal, RoomId, SeatId, room::RoomLogQuery};
use wardroom_store::Store;

pub struct RoomClient {
    pub rooms: Arc<Rooms>,
    services: Services,
}

/// What a seat's token can ask for, with the body of its route.
#[derive(Clone, Debug)]
pub enum SeatRequest {
    Decide(Value),
    Begin(Value),
    Brief(Value),
    Say(Value),
    Done(Value),
    Finish,
    Mint(Value),
    Approve(DeviceId, Value),
    /// A reading, sent from the device's own seat.
    Report(DeviceId, Value),
    SeatBot(BotId),
    Stop,
    /// Removes a seat. A seat leaves by removing itself.
    Remove(SeatId),
}

fn parse_body<T: DeserializeOwned>(value: Value) -> Result<T, Refusal> {
    serde_json::from_value(value).map_err(|error| Refusal::invalid(error.to_string()))
}

pub fn history(store: &Store, room: RoomId) -> Result<History<Room>> {
    wardroom_runtime::shell::read_history(store, room)
}

/// How many events a room has.
pub fn event_count(store: &Store, room: RoomId) -> Result<u32> {
    Ok(store.streams().head(&room.to_string())?.map_or(0, |head| head.version))
}

/// The entries of a list in a state.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl RoomClient {
    /// Starts the rooms' clock, so it must be called inside `Rig::run`.
    pub fn new(services: &Services) -> Self {
        let rooms = services.rooms.clone();
        let keeper = rooms.clone();
        actix::spawn(async move { keeper.run_alarm_loop().await });
        Self { rooms, services: services.clone() }
    }

    pub async fn open(&self, new: Value) -> Result<(RoomId, SeatId)> {
        let opened = self
            .rooms
            .open(&Caller::Operator, parse_body(new)?, self.services.context.idempotency_keys().unkeyed(), "")
            .await?;
        Ok((opened.owner.room_id, opened.owner.seat))
    }

    pub async fn join(&self, room: RoomId, name: &str) -> Result<SeatId> {
        let guest = parse_body(json!({"invite": "", "name": name}))?;
        Ok(self
            .rooms
            .join(self.rooms.join_permit(room).await?, guest, self.services.context.idempotency_keys().unkeyed(), "")
            .await?
            .seat)
    }

    pub async fn send(&self, room: RoomId, seat: SeatId, request: SeatRequest) -> Result<Value> {
        let rooms = &self.rooms;
        let idempotency_key = self.services.context.idempotency_keys().unkeyed();
        Ok(match request {
            SeatRequest::Decide(answer) => json!(rooms.decide(room, seat, parse_body(answer)?).await?),
            SeatRequest::Begin(begin) => json!(rooms.begin(room, seat, parse_body(begin)?).await?),
            SeatRequest::Brief(answer) => json!(rooms.answer_brief(room, seat, parse_body(answer)?).await?),
            SeatRequest::Say(line) => json!(rooms.say(room, seat, parse_body(line)?, idempotency_key).await?),
            SeatRequest::Done(task) => json!(rooms.mark_done(room, seat, parse_body(task)?).await?),
            SeatRequest::Finish => json!(rooms.finish(room, seat).await?),
            SeatRequest::Mint(form) => json!(rooms.mint(room, seat, parse_body(form)?, idempotency_key).await?),
            SeatRequest::Approve(id, manifest) => {
                json!(rooms.approve((room, seat), id, parse_body(manifest)?, idempotency_key).await?)
            }
            SeatRequest::Report(id, reading) => {
                json!(rooms.report_reading(room, seat, id, parse_body(reading)?).await?)
            }
            SeatRequest::SeatBot(bot) => json!(rooms.seat_bot(room, seat, bot).await?),
            SeatRequest::Stop => json!(rooms.stop(room, seat).await?),
            SeatRequest::Remove(other) => json!(rooms.remove(room, seat.into(), other).await?),
        })
    }

    /// Opens a feed, and reads its snapshot.
    pub async fn follow(&self, room: RoomId, viewer: Viewer) -> Result<FeedReader> {
        let mut connection = self.rooms.follow(room, viewer).await?;
        let snapshot = connection.next().await?;
        let mut reader = FeedReader { connection, state: Value::Null, seq: 0, unread: String::new() };
        reader.apply(&snapshot).map_err(|why| Fault::Damaged { stream: room.to_string(), why })?;
        Ok(reader)
    }

    /// The whole log as this viewer is served it.
    pub fn log(&self, room: RoomId, viewer: Viewer) -> Result<Vec<Value>> {
        let mut entries = Vec::new();
        let mut after = Some(0);
        while after.is_some() {
            let page = self.rooms.events(room, viewer, RoomLogQuery { after, limit: None })?;
            entries.extend(page.events.iter().map(|entry| json!(entry)));
            after = page.next;
        }
        Ok(entries)
    }
}

/// A strict client of a feed: every patch must apply, and no frame may be older than the last.
pub struct FeedReader {
    connection: FeedConnection,
    /// `{room, plans, cost_meter}`.
    pub state: Value,
    pub seq: u32,
    /// The raw text of the frames, for tests that search it.
    pub unread: String,
}

impl FeedReader {
    /// Applies the frames that have arrived. Call it outside a task, where tokio's budget cannot make it stop early.
    pub fn catch_up(&mut self) -> Result<(), String> {
        while let Some(frame) = self.connection.next().now_or_never() {
            self.apply(&frame.map_err(|fault| format!("the feed ended: {fault}"))?)?;
        }
        Ok(())
    }

    fn apply(&mut self, frame: &[u8]) -> Result<(), String> {
        let frame = String::from_utf8_lossy(frame);
        self.unread += &frame;
        let Some(data) = frame.lines().find_map(|line| line.strip_prefix("data: ")) else { return Ok(()) };
        let wrong = |why: &dyn std::fmt::Display| format!("{why}, in the frame {data}");
        let mut event: Value = serde_json::from_str(data).map_err(|error| wrong(&error))?;
        if event["type"] == "STATE_SNAPSHOT" {
            self.state = event["snapshot"].take();
        } else {
            let patch: json_patch::Patch = parse_body(event["delta"].take()).map_err(|error| wrong(&error))?;
            json_patch::patch(&mut self.state, &patch).map_err(|error| wrong(&error))?;
        }
        let seq = parse_body(event["metadata"]["seq"].take()).map_err(|error| wrong(&error))?;
        if seq < std::mem::replace(&mut self.seq, seq) { Err(wrong(&"the feed went back")) } else { Ok(()) }
    }
}
