//! A strict reader of a feed: every patch must apply, and every frame but a change of presence must be newer than the
//! last.

use std::io::{BufRead, BufReader};

use reqwest::{
    Method,
    blocking::{RequestBuilder, Response},
};
use serde_json::Value;

use crate::support::TestServer;

pub struct FeedFollower {
    lines: std::io::Lines<BufReader<Response>>,
    pub state: Value,
    pub seq: u64,
}

impl FeedFollower {
    /// Has read nothing yet.
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        assert_eq!(response.headers()["x-accel-buffering"], "no");
        Self { lines: BufReader::new(response).lines(), state: Value::Null, seq: 0 }
    }

    /// Has read the snapshot.
    pub fn open(server: &TestServer, token: &str) -> Self {
        let mut follower = Self::of(server.request(Method::GET, token, "/v1/feed"));
        assert_eq!(follower.event().unwrap()["type"], "STATE_SNAPSHOT");
        follower
    }

    /// Reads and applies one event. `None` at a clean end.
    pub fn event(&mut self) -> Option<Value> {
        let data = self.lines.find_map(|line| line.unwrap().strip_prefix("data: ").map(str::to_owned))?;
        let event: Value = serde_json::from_str(&data).unwrap();
        match event["type"].as_str().unwrap() {
            "STATE_SNAPSHOT" => self.state = event["snapshot"].clone(),
            "STATE_DELTA" => {
                let patch: json_patch::Patch = serde_json::from_value(event["delta"].clone()).unwrap();
                json_patch::patch(&mut self.state, &patch).unwrap();
            }
            _ => return Some(event),
        }
        let seq = event["metadata"]["seq"].as_u64().unwrap();
        let last_seq = std::mem::replace(&mut self.seq, seq);
        let is_presence = event["delta"][0]["path"] == "/room/chat/present";
        assert!(if is_presence { seq >= last_seq } else { seq > last_seq }, "{event}");
        Some(event)
    }

    /// The operations of the next event, which must be a delta.
    #[track_caller]
    pub fn delta(&mut self) -> Value {
        let event = self.event().unwrap();
        assert_eq!(event["type"], "STATE_DELTA");
        event["delta"].clone()
    }

    /// Reads until a chat room's `chat` passes `test`, and gives it.
    pub fn until_chat(&mut self, test: impl Fn(&Value) -> bool) -> Value {
        while !test(&self.state["room"]["chat"]) {
            self.event().unwrap();
        }
        self.state["room"]["chat"].clone()
    }

    /// Reads until the room's newest line is this one.
    pub fn until_line(&mut self, words: &str) {
        while self.state["room"]["activity"].as_array().unwrap().last().is_none_or(|line| line["label"] != words) {
            self.event().unwrap();
        }
    }
}

/// `state.room`, from a fresh snapshot.
pub fn view(server: &TestServer, token: &str) -> Value {
    FeedFollower::open(server, token).state["room"].take()
}
