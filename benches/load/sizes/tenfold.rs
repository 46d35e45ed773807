//! Work that should cost the same at ten times the size. Each size has a server of its own.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    Sizes, show_ratio, timed,
    work::{self, MAX_CHILDREN, QUESTION, SLOTS},
};
use crate::{
    figures::{Runs, millis, repeat},
    process::{OPERATOR, Wardroom},
    rooms,
};

const TARGET: f64 = 1.5;
const ROOTS_PER_PERSON: usize = 100;
const SEATS: usize = 16;
/// A seat may say 50,000 lines.
const MAX_LINES: usize = SEATS * 49_000;

/// One server for each size, and what was built on it.
struct SizedServers<T> {
    sizes: Vec<usize>,
    servers: Vec<(Wardroom, T)>,
}

impl<T> SizedServers<T> {
    async fn build(
        bench: &Sizes<'_>,
        configuration: &str,
        sizes: Vec<usize>,
        build: impl AsyncFn(&Wardroom, usize) -> Result<T>,
    ) -> Result<Self> {
        let mut servers = Vec::new();
        for &size in &sizes {
            let server = bench.start(configuration)?;
            let built = build(&server, size).await?;
            servers.push((server, built));
        }
        bench.settle().await;
        Ok(Self { sizes, servers })
    }

    /// Compares each size with the one before it.
    fn show(&self, what: &str, unit: &str, times: &[Runs]) {
        for (sizes, times) in self.sizes.windows(2).zip(times.windows(2)) {
            show_ratio(&format!("{what}, {} {unit} against {}", sizes[1], sizes[0]), &times[1], &times[0], TARGET);
        }
    }

    fn verify(self) -> Result<()> {
        self.servers.into_iter().try_for_each(|(server, _)| server.verify().map(drop))
    }
}

fn and_tenfold(size: usize) -> Vec<usize> {
    vec![size, 10 * size]
}

/// Makes a request that reads nothing, so that the next is not charged for a connection or for waking the server.
async fn warm_up(server: &Wardroom) -> Result<()> {
    server.client.get::<IgnoredAny>(OPERATOR, "/v1/me").await.map(drop)
}

pub async fn large_results(bench: &Sizes<'_>) -> Result<()> {
    let build = async |server: &Wardroom, results| {
        work::wide_tree(&server.client, results + 1).await?;
        work::end_with_large_results(&server.client, 0..results).await?;
        work::claim(&server.client, "child").await
    };
    let sizes = and_tenfold(bench.scaled(100).min(MAX_CHILDREN / 10));
    let trees = SizedServers::build(bench, &work::configuration(), sizes, build).await?;

    let list = async |case: usize, _| {
        timed(trees.servers[case].0.client.get::<IgnoredAny>(OPERATOR, "/v1/roots?limit=1")).await
    };
    trees.show("a listing", "large results", &bench.alternate(2, bench.max_rounds(), list).await?);

    let pause = Duration::from_millis(if bench.0.bench { 3000 } else { 10 });
    let mut times = [Runs::default(), Runs::default()];
    for round in 0..2 * bench.0.runs() {
        for case in [round % 2, 1 - round % 2] {
            let (server, turn) = &trees.servers[case];
            warm_up(server).await?;
            let took = timed(turn.post::<IgnoredAny>(&server.client, "progress", json!({}))).await?;
            // The first heartbeat follows no other.
            times[case].0.extend((round > 0).then_some(millis(took)));
        }
        tokio::time::sleep(pause).await;
    }
    trees.show("a heartbeat after 3 s", "large results", &times);
    trees.verify()
}

pub async fn wide_trees(bench: &Sizes<'_>) -> Result<()> {
    let mut sizes = Vec::from([100, 1000, 9000].map(|width| bench.scaled(width).min(MAX_CHILDREN)));
    sizes.dedup();
    let (cases, ends) = (sizes.len(), sizes[0].min(SLOTS - 1));
    let build = async |server: &Wardroom, width| {
        let root = work::wide_tree(&server.client, width).await?;
        let turns = work::claim_up_to(&server.client, "child", ends, 30).await?;
        ensure!(turns.len() == ends, "a claim gave {} of {ends} turns", turns.len());
        Ok((root, turns))
    };
    let trees = SizedServers::build(bench, &work::configuration(), sizes, build).await?;

    let mut feeds = Vec::new();
    for (server, (root, _)) in &trees.servers {
        let mut feed = server.client.open_feed(OPERATOR, &format!("/v1/roots/{root}/feed")).await?;
        feed.skip_past("}\n\n").await?;
        feeds.push(feed);
    }
    let end = async |case: usize, round: usize| {
        let (server, (_, turns)) = &trees.servers[case];
        let result = format!("Result {round} is in");
        timed(async {
            tokio::try_join!(turns[round].complete(&server.client, &result), feeds[case].skip_past(&result))
        })
        .await
    };
    trees.show("a child's end, until its delta", "wide", &bench.alternate(cases, ends, end).await?);

    let read = async |case: usize, _| {
        let (server, (root, _)) = &trees.servers[case];
        timed(server.client.get::<IgnoredAny>(OPERATOR, &format!("/v1/roots/{root}?at=2"))).await
    };
    trees.show("?at=2", "wide", &bench.alternate(cases, bench.max_rounds(), read).await?);
    trees.verify()
}

