//! A model bot's turn continues from its last step.

use std::{
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::json;

use super::{look, results_so_far, send, steps_of};
use crate::{
    model_engine::{
        PROVIDERS, await_cards, config, decide, effects,
        mock::{MockModel, MockReply, delta, finish},
        result_of, serve,
        toolserver::ToolServer,
    },
    operations::succeeds,
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says, column},
        eventually, text,
    },
};

fn stall() -> MockReply {
    MockReply::Stall(String::new())
}

fn stop_and_boot(server: &mut TestServer) {
    server.send_signal("TERM");
    assert!(server.await_exit().success());
    server.boot();
}

#[test]
fn killed_in_each_request_it_repeats_that_request_and_no_call() {
    for provider in PROVIDERS {
        let model = MockModel::saying([stall(), look(""), stall(), send("answer"), stall(), MockReply::text("Sent")]);
        let tools = ToolServer::start();
        let mut server = serve(&model, provider, &tools.table());
        let root = server.ask("a", "Send it");
        for request in [0, 2, 4] {
            model.await_request(request);
            server.restart();
            assert_eq!(model.await_request(request + 1).body, model.await_request(request).body);
        }
        assert_eq!(result_of(&server, &root), "Sent");
        assert_eq!(column(&tools.calls(), "name"), ["look", "send"]);
        let record = json!({"executions": 1, "restarts": 0, "restart": "continued", "evidence": {"ok_tool_calls": 2}});
        assert_has(&server.record(&root), record);
        assert_has(&server.record(&root)["usage"], json!({"model_calls": 6, "undercounted_calls": 3}));
        let states = column(&steps_of(&server, OPERATOR, &root), "state");
        assert_eq!(states, ["failed", "done", "done", "failed", "done", "done", "failed", "done"]);
        server.assert_sound();
    }
}

#[test]
fn two_kills_with_no_step_between_them_end_it_and_orderly_stops_do_not() {
    let model = MockModel::start(|_| stall());
    let mut server = serve(&model, "openai", "");
    let root = server.ask("a", "Think");
    for request in 0..6 {
        model.await_request(request);
        let began = Instant::now();
        if matches!(request, 1 | 5) {
            server.restart()
        } else {
            stop_and_boot(&mut server)
        }
        assert!(began.elapsed() < Duration::from_secs(20), "the stop waited for the model");
    }
    let record = server.await_end(&root);
    assert_has(&record, json!({"outcome": "interrupted"}));
    assert_says(&text(&record["outcome_detail"]), "no step finished in between");
    server.assert_sound();
}

#[test]
fn a_read_that_was_cut_is_made_again_and_an_edit_is_not() {
    for (tool, calls) in [("mail__look", 2), ("mail__draft", 1)] {
        let (model, tools) = (MockModel::saying([MockReply::call(tool, json!({"then": "hang"}))]), ToolServer::start());
        let mut server = serve(&model, "openai", &(tools.table() + "timeout = \"3s\""));
        let root = server.ask("a", "Do it");
        tools.await_call();
        server.restart();
        assert_says(&result_of(&server, &root), if calls == 2 { "did not answer" } else { "may or may not have run" });
        assert_eq!((tools.calls().as_array().unwrap().len(), model.requests().len()), (calls, 2));
    }
}

#[test]
fn a_retry_goes_on_from_an_outward_call_once_that_is_resolved() {
    for (result, sent, told) in [("accepted", 1, "confirmed that it ran"), ("refused", 2, "may or may not have run")] {
        let calls = [("mail__look", "answer"), ("mail__send", "hang"), ("mail__draft", "answer")];
        let calls = MockReply::Calls(calls.map(|(tool, then)| (tool.into(), json!({"then": then}))).into());
        let (model, tools) = (MockModel::saying([calls]), ToolServer::start());
        let mut server = serve(&model, "anthropic", &(tools.table() + "timeout = \"3s\""));
        let root = server.ask("a", "Send it");
        eventually(|| tools.calls().get(1).map(drop));
        server.restart();
        assert_has(&server.await_end(&root), json!({"outcome": "interrupted"}));
        assert_has(&steps_of(&server, OPERATOR, &root)[2], json!({"state": "uncertain", "interrupted": true}));

        let resolve = format!("/v1/effects/{}/resolve", text(&effects(&server)[0]["id"]));
        server.post(OPERATOR, &resolve, json!({"result": result, "why": "I looked"})).ok();
        let retry = server.post(OPERATOR, &format!("/v1/assignments/{root}/retry"), json!({})).ok();
        let said = result_of(&server, &text(&retry["id"]));
        assert!(said.starts_with("Ran look") && said.contains(told) && said.ends_with("Ran draft"), "{said}");
        assert_eq!(column(&tools.calls(), "name"), [vec!["look"], vec!["send"; sent], vec!["draft"]].concat());
        assert_eq!(model.requests().len(), 2);
        server.assert_sound();
    }
}

#[test]
fn an_orderly_stop_waits_for_an_outward_call_until_it_is_asked_again_or_runs_out() {
    for (drain, signals, state) in [("25s", 1, "accepted"), ("25s", 2, "uncertain"), ("200ms", 1, "uncertain")] {
        let (model, tools) = (MockModel::saying([send("wait")]), ToolServer::start());
        let mut server = serve(&model, "openai", &format!("{}[limits]\ndrain = \"{drain}\"", tools.table()));
        let root = server.ask("a", "Send it");
        tools.await_call();
        server.send_signal("TERM");
        if drain == "25s" {
            eventually(|| (server.get("", "/readyz").0 == 503).then_some(()));
            assert_has(&server.record(&root), json!({"status": "running"}));
            if signals == 2 { server.send_signal("TERM") } else { tools.answer_waiting_calls() }
        }
        assert!(server.await_exit().success());
        assert_eq!(model.requests().len(), 1);
        server.boot();
        assert_has(
            &server.await_end(&root),
            json!({"outcome": if state == "accepted" { "done" } else { "interrupted" }}),
        );
        assert_has(&effects(&server), json!([{"state": state}]));
        assert_has(&tools.calls(), json!([{}]));
    }
}

