//! The texts that are hardest on the passes over users' words, against plain words of the same size.

use std::time::Instant;

use anyhow::Result;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    Sizes, show_ratio, timed,
    work::{self, MAX_RESULT_BYTES},
};
use crate::{process::OPERATOR, rooms};

const MAX_MESSAGE_BYTES: usize = 64 << 10;
const MAX_LINE_CHARACTERS: usize = 500;
const MAX_GOAL_CHARACTERS: usize = 2000;
const TARGET: f64 = 10.0;

/// Each text's name, and the piece that it repeats. The first is the one that the others are compared with.
const TEXTS: [(&str, &str); 17] = [
    ("plain words", "The parcels were counted and sent on. "),
    ("middle dots", "·"),
    ("a contents page", "Chapter 7 ···························································· 112\n"),
    ("[", "["),
    ("[from", "[from"),
    ("(é", "(é"),
    ("words that begin a header", "·ontheirbehalf"),
    ("one-letter lines", "a\n"),
    ("combining marks", "\u{301}\u{316}"),
    ("a vowel that splits into marks", "\u{f73}"),
    ("zero-width characters", "\u{200b}\u{200d}\u{2060}"),
    ("the longest ligature", "ﷺ"),
    ("words in one character", "㌖㍿"),
    ("units and fractions", "㎯¼"),
    ("fractions and bracketed numbers", "¼⑽"),
    ("digits and dashes", "1-"),
    ("sums", "$1 "),
];

/// An endless text that differs in each round, so that none is taken for a repeat.
fn characters(case: usize, round: usize) -> impl Iterator<Item = char> {
    let opening: Vec<char> = format!("Text {round} a").chars().collect();
    opening.into_iter().chain(TEXTS[case].1.chars().cycle())
}

fn text_of_bytes(case: usize, round: usize, bytes: usize) -> String {
    let mut text: String = characters(case, round).take(bytes).collect();
    text.truncate(text.floor_char_boundary(bytes));
    text
}

pub async fn worst_texts(bench: &Sizes<'_>) -> Result<()> {
    let server = bench.start(&work::configuration())?;
    let client = &server.client;
    let [message_bytes, result_bytes] = [MAX_MESSAGE_BYTES, MAX_RESULT_BYTES].map(|max| bench.scaled(max).min(max));
    let as_message = async |case, round| {
        let text = text_of_bytes(case, round, message_bytes);
        let began = Instant::now();
        work::begin(client, OPERATOR, "child", &text).await?;
        let turn = work::claim(client, "child").await?;
        let took = began.elapsed();
        turn.complete(client, "Read").await.map(|()| took)
    };
    let as_result = async |case, round| {
        let text = text_of_bytes(case, round, result_bytes);
        work::wide_tree(client, 1).await?;
        let child = work::claim(client, "child").await?;
        let began = Instant::now();
        child.complete(client, &text).await?;
        let resume = work::claim(client, "parent").await?;
        let took = began.elapsed();
        resume.complete(client, "Read").await.map(|()| took)
    };
    let room = rooms::open_and_fill(client, 2).await?;
    let as_line = async |case, round| {
        let text: String = characters(case, round).take(MAX_LINE_CHARACTERS).collect();
        timed(client.post::<IgnoredAny>(&room.seats[0], "/v1/room/say", json!({"text": text, "to": "room"}))).await
    };
    let as_goal = async |case, round| {
        let goal: String = characters(case, round).take(MAX_GOAL_CHARACTERS).collect();
        timed(client.post::<IgnoredAny>(OPERATOR, "/v1/rooms", json!({"goal": goal, "name": "Ann", "seats": 3}))).await
    };
    let (cases, rounds) = (TEXTS.len(), bench.max_rounds());
    let measured = [
        (format!("a message of {message_bytes} bytes"), bench.alternate(cases, rounds, as_message).await?),
        (format!("a result of {result_bytes} bytes"), bench.alternate(cases, rounds, as_result).await?),
        (format!("a line of {MAX_LINE_CHARACTERS} characters"), bench.alternate(cases, rounds, as_line).await?),
        (format!("a goal of {MAX_GOAL_CHARACTERS} characters"), bench.alternate(cases, rounds, as_goal).await?),
    ];
    for (what, times) in measured {
        for ((name, _), worst) in TEXTS.iter().zip(&times).skip(1) {
            show_ratio(&format!("{what}: {name}"), worst, &times[0], TARGET);
        }
    }
    server.verify().map(drop)
}
