//! The worker's side: claims, saved state, leases, stale turns and effects.

use std::{io::Read, net::Shutdown};

use serde_json::json;

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    text,
    wire::read_reply,
};

#[test]
fn a_turn_and_its_record_have_every_field_even_when_empty() {
    let server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Count"), server.claim("a"));
    let expected = json!({
        "assignment_id": root, "root_id": root, "bot": "a", "kind": "first", "mode": "work", "level": "full",
        "brief": "Count", "answer": null, "settled": [], "asked": [], "state": null, "workspace": null,
    });
    assert_has(&turn, expected);
    assert!(text(&turn["envelope"]).starts_with("[From "), "{turn}");
    let expected = json!({
        "id": root, "root_id": root, "parent_id": null, "depth": 0, "origin": {"kind": "person"}, "requester": {},
        "assignee": {"bot": "a", "thread_id": turn["thread_id"]}, "mode": "work", "reply": "none", "brief": "Count",
        "done_when": null, "status": "running", "outcome": null, "outcome_detail": null, "level": "full",
        "level_source": "own", "executions": 1, "restarts": 0, "restart": null, "goal_run_id": null, "guard": null,
        "question": null, "question_id": null, "cards": [], "answered_by": null, "result": null, "evidence": null,
        "waiting_on": null,
    });
    assert_has(&server.record(&root), expected);
}

#[test]
fn an_open_claim_gets_the_next_turn_and_an_idle_one_ends_empty() {
    let server = TestServer::start("[bots.a]");
    let claim = server.hold_claim("a");
    let root = server.ask("a", "Work");
    assert_has(&read_reply(&claim).ok(), json!({"turns": [{"root_id": root}]}));
    let idle = server.post(OPERATOR, "/v1/turns/claim", json!({"bots": ["a"], "wait": 0.01}));
    assert_eq!(idle.ok(), json!({"turns": []}));
}

#[test]
fn a_claim_whose_caller_has_gone_takes_no_turn() {
    let server = TestServer::start("[bots.a]");
    let mut claim = server.hold_claim("a");
    // Closing only one direction lets us wait until the server has noticed.
    claim.shutdown(Shutdown::Write).unwrap();
    assert_eq!(claim.read(&mut [0]).unwrap_or(0), 0);
    let root = server.ask("a", "Work");
    assert_has(&server.claim("a"), json!({"root_id": root, "kind": "first"}));
    assert_has(&server.record(&root), json!({"executions": 1, "restarts": 0}));
}

#[test]
fn saved_state_comes_back_on_each_later_turn_of_that_assignment() {
    let mut server = TestServer::start("[bots.a]");
    server.ask("a", "Count");
    let state = json!({"page": 1, "big": u64::MAX, "ratio": 0.1, "odd": "\u{0}🦀"});
    server.in_turn(&server.claim("a"), "progress", json!({"state": state})).ok();
    server.restart_without_workers();

    let rerun = server.claim("a");
    assert_has(&rerun, json!({"kind": "rerun", "state": state}));
    server.in_turn(&rerun, "end", json!({"kind": "continue", "text": "More", "state": [2]})).ok();
    server.restart_without_workers();

    let continued = server.claim("a");
    assert_has(&continued, json!({"kind": "continued", "state": [2]}));
    server.complete(&continued, "Done");
    server.ask("a", "Count again");
    assert_has(&server.claim("a"), json!({"kind": "first", "state": null}));
}

#[test]
fn a_silent_worker_is_cut_as_by_a_restart() {
    let server = TestServer::start("limits.worker_lease = '30ms'\n[bots.a]");
    let (root, first, second) = (server.ask("a", "Work"), server.claim("a"), server.claim("a"));
    assert_ne!(first["id"], second["id"]);
    assert_has(&second, json!({"assignment_id": root, "kind": "rerun"}));
    assert_has(&server.await_end(&root), json!({"outcome": "interrupted", "executions": 2, "restarts": 1}));
    server.in_turn(&first, "progress", json!({})).refused(409, "stale_turn");
    server.assert_sound();
}

#[test]
fn a_cancelled_turn_is_stale_to_all_but_the_result_of_its_effect() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    let (root, turn) = (server.ask("a", "Work"), server.claim("a"));
    let effect = text(&server.in_turn(&turn, "effects", json!({"label": "mail.send"})).ok()["id"]);
    server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
    for (route, body) in [
        ("progress", json!({})),
        ("effects", json!({"label": "pay"})),
        ("tools/coordinate_bots", json!({"bot_ids": ["b"], "message": "Help"})),
        ("tools/list_bots", json!({})),
        ("tools/nothing", json!({})),
        ("end", json!({"kind": "completed", "text": "Late"})),
    ] {
        server.in_turn(&turn, route, body).refused(409, "stale_turn");
    }
    let reported = server.in_turn(&turn, &format!("effects/{effect}"), json!({"result": "accepted"})).ok();
    assert_eq!(reported["state"], "accepted");
    assert_has(&server.record(&root), json!({"status": "cancelled", "outcome": "stopped", "result": null}));
}

#[test]
fn a_repeated_end_is_harmless() {
    let mut server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Work"), server.claim("a"));
    server.complete(&turn, "First");
    let events = server.events_of(&root);
    server.restart();
    server.complete(&turn, "Second");
    assert_eq!(server.events_of(&root), events);
}

