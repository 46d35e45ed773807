//! The tree workload: a root hands distinct briefs to four children, each answers at once, and the root resumes and
//! answers.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures_util::{FutureExt, StreamExt, TryFutureExt, future::try_join_all, stream::FuturesUnordered};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    BenchOptions,
    client::BenchClient,
    figures::{LoadStats, Runs, compare, during, millis, repeat, show},
    peers::Restate,
    process::{OPERATOR, Wardroom},
};

const CHILDREN: [&str; 4] = ["a", "b", "c", "d"];
/// `asker` parks every request on a question.
const BOTS: [&str; 6] = ["lead", "a", "b", "c", "d", "asker"];

/// The configuration, with enough slots that admission never holds a tree back. No worker takes the turns of `idle`.
pub fn configuration() -> String {
    BOTS.iter().chain(&["idle"]).map(|bot| format!("[bots.{bot}]\nslots = 64\n")).collect()
}

#[derive(Deserialize)]
struct ClaimedTurn {
    id: String,
    token: String,
    bot: String,
    kind: String,
    brief: String,
    settled: Vec<AssignmentResult>,
}

#[derive(Deserialize)]
pub struct AssignmentResult {
    pub id: String,
    pub result: Option<String>,
}

#[derive(Deserialize)]
struct ClaimResponse {
    turns: Vec<ClaimedTurn>,
}

#[derive(Deserialize)]
struct ToolAnswer {
    ok: bool,
}

#[derive(Deserialize)]
struct BatchResponse {
    turns: Vec<BatchTurnResult>,
}

#[derive(Deserialize)]
struct BatchTurnResult {
    ended: Option<IgnoredAny>,
}

pub fn check(text: &str, result: Option<&String>) -> Result<()> {
    ensure!(
        result == Some(&CHILDREN.map(|child| format!("did {text} for {child}")).join(", ")),
        "{text} gave {result:?}"
    );
    Ok(())
}

/// Sends a message, and waits until its root has ended or asks something.
pub async fn ask(client: &BenchClient, bot: &str, thread: &str, text: &str) -> Result<AssignmentResult> {
    let root: AssignmentResult =
        client.post(OPERATOR, &format!("/v1/bots/{bot}/messages"), json!({"text": text, "thread": thread})).await?;
    client.get(OPERATOR, &format!("/v1/assignments/{}?wait=60", root.id)).await
}

pub async fn tree(client: &BenchClient, n: usize) -> Result<()> {
    let text = format!("tree {n}");
    check(&text, ask(client, "lead", "new", &text).await?.result.as_ref())
}

/// How the worker sends its hand-offs and ends.
#[derive(Clone, Copy)]
pub enum Sending {
    /// One request for each hand-off and each end.
    Singly,
    /// A request for all the turns of a claim.
    Batched,
}

/// Runs `load` beside a worker that takes every turn.
pub async fn with_worker<T>(client: &BenchClient, load: impl Future<Output = Result<T>>) -> Result<T> {
    with_worker_sending(client, Sending::Singly, load).await
}

async fn with_worker_sending<T>(
    client: &BenchClient,
    sending: Sending,
    load: impl Future<Output = Result<T>>,
) -> Result<T> {
    let claim = || {
        Box::pin(client.post::<ClaimResponse>(
            OPERATOR,
            "/v1/turns/claim",
            json!({"bots": BOTS, "max": 256, "wait": 30}),
        ))
    };
    let mut claiming = claim();
    let mut running = FuturesUnordered::new();
    let mut load = std::pin::pin!(load);
    let outcome = loop {
        tokio::select! {
            claimed = &mut claiming => {
                let turns = claimed?.turns;
                match sending {
                    Sending::Singly => running.extend(turns.into_iter().map(|turn| run_turn(client, turn).left_future())),
                    Sending::Batched => running.push(run_turns_batched(client, turns).right_future()),
                }
                claiming = claim();
            }
            Some(taken) = running.next() => taken?,
            done = &mut load => break done?,
        }
    };
    // The last claim is answered, and not dropped. The server might not notice its closed connection in time, and would
    // then hand it a turn of the next load.
    let message = json!({"text": "the last turn", "thread": "new"});
    client.post::<IgnoredAny>(OPERATOR, "/v1/bots/a/messages", message).await?;
    try_join_all(claiming.await?.turns.into_iter().map(|turn| run_turn(client, turn))).await?;
    Ok(outcome)
}

