//! Searching and filtering the listings of roots, rooms and units.

#[cfg(target_os = "linux")]
mod disk;
pub mod erasure;
mod filters;
mod indexing;
mod readers;
mod steps;
mod words;

use serde_json::{Value, json};

use crate::support::{OPERATOR, TestServer, checks::column, eventually, text};

const BOTS: &str = "[bots.a]\n[bots.b]\n[bots.c]\n[limits]\nseat_rate = 0\n";
const NONE: [&str; 0] = [];

fn path(listing: &str, parameters: &[(&str, &str)]) -> String {
    format!("/v1/{listing}?{}", serde_urlencoded::to_string(parameters).unwrap())
}

/// A page of `roots`, `rooms` or `units`, from an index that has caught up.
#[track_caller]
fn page(server: &TestServer, token: &str, listing: &str, parameters: &[(&str, &str)]) -> Value {
    let path = path(listing, parameters);
    eventually(|| Some(server.get(token, &path).ok()).filter(|page| page["index_behind"] != true))
}

#[track_caller]
fn found(server: &TestServer, token: &str, listing: &str, q: &str) -> Vec<String> {
    column(&page(server, token, listing, &[("q", q)])[listing], "id")
}

#[track_caller]
fn roots(server: &TestServer, parameters: &[(&str, &str)]) -> Vec<String> {
    column(&page(server, OPERATOR, "roots", parameters)["roots"], "id")
}

/// Opens a room, and gives its id and its owner's token.
fn open_room(server: &TestServer, opener: &str, goal: &str, reference: &str) -> (String, String) {
    let opened =
        server.post(opener, "/v1/rooms", json!({"goal": goal, "name": "Ann", "seats": 3, "ref": reference})).ok();
    (text(&opened["room_id"]), text(&opened["token"]))
}

fn say(server: &TestServer, seat: &str, to: &str, words: &str) {
    server.post(seat, "/v1/room/say", json!({"text": words, "to": to})).ok();
}
