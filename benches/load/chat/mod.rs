//! Replies as they are written: from a provider's chunk to its viewers, and what streaming costs the disk.

mod provider;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use provider::{Pace, PacedProvider, STAMP_DIGITS, STAMP_MARK};
use serde_json::{Value, json};
use tokio::task::spawn_local;

use crate::{
    BenchOptions,
    figures::{LoadStats, Runs, compare, show},
    process::{OPERATOR, Wardroom},
    response::BenchResponse,
};

const CHUNK_INTERVAL: Duration = Duration::from_millis(50);

pub async fn run(options: &BenchOptions) -> Result<()> {
    many_replies(options).await?;
    writes(options).await?;
    many_viewers(options).await
}

fn paced(length: Duration, chunk_bytes: usize) -> Pace {
    Pace { chunks: length.div_duration_f64(CHUNK_INTERVAL) as usize, chunk_bytes, interval: Some(CHUNK_INTERVAL) }
}

async fn customer(server: &Wardroom, n: usize) -> Result<String> {
    let grant = json!({"kind": "person", "name": format!("customer {n}"), "bots": ["help"]});
    let issued: Value = server.client.post(OPERATOR, "/v1/tokens", grant).await?;
    Ok(issued["token"].as_str().context("no token")?.into())
}

/// Starts an AG-UI run at `/v1/agents/help` and `route`.
async fn start_run(server: &Wardroom, token: &str, route: &str, thread: usize) -> Result<BenchResponse> {
    let input =
        json!({"threadId": thread.to_string(), "messages": [{"role": "user", "content": "Where is my order?"}]});
    server.client.open("POST", token, &format!("/v1/agents/help{route}"), "", &input.to_string()).await
}

/// Reads a run to its end, and returns how long each of its `chunks` took to come. Each must come once, and in order.
async fn read_stamps(mut run: BenchResponse, epoch: Instant, chunks: usize) -> Result<Vec<Duration>> {
    let (mut times, mut unread, mut latest) = (Vec::with_capacity(chunks), Vec::new(), 0);
    while times.len() < chunks {
        unread.extend_from_slice(run.next_piece().await?.context("a run ended before its words")?);
        let now = epoch.elapsed();
        let mut unfinished = unread.len();
        for at in memchr::memchr_iter(STAMP_MARK, &unread).take(chunks - times.len()) {
            let Some(digits) = unread.get(at + 1..=at + STAMP_DIGITS) else {
                unfinished = at;
                break;
            };
            // A frame may end within a stamp, if its viewer was behind.
            let stamp = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(latest + 1);
            ensure!(stamp > std::mem::replace(&mut latest, stamp), "a chunk came twice, or out of order");
            times.push(now - Duration::from_micros(stamp));
        }
        unread.drain(..unfinished);
    }
    while run.next_piece().await?.is_some() {}
    Ok(times)
}

/// Each reply has its own customer and its own run. They begin over one second.
async fn many_replies(options: &BenchOptions) -> Result<()> {
    let (replies, pace) = (options.size(1000), paced(3 * options.run_duration(), 16));
    let provider = PacedProvider::start(pace).await?;
    let server = Wardroom::start(&provider.configuration(replies))?;
    let tokens: Vec<_> = stream::iter(0..replies).map(|n| customer(&server, n)).buffered(64).try_collect().await?;
    let mut stats = LoadStats::default();
    for thread in 0..options.runs() {
        let chat = async |(n, token): (usize, &String)| {
            tokio::time::sleep(options.run_duration().min(Duration::from_secs(1)) * n as u32 / replies as u32).await;
            spawn_local(read_stamps(start_run(&server, token, "", thread).await?, provider.epoch, pace.chunks)).await?
        };
        let all = async { Ok(try_join_all(tokens.iter().enumerate().map(chat)).await?.concat()) };
        stats.measure(server.stats(), all).await?;
    }
    stats.compare(&format!("chunks of {replies} replies"), None);
    show("  peak memory, MiB", server.stats().peak_memory()?);
    server.verify().map(drop)
}

