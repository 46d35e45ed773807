//! What a message carries besides its words, as workers and clients see it, and the listing of conversations.

mod attachments;
mod output_schema;
mod page_tools;
mod run_input;
mod threads;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::{OPERATOR, TestServer, text};

const MESSAGES: &str = "/v1/bots/a/messages";
const STEERABLE: &str = "[bots.a]\ncapabilities = { steer = true }";

/// An attachment that opens as a PNG does, and goes on with `bytes` of `filler`.
pub fn image(filler: u8, bytes: usize) -> Value {
    let file = [&b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\x0f\xc0\0\0\x0b\xd0\x08"[..], &vec![filler; bytes]].concat();
    json!({"media_type": "image/png", "data": BASE64_STANDARD.encode(file)})
}

/// Sends bot `a` a message as the operator. Gives the id that it began, answered or steered.
#[track_caller]
pub fn send(server: &TestServer, message: Value) -> String {
    text(&server.post(OPERATOR, MESSAGES, message).ok()["id"])
}

pub fn page_tool(name: &str) -> Value {
    json!({"name": name, "description": "Acts on the page", "parameters": {"type": "object", "properties": {"to": {"type": "string"}}}})
}

pub fn total_schema() -> Value {
    json!({"type": "object", "properties": {"total": {"type": "number", "minimum": 0.5}}, "required": ["total"]})
}

fn transcript(server: &TestServer) -> Value {
    server.get(OPERATOR, "/v1/bots/a/thread").ok()["messages"].take()
}

#[test]
fn the_transcript_has_the_clients_ids_and_not_its_context() {
    let mut server = TestServer::start(STEERABLE);
    let say = |server: &TestServer, id: &str| {
        send(server, json!({"text": "Words", "message_id": id, "context": format!("Screen {id} {}", "x".repeat(3000))}))
    };
    say(&server, "root");
    let turn = server.claim("a");
    assert!(text(&turn["envelope"]).contains("Screen root") && turn["brief"] == "Words");
    say(&server, "seen");
    let steering = server.in_turn(&turn, "progress", json!({})).ok();
    assert!(text(&steering["steer"][0]["envelope"]).contains("Screen seen"));
    server.in_turn(&turn, "progress", json!({"seen": 1})).ok();
    say(&server, "unseen");
    server.complete(&turn, "Done");
    let forwarded = server.claim("a");
    assert!(text(&forwarded["envelope"]).contains("Screen unseen"));
    server.complete(&forwarded, "NEEDS INPUT: Which?");
    say(&server, "answer");
    server.restart();
    assert!(text(&server.claim("a")["envelope"]).contains("Screen answer"));

    let entries = transcript(&server);
    let ids: Vec<_> = entries.as_array().unwrap().iter().filter_map(|entry| entry["message_id"].as_str()).collect();
    assert_eq!(ids, ["root", "seen", "unseen", "unseen", "answer"]);
    assert!(!entries.to_string().contains("Screen"));
    server.assert_sound();
}
