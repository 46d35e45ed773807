//! Waits and signals. The stories under `scenarios/waits` cover the rules.

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    text,
};

/// Has a turn set a wait and end. Gives the wait.
fn set(server: &TestServer, turn: &Value, args: Value) -> Value {
    let mut answer = server.in_turn(turn, "tools/wait_until", args).ok();
    assert_eq!(answer["ok"], true, "{answer}");
    server.complete(turn, "Later");
    answer["wait"].take()
}

#[test]
fn a_timed_wait_starts_one_turn_after_a_kill() {
    let mut server = TestServer::start("bots.lead = {}");
    let root = server.ask("lead", "Look again in a moment");
    let wait = set(&server, &server.claim("lead"), json!({"after": "500ms"}));
    server.restart();
    let woken = server.claim("lead");
    assert_has(&woken, json!({"kind": "first", "thread_id": wait["thread_id"]}));
    server.complete(&woken, "Looked");
    server.restart();
    server.assert_idle("lead");
    server.assert_sound();
    assert_says(&String::from_utf8_lossy(&server.run(&["replay", &root]).stdout), "wait 1 fires");
}

#[test]
fn a_repeated_signal_does_not_fire_the_next_wait() {
    let mut server = TestServer::start("bots.lead = {}");
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    server.begin(&ann, "lead", "Test each release");
    let wait = set(&server, &server.claim("lead"), json!({"signal": "deploy:prod"}));
    server.restart();
    let (path, body) = ("/v1/signals/deploy:prod", json!({"version": "1.2"}));
    assert_eq!(server.post_bytes(&bob, path, "").ok(), json!({"fired": []}));
    server.post(&ann, path, json!({"log": "x".repeat(5000)})).refused(413, "too_large");
    let fired = server.post_keyed(&ann, path, "release-1.2", &body).ok();
    assert_eq!(fired, json!({"fired": [wait["id"]]}));

    server.restart();
    let woken = server.claim("lead");
    assert_says(&text(&woken["brief"]), r#"{"version":"1.2"}"#);
    let next = set(&server, &woken, json!({"signal": "deploy:prod"}));
    assert_eq!(server.post_keyed(&ann, path, "release-1.2", &body).ok(), fired);
    server.assert_idle("lead");
    assert_eq!(server.post(&ann, path, body).ok(), json!({"fired": [next["id"]]}));
    server.assert_sound();
}

#[test]
fn waits_set_at_once_keep_to_the_limit() {
    let server = TestServer::start("bots.lead = {}");
    server.ask("lead", "Watch everything");
    let wait = |n| json!({"tool": "wait_until", "args": {"signal": format!("event-{n}")}});
    let turn = json!({"id": server.claim("lead")["id"], "calls": (0..64).map(wait).collect::<Value>()});
    let batch = server.post(OPERATOR, "/v1/turns/batch", json!({"turns": [turn]})).ok();
    let answers = batch["turns"][0]["answers"].as_array().unwrap();
    assert_eq!(answers.iter().filter(|answer| answer["ok"] == true).count(), 32);
}