pub async fn revocation(bench: &Sizes<'_>) -> Result<()> {
    let build = async |server: &Wardroom, roots: usize| {
        let fill = async |n: usize| {
            let (_, token) = work::person(&server.client, &format!("Person {n}")).await?;
            for _ in 0..ROOTS_PER_PERSON.min(roots - n * ROOTS_PER_PERSON) {
                work::begin(&server.client, &token, "idle", "Wait").await?;
            }
            Ok(())
        };
        repeat(64, |n| n * ROOTS_PER_PERSON < roots, fill).await.map(drop)
    };
    let servers = SizedServers::build(bench, &work::configuration(), and_tenfold(bench.scaled(10_000)), build).await?;
    let revoke = async |case: usize, round| {
        let client = &servers.servers[case].0.client;
        let (id, _) = work::person(client, &format!("Visitor {round}")).await?;
        let check = |status, _: &[u8]| {
            ensure!(status == 200, "a revocation was answered {status}");
            Ok(())
        };
        timed(client.send("DELETE", OPERATOR, &format!("/v1/tokens/{id}"), "", check)).await
    };
    servers.show("revoking an unused token", "live roots", &bench.alternate(2, bench.max_rounds(), revoke).await?);
    servers.verify()
}

pub async fn chiefs_claim(bench: &Sizes<'_>) -> Result<()> {
    let build = async |server: &Wardroom, questions| {
        for n in 0..questions {
            work::begin(&server.client, OPERATOR, "asker", &format!("Choose {n}")).await?;
            work::claim(&server.client, "asker").await?.complete(&server.client, QUESTION).await?;
        }
        Ok(())
    };
    let configuration = work::configuration() + "[bots.chief]\nchief = true\n";
    let servers = SizedServers::build(bench, &configuration, and_tenfold(bench.scaled(10)), build).await?;
    let claim = async |case: usize, round| {
        let client = &servers.servers[case].0.client;
        work::begin(client, OPERATOR, "chief", &format!("Look round {round}")).await?;
        let began = Instant::now();
        let turn = work::claim(client, "chief").await?;
        let took = began.elapsed();
        if round == 0 {
            let listed: Value = turn.post(client, "tools/list_questions", json!({})).await?;
            ensure!(listed["questions"][0].is_object(), "the Chief is shown no question: {listed}");
        }
        turn.complete(client, "Looked").await.map(|()| took)
    };
    servers.show("a Chief's claim", "open questions", &bench.alternate(2, bench.max_rounds(), claim).await?);
    servers.verify()
}

pub async fn room_wake(bench: &Sizes<'_>) -> Result<()> {
    let say = async |server: &Wardroom, seat: &str| {
        server.client.post::<IgnoredAny>(seat, "/v1/room/say", json!({"text": "Soup?", "to": "room"})).await.map(drop)
    };
    let build = async |server: &Wardroom, lines| {
        let room = rooms::open_and_fill(&server.client, SEATS).await?;
        repeat(64, |n| n < lines, async |n| say(server, &room.seats[n % SEATS]).await).await?;
        Ok(room)
    };
    let mut rooms =
        SizedServers::build(bench, &work::configuration(), and_tenfold(bench.scaled(5000).min(MAX_LINES / 10)), build)
            .await?;
    let wake = async |case: usize, _| {
        let (server, room) = &mut rooms.servers[case];
        server.restart()?;
        warm_up(server).await?;
        timed(say(server, &room.seats[0])).await
    };
    let times = bench.alternate(2, bench.max_rounds(), wake).await?;
    rooms.show("a room's first request after a restart", "lines", &times);
    rooms.verify()
}
