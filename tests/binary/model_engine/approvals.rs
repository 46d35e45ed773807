//! Levels and cards.

use serde_json::json;

use super::{
    PROVIDERS, await_cards, chat, decide, effects,
    mock::{MockModel, MockReply},
    result_of, serve,
    toolserver::ToolServer,
};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    text,
};

fn at(level: &str, model: &MockModel, provider: &str, tools: &ToolServer) -> TestServer {
    serve(model, provider, &format!("level = \"{level}\"\n{}", tools.table()))
}

fn calls(names: &[&str]) -> MockReply {
    MockReply::Calls(names.iter().map(|name| (format!("mail__{name}"), json!({"to": "Ann"}))).collect())
}

#[test]
fn each_level_asks_about_its_own_classes() {
    for (level, unasked, cards) in [
        ("ask", &["look"][..], &["Call mail.draft", "Call mail.send"][..]),
        ("edits", &["look", "draft"], &["Call mail.send"]),
        ("auto", &["look", "draft"], &["Call mail.send"]),
    ] {
        let (model, tools) = (MockModel::saying([calls(&["look", "draft", "send"])]), ToolServer::start());
        let server = at(level, &model, "openai", &tools);
        server.ask("a", "Write to Ann");
        let mut titles = column(&await_cards(&server), "title");
        titles.sort();
        assert_eq!(titles, cards);
        assert_eq!(column(&tools.calls(), "name"), unasked);
    }
}

#[test]
fn a_card_outlasts_kills_and_allows_its_own_call_once() {
    for provider in PROVIDERS {
        let (model, tools) =
            (MockModel::saying([calls(&["send", "send", "look"]), calls(&["send"])]), ToolServer::start());
        let mut server = at("ask", &model, provider, &tools);
        let root = server.ask("a", "Write to Ann");
        let cards = await_cards(&server);
        let card = json!({"kind": "approval", "args": {"to": "Ann"}});
        assert_has(&cards, json!([card, card]));
        server.restart();
        decide(&server, &cards[0], json!({"allow": true}));
        server.restart();
        assert_eq!(tools.calls(), json!([]));
        decide(&server, &cards[1], json!({"allow": false}));

        let again = await_cards(&server);
        assert_eq!(column(&tools.calls(), "name"), ["send", "look"]);
        assert_says(&model.await_request(1).results().join("\n"), "operator denied this call");
        decide(&server, &again[0], json!({"allow": true}));
        assert_eq!(result_of(&server, &root), "(operator allowed this call.)\nRan send");
        assert_eq!(column(&effects(&server), "state"), ["accepted"; 2]);
        server.assert_sound();
    }
}

#[test]
fn a_rerun_does_not_spend_an_approval_again() {
    let edit = || MockReply::call("mail__draft", json!({"then": "hang"}));
    let (model, tools) = (MockModel::saying([edit(), edit()]), ToolServer::start());
    let mut server = at("ask", &model, "openai", &tools);
    server.ask("a", "Draft it");
    decide(&server, &await_cards(&server)[0], json!({"allow": true}));
    tools.await_call();
    server.restart();

    assert_has(&await_cards(&server), json!([{"title": "Call mail.draft"}]));
    assert!(model.await_request(1).mentions("may or may not have run"));
    assert_has(&tools.calls(), json!([{}]));
}

#[test]
fn a_thread_takes_other_work_while_a_call_waits_and_a_typed_yes_allows_nothing() {
    let (model, tools) = (MockModel::saying([calls(&["send"])]), ToolServer::start());
    let server = at("ask", &model, "anthropic", &tools);
    let root = server.ask("a", "Write to Ann");
    let cards = await_cards(&server);
    assert_eq!(chat(&server, "Yes, go ahead"), "Noted.");
    assert!(model.await_request(1).mentions("Not run"));
    assert_eq!(tools.calls(), json!([]));

    decide(&server, &cards[0], json!({"allow": true}));
    assert_eq!(result_of(&server, &root), "(operator allowed this call.)\nRan send");
    assert!(!model.await_request(2).mentions("Not run"));
}

#[test]
fn a_question_outlasts_a_kill() {
    let model = MockModel::saying([MockReply::call(
        "ask_person",
        json!({"question": "Which day?", "choices": ["Mon", "Fri"]}),
    )]);
    let mut server = serve(&model, "openai", "");
    let root = server.ask("a", "Book a room");
    let cards = await_cards(&server);
    assert_has(&cards, json!([{"kind": "question", "title": "Which day?", "choices": ["Mon", "Fri"]}]));
    server.restart();
    decide(&server, &cards[0], json!({"choice": "Fri"}));
    assert_eq!(result_of(&server, &root), "operator answered: Fri");
}

#[test]
fn a_consultation_only_reads() {
    let (model, tools) = (MockModel::saying([calls(&["draft", "send", "look"])]), ToolServer::start());
    let server = serve(&model, "openai", &(tools.table() + "[bots.lead]"));
    server.begin(OPERATOR, "lead", "Find out");
    let consult = json!({"bot_ids": ["a"], "message": "Any mail?", "consult": true});
    let receipts = server.in_turn(&server.claim("lead"), "tools/coordinate_bots", consult).ok();
    assert_says(&result_of(&server, &text(&receipts["receipts"][0]["id"])), "a consultation acts on nothing");
    assert_eq!(column(&tools.calls(), "name"), ["look"]);
}