#[test]
fn an_uncertain_effect_is_not_repeated_until_the_operator_resolves_it() {
    let mut server = TestServer::start("[bots.a]");
    let (root, pay) = (server.ask("a", "Pay"), json!({"label": "pay", "args": {"sum": 5}}));
    let effect = text(&server.in_turn(&server.claim("a"), "effects", pay.clone()).ok()["id"]);
    server.restart_without_workers();

    server.post(OPERATOR, &format!("/v1/assignments/{root}/retry"), json!({})).ok();
    let turn = server.claim("a");
    assert_says(&server.in_turn(&turn, "effects", pay.clone()).refused(409, "uncertain_effect"), &effect);
    let listed = |state: &str| server.get(OPERATOR, &format!("/v1/effects?state={state}")).ok()["effects"].take();
    assert_has(&listed("uncertain"), json!([{"id": effect, "label": "pay", "args": {"sum": 5}}]));

    let resolve = |body| server.post(OPERATOR, &format!("/v1/effects/{effect}/resolve"), body);
    resolve(json!({"result": "uncertain", "why": "Unsure"})).refused(400, "invalid_arguments");
    resolve(json!({"result": "refused", "why": "Not on the statement"})).ok();
    resolve(json!({"result": "accepted", "why": "Second thoughts"})).refused(409, "effect_settled");
    assert_eq!(listed("uncertain"), json!([]));
    assert_has(&listed("refused"), json!([{"id": effect, "why": "Not on the statement"}]));
    server.in_turn(&turn, "effects", pay).ok();
}

#[test]
fn a_misspelt_field_of_a_card_is_refused() {
    let server = TestServer::start("[bots.a]");
    server.ask("a", "Pay");
    let card = json!({"kind": "approval", "title": "Transfer", "arguments": {"sum": 900}});
    let refused = server.in_turn(&server.claim("a"), "end", json!({"kind": "needs_input", "cards": [card]}));
    assert_says(&refused.refused(400, "invalid_arguments"), "arguments");
}

#[test]
fn a_repeat_does_not_give_leave_for_an_effect_that_the_operator_ruled_out() {
    let server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Pay"), server.claim("a"));
    let path = format!("/v1/turns/{}/effects", text(&turn["id"]));
    let begin = || server.post_keyed(&text(&turn["token"]), &path, "key", &json!({"label": "pay"}));
    let effect = text(&begin().ok()["id"]);
    server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
    server.post(OPERATOR, &format!("/v1/effects/{effect}/resolve"), json!({"result": "refused", "why": "Unpaid"})).ok();
    begin().refused(409, "stale_turn");
}

#[test]
fn null_stands_for_an_optional_field_that_is_left_out() {
    let server = TestServer::start("[bots.a]");
    server.ask("a", "Work");
    let card = json!({"kind": "action", "title": "Sign in", "args": null, "choices": null});
    let end = json!({"kind": "needs_input", "text": null, "cards": [card], "evidence": {"errors": null}});
    assert_eq!(server.in_turn(&server.claim("a"), "end", end).ok()["status"], "needs_input");
}

#[test]
fn failed_work_is_retried_once_so_that_no_attempt_misses_what_another_did() {
    let server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Pay");
    let retry = |id: &str| server.post(OPERATOR, &format!("/v1/assignments/{id}/retry"), json!({}));
    let fail = |turn: &_| server.in_turn(turn, "end", json!({"kind": "failed", "text": "Timed out"})).ok();
    fail(&server.claim("a"));
    let second = text(&retry(&root).ok()["id"]);
    let turn = server.claim("a");
    server.in_turn(&turn, "effects", json!({"label": "pay", "args": {"sum": 1}})).ok();
    fail(&turn);

    assert_says(&retry(&root).refused(409, "already_retried"), &second);
    retry(&second).ok();
    let again = json!({"label": "pay", "args": {"sum": 1.0}});
    server.in_turn(&server.claim("a"), "effects", again).refused(409, "uncertain_effect");
}

#[test]
fn saved_state_comes_back_byte_for_byte() {
    let server = TestServer::start("[bots.a]");
    server.ask("a", "Count");
    let state = r#"{"z":340282366920938463463374607431768211455,"a":1.10}"#;
    let post = |path: &str, body| server.request(reqwest::Method::POST, OPERATOR, path).body(body).send().unwrap();
    let end = format!("/v1/turns/{}/end", text(&server.claim("a")["id"]));
    assert_eq!(post(&end, format!(r#"{{"kind": "continue", "state": {state}}}"#)).status(), 200);
    assert_says(&post("/v1/turns/claim", r#"{"bots": ["a"]}"#.into()).text().unwrap(), state);
}

#[test]
fn a_runtime_cannot_read_what_the_person_answered() {
    let server = TestServer::start("[bots.a]");
    let runtime = server.runtime_token("ci");
    let job = server.post(&runtime, "/v1/jobs", json!({"bot_ids": ["a"], "message": "Publish"})).ok();
    let (root, receipt) = (text(&job["id"]), &job["receipts"][0]);
    server.complete(&server.claim("a"), "NEEDS INPUT: What is the password?");
    server.reply_to(&text(&receipt["id"]), json!({"text": "open sesame"})).ok();
    for path in [
        format!("roots/{root}/events"),
        format!("roots/{root}/feed"),
        format!("threads/{}", text(&receipt["thread_id"])),
    ] {
        server.get(&runtime, &format!("/v1/{path}")).refused(403, "wrong_token_kind");
    }
    assert!(!server.get(&runtime, &format!("/v1/roots/{root}")).ok().to_string().contains("sesame"));
}
