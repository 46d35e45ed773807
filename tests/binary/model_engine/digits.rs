//! A number keeps the digits that were sent, from the model or worker to the card, the effect, the tool and the log.

use serde_json::{Value, json};

use super::{
    PROVIDERS, await_cards, decide, effects,
    mock::{MockModel, MockReply},
    result_of, serve,
    toolserver::ToolServer,
};
use crate::{
    commands::printed,
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says},
        text,
    },
};

const NUMBERS: &str = "[123456789012345678901,-123456789012345678901,0.12345678901234567890123,19.90]";

#[track_caller]
fn assert_digits(found: &Value) {
    assert_eq!(found["n"].to_string(), NUMBERS);
}

fn args(then: &str) -> Value {
    serde_json::from_str(&format!(r#"{{"n": {NUMBERS}, "then": "{then}"}}"#)).unwrap()
}

#[test]
fn a_models_call_is_shown_sent_and_answered_digit_for_digit() {
    for provider in PROVIDERS {
        let (model, tools) = (MockModel::saying([MockReply::call("mail__send", args("echo"))]), ToolServer::start());
        let mut server = serve(&model, provider, &format!("level = 'ask'\n{}", tools.table()));
        let root = server.ask("a", "Pay it");
        await_cards(&server);
        server.restart();
        let card = await_cards(&server)[0].take();
        assert_digits(&card["args"]);
        decide(&server, &card, json!({"allow": true}));

        assert_says(&result_of(&server, &root), NUMBERS);
        assert_digits(&tools.calls()[0]["arguments"]);
        assert_digits(&effects(&server)[0]["args"]);
        server.assert_sound();
    }
}

#[test]
fn a_workers_card_and_effect_keep_their_digits_in_every_command() {
    let mut server = TestServer::start("[bots.w]");
    let root = server.ask("w", "Pay it");
    let turn = server.claim("w");
    assert_digits(&server.in_turn(&turn, "effects", json!({"label": "pay", "args": args("")})).ok()["args"]);
    let cards = json!([{"kind": "approval", "title": "Pay?", "args": args("")}]);
    server.in_turn(&turn, "end", json!({"kind": "needs_input", "cards": cards})).ok();
    server.restart();

    assert_eq!(server.events_of(&root).to_string().matches(NUMBERS).count(), 2);
    let card = text(&await_cards(&server)[0]["id"]);
    for command in [&["replay", &root][..], &["export", &root], &["effects"], &["answer", &card]] {
        assert_says(&printed(server.run(command)), "123456789012345678901");
    }
}

#[test]
fn effects_that_differ_in_a_last_digit_are_different_actions() {
    let server = TestServer::start("[bots.w]");
    server.ask("w", "Pay it");
    let turn = server.claim("w");
    let begin = |account: &str| {
        let effect = format!(r#"{{"label": "pay", "args": {{"account": {account}}}}}"#);
        server.post_bytes(OPERATOR, &format!("/v1/turns/{}/effects", text(&turn["id"])), effect)
    };
    for [first, respelt, other] in [
        ["123456789012345678901", "1.23456789012345678901e20", "123456789012345678902"],
        ["9007199254740993", "9007199254740993.0", "9007199254740992"],
        ["0.1", "0.100", "0.10000000000000000001"],
    ] {
        let id = text(&begin(first).ok()["id"]);
        server.in_turn(&turn, &format!("effects/{id}"), json!({"result": "uncertain"})).ok();
        begin(respelt).refused(409, "uncertain_effect");
        begin(other).ok();
    }
    begin("1e999").refused(400, "malformed_json");
}

#[test]
fn mcp_reads_decimals_and_long_numbers() {
    let server = TestServer::start("[bots.w]");
    let token = server.runtime_token("editor");
    let status = |arguments: &str| {
        let params = format!(r#"{{"name": "assignment_status", "arguments": {arguments}}}"#);
        let call = format!(r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}"#);
        server.post_bytes(&token, "/v1/mcp", call).ok()["result"]["structuredContent"].take()
    };
    assert_has(&status(r#"{"wait": 0.010}"#), json!({"ok": true}));
    assert_has(&status(r#"{"wait": 123456789012345678901}"#), json!({"ok": true}));
    assert_has(&status(r#"{"id": 123456789012345678901}"#), json!({"ok": false, "code": "invalid_arguments"}));
}