#[test]
fn an_approval_is_used_once_across_a_cut() {
    let (model, tools) = (MockModel::saying([send("answer"), stall(), send("answer")]), ToolServer::start());
    let mut server = serve(&model, "openai", &format!("level = 'ask'\n{}", tools.table()));
    let root = server.ask("a", "Send it");
    let first = await_cards(&server)[0].take();
    decide(&server, &first, json!({"allow": true}));
    model.await_request(1);
    server.restart();
    let second = await_cards(&server)[0].take();
    assert_ne!(first["id"], second["id"]);
    assert_eq!(model.await_request(2).body, model.await_request(1).body);
    decide(&server, &second, json!({"allow": false}));
    assert_says(&result_of(&server, &root), "denied this call");
    assert_has(&tools.calls(), json!([{}]));
}

#[test]
fn a_turn_that_handed_out_work_continues_and_is_then_resumed() {
    let hand_off = MockReply::call("coordinate_bots", json!({"bot_ids": ["scout"], "message": "Count them"}));
    let model = MockModel::saying([hand_off, stall(), MockReply::text("Asked"), MockReply::text("Twelve")]);
    let mut server = serve(&model, "openai", "[bots.scout]");
    let root = server.ask("a", "How many?");
    model.await_request(1);
    server.complete(&server.claim("scout"), "I count twelve");
    server.restart();
    assert_eq!(result_of(&server, &root), "Twelve");
    assert_eq!(results_so_far(&model.await_request(2)).len(), 1);
    assert_says(model.await_request(3).last(), "I count twelve");
    server.assert_idle("scout");
    server.assert_sound();
}

#[test]
fn the_parts_of_a_long_answer_and_a_steering_line_outlast_a_cut() {
    let part = MockReply::frames(&[delta(json!({"content": "The first half, "})), finish("length")]);
    let model = MockModel::saying([part, stall(), stall(), MockReply::text("and the second.")]);
    let mut server = serve(&model, "openai", "");
    let root = server.ask("a", "Write");
    model.await_request(1);
    server.ask("a", "Keep it short");
    stop_and_boot(&mut server);
    model.await_request(2);
    stop_and_boot(&mut server);
    assert_eq!(result_of(&server, &root), "The first half, and the second.");
    let last = model.await_request(3).body.to_string();
    assert_eq!(["Keep it short", "your answer was cut"].map(|words| last.matches(words).count()), [1, 1]);
    server.assert_sound();
}

#[test]
fn a_cut_turn_goes_on_before_older_work_in_its_thread() {
    let hand_off = MockReply::call("coordinate_bots", json!({"bot_ids": ["scout"], "message": "Count them"}));
    let [asked, second, first] = ["Asked", "Second", "First"].map(MockReply::text);
    let model = MockModel::saying([hand_off, asked, stall(), second, first]);
    let mut server = serve(&model, "openai", "[bots.scout]");
    let older = server.ask("a", "How many?");
    let child = server.claim("scout");
    eventually(|| (server.record(&older)["status"] == "waiting").then_some(()));
    let cut = server.ask("a", "And what time is it?");
    model.await_request(2);
    server.complete(&child, "Twelve");
    stop_and_boot(&mut server);
    assert_eq!([&cut, &older].map(|root| result_of(&server, root)), ["Second", "First"]);
    assert_eq!(model.await_request(3).body, model.await_request(2).body);
    server.assert_sound();
}

#[test]
fn a_cut_turn_that_was_held_while_its_thread_went_on_still_answers_its_last_line() {
    let (steered, requests) = (Arc::new(Barrier::new(2)), AtomicUsize::new(0));
    let gate = steered.clone();
    let model = MockModel::start(move |asked| match requests.fetch_add(1, Ordering::SeqCst) {
        0 => {
            gate.wait();
            MockReply::text("Hello")
        }
        1 => stall(),
        3 if asked.last().contains("In French") => MockReply::text("Bonjour"),
        _ => MockReply::text("Noted"),
    });
    let mut server = serve(&model, "openai", "");
    let root = server.ask("a", "Greet me");
    model.await_request(0);
    server.ask("a", "In French");
    steered.wait();
    model.await_request(1);
    // Without its bot, the turn is still waiting to continue when the backup is taken.
    server.configure("[bots.other]\n[limits]\nworker_lease = '1s'");
    stop_and_boot(&mut server);
    eventually(|| (server.record(&root)["status"] == "queued").then_some(()));
    server.kill();
    succeeds(&server, &["backup", "backup"]);
    server.configure(&config(&model.table("main", "openai"), ""));
    server.replace_data(|server| drop(succeeds(server, &["restore", "backup"])));

    assert_eq!(result_of(&server, &server.ask("a", "Something else")), "Noted");
    succeeds(&server, &["release", "--all"]);
    assert_has(&server.await_end(&root), json!({"result": "Bonjour", "restart": "continued"}));
    let last = model.await_request(3).body.to_string();
    assert_eq!(["Hello", "In French"].map(|words| last.matches(words).count()), [1, 1], "{last}");
    server.assert_sound();
}
