//! An outward call is made at most once, and its record says what is known.

use std::sync::{Arc, Barrier};

use serde_json::json;

use super::{
    PROVIDERS, chat, effects,
    mock::{MockModel, MockReply},
    result_of, serve,
    toolserver::ToolServer,
};
use crate::support::{
    checks::{assert_has, assert_says},
    eventually,
};

fn send(then: &str) -> MockReply {
    MockReply::call("mail__send", json!({"then": then}))
}

#[test]
fn killed_during_the_call_the_turn_is_not_run_again() {
    for provider in PROVIDERS {
        let (model, tools) = (MockModel::saying([send("hang")]), ToolServer::start());
        let mut server = serve(&model, provider, &tools.table());
        let root = server.ask("a", "Send it");
        tools.await_call();
        server.restart();

        let record = server.await_end(&root);
        assert_has(&record, json!({"outcome": "interrupted", "executions": 1}));
        assert_says(record["outcome_detail"].as_str().unwrap(), "mail.send (uncertain");
        assert_has(&effects(&server), json!([{"state": "uncertain"}]));
        chat(&server, "Did it go?");
        assert!(model.requests().last().unwrap().mentions("may or may not have run"));
        assert_has(&tools.calls(), json!([{}]));
        server.assert_sound();
    }
}

#[test]
fn a_call_that_gets_no_result_is_uncertain_and_is_not_repeated() {
    for then in ["hang", "drop", "500", "fail"] {
        let (model, tools) = (MockModel::saying([send(then), send(then), send("answer")]), ToolServer::start());
        let server = serve(&model, "openai", &(tools.table() + "timeout = \"2s\""));
        assert_eq!(chat(&server, "Send it"), "Ran send");
        assert_says(model.await_request(1).last(), if then == "fail" { "may have acted" } else { "may not have run" });
        assert_says(model.await_request(2).last(), "do not repeat it");
        assert_has(&tools.calls(), json!([{"arguments": {"then": then}}, {"arguments": {"then": "answer"}}]));
        let uncertain = server.get(crate::support::OPERATOR, "/v1/effects?state=uncertain").ok();
        assert_has(&uncertain["effects"], json!([{"args": {"then": then}}]));
    }
}

#[test]
fn a_call_that_never_left_is_refused() {
    let closed = Arc::new(Barrier::new(2));
    let gate = closed.clone();
    let model = MockModel::start(move |asked| match asked.results()[..] {
        [result] => MockReply::text(result),
        _ => {
            gate.wait();
            send("answer")
        }
    });
    let mut tools = ToolServer::start();
    let server = serve(&model, "openai", &tools.table());
    let root = server.ask("a", "Send it");
    model.await_request(0);
    tools.server.close();
    closed.wait();

    assert_says(&result_of(&server, &root), "Not run");
    assert_has(&effects(&server), json!([{"state": "refused"}]));
}

#[test]
fn the_status_says_whether_a_call_was_turned_away() {
    let nameless = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No session"}});
    let cases = [
        ("400", json!("Bad request"), "refused"),
        ("400", json!(-32020), "refused"),
        ("400", nameless.clone(), "refused"),
        ("401", json!({"error": "bad token"}), "refused"),
        ("403", json!(null), "refused"),
        ("404", json!(null), "refused"),
        ("429", json!(null), "refused"),
        ("408", json!(null), "uncertain"),
        ("500", nameless, "uncertain"),
        ("422", json!(null), "uncertain"),
        ("400", json!(-32602), "uncertain"),
        ("400", json!("quoted"), "uncertain"),
        ("400", json!("batched"), "uncertain"),
        ("400", json!({"jsonrpc": "2.0", "id": "server-error", "error": {"code": -32600}}), "refused"),
        ("404", json!(-32601), "uncertain"),
        ("200", json!(-32000), "uncertain"),
        ("200", json!(-32600), "uncertain"),
        ("200", json!(-32601), "uncertain"),
        ("200", json!(-32602), "uncertain"),
        ("200", json!(-32700), "uncertain"),
        ("stream", json!(null), "accepted"),
    ];
    let calls = cases.iter().map(|(then, body, _)| ("mail__send".into(), json!({"then": then, "body": body})));
    let (model, tools) = (MockModel::saying([MockReply::Calls(calls.collect())]), ToolServer::start());
    let server = serve(&model, "openai", &tools.table());
    assert_says(&chat(&server, "Send them"), "Not run: HTTP 400 Bad Request: No session");
    let effects = effects(&server);
    for (then, body, state) in cases {
        let args = json!({"then": then, "body": body});
        let effect = effects.as_array().unwrap().iter().find(|effect| effect["args"] == args);
        assert_has(effect.unwrap(), json!({"state": state}));
    }
}

#[test]
fn no_call_waits_for_another_to_end() {
    let (model, tools) = (MockModel::start(|_| send("hang")), ToolServer::start());
    let bot = |n| format!("[bots.b{n}]\nengine = \"model\"\nmodel = \"main\"\ntools = [\"mail\"]\n");
    let server = serve(&model, "openai", &(tools.table() + &(0..20).map(bot).collect::<String>()));
    server.ask("a", "Send it");
    tools.await_call();
    for n in 0..20 {
        server.ask(&format!("b{n}"), "Send it");
    }
    eventually(|| tools.calls().get(20).map(drop));
    assert_eq!(tools.listings(), 1);
}
