//! The server under strain: readers who do not read, connections that drop, a room or a conversation that floods, and
//! far more requests than can be served.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

use crate::{
    BenchOptions,
    client::BenchClient,
    feeds::{Channel, Subscribers, rooms_of_eight, subscribe_all},
    figures::{LoadStats, compare, during, millis, repeat, show},
    growth,
    process::{OPERATOR, Wardroom},
    rooms::{self, NO_RATE_LIMIT},
    trees,
};

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn all(options: &BenchOptions) -> Result<()> {
    slow_readers(options).await?;
    dropped_feeds(options).await?;
    flooding_room(options).await?;
    flooding_conversation(options).await?;
    overload(options).await
}

/// Reads until a line has come, in a delta or in a snapshot.
async fn catch_up(feed: &mut TcpStream, line: &str) -> Result<()> {
    let mut buffer = Vec::with_capacity(64 << 10);
    while memchr::memmem::find(&buffer, line.as_bytes()).is_none() {
        buffer.drain(..buffer.len().saturating_sub(line.len()));
        ensure!(timeout(WAIT_TIMEOUT, feed.read_buf(&mut buffer)).await?? > 0, "the server closed a slow feed");
    }
    Ok(())
}

async fn slow_readers(options: &BenchOptions) -> Result<()> {
    let ours = Wardroom::start(NO_RATE_LIMIT)?;
    let viewers = options.size(1000);
    let client = &ours.client;
    let server = ours.stats();
    let room = rooms::open_and_fill(&ours.client, 8).await?;
    let channel = |viewers| Channel::of_room(&room.seats, &vec![room.watcher.clone(); viewers]);
    let audience = Subscribers::connect(client, vec![channel(viewers * 9 / 10)]).await?;
    let mut loads = [LoadStats::default(), LoadStats::default()];
    loads[0].measure(server, audience.flood(options.run_duration())).await?;
    let mut slow = subscribe_all(client, channel(viewers / 10).viewers.iter()).await?;
    let mut log = 0f64;
    for run in 1..=options.runs() {
        loads[1].measure(server, audience.flood(options.run_duration() * 2)).await?;
        show(&format!("memory with a tenth not reading, run {run}, MiB"), server.memory()?);
        log = log.max(ours.size_of("wardroom.db-wal")?);
    }
    show("the write-ahead log at its largest, MiB", log / f64::from(1 << 20));
    loads[1].compare("the others' deliveries", Some(("before", &loads[0])));
    client.post::<Value>(&room.seats[0], "/v1/room/say", json!({"text": "The last line", "to": "room"})).await?;
    drop(audience);
    for feed in &mut slow {
        catch_up(feed, "The last line").await?;
    }
    ours.verify().map(drop)
}

