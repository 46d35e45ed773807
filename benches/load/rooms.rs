//! Whole rooms, from a goal to results by rules.

use std::{cell::RefCell, time::Instant};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::{
    BenchOptions,
    client::BenchClient,
    feeds::subscribe_all,
    figures::{LoadStats, Runs, millis, repeat, show},
    process::{OPERATOR, Wardroom},
};

pub const NO_RATE_LIMIT: &str = "[limits]\nseat_rate = 0\n";
pub const GOAL: &str = "Picnic on Saturday at noon in Hyde Park, £60. Bring bread and cheese. Write the invitation.";

pub struct BenchRoom {
    pub id: String,
    /// The seats' tokens. `watcher` is a token too.
    pub seats: Vec<String>,
    pub watcher: String,
}

fn text(value: &Value) -> Result<String> {
    Ok(value.as_str().context("a field is missing")?.into())
}

/// Opens a room and fills its seats. Nobody has signed the charter yet.
pub async fn open_and_fill(client: &BenchClient, people: usize) -> Result<BenchRoom> {
    let opened: Value =
        client.post(OPERATOR, "/v1/rooms", json!({"goal": GOAL, "name": "Ann", "seats": people})).await?;
    let mut seats = vec![text(&opened["token"])?];
    for n in 1..people {
        let joined: Value =
            client.post("", "/v1/room/join", json!({"invite": opened["invite"], "name": format!("Guest {n}")})).await?;
        seats.push(text(&joined["token"])?);
    }
    Ok(BenchRoom { id: text(&opened["room_id"])?, seats, watcher: text(&opened["watch_token"])? })
}

impl BenchRoom {
    async fn accept(&self, client: &BenchClient, seat: usize, kind: &str, id: &str) -> Result<()> {
        let yes = json!({"kind": kind, "id": id, "revision": 1, "consent": true});
        client.post::<IgnoredAny>(&self.seats[seat], "/v1/room/decide", yes).await.map(drop)
    }

    async fn state(&self, client: &BenchClient) -> Result<Value> {
        Ok(client.get::<Value>(OPERATOR, &format!("/v1/rooms/{}", self.id)).await?["state"]["room"].take())
    }

    /// Signs the charter and answers the brief. Returns the milliseconds that the last answer took, in which the room
    /// made its offers, talked and drew its plans.
    async fn brief(&self, client: &BenchClient) -> Result<f64> {
        for seat in 0..self.seats.len() {
            self.accept(client, seat, "charter", &self.id).await?;
        }
        let mut began = Instant::now();
        for (n, token) in self.seats.iter().enumerate() {
            let answers = [
                ("times", json!(["sl_1"])),
                ("limit", json!(20 + n * 7 % 40)),
                ("preference", json!(format!("nd_{}", n % 5 + 1))),
            ];
            for (question, value) in answers {
                began = Instant::now();
                client
                    .post::<IgnoredAny>(token, "/v1/room/brief", json!({"question_id": question, "value": value}))
                    .await?;
            }
        }
        Ok(millis(began.elapsed()))
    }

    async fn finish(&self, client: &BenchClient) -> Result<()> {
        for seat in 0..self.seats.len() {
            self.accept(client, seat, "plan", "pl_1").await?;
        }
        let needs = self.state(client).await?["needs"].take();
        for (n, need) in (1..).zip(needs.as_array().context("no needs")?) {
            let seat: usize = text(&need["assignee"])?.trim_start_matches("st_").parse()?;
            self.accept(client, seat - 1, "commitment", &format!("cm_{n}")).await?;
        }
        let state = self.state(client).await?;
        ensure!(
            state["phase"] == "live" && state["results"].as_array().map(Vec::len) == Some(5),
            "{} has no results",
            self.id
        );
        Ok(())
    }
}

pub async fn hosted(options: &BenchOptions) -> Result<()> {
    let mut ours = Wardroom::start(NO_RATE_LIMIT)?;
    let mut planned = Runs::default();
    for _ in 0..options.runs() {
        planned.0.push(open_and_fill(&ours.client, 32).await?.brief(&ours.client).await?);
    }
    show("offers, talk and plans at 32 seats, ms", planned);

    let rooms = RefCell::new(Vec::new());
    let count = options.size(10_000);
    let mut load = LoadStats::default();
    for _ in 0..options.runs() {
        let whole = async |_| {
            let room = open_and_fill(&ours.client, 3).await?;
            room.brief(&ours.client).await?;
            room.finish(&ours.client).await.map(|()| rooms.borrow_mut().push(room))
        };
        load.measure(ours.stats(), repeat(64, |n| n < count.div_ceil(options.runs()), whole)).await?;
    }
    load.compare("rooms of three, from goal to results", None);
    let rooms = rooms.into_inner();
    show("stored bytes a room", ours.size_of("wardroom.db")? / rooms.len() as f64);

    let seats = (0..2).flat_map(|seat| rooms.iter().map(move |room| (room.seats[seat].clone(), "/v1/feed".into())));
    let viewers: Vec<_> = seats.take(count * 3 / 2).collect();
    let feeds = subscribe_all(&ours.client, viewers.iter()).await?;
    show(&format!("most memory, {count} rooms and {} feeds, MiB", feeds.len()), ours.stats().peak_memory()?);
    ours.restart()?;
    drop(feeds);
    let began = Instant::now();
    let feeds = subscribe_all(&ours.client, viewers.iter()).await?;
    show("all of those feeds back after kill -9, s", began.elapsed().as_secs_f64());
    show("most memory since, MiB", ours.stats().peak_memory()?);
    drop(feeds);
    show("verify, events a second", ours.verify()?);
    Ok(())
}
