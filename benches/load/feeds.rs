//! Fan-out: 300-byte lines posted over HTTP and read as server-sent events. A delivery is one line reaching one viewer.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::{io::AsyncReadExt, net::TcpStream, sync::oneshot, task::JoinSet, time::timeout};

use crate::{
    BenchOptions,
    client::BenchClient,
    figures::{LoadStats, Runs, compare, during, repeat, show},
    peers::Nchan,
    process::{ProcStats, Wardroom},
    rooms::{self, NO_RATE_LIMIT},
};

const LINE_BYTES: usize = 300;
const FILLER: &str = " and so the group talks on about who brings what";
/// The length of a line's number, which follows a `~`. It is written in letters, since the Steward could take digits
/// for a phone number.
const MARK_BYTES: usize = 8;
const POSTERS: usize = 64;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(60);

/// The tokens and paths with which a channel is posted to and read.
#[derive(Clone)]
pub struct Channel {
    pub posters: Vec<(String, String)>,
    pub viewers: Vec<(String, String)>,
}

impl Channel {
    pub fn of_room(posters: &[String], viewers: &[String]) -> Self {
        let at = |path: &str, tokens: &[String]| tokens.iter().map(|token| (token.clone(), path.into())).collect();
        Self { posters: at("/v1/room/say", posters), viewers: at("/v1/feed", viewers) }
    }

    fn of_nchan(n: usize, viewers: usize) -> Self {
        let at = |verb| (String::new(), format!("/{verb}/{n}"));
        Self { posters: vec![at("post")], viewers: vec![at("read"); viewers] }
    }
}

struct InFlightLine {
    channel: usize,
    since: Instant,
    unreached: usize,
    reached_all: oneshot::Sender<()>,
}

#[derive(Default)]
struct DeliveryLedger {
    in_flight: HashMap<u32, InFlightLine>,
    times: Vec<Duration>,
    /// For each viewer, its channel and the sum of the numbers of the lines that it has read.
    read: Vec<(usize, u64)>,
}

/// Readers on every channel, who account for every line.
pub struct Subscribers<'a> {
    client: &'a BenchClient,
    channels: Vec<Channel>,
    ledger: Rc<RefCell<DeliveryLedger>>,
    readers: RefCell<JoinSet<Result<()>>>,
    lines: Cell<u32>,
    posted: RefCell<Vec<u64>>,
}

async fn read(mut feed: TcpStream, viewer: usize, ledger: Rc<RefCell<DeliveryLedger>>) -> Result<()> {
    let mut buffer = Vec::new();
    loop {
        feed.readable().await?;
        buffer.reserve(2 << 10);
        ensure!(feed.read_buf(&mut buffer).await? > 0, "the server closed a feed");
        let now = Instant::now();
        let DeliveryLedger { in_flight: underway, times, read } = &mut *ledger.borrow_mut();
        let mut unfinished = buffer.len();
        for at in memchr::memchr_iter(b'~', &buffer) {
            let Some(mark) = buffer.get(at + 1..=at + MARK_BYTES) else {
                unfinished = at;
                break;
            };
            let number = mark.iter().fold(0, |number, letter| number << 4 | u32::from(letter.wrapping_sub(b'a')));
            let line = underway.get_mut(&number).filter(|line| line.channel == read[viewer].0);
            let line = line.context("a viewer got a line twice, or another channel's")?;
            times.push(now - line.since);
            read[viewer].1 += u64::from(number);
            line.unreached -= 1;
            if line.unreached == 0 {
                underway.remove(&number).map(|line| line.reached_all.send(()));
            }
        }
        buffer.drain(..unfinished);
    }
}

pub async fn subscribe_all(
    client: &BenchClient,
    viewers: impl Iterator<Item = &(String, String)>,
) -> Result<Vec<TcpStream>> {
    stream::iter(viewers).map(|(token, path)| client.subscribe(token, path)).buffered(256).try_collect().await
}

impl<'a> Subscribers<'a> {
    pub async fn connect(client: &'a BenchClient, channels: Vec<Channel>) -> Result<Self> {
        let feeds = subscribe_all(client, channels.iter().flat_map(|channel| &channel.viewers)).await?;
        let read_by =
            channels.iter().enumerate().flat_map(|(n, channel)| vec![(n, 0); channel.viewers.len()]).collect();
        let ledger = Rc::new(RefCell::new(DeliveryLedger { read: read_by, ..DeliveryLedger::default() }));
        let mut readers = JoinSet::new();
        for (viewer, feed) in feeds.into_iter().enumerate() {
            readers.spawn_local(read(feed, viewer, ledger.clone()));
        }
        Ok(Self {
            client,
            posted: vec![0; channels.len()].into(),
            channels,
            ledger,
            readers: readers.into(),
            lines: Cell::new(1),
        })
    }

    /// Posts the next line, and waits until all of its channel's viewers have it.
    pub async fn post(&self, channel: Option<usize>, since: Instant) -> Result<()> {
        let number = self.lines.replace(self.lines.get() + 1);
        let channel = channel.unwrap_or(number as usize % self.channels.len());
        let Channel { posters, viewers } = &self.channels[channel];
        let (reached_all, delivered) = oneshot::channel();
        self.ledger
            .borrow_mut()
            .in_flight
            .insert(number, InFlightLine { channel, since, unreached: viewers.len(), reached_all });
        self.posted.borrow_mut()[channel] += u64::from(number);
        let mark = (0..MARK_BYTES).rev().map(|place| char::from(b'a' + (number >> (4 * place) & 15) as u8));
        let text: String = ['~'].into_iter().chain(mark).chain(FILLER.chars().cycle()).take(LINE_BYTES).collect();
        let (token, path) = &posters[number as usize / self.channels.len() % posters.len()];
        self.client.post::<IgnoredAny>(token, path, json!({"text": text, "to": "room"})).await?;
        if timeout(DELIVERY_TIMEOUT, delivered).await.is_err() {
            self.readers.borrow_mut().try_join_next().transpose()?.transpose()?;
            anyhow::bail!("a line did not reach all of its viewers");
        }
        Ok(())
    }

