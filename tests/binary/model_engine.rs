//! Model bots, against a scripted model and a tool server on loopback.

mod approvals;
mod approvers;
mod attachments;
mod call_meta;
mod chat_rooms;
mod digits;
mod effects;
mod endings;
mod failures;
mod freezes;
mod history;
mod images;
mod keys;
mod live_check;
pub mod loopback;
pub mod mock;
mod options;
mod output_schema;
mod page_tools;
mod refusals;
mod responses;
mod settings;
mod steps;
mod streams;
mod tools;
pub mod toolserver;
mod turns;
mod usage;
mod voice;
mod words;

use serde_json::{Value, json};

use crate::support::{OPERATOR, TestServer, checks::assert_has, eventually, text};

const PROVIDERS: [&str; 3] = ["openai", "openai-responses", "anthropic"];

/// A server whose bot `a` runs on `model`. `more` goes on from that bot's table.
fn serve(model: &mock::MockModel, provider: &str, more: &str) -> TestServer {
    TestServer::start(&config(&model.table("main", provider), more))
}

fn config(model: &str, more: &str) -> String {
    format!("{model}\n[bots.a]\nengine = \"model\"\nmodel = \"main\"\n{more}")
}

#[track_caller]
fn result_of(server: &TestServer, id: &str) -> String {
    let record = server.await_end(id);
    assert_has(&record, json!({"outcome": "done"}));
    text(&record["result"])
}

/// What bot `a` makes of a message in its standing thread.
#[track_caller]
fn chat(server: &TestServer, words: &str) -> String {
    result_of(server, &server.ask("a", words))
}

#[track_caller]
fn failure_of(server: &TestServer, id: &str) -> String {
    let record = server.await_end(id);
    assert_has(&record, json!({"outcome": "provider_error", "evidence": {}}));
    text(&record["outcome_detail"])
}

#[track_caller]
fn await_cards(server: &TestServer) -> Value {
    eventually(|| Some(server.open_cards(OPERATOR)).filter(|cards| cards[0].is_object()))
}

#[track_caller]
fn decide(server: &TestServer, card: &Value, decision: Value) {
    server.post(OPERATOR, &format!("/v1/cards/{}", text(&card["id"])), decision).ok();
}

#[track_caller]
fn cancel(server: &TestServer, id: &str) {
    server.post(OPERATOR, &format!("/v1/assignments/{id}/cancel"), json!({})).ok();
}

fn effects(server: &TestServer) -> Value {
    server.get(OPERATOR, "/v1/effects").ok()["effects"].take()
}
