//! A reply's words as they are written: who gets them, and that none is stored.

use std::{io::Read, process::Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    rooms::follower::FeedFollower,
    support::{OPERATOR, TestServer, checks::assert_says, text},
};

/// A viewer of a tree's feed.
pub struct WordsViewer {
    feed: FeedFollower,
    /// All that it has been sent, with a bar wherever words were taken back.
    pub words: String,
}

impl WordsViewer {
    pub fn open(server: &TestServer, token: &str, root: &str) -> Self {
        let path = format!("/v1/roots/{root}/feed");
        let feed = FeedFollower::of(server.request(Method::POST, token, &path).json(&json!({})));
        Self { feed, words: String::new() }
    }

    /// Returns false once the tree has ended.
    fn read(&mut self) -> bool {
        let Some(event) = self.feed.event() else { return false };
        match event["type"].as_str() {
            Some("TEXT_MESSAGE_CONTENT") => self.words += &text(&event["delta"]),
            Some("MESSAGES_SNAPSHOT") => self.words += "|",
            _ => {}
        }
        true
    }

    #[track_caller]
    pub fn await_words(&mut self, expected: &str) {
        while self.words.len() < expected.len() && self.read() {}
        assert_eq!(self.words, expected);
    }

    pub fn until_end(mut self) -> String {
        while self.read() {}
        self.words
    }
}

fn write(server: &TestServer, turn: &Value, progress: Value) {
    server.in_turn(turn, "progress", progress).ok();
}

#[test]
fn a_workers_words_reach_a_viewer_who_joins_midway_and_are_stored_nowhere() {
    let server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Count"), server.claim("a"));
    let events = server.events_of(&root);
    write(&server, &turn, json!({"delta": "Provisional "}));
    let mut viewer = WordsViewer::open(&server, OPERATOR, &root);
    viewer.await_words("Provisional ");
    write(&server, &turn, json!({"delta": "wörds"}));
    viewer.await_words("Provisional wörds");
    assert_eq!(server.events_of(&root), events);

    server.complete(&turn, "Done");
    server.in_turn(&turn, "progress", json!({"delta": "late"})).refused(409, "stale_turn");
    assert_eq!(viewer.until_end(), "Provisional wörds");
    assert_eq!(WordsViewer::open(&server, OPERATOR, &root).until_end(), "");
    for path in server.data_files() {
        assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("Provisional"));
    }
}

#[test]
fn an_offset_makes_a_repeat_harmless_and_takes_words_back() {
    let server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Count"), server.claim("a"));
    let mut viewer = WordsViewer::open(&server, OPERATOR, &root);
    for (offset, delta) in [(0, "Één "), (6, "two"), (6, "two"), (99, "past a gap"), (1, "in a letter")] {
        write(&server, &turn, json!({"delta": delta, "offset": offset}));
    }
    viewer.await_words("Één two");
    write(&server, &turn, json!({"delta": "twee", "offset": 6}));
    viewer.await_words("Één two|Één twee");
    server.in_turn(&turn, "progress", json!({"offset": 0})).refused(400, "invalid_arguments");
    server.in_turn(&turn, "progress", json!({"delta": "x".repeat(300_000)})).refused(413, "too_large");
}

#[test]
fn a_teammates_words_are_the_operators_unless_its_bot_shows_its_tools() {
    let server = TestServer::start("[bots.a]\n[bots.b]\n[bots.c]\nshow_tools = true");
    let ann = server.person("ann");
    let (root, lead) = (server.begin(&ann, "a", "Plan"), server.claim("a"));
    server.hand(&lead, "b", "Think");
    server.hand(&lead, "c", "Look");
    server.complete(&lead, "");
    for bot in ["b", "c"] {
        write(&server, &server.claim(bot), json!({"delta": bot}));
    }
    WordsViewer::open(&server, OPERATOR, &root).await_words("bc");
    WordsViewer::open(&server, &ann, &root).await_words("c");
}

#[test]
fn a_trees_feed_shows_each_tool_call_as_it_happens_and_its_content_to_those_who_may_read_it() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    let ann = server.person("ann");
    let (root, lead) = (server.begin(&ann, "a", "Plan"), server.claim("a"));
    server.hand(&lead, "b", "Look");
    server.complete(&lead, "");
    let turn = server.claim("b");
    let begin = |name: &str| {
        let step = json!({"key": name, "kind": "tool", "name": name, "input": {"order": 7}});
        text(&server.in_turn(&turn, "steps", step).ok()["id"])
    };
    let end = |id: &str| server.in_turn(&turn, &format!("steps/{id}"), json!({"output": "Sent"})).ok();
    // The next `count` events of calls, each as its type and what it carries.
    let told = |viewer: &mut WordsViewer, count: usize| -> Vec<String> {
        let events = std::iter::from_fn(|| viewer.feed.event());
        let describe = |event: Value| {
            let kind = event["type"].as_str()?.strip_prefix("TOOL_CALL_")?;
            assert!(event.get("subagentRunId").is_none(), "{event}");
            let carried = ["toolCallName", "delta", "content"].into_iter().find_map(|field| event[field].as_str());
            Some(format!("{kind} {}", carried.unwrap_or("-")))
        };
        events.filter_map(describe).take(count).collect()
    };

    end(&begin("finished"));
    let running = begin("running");
    let (mut operator, mut owner) =
        (WordsViewer::open(&server, OPERATOR, &root), WordsViewer::open(&server, &ann, &root));
    assert_eq!(told(&mut operator, 3), ["START running", r#"ARGS {"order":7}"#, "END -"]);
    assert_eq!(told(&mut owner, 3), ["START running", "ARGS {}", "END -"]);
    end(&running);
    end(&begin("later"));
    assert_eq!(told(&mut operator, 5), ["RESULT Sent", "START later", r#"ARGS {"order":7}"#, "END -", "RESULT Sent"]);
    assert_eq!(told(&mut owner, 5), ["RESULT done", "START later", "ARGS {}", "END -", "RESULT done"]);

    server.complete(&turn, "Found");
    server.complete(&server.claim("a"), "Done");
    assert!(told(&mut operator, 1).is_empty());
}

#[test]
fn no_word_is_shown_once_access_has_closed() {
    let server = TestServer::start("[bots.a]");
    let ann = server.person("ann");
    let (root, turn) = (server.begin(&ann, "a", "Tell me"), server.claim("a"));
    let mut viewer = WordsViewer::open(&server, &ann, &root);
    write(&server, &turn, json!({"delta": "The code is "}));
    viewer.await_words("The code is ");
    server.reload("[bots.a]\npeople = ['bob']").ok();
    server.in_turn(&turn, "progress", json!({"delta": "1234"}));
    server.in_turn(&turn, "end", json!({"kind": "completed", "text": "The code is 1234"}));
    assert_eq!(viewer.until_end(), "The code is |");
}

#[test]
fn ask_prints_the_words_as_they_come_and_the_result_alone_on_stdout() {
    let server = TestServer::start("[bots.a]");
    let mut ask = server.command(&["ask", "a", "Count"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let turn = server.claim("a");
    write(&server, &turn, json!({"delta": "One\u{1b}\ntwo"}));
    let (mut stderr, mut printed) = (ask.stderr.take().unwrap(), Vec::new());
    while !printed.ends_with(b"two") {
        let mut byte = [0];
        stderr.read_exact(&mut byte).unwrap();
        printed.extend(byte);
    }
    assert_says(&String::from_utf8(printed).unwrap(), "│ One\\u{1b}\n│ two");
    server.complete(&turn, "One two three");
    assert_eq!(ask.wait_with_output().unwrap().stdout, b"One two three\n");
}
