//! The steps from which the parts build their trees.

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use crate::{client::BenchClient, figures::repeat, process::OPERATOR, rooms::NO_RATE_LIMIT, trees};

pub const MAX_RESULT_BYTES: usize = 256 << 10;
/// A tree holds 10,000 assignments, and as many turns.
pub const MAX_CHILDREN: usize = 9900;
pub const SLOTS: usize = 64;
pub const QUESTION: &str = "NEEDS INPUT: Which one?";

/// `parent` hands work to `child`. The worker of `trees` takes the turns of neither.
pub fn configuration() -> String {
    format!(
        "{NO_RATE_LIMIT}requests = 10000\nexecutions = 10000\nworker_lease = '1h'\nturn_stall = '2h'\n{}\
         [bots.parent]\n[bots.child]\nslots = {SLOTS}\n",
        trees::configuration()
    )
}

#[derive(Deserialize)]
pub struct HeldTurn {
    pub id: String,
    pub root_id: String,
}

#[derive(Deserialize)]
struct HeldTurns {
    turns: Vec<HeldTurn>,
}

/// Issues a person's token. Returns its id and its secret.
pub async fn person(client: &BenchClient, name: &str) -> Result<(String, String)> {
    let issued: Value = client.post(OPERATOR, "/v1/tokens", json!({"kind": "person", "name": name})).await?;
    let field = |name| issued[name].as_str().map(String::from).context("no token was issued");
    Ok((field("id")?, field("token")?))
}

/// Begins a root in a thread of its own, and returns its id.
pub async fn begin(client: &BenchClient, token: &str, bot: &str, text: &str) -> Result<String> {
    let message = json!({"text": text, "thread": "new"});
    Ok(client.post::<trees::AssignmentResult>(token, &format!("/v1/bots/{bot}/messages"), message).await?.id)
}

pub async fn claim_up_to(client: &BenchClient, bot: &str, max: usize, wait: u32) -> Result<Vec<HeldTurn>> {
    let claim = json!({"bots": [bot], "max": max, "wait": wait});
    Ok(client.post::<HeldTurns>(OPERATOR, "/v1/turns/claim", claim).await?.turns)
}

pub async fn claim(client: &BenchClient, bot: &str) -> Result<HeldTurn> {
    claim_up_to(client, bot, 1, 30).await?.pop().with_context(|| format!("{bot} got no turn"))
}

impl HeldTurn {
    pub async fn post<T: DeserializeOwned>(&self, client: &BenchClient, route: &str, body: Value) -> Result<T> {
        client.post(OPERATOR, &format!("/v1/turns/{}/{route}", self.id), body).await
    }

    pub async fn complete(&self, client: &BenchClient, text: &str) -> Result<()> {
        self.post::<IgnoredAny>(client, "end", json!({"kind": "completed", "text": text})).await.map(drop)
    }
}

/// Begins a root that waits for `width` queued children, and returns its id.
pub async fn wide_tree(client: &BenchClient, width: usize) -> Result<String> {
    let root = begin(client, OPERATOR, "parent", "Hand it out").await?;
    let turn = claim(client, "parent").await?;
    let hand_off = async |n| {
        let args = json!({"bot_ids": ["child"], "message": format!("Part {n} of {root}"), "thread": "new"});
        let answer: Value = turn.post(client, "tools/coordinate_bots", args).await?;
        ensure!(answer["ok"] == true, "a hand-off was refused: {answer}");
        Ok(())
    };
    repeat(16, |n| n < width, hand_off).await?;
    turn.complete(client, "Handed out").await?;
    Ok(root)
}

/// Ends one queued child for each number, with that number's `large_result`.
pub async fn end_with_large_results(client: &BenchClient, mut numbers: std::ops::Range<usize>) -> Result<()> {
    while !numbers.is_empty() {
        let turns = claim_up_to(client, "child", numbers.len().min(8), 30).await?;
        ensure!(!turns.is_empty(), "no child is queued");
        let end = async |(turn, n): (&HeldTurn, usize)| turn.complete(client, &large_result(n)).await;
        try_join_all(turns.iter().zip(&mut numbers).map(end)).await?;
    }
    Ok(())
}

/// A large result begins and ends with its mark: this prefix, and its number in eight digits.
pub const MARK_PREFIX: &str = "zq";
pub const MARK_BYTES: usize = MARK_PREFIX.len() + 8;

/// A result of the largest size. No two are the same, and JSON escapes nothing in one.
fn large_result(n: usize) -> String {
    let sentence = format!(" The parcels of round {n} were counted and sent on.");
    let mut words = sentence.repeat(MAX_RESULT_BYTES / sentence.len() + 1);
    words.truncate(MAX_RESULT_BYTES - 2 * MARK_BYTES);
    format!("{MARK_PREFIX}{n:08}{words}{MARK_PREFIX}{n:08}")
}
