//! Whether costs stay flat as what is stored grows.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    BenchOptions,
    client::BenchClient,
    figures::{LoadStats, Runs, compare, millis, repeat, show},
    process::{OPERATOR, Wardroom},
    rooms::{self, NO_RATE_LIMIT},
    trees::{self, Sending, ask, with_worker},
};

pub async fn lone_root(client: &BenchClient, thread: &str, n: usize) -> Result<()> {
    let result = ask(client, "a", thread, &n.to_string()).await?.result;
    ensure!(result == Some(format!("did {n}")), "root {n} gave {result:?}");
    Ok(())
}

/// Times several boots. The first after a load reads whatever the write-ahead log then held, so it is shown apart.
fn boot_times(ours: &mut Wardroom, options: &BenchOptions) -> Result<Runs> {
    let mut boot = |_| {
        let began = Instant::now();
        ours.restart().map(|()| millis(began.elapsed()))
    };
    show("the first boot after the load, ms", boot(0)?);
    Ok(Runs((0..3 * options.runs()).map(boot).collect::<Result<_>>()?))
}

pub async fn parked(options: &BenchOptions) -> Result<()> {
    let mut ours = Wardroom::start(&trees::configuration())?;
    let count = options.size(100_000);
    let park = async |n: usize| {
        ensure!(ask(&ours.client, "asker", "new", &n.to_string()).await?.result.is_none(), "root {n} did not park");
        Ok(())
    };
    with_worker(&ours.client, repeat(64, |n| n < count, park)).await?;
    let idle = options.run_duration() * 5;
    for when in ["", " after a restart"] {
        tokio::time::sleep(options.run_duration()).await;
        let before = ours.stats().cpu()?;
        tokio::time::sleep(idle).await;
        show(&format!("memory, {count} parked roots{when}, MiB"), ours.stats().memory()?);
        show(&format!("CPU in {idle:?} of idling, ms"), millis(ours.stats().cpu()? - before));
        if when.is_empty() {
            let began = Instant::now();
            ours.restart()?;
            show("boot, s", began.elapsed().as_secs_f64());
        }
    }
    ours.verify().map(drop)
}

pub async fn history(options: &BenchOptions) -> Result<()> {
    let mut ours = Wardroom::start(&trees::configuration())?;
    let mut figures = Vec::new();
    for more in [100_000, 900_000].map(|more| if options.bench { more } else { more / 1000 }) {
        with_worker(&ours.client, repeat(256, |n| n < more, async |n| lone_root(&ours.client, "new", n).await)).await?;
        let boot = boot_times(&mut ours, options)?;
        let mut load = LoadStats::default();
        let mut page = LoadStats::default();
        for _ in 0..options.runs() {
            load.measure(ours.stats(), trees::drive(&ours.client, Sending::Singly, 64, options.run_duration())).await?;
            let list = async |_| ours.client.get::<IgnoredAny>(OPERATOR, "/v1/roots").await.map(drop);
            page.measure(ours.stats(), repeat(1, |n| n < 50, list)).await?;
        }
        figures.push([load.rate, boot, page.p50]);
    }
    for (n, what) in ["trees a second", "boot, ms", "a page of roots, ms"].into_iter().enumerate() {
        compare(&format!("{what}, at ten times the history"), &figures[1][n], Some(("before", &figures[0][n])));
    }
    ours.verify().map(drop)
}

/// Compares the server's CPU for `operation` once `grow` has run some number of times, and ten times that.
async fn before_and_after(
    what: &str,
    ours: &Wardroom,
    options: &BenchOptions,
    size: usize,
    grow: impl AsyncFn(usize) -> Result<()>,
    operation: impl AsyncFn(usize) -> Result<()>,
) -> Result<()> {
    let mut loads = [LoadStats::default(), LoadStats::default()];
    for (load, more) in loads.iter_mut().zip([size, 9 * size]) {
        grow(more).await?;
        for _ in 0..options.runs() {
            load.measure(ours.stats(), repeat(1, |n| n < options.size(300), &operation)).await?;
        }
    }
    compare(&format!("{what} of {}: p50, ms", 10 * size), &loads[1].p50, Some(("a tenth", &loads[0].p50)));
    compare(&format!("{what} of {}: CPU, µs", 10 * size), &loads[1].cpu, Some(("a tenth", &loads[0].cpu)));
    Ok(())
}

pub async fn tenfold(options: &BenchOptions) -> Result<()> {
    let mut ours = Wardroom::start(&format!("{NO_RATE_LIMIT}{}", trees::configuration()))?;
    let client = &ours.client;
    let size = options.size(5000);
    let enqueue = async |_| {
        client
            .post::<IgnoredAny>(OPERATOR, "/v1/bots/idle/messages", json!({"text": "Wait", "thread": "new"}))
            .await
            .map(drop)
    };
    let through = async |n| {
        enqueue(n).await?;
        let claimed: serde_json::Value =
            client.post(OPERATOR, "/v1/turns/claim", json!({"bots": ["idle"], "wait": 30})).await?;
        let path = format!("/v1/turns/{}/end", claimed["turns"][0]["id"].as_str().unwrap_or_default());
        client.post::<IgnoredAny>(OPERATOR, &path, json!({"kind": "completed", "text": "Done"})).await.map(drop)
    };
    before_and_after(
        "a turn behind a queue",
        &ours,
        options,
        size,
        async |more| repeat(64, |n| n < more, enqueue).await.map(drop),
        through,
    )
    .await?;

    let in_thread = async |n| lone_root(client, "standing", n).await;
    let lengthen = async |more| repeat(1, |n| n < more, in_thread).await.map(drop);
    with_worker(
        client,
        before_and_after("a message in a thread", &ours, options, options.size(1500), lengthen, in_thread),
    )
    .await?;

    let room = rooms::open_and_fill(client, 8).await?;
    let say = async |client: &BenchClient, n: usize| {
        client
            .post::<IgnoredAny>(&room.seats[n % 8], "/v1/room/say", json!({"text": "Soup?", "to": "room"}))
            .await
            .map(drop)
    };
    let age = async |more| repeat(64, |n| n < more, async |n| say(client, n).await).await.map(drop);
    before_and_after("a line in a room", &ours, options, size, age, async |n| say(client, n).await).await?;
    let (replayed, took) = ours.run(&["replay", &room.id])?;
    show("replay of that room, events a second", replayed.lines().count() as f64 / took.as_secs_f64());
    ours.restart()?;
    let woken = repeat(1, |n| n == 0, async |n| say(&ours.client, n).await).await?;
    show("its first line after it has slept, ms", millis(woken[0]));
    ours.verify().map(drop)
}
