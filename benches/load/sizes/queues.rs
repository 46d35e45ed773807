//! Work that waits for a slot: what reading it writes, and whose is next.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Sizes, show_target,
    work::{self, MAX_CHILDREN, SLOTS},
};
use crate::{client::BenchClient, process::OPERATOR};

const READS: usize = 50;

async fn count_events(client: &BenchClient, root: &str) -> Result<usize> {
    let mut count = 0;
    loop {
        let page: Value = client.get(OPERATOR, &format!("/v1/roots/{root}/events?after={count}")).await?;
        match page["events"].as_array().context("no events")?.len() {
            0 => return Ok(count),
            more => count += more,
        }
    }
}

/// Another tree's turn holds one slot. Between reads the bot has one slot and two by turns, so the reason why the
/// children wait keeps changing, while nothing happens in their tree.
pub async fn log_growth(bench: &Sizes<'_>) -> Result<()> {
    let with_slots = |slots: usize| {
        work::configuration()
            .replace(&format!("[bots.child]\nslots = {SLOTS}"), &format!("[bots.child]\nslots = {slots}"))
    };
    let server = bench.start(&with_slots(2))?;
    let client = &server.client;
    work::begin(client, OPERATOR, "child", "Hold a slot").await?;
    work::claim(client, "child").await?;
    let width = bench.scaled(1000).min(MAX_CHILDREN);
    let root = work::wide_tree(client, width).await?;
    bench.settle().await;
    let before = count_events(client, &root).await?;
    for read in 0..READS {
        server.configure(&with_slots(1 + read % 2))?;
        client.post::<IgnoredAny>(OPERATOR, "/v1/config/reload", json!({})).await?;
        client.get::<IgnoredAny>(OPERATOR, &format!("/v1/roots/{root}")).await?;
    }
    let added = count_events(client, &root).await? - before;
    let what = format!("events that {READS} reads add to a tree of {width} queued children");
    show_target(&what, &added.to_string(), &format!("none; it had {before}"), added == 0);
    server.verify().map(drop)
}

pub async fn next_slot(bench: &Sizes<'_>) -> Result<()> {
    let server = bench.start(&work::configuration())?;
    let client = &server.client;
    // With fewer threads than this, few or none would be waiting.
    let threads = bench.scaled(200).max(SLOTS + 10);
    let (_, busy) = work::person(client, "Ann").await?;
    let (_, newcomer) = work::person(client, "Bo").await?;
    for n in 0..threads {
        work::begin(client, &busy, "child", &format!("Task {n}")).await?;
    }
    let mut running = VecDeque::from(work::claim_up_to(client, "child", SLOTS, 30).await?);
    let awaited = work::begin(client, &newcomer, "child", "My first message").await?;
    let mut place = 0;
    while running.back().is_none_or(|turn| turn.root_id != awaited) {
        running.pop_front().context("nothing runs")?.complete(client, "Done").await?;
        running.push_back(work::claim(client, "child").await?);
        place += 1;
    }
    let what = format!("the free slot that a first message takes, behind {threads} threads");
    show_target(&what, &format!("number {place}"), "the next", place == 1);
    server.verify().map(drop)
}
