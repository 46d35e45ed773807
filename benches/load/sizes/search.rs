//! Searching ten times as many roots, and what indexing them costs.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, de::IgnoredAny};

use super::{Sizes, show_ratio, timed, work};
use crate::{
    figures::repeat,
    process::{OPERATOR, Wardroom},
};

const TARGET: f64 = 2.0;
const ROOTS_PER_PERSON: usize = 100;
const PAGE_SIZE: usize = 50;

#[derive(Deserialize)]
struct SearchPage {
    roots: Vec<IgnoredAny>,
    index_behind: bool,
}

/// A server with its roots indexed.
struct Searched {
    server: Wardroom,
    roots: usize,
    /// The token of the person whose roots are the oldest.
    first_person: String,
}

/// Only the oldest root has "teapot", and every root has "parcel" and a number of its own.
fn brief(n: usize) -> String {
    let thing = if n == 0 { "teapot" } else { ["kettle", "saucer", "spoon"][n % 3] };
    format!("Where is the parcel with my {thing}? The order is {}, and it was due in week {}.", 1_000_000 + n, n % 52)
}

async fn build(bench: &Sizes<'_>, roots: usize) -> Result<Searched> {
    let server = bench.start(&work::configuration())?;
    let fill = async |person: usize| {
        let (_, token) = work::person(&server.client, &format!("Person {person}")).await?;
        for n in person * ROOTS_PER_PERSON..roots.min((person + 1) * ROOTS_PER_PERSON) {
            work::begin(&server.client, &token, "idle", &brief(n)).await?;
        }
        Ok(token)
    };
    let first_person = fill(0).await?;
    repeat(64, |n| (n + 1) * ROOTS_PER_PERSON < roots, async |n| fill(n + 1).await.map(drop)).await?;
    let began = Instant::now();
    while server.client.get::<SearchPage>(OPERATOR, "/v1/roots?q=teapot").await?.index_behind {
        ensure!(began.elapsed() < Duration::from_secs(600), "the index never caught up");
    }
    println!("  (the index caught up {:.1} s after the last of {roots} roots)", began.elapsed().as_secs_f64());
    Ok(Searched { server, roots, first_person })
}

pub async fn many_roots(bench: &Sizes<'_>) -> Result<()> {
    let roots = bench.scaled(10_000).min(25_000);
    let servers = [build(bench, roots).await?, build(bench, 10 * roots).await?];
    bench.settle().await;
    for (what, is_person, q, most_rows) in [
        ("a rare word", false, "teapot", 1),
        ("a rare word and a common one", false, "parcel+teapot", 1),
        ("a common word", false, "parcel", PAGE_SIZE),
        ("a common word, by a person", true, "parcel", PAGE_SIZE),
    ] {
        let search = async |case: usize, _| {
            let Searched { server, roots, first_person } = &servers[case];
            timed(async {
                let token = if is_person { first_person } else { OPERATOR };
                let page: SearchPage = server.client.get(token, &format!("/v1/roots?q={q}")).await?;
                ensure!(page.roots.len() == most_rows.min(*roots), "{what} found {} roots", page.roots.len());
                Ok(())
            })
            .await
        };
        let times = bench.alternate(2, bench.max_rounds(), search).await?;
        show_ratio(&format!("{what}, {} roots against {roots}", 10 * roots), &times[1], &times[0], TARGET);
    }
    servers.into_iter().try_for_each(|searched| searched.server.verify().map(drop))
}
