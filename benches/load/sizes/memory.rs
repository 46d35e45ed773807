//! The server's peak memory when its trees hold far more text than that.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, anyhow, ensure};
use futures_util::future::try_join_all;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Sizes, show_peak, show_ratio,
    work::{self, MARK_BYTES, MARK_PREFIX, MAX_CHILDREN, MAX_RESULT_BYTES, QUESTION},
};
use crate::{
    client::BenchClient,
    figures::{LoadStats, during, repeat},
    process::OPERATOR,
    trees,
};

const FEEDS: usize = 100;
const LISTINGS: usize = 20;

pub async fn boot(bench: &Sizes<'_>) -> Result<()> {
    let mut server = bench.start(&work::configuration())?;
    let (trees, results) = (bench.scaled(100), bench.0.size(40));
    let mut last = String::new();
    for tree in 0..trees {
        last = work::wide_tree(&server.client, results).await?;
        work::end_with_large_results(&server.client, tree * results..(tree + 1) * results).await?;
        work::claim(&server.client, "parent").await?.complete(&server.client, QUESTION).await?;
    }
    server.restart()?;
    bench.settle().await;
    show_peak(&format!("a boot with {trees} parked trees of {results} large results"), &server, 100.0)?;
    let record: Value = server.client.get(OPERATOR, &format!("/v1/assignments/{last}")).await?;
    ensure!(record["question"].is_string(), "{last} is not parked");
    server.verify().map(drop)
}

/// Claims the resume, and checks as it arrives that each result is whole: that its two marks are a result's length apart.
async fn read_resume(client: &BenchClient, results: usize) -> Result<()> {
    let claim = json!({"bots": ["parent"], "wait": 30}).to_string();
    let mut answer = client.open("POST", OPERATOR, "/v1/turns/claim", "idempotency-key: resume\r\n", &claim).await?;
    let mut whole = BTreeSet::new();
    let mut previous = (Vec::new(), 0);
    let mut window = Vec::new();
    let mut window_offset = 0;
    while let Some(piece) = answer.next_piece().await? {
        window.extend_from_slice(piece);
        for at in memchr::memmem::find_iter(&window, MARK_PREFIX) {
            let Some(mark) = window.get(at..at + MARK_BYTES) else { break };
            if previous.0 == mark && window_offset + at - previous.1 == MAX_RESULT_BYTES - MARK_BYTES {
                whole.insert(mark.to_vec());
            }
            previous = (mark.to_vec(), window_offset + at);
        }
        // What stays may begin a mark, and is too short to hold one.
        window_offset += window.drain(..window.len().saturating_sub(MARK_BYTES - 1)).len();
    }
    ensure!(whole.len() == results, "{} of {results} results came whole", whole.len());
    Ok(())
}

/// The resume, the feeds and the listings at once. Every second feed reads its snapshot, and the others read nothing.
async fn read_large_tree(address: &str, root: &str, results: usize, feeds: usize) -> Result<()> {
    let client = BenchClient::new(address);
    let follow = async |n: usize| {
        let mut feed = client.open_feed(OPERATOR, &format!("/v1/roots/{root}/feed")).await?;
        if n.is_multiple_of(2) {
            feed.skip_past("}\n\n").await?;
        }
        anyhow::Ok(feed)
    };
    let list = |_| client.get::<IgnoredAny>(OPERATOR, "/v1/roots");
    let listings = try_join_all((0..LISTINGS).map(list));
    tokio::try_join!(read_resume(&client, results), try_join_all((0..feeds).map(follow)), listings).map(drop)
}

pub async fn resume(bench: &Sizes<'_>) -> Result<()> {
    let server = bench.start(&work::configuration())?;
    let client = &server.client;
    let (results, feeds) = (bench.scaled(1000).min(MAX_CHILDREN), bench.0.size(FEEDS));
    let small_tree = async |n| trees::tree(client, n).await;
    let mut loads = [LoadStats::default(), LoadStats::default()];
    // The quiet runs come first, so that the large tree is the newest root and the first listings hold it.
    for _ in 0..bench.0.runs() {
        let quiet = repeat(1, during(bench.0.run_duration().min(Duration::from_secs(1))), small_tree);
        loads[0].measure(server.stats(), trees::with_worker(client, quiet)).await?;
    }
    let root = work::wide_tree(client, results).await?;
    work::end_with_large_results(client, 0..results).await?;
    bench.settle().await;

    // Each run after the first repeats the claim under its key.
    for _ in 0..bench.0.runs() {
        // On a thread of their own, so that this client's reading of them is not in the small trees' times.
        let (address, root) = (client.address().to_owned(), root.clone());
        let readers = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(read_large_tree(&address, &root, results, feeds))
        });
        let beside = repeat(1, |n| n == 0 || !readers.is_finished(), small_tree);
        loads[1].measure(server.stats(), trees::with_worker(client, beside)).await?;
        readers.join().map_err(|_| anyhow!("the large tree's readers panicked"))??;
    }
    show_peak(&format!("a resume of {results} large results, {feeds} feeds and {LISTINGS} listings"), &server, 256.0)?;
    show_ratio("other trees' p99 meanwhile, against a quiet server's", &loads[1].p99, &loads[0].p99, 3.0);
    server.verify().map(drop)
}