    /// Checks that every viewer has read exactly its channel's lines. Returns each delivery's time since the last call.
    pub fn take_latencies(&self) -> Result<Vec<Duration>> {
        self.readers.borrow_mut().try_join_next().transpose()?.transpose()?;
        let mut ledger = self.ledger.borrow_mut();
        let posted = self.posted.borrow();
        ensure!(ledger.read.iter().all(|(channel, sum)| *sum == posted[*channel]), "a viewer missed a line");
        Ok(std::mem::take(&mut ledger.times))
    }

    /// Posts lines as fast as they are delivered.
    pub async fn flood(&self, length: Duration) -> Result<Vec<Duration>> {
        repeat(POSTERS, during(length), async |_| self.post(None, Instant::now()).await).await?;
        self.take_latencies()
    }

    /// Posts `a_second` lines a second. A line's time counts from when it was due, however late it could be sent.
    pub async fn post_at_rate(&self, a_second: usize, length: Duration) -> Result<Vec<Duration>> {
        let began = Instant::now();
        let batch = a_second.div_ceil(1000);
        let mut ticks = tokio::time::interval(Duration::from_secs(batch as u64) / a_second as u32);
        let count = a_second as f64 * length.as_secs_f64();
        let due = stream::poll_fn(|context| ticks.poll_tick(context).map(Some));
        // The timer itself is up to a millisecond late, which is no fault of the server's.
        let due = due.flat_map(|at| {
            stream::repeat((at.into_std() + Duration::from_millis(1)).min(Instant::now()).max(began)).take(batch)
        });
        due.take(count as usize).map(Ok).try_for_each_concurrent(1024, |since| self.post(None, since)).await?;
        self.take_latencies()
    }
}

/// Connects the viewers. Also returns the KiB that each feed added to the server's memory.
async fn connect_and_measure(
    client: &BenchClient,
    server: ProcStats,
    channels: Vec<Channel>,
) -> Result<(Subscribers<'_>, Runs)> {
    let before = server.memory()?;
    let feeds = channels.iter().map(|channel| channel.viewers.len()).sum::<usize>();
    let audience = Subscribers::connect(client, channels).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    Ok((audience, ((server.memory()? - before) * 1024.0 / feeds as f64).into()))
}

/// Measures our server and then nchan. A process has only so many descriptors, so the two cannot be connected at once.
async fn compare_with_nchan(
    options: &BenchOptions,
    mut ours: Wardroom,
    channels: Vec<Channel>,
    pace: Option<usize>,
) -> Result<()> {
    ours.restart()?;
    let theirs = Nchan::start()?;
    let length = options.run_duration();
    let same = channels.iter().enumerate().map(|(n, channel)| Channel::of_nchan(n, channel.viewers.len())).collect();
    let mut figures = Vec::new();
    let peer = theirs.as_ref().map(|nchan| (&nchan.client, nchan.stats(), same));
    for (client, server, channels) in [(&ours.client, ours.stats(), channels)].into_iter().chain(peer) {
        let (audience, memory) = connect_and_measure(client, server, channels).await?;
        let mut flooded = LoadStats::default();
        let mut paced = LoadStats::default();
        audience.flood(length).await?;
        for _ in 0..options.runs() {
            flooded.measure(server, audience.flood(length)).await?;
            if let Some(pace) = pace {
                paced.measure(server, audience.post_at_rate(pace, length)).await?;
            }
        }
        figures.push((memory, flooded, paced));
    }
    let (memory, flooded, paced) = &figures[0];
    let peer = figures.get(1);
    compare("memory an idle feed, KiB", memory, peer.map(|(memory, ..)| ("nchan", memory)));
    flooded.compare("deliveries, flat out", peer.map(|(_, flooded, _)| ("nchan", flooded)));
    if let Some(pace) = pace {
        paced.compare(&format!("deliveries at {pace} posts a second"), peer.map(|(.., paced)| ("nchan", paced)));
    }
    show("verify, events a second", ours.verify()?);
    Ok(())
}

pub async fn rooms_of_eight(client: &BenchClient, count: usize) -> Result<Vec<Channel>> {
    let opened = stream::iter(0..count).map(|_| rooms::open_and_fill(client, 8)).buffered(64);
    opened.map_ok(|room| Channel::of_room(&room.seats, &room.seats)).try_collect().await
}

pub async fn in_many_rooms(options: &BenchOptions) -> Result<()> {
    let ours = Wardroom::start(NO_RATE_LIMIT)?;
    let channels = rooms_of_eight(&ours.client, options.size(1000)).await?;
    compare_with_nchan(options, ours, channels, Some(options.size(2000))).await
}

pub async fn in_one_room(options: &BenchOptions) -> Result<()> {
    let ours = Wardroom::start(NO_RATE_LIMIT)?;
    let room = rooms::open_and_fill(&ours.client, 8).await?;
    let channel = Channel::of_room(&room.seats, &vec![room.watcher; options.size(5000)]);
    compare_with_nchan(options, ours, vec![channel], None).await
}