/// Drops many feeds. Nothing is said in the room, so no failed write tells the server that they have gone.
async fn dropped_feeds(options: &BenchOptions) -> Result<()> {
    let ours = Wardroom::start(NO_RATE_LIMIT)?;
    let viewers = options.size(5000);
    let server = ours.stats();
    let room = rooms::open_and_fill(&ours.client, 8).await?;
    let memory = server.memory()?;
    let descriptors = server.descriptors()?;
    let channel = Channel::of_room(&room.seats, &vec![room.watcher; viewers]);
    let feeds = subscribe_all(&ours.client, channel.viewers.iter()).await?;
    show(&format!("memory that {viewers} feeds add, MiB"), server.memory()? - memory);
    let opened = server.descriptors()?;
    drop(feeds);
    let began = Instant::now();
    while server.descriptors()? > descriptors.max(opened - viewers) {
        ensure!(began.elapsed() < WAIT_TIMEOUT, "dropped feeds keep their descriptors");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    show("until dropped feeds' descriptors are back, ms", millis(began.elapsed()));
    tokio::time::sleep(Duration::from_secs(if options.bench { 5 } else { 0 }).saturating_sub(began.elapsed())).await;
    show("of that memory, still held after 5 s, MiB", server.memory()? - memory);
    ours.verify().map(drop)
}

async fn flooding_room(options: &BenchOptions) -> Result<()> {
    let ours = Wardroom::start(NO_RATE_LIMIT)?;
    let mut channels = rooms_of_eight(&ours.client, options.size(100) + 1).await?;
    let loud = channels.remove(0);
    let mut loads = [LoadStats::default(), LoadStats::default()];
    let audience = Subscribers::connect(&ours.client, channels).await?;
    let pace = options.size(1000).max(50) / 5;
    let length = options.run_duration();
    let line = json!({"text": "Me, me, me", "to": "room"}).to_string();
    let shout =
        async |n: usize| post_unless_shed(&ours.client, &loud.posters[n % 8].0, "/v1/room/say", &line).await.map(drop);
    for _ in 0..options.runs() {
        loads[0].measure(ours.stats(), audience.post_at_rate(pace, length)).await?;
        let flooded = async {
            tokio::try_join!(audience.post_at_rate(pace, length), repeat(options.size(512), during(length), shout))
        };
        loads[1].measure(ours.stats(), async { Ok(flooded.await?.0) }).await?;
    }
    compare("other rooms' p99 while one floods, ms", &loads[1].p99, Some(("before", &loads[0].p99)));
    drop(audience);
    ours.verify().map(drop)
}

/// One thread is sent far more than its bot can do, while the same bot serves other threads.
async fn flooding_conversation(options: &BenchOptions) -> Result<()> {
    let ours = Wardroom::start(&trees::configuration())?;
    let client = &ours.client;
    let length = options.run_duration();
    let mut loads = [LoadStats::default(), LoadStats::default()];
    let issued: Value = client.post(OPERATOR, "/v1/tokens", json!({"kind": "person", "name": "Loud"})).await?;
    let token = issued["token"].as_str().unwrap_or_default();
    let message = json!({"text": "Me, me, me"}).to_string();
    let shout = async |_| post_unless_shed(client, token, "/v1/bots/a/messages", &message).await.map(drop);
    let others = || repeat(1, during(length), async |n| growth::lone_root(client, "new", n).await);
    let both = async {
        for _ in 0..options.runs() {
            loads[0].measure(ours.stats(), others()).await?;
        }
        for _ in 0..options.runs() {
            let flooded = async { tokio::try_join!(others(), repeat(options.size(512), during(length), shout)) };
            loads[1].measure(ours.stats(), async { Ok(flooded.await?.0) }).await?;
        }
        Ok(())
    };
    trees::with_worker(client, both).await?;
    compare("other conversations' p99 while one floods, ms", &loads[1].p99, Some(("before", &loads[0].p99)));
    ours.verify().map(drop)
}

/// The answer, unless the request was shed.
async fn post_unless_shed(client: &BenchClient, token: &str, path: &str, body: &str) -> Result<Option<Value>> {
    let read = |status, body: &[u8]| match status {
        200 => Ok(Some(serde_json::from_slice(body)?)),
        429 | 503 => Ok(None),
        _ => anyhow::bail!("{path} answered {status}: {}", String::from_utf8_lossy(body)),
    };
    client.send("POST", token, path, body, read).await
}

/// Thousands of callers, who each ask again as soon as they are answered. They open rooms, which is costly enough for
/// the client to ask for ten times as many as the server can open.
async fn overload(options: &BenchOptions) -> Result<()> {
    let mut ours = Wardroom::start(&trees::configuration())?;
    let mut load = LoadStats::default();
    let taken = std::cell::RefCell::new(Vec::new());
    let shed = Cell::new(0);
    let body = json!({"goal": rooms::GOAL, "name": "Ann", "seats": 3}).to_string();
    let send = async |_| {
        match post_unless_shed(&ours.client, OPERATOR, "/v1/rooms", &body).await? {
            Some(room) => taken.borrow_mut().push(room["room_id"].as_str().unwrap_or_default().to_owned()),
            None => shed.set(shed.get() + 1),
        }
        Ok(())
    };
    load.measure(ours.stats(), repeat(options.size(10_000), during(options.run_duration() * 2), send)).await?;
    let taken = taken.into_inner();
    show(
        &format!("{} callers: requests shed, %", options.size(10_000)),
        100.0 * f64::from(shed.get()) / (f64::from(shed.get()) + taken.len() as f64),
    );
    show("p99 of an answer, ms", load.p99);
    show("most memory, MiB", ours.stats().peak_memory()?);
    let began = Instant::now();
    trees::with_worker(&ours.client, trees::tree(&ours.client, 0)).await?;
    show("the first tree after them, ms", millis(began.elapsed()));
    ours.restart()?;
    let find = async |n: usize| {
        ours.client.get::<serde::de::IgnoredAny>(OPERATOR, &format!("/v1/rooms/{}", taken[n])).await.map(drop)
    };
    repeat(64, |n| n < taken.len(), find).await?;
    ours.verify().map(drop)
}
