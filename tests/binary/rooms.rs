//! Rooms, as their members, their watchers and their operator meet them.

mod chat;
mod chat_bots;
mod chat_history;
mod chat_markdown;
mod chat_presence;
mod end_to_end;
mod feeds;
pub mod follower;
mod goals;
mod hosting;
mod joining;
mod links;
mod messages;
mod models;
mod opener;
pub mod party;
mod retries;
mod rotation;
mod spending;
mod trust;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{HttpReply, OPERATOR, TestServer, text};

const UNPACED: &str = "[limits]\nseat_rate = 0";

/// Ann's room of three seats, which Bo has joined. The fields after the id are tokens.
struct TestRoom {
    id: String,
    ann: String,
    bo: String,
    watcher: String,
    invite: String,
}

impl TestRoom {
    fn open(server: &TestServer) -> Self {
        let new = json!({"goal": "Dinner on Friday", "name": "Ann", "seats": 3, "ref": "order-17"});
        let opened = server.post(OPERATOR, "/v1/rooms", new).ok();
        let [id, ann, watcher, invite] =
            ["room_id", "token", "watch_token", "invite"].map(|field| text(&opened[field]));
        Self { id, ann, bo: text(&join(server, &invite, "Bo").ok()["token"]), watcher, invite }
    }

    fn charter(&self, consent: bool) -> Value {
        json!({"kind": "charter", "id": self.id, "revision": 1, "consent": consent})
    }
}

/// A request with no `Authorization`, as a guest sends it.
fn guest(server: &TestServer, path: &str) -> reqwest::blocking::RequestBuilder {
    reqwest::blocking::Client::builder().no_proxy().build().unwrap().post(format!("{}{path}", server.url))
}

fn join(server: &TestServer, invite: &str, name: &str) -> HttpReply {
    HttpReply::of(guest(server, "/v1/room/join").json(&json!({"invite": invite, "name": name})))
}

#[track_caller]
fn say(server: &TestServer, token: &str, to: &str, words: &str) -> Value {
    server.post(token, "/v1/room/say", json!({"text": words, "to": to})).ok()
}

fn keyed(server: &TestServer, token: &str, path: &str, key: &str, body: Value) -> HttpReply {
    HttpReply::of(server.request(Method::POST, token, path).header("Idempotency-Key", key).json(&body))
}

fn log(server: &TestServer, token: &str) -> Vec<Value> {
    server.get(token, "/v1/room/events?limit=1000").ok()["events"].as_array().unwrap().clone()
}

/// One field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// `base` with some fields replaced.
fn with(base: &Value, changes: Value) -> Value {
    let mut changed = base.clone();
    json_patch::merge(&mut changed, &changes);
    changed
}