impl ClaimedTurn {
    /// The arguments of the turn's hand-offs, and the body of its end.
    fn work(&self) -> (Vec<Value>, Value) {
        let hand_off = |child| json!({"bot_ids": [child], "message": format!("{} for {child}", self.brief)});
        let results = || self.settled.iter().filter_map(|child| child.result.as_deref()).collect::<BTreeSet<_>>();
        let (hand_offs, text) = match (&*self.bot, &*self.kind) {
            ("lead", "resume") => (Vec::new(), Vec::from_iter(results()).join(", ")),
            ("lead", _) => (CHILDREN.map(hand_off).into(), String::new()),
            ("asker", _) => (Vec::new(), "NEEDS INPUT: Which one?".into()),
            _ => (Vec::new(), format!("did {}", self.brief)),
        };
        (hand_offs, json!({"kind": "completed", "text": text}))
    }
}

async fn run_turn(client: &BenchClient, turn: ClaimedTurn) -> Result<()> {
    let (hand_offs, end) = turn.work();
    let path = format!("/v1/turns/{}/tools/coordinate_bots", turn.id);
    let answers =
        try_join_all(hand_offs.into_iter().map(|args| client.post::<ToolAnswer>(&turn.token, &path, args))).await?;
    ensure!(answers.iter().all(|answer| answer.ok), "a hand-off from {} was refused", turn.id);
    client.post::<IgnoredAny>(&turn.token, &format!("/v1/turns/{}/end", turn.id), end).await.map(drop)
}

async fn run_turns_batched(client: &BenchClient, turns: Vec<ClaimedTurn>) -> Result<()> {
    let steps = |turn: &ClaimedTurn| {
        let (hand_offs, end) = turn.work();
        let calls = Vec::from_iter(hand_offs.into_iter().map(|args| json!({"tool": "coordinate_bots", "args": args})));
        json!({"id": turn.id, "calls": calls, "end": end})
    };
    let batch = json!({"turns": Vec::from_iter(turns.iter().map(steps))});
    let taken: BatchResponse = client.post(OPERATOR, "/v1/turns/batch", batch).await?;
    ensure!(
        taken.turns.iter().filter(|turn| turn.ended.is_some()).count() == turns.len(),
        "a batch left a turn running"
    );
    Ok(())
}

pub async fn drive(client: &BenchClient, sending: Sending, at_once: usize, length: Duration) -> Result<Vec<Duration>> {
    with_worker_sending(client, sending, repeat(at_once, during(length), async |n| tree(client, n).await)).await
}

/// Wardroom and Restate alternate their runs, so that a change in the machine's load affects both.
pub async fn compare_with_restate(options: &BenchOptions) -> Result<()> {
    let mut ours = Wardroom::start(&configuration())?;
    let mut theirs = Restate::start().await?;
    let length = options.run_duration();
    with_worker(&ours.client, tree(&ours.client, 0)).await?;
    tokio::time::sleep(length).await;
    let idle = theirs.as_ref().map(|restate| restate.stats().memory().map(Runs::from)).transpose()?;
    compare(
        "idle memory after one tree, MiB",
        &ours.stats().memory()?.into(),
        idle.as_ref().map(|idle| ("Restate", idle)),
    );

    let mut recoveries = [Runs::default(), Runs::default()];
    for _ in 0..options.runs() {
        let began = Instant::now();
        ours.restart()?;
        with_worker(&ours.client, tree(&ours.client, 0)).await?;
        recoveries[0].0.push(millis(began.elapsed()));
        if let Some(restate) = &mut theirs {
            let began = Instant::now();
            restate.recover().await?;
            recoveries[1].0.push(millis(began.elapsed()));
        }
    }
    compare(
        "from kill -9 to a finished tree, ms",
        &recoveries[0],
        theirs.as_ref().map(|_| ("Restate", &recoveries[1])),
    );

    let mut trees = 0;
    for at_once in [1, 64] {
        let mut loads = [LoadStats::default(), LoadStats::default()];
        let mut peer = LoadStats::default();
        for run in 0..=options.runs() {
            for (load, sending) in loads.iter_mut().zip([Sending::Singly, Sending::Batched]) {
                let driven = drive(&ours.client, sending, at_once, length);
                load.measure(ours.stats(), driven.inspect_ok(|times| trees += times.len())).await?;
            }
            if let Some(restate) = &theirs {
                peer.measure(restate.stats(), repeat(at_once, during(length), async |n| restate.tree(n).await)).await?;
            }
            if run == 0 {
                (loads, peer) = Default::default();
            }
        }
        for (load, how) in loads.iter().zip(["", ", batched"]) {
            load.compare(&format!("trees, {at_once} at a time{how}"), theirs.as_ref().map(|_| ("Restate", &peer)));
        }
    }
    drop(theirs);
    show("stored bytes a tree", ours.size_of("wardroom.db")? / trees as f64);
    show("verify, events a second", ours.verify()?);
    Ok(())
}
