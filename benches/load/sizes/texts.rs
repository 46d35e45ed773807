//! The texts that are hardest on the passes over users' words, against plain words of the same size.

use std::time::Instant;

use anyhow::Result;

use super::{
    Sizes, show_ratio,
    work::{self, MAX_RESULT_BYTES},
};
use crate::process::OPERATOR;

const MAX_MESSAGE_BYTES: usize = 64 << 10;
const TARGET: f64 = 10.0;

/// Each text's name, and the piece that it repeats. The first is the one that the others are compared with.
const TEXTS: [(&str, &str); 8] = [
    ("plain words", "The parcels were counted and sent on. "),
    ("middle dots", "·"),
    ("a contents page", "Chapter 7 ···························································· 112\n"),
    ("[", "["),
    ("[from", "[from"),
    ("(é", "(é"),
    ("combining marks", "\u{301}\u{316}"),
    ("zero-width characters", "\u{200b}\u{200d}\u{2060}"),
];

/// A text of at most `bytes` that differs in each round, so that none is taken for a repeat.
fn text_of(case: usize, round: usize, bytes: usize) -> String {
    let (opening, piece) = (format!("Text {round} a"), TEXTS[case].1);
    let pieces = bytes.saturating_sub(opening.len()) / piece.len();
    opening + &piece.repeat(pieces)
}

pub async fn worst_texts(bench: &Sizes<'_>) -> Result<()> {
    let server = bench.start(&work::configuration())?;
    let client = &server.client;
    let [message_bytes, result_bytes] = [MAX_MESSAGE_BYTES, MAX_RESULT_BYTES].map(|max| bench.scaled(max).min(max));
    let as_message = async |case, round| {
        let text = text_of(case, round, message_bytes);
        let began = Instant::now();
        work::begin(client, OPERATOR, "child", &text).await?;
        let turn = work::claim(client, "child").await?;
        let took = began.elapsed();
        turn.complete(client, "Read").await.map(|()| took)
    };
    let as_result = async |case, round| {
        let text = text_of(case, round, result_bytes);
        work::wide_tree(client, 1).await?;
        let child = work::claim(client, "child").await?;
        let began = Instant::now();
        child.complete(client, &text).await?;
        let resume = work::claim(client, "parent").await?;
        let took = began.elapsed();
        resume.complete(client, "Read").await.map(|()| took)
    };
    let messages = bench.alternate(TEXTS.len(), bench.max_rounds(), as_message).await?;
    let results = bench.alternate(TEXTS.len(), bench.max_rounds(), as_result).await?;
    for (what, bytes, times) in [("a message", message_bytes, messages), ("a result", result_bytes, results)] {
        for ((name, _), worst) in TEXTS.iter().zip(&times).skip(1) {
            show_ratio(&format!("{what} of {bytes} bytes, to its claim: {name}"), worst, &times[0], TARGET);
        }
    }
    server.verify().map(drop)
}