/// The appends and the transactions, each of which is one sync, since the server started.
async fn count_writes(server: &Wardroom) -> Result<[f64; 2]> {
    let metrics =
        server.client.send("GET", OPERATOR, "/metrics", "", |_, body| Ok(String::from_utf8(body.into())?)).await?;
    let value = |name| {
        let line = metrics.lines().find_map(|line| line.strip_prefix(name)).context("a metric is missing")?;
        anyhow::Ok(line.trim().parse()?)
    };
    Ok([value("wardroom_commit_batch_size_sum")?, value("wardroom_commit_batch_size_count")?])
}

/// One reply at a time, each watched by its run. The search index commits in its own time, so the least counts.
async fn writes(options: &BenchOptions) -> Result<()> {
    let streamed = Pace { chunks: 20, chunk_bytes: 16, interval: Some(Duration::from_millis(1)) };
    let provider = PacedProvider::start(streamed).await?;
    let server = Wardroom::start(&provider.configuration(1))?;
    let token = customer(&server, 0).await?;
    let mut least = [[f64::MAX; 2]; 2];
    for thread in 0..options.size(100).max(20) {
        provider.pace.set(if thread % 2 == 0 { streamed } else { Pace { interval: None, ..streamed } });
        let before = count_writes(&server).await?;
        start_run(&server, &token, "", thread).await?.skip_past("RUN_FINISHED").await?;
        for ((least, after), before) in least[thread % 2].iter_mut().zip(count_writes(&server).await?).zip(before) {
            *least = least.min(after - before);
        }
    }
    let [streamed, whole] = least;
    for (what, (streamed, whole)) in ["appends", "syncs"].into_iter().zip(streamed.into_iter().zip(whole)) {
        compare(&format!("a streamed reply: {what}"), &streamed.into(), Some(("unstreamed", &whole.into())));
    }
    ensure!(streamed[0] == whole[0], "a streamed reply made other appends than an unstreamed one");
    server.verify().map(drop)
}

/// The same readers of one long reply, by turns alone and beside viewers who read nothing.
async fn many_viewers(options: &BenchOptions) -> Result<()> {
    let viewers = options.size(5000);
    let pace = paced(3 * options.run_duration(), 1024);
    let provider = PacedProvider::start(Pace { chunks: pace.chunks.min(240), ..pace }).await?;
    let server = Wardroom::start(&provider.configuration(1))?;
    let (token, readers) = (customer(&server, 0).await?, viewers - viewers / 10);
    let mut stats = [LoadStats::default(), LoadStats::default()];
    let mut memory = [Runs::default(), Runs::default()];
    for thread in 0..2 * options.runs() {
        provider.is_open.send_replace(false);
        let asking = start_run(&server, &token, "", thread).await?;
        let connect = async |n| {
            let mut run = start_run(&server, &token, "/connect", thread).await?;
            run.skip_past("MESSAGES_SNAPSHOT").await?;
            if n >= readers {
                run.shrink_receive_buffer()?;
            }
            anyhow::Ok(run)
        };
        let count = if thread % 2 == 0 { viewers } else { readers };
        let mut runs: Vec<_> = stream::iter(0..count).map(connect).buffered(256).try_collect().await?;
        let stalled = (asking, runs.split_off(readers));
        let chunks = provider.pace.get().chunks;
        let reading = async {
            let readers: Vec<_> =
                runs.into_iter().map(|run| spawn_local(read_stamps(run, provider.epoch, chunks))).collect();
            provider.is_open.send_replace(true);
            Ok(try_join_all(readers).await?.into_iter().collect::<Result<Vec<_>>>()?.concat())
        };
        stats[thread % 2].measure(server.stats(), reading).await?;
        memory[thread % 2].0.push(server.stats().memory()?);
        drop(stalled);
    }
    let what = format!("{viewers} viewers, {} stalled", viewers - readers);
    stats[0].compare(&what, Some(("none stalled", &stats[1])));
    compare("  memory at the reply's end, MiB", &memory[0], Some(("none stalled", &memory[1])));
    show("  peak memory, MiB", server.stats().peak_memory()?);
    server.verify().map(drop)
}
