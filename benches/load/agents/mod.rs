//! Model bots that record their steps: what a run costs, what a thread stores, and what restarts do to running turns.

mod outside;
mod restarts;

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use outside::{JOB, Outside, Script};
use serde_json::{Value, json};

use crate::{
    BenchOptions,
    figures::{LoadStats, Runs, compare, during, repeat},
    process::{OPERATOR, Wardroom},
};

const CALLERS: usize = 16;
/// Three tool rounds, and then an answer in 200 chunks.
const AGENT: Script = Script { rounds: 3, sends: false, chunks: 200, pause: Duration::ZERO };

pub async fn run(options: &BenchOptions) -> Result<()> {
    runs(options).await?;
    thread_bytes(options).await?;
    restarts::both_kinds(options).await
}

/// Begins a job, and returns its root.
async fn begin(server: &Wardroom, bot: &str, thread: &str, job: usize) -> Result<String> {
    let message = json!({"text": format!("{JOB}{job}. Where is my order?"), "thread": thread});
    let accepted: Value = server.client.post(OPERATOR, &format!("/v1/bots/{bot}/messages"), message).await?;
    Ok(accepted["id"].as_str().unwrap_or_default().into())
}

async fn await_record(server: &Wardroom, root: &str) -> Result<Value> {
    server.client.get(OPERATOR, &format!("/v1/assignments/{root}?wait=60")).await
}

async fn run_job(server: &Wardroom, script: Script, thread: &str, job: usize) -> Result<()> {
    let record = await_record(server, &begin(server, "agent", thread, job).await?).await?;
    ensure!(record["result"] == script.answer() && record["evidence"]["ok_tool_calls"] == script.rounds, "{record}");
    Ok(())
}

/// A busy server puts off its indexing for search, which is part of what a run costs.
async fn await_index(server: &Wardroom) -> Result<()> {
    while server.client.get::<Value>(OPERATOR, "/v1/roots?q=nonesuch").await?["index_behind"] == true {}
    Ok(())
}

/// The runs alternate with those of `--baseline`, if that is given.
async fn runs(options: &BenchOptions) -> Result<()> {
    let outside = Outside::start(AGENT).await?;
    let ours = Wardroom::start(&outside.configuration())?;
    let baseline =
        options.baseline.as_deref().map(|path| Wardroom::start_other(path, &outside.configuration())).transpose()?;
    let jobs = Cell::new(0);
    let load = async |server: &Wardroom| {
        let run = async |_| run_job(server, AGENT, "new", jobs.replace(jobs.get() + 1)).await;
        let times = repeat(CALLERS, during(options.run_duration()), run).await?;
        if std::ptr::eq(server, &ours) {
            await_index(server).await?;
        }
        Ok(times)
    };
    let (mut own, mut theirs) = (LoadStats::default(), LoadStats::default());
    for is_measured in (0..=options.runs()).map(|run| run > 0) {
        for (server, stats) in [(Some(&ours), &mut own), (baseline.as_ref(), &mut theirs)] {
            match server {
                Some(server) if is_measured => stats.measure(server.stats(), load(server)).await?,
                Some(server) => drop(load(server).await?),
                None => {}
            }
        }
    }
    own.compare("agents' runs", baseline.as_ref().map(|_| ("baseline", &theirs)));
    ours.verify().map(drop)
}

async fn thread_bytes(options: &BenchOptions) -> Result<()> {
    let script = Script { rounds: 1, ..AGENT };
    let outside = Outside::start(script).await?;
    let server = Wardroom::start(&outside.configuration())?;
    let (empty, half) = (server.stored_bytes()?, options.size(100));
    let mut sizes = Vec::new();
    for start in [0, half] {
        for job in start..start + half {
            run_job(&server, script, "standing", job).await?;
        }
        await_index(&server).await?;
        sizes.push(Runs::from((server.stored_bytes()? - empty) / 1024.0));
    }
    compare(&format!("a thread of {} messages: KiB", 2 * half), &sizes[1], Some((&format!("of {half}"), &sizes[0])));
    server.verify().map(drop)
}
