//! `Idempotency-Key`: a repeat gets the first answer and does nothing more.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, column},
    text,
};

/// Sends one request several times at once, again later, and again after a kill. Gives the one answer.
#[track_caller]
fn repeat(server: &mut TestServer, token: &str, path: &str, body: Value, other_body: Value) -> Value {
    let send = |server: &TestServer| server.post_keyed(token, path, "key", &body).ok();
    let mut answers = thread::scope(|scope| {
        Vec::from([(); 6].map(|()| scope.spawn(|| send(server))).map(|sender| sender.join().unwrap()))
    });
    for _ in 0..2 {
        server.post_keyed(token, path, "key", &other_body).refused(409, "idempotency_conflict");
        answers.push(send(server));
        server.restart();
    }
    answers.dedup();
    assert_eq!(answers.len(), 1, "{answers:#?}");
    answers.remove(0)
}

fn roots(server: &TestServer) -> Vec<String> {
    column(&server.get(OPERATOR, "/v1/roots").ok()["roots"], "id")
}

#[test]
fn a_message_begins_one_root() {
    let mut server = TestServer::start("[bots.a]");
    let sent = repeat(&mut server, OPERATOR, "/v1/bots/a/messages", json!({"text": "One"}), json!({"text": "Two"}));
    assert_eq!(roots(&server), [text(&sent["id"])]);
}

#[test]
fn a_job_begins_one_tree() {
    let mut server = TestServer::start("[bots.a]");
    let (runtime, job) = (server.runtime_token("ci"), |words| json!({"bot_ids": ["a"], "message": words}));
    let sent = repeat(&mut server, &runtime, "/v1/jobs", job("One"), job("Two"));
    assert_eq!(roots(&server), [text(&sent["id"])]);
}

#[test]
fn a_token_is_issued_once() {
    let mut server = TestServer::start("");
    let person = |name| json!({"kind": "person", "name": name});
    let issued = repeat(&mut server, OPERATOR, "/v1/tokens", person("ann"), person("bob"));
    assert_has(&server.get(OPERATOR, "/v1/tokens").ok(), json!({"tokens": [{"id": issued["id"]}]}));
    server.get(&text(&issued["token"]), "/v1/roots").ok();
}

#[test]
fn a_claim_takes_one_turn() {
    let mut server = TestServer::start("[bots.a]");
    let [taken, left] = ["One", "Two"].map(|words| server.begin(OPERATOR, "a", words));
    let claim = |max| json!({"bots": ["a"], "max": max, "wait": 30});
    let claimed = repeat(&mut server, OPERATOR, "/v1/turns/claim", claim(1), claim(2));
    assert_has(&claimed, json!({"turns": [{"root_id": taken}]}));
    assert_eq!([taken, left].map(|root| server.record(&root)["executions"].take()), [1, 0]);
    server.in_turn(&claimed["turns"][0], "progress", json!({})).ok();
}

#[test]
fn an_effect_is_begun_once() {
    let mut server = TestServer::start("[bots.a]");
    server.ask("a", "Pay");
    let turn = server.claim("a");
    let (path, pay) = (format!("/v1/turns/{}/effects", text(&turn["id"])), |sum| json!({"label": "pay", "args": sum}));
    let effect = repeat(&mut server, &text(&turn["token"]), &path, pay(5), pay(6));
    let listed = server.get(OPERATOR, "/v1/effects").ok();
    assert_has(&listed, json!({"effects": [{"id": effect["id"], "state": "begun"}]}));
}

#[test]
fn a_key_is_scoped_to_its_caller_and_route_and_is_not_used_up_by_a_refusal() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    let (ann, bob) = (server.person("ann"), server.person("bob"));
    server.post_keyed(&ann, "/v1/bots/a/messages", "key", &json!({"text": ""})).refused(400, "invalid_arguments");
    for (token, bot) in [(&ann, "a"), (&bob, "a"), (&ann, "b")] {
        server.post_keyed(token, &format!("/v1/bots/{bot}/messages"), "key", &json!({"text": "Hello"})).ok();
    }
    assert_eq!(roots(&server).len(), 3);
}

#[test]
fn a_repeat_is_known_after_its_token_was_rotated() {
    let server = TestServer::start("[bots.a]");
    let (old, old_id) = server.issue(json!({"kind": "person", "name": "ann"}));
    let send = |token| server.post_keyed(token, "/v1/bots/a/messages", "key", &json!({"text": "Pay the rent"})).ok();
    let first = send(&old);
    let new = server.person("ann");
    server.revoke(&old_id);
    assert_eq!(send(&new), first);
    assert_eq!(roots(&server), [text(&first["id"])]);
}
