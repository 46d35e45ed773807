//! A revoked token keeps nothing that it had open. Each wait here is longer than its test's patience.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use reqwest::Method;
use serde_json::{Value, json};

use super::{fixture::SecurityFixture, head, under_way};
use crate::{
    rooms::follower::FeedFollower,
    support::{HttpReply, OPERATOR, TestServer, checks::assert_has, text, wire::read_reply},
};

/// Every read that takes `wait`, with the kind of token and the query that make it wait.
const POLLS: [(&str, &str, &str); 7] = [
    ("/v1/assignments/{id}", "person", ""),
    ("/v1/inbox", "runtime", ""),
    ("/v1/notices", "person", "after=9999"),
    ("/v1/roots/{id}/events", "person", "after=9999"),
    ("/v1/turns/{id}/cards/{card}", "operator", ""),
    ("/v1/units/{id}", "runtime", ""),
    ("/v1/units/{id}/events", "person", "after=9999"),
];

/// A second token of Ann's. It began nothing, so revoking it ends no work that a wait could be woken by.
fn second(server: &TestServer, kind: &str) -> (String, String) {
    server.issue(match kind {
        "runtime" => json!({"kind": kind, "name": "ci", "person": "Ann"}),
        "worker" => json!({"kind": kind, "name": "w", "bots": ["own"]}),
        _ => json!({"kind": kind, "name": "Ann"}),
    })
}

/// The connection of a request whose token was revoked while it waited.
fn cut_short(server: &TestServer, kind: &str, route: &str, body: &str) -> TcpStream {
    let (token, id) = second(server, kind);
    let waiting = under_way(server, &(head(route, &token, body.len()) + body));
    server.revoke(&id);
    waiting
}

#[test]
fn revoking_a_token_ends_each_of_its_long_polls() {
    let fixture = SecurityFixture::assemble();
    let (server, document) = (&fixture.server, fixture.server.get("", "/openapi.json").ok());
    let waits = |read: &Value| read["parameters"].as_array().into_iter().flatten().any(|each| each["name"] == "wait");
    let listed = document["paths"].as_object().unwrap().iter().filter(|(_, operations)| waits(&operations["get"]));
    assert_eq!(listed.map(|(path, _)| path).collect::<Vec<_>>(), POLLS.map(|(path, ..)| path));

    let polls = POLLS
        .map(|(path, kind, query)| (kind, format!("GET {}?wait=300&{query}", fixture.ann.fill(path).0), String::new()));
    let claim = ("worker", "POST /v1/turns/claim".into(), json!({"bots": ["own"], "wait": 300}).to_string());
    for (kind, route, body) in polls.into_iter().chain([claim]) {
        // A token that had gone before the request came would be called unknown.
        let detail = read_reply(&cut_short(server, kind, &route, &body)).refused(401, "unauthorized");
        assert_eq!(detail, "this token was revoked", "{route}");
    }

    let params = json!({"name": "assignment_status", "arguments": {"wait": 50}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let lines = BufReader::new(cut_short(server, "runtime", "POST /v1/mcp", &call.to_string())).lines();
    let answer = lines.map(Result::unwrap).find(|line| line.starts_with('{')).unwrap();
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_has(&answer["result"], json!({"structuredContent": {"ok": false, "code": "unauthorized"}}));
}

#[test]
fn a_turns_wait_ends_with_its_workers_token() {
    let server = TestServer::start("limits.worker_lease = '1h'\n[bots.own]");
    let (worker, id) = second(&server, "worker");
    server.ask("own", "Work");
    let turn = server.post(&worker, "/v1/turns/claim", json!({"bots": ["own"], "wait": 30})).ok()["turns"][0].take();
    let card = server.in_turn(&turn, "cards", json!({"kind": "approval", "title": "May I?"})).ok();
    let route = format!("GET /v1/turns/{}/cards/{}?wait=300", text(&turn["id"]), text(&card["id"]));
    let waiting = under_way(&server, &head(&route, &text(&turn["token"]), 0));
    server.revoke(&id);
    read_reply(&waiting).refused(409, "stale_turn");
}

#[test]
fn a_token_that_is_revoked_while_its_body_arrives_does_nothing() {
    let server = TestServer::start("");
    let (token, id) = second(&server, "operator");
    let body = json!({"kind": "operator", "name": "heir"}).to_string();
    let mut slow = under_way(&server, &head("POST /v1/tokens", &token, body.len()));
    server.revoke(&id);
    slow.write_all(body.as_bytes()).unwrap();
    read_reply(&slow).refused(401, "unauthorized");
    assert_has(&server.get(OPERATOR, "/v1/tokens").ok(), json!({"tokens": [{"id": id}]}));
}

#[test]
fn an_expiry_closes_polls_claims_and_streams_and_ends_no_work() {
    let server = TestServer::start("[bots.a]\n[bots.own]");
    let (person, _) = server.issue(json!({"kind": "person", "name": "Ann", "expires_in": "3s"}));
    let (worker, _) = server.issue(json!({"kind": "worker", "name": "w", "bots": ["own"], "expires_in": "3s"}));
    let input = json!({"threadId": "t", "messages": [{"role": "user", "content": "Hello"}]});
    let run = FeedFollower::of(server.request(Method::POST, &person, "/v1/agents/a").json(&input));
    let claim = json!({"bots": ["own"], "wait": 300}).to_string();
    let waiting = [
        under_way(&server, &head("GET /v1/notices?wait=300&after=9999", &person, 0)),
        under_way(&server, &(head("POST /v1/turns/claim", &worker, claim.len()) + &claim)),
    ];
    for request in waiting {
        assert_eq!(read_reply(&request).refused(401, "unauthorized"), "this token has expired");
    }
    assert_has(&last_event(run), json!({"type": "RUN_ERROR", "code": "unauthorized"}));
    server.post("", "/v1/signin", json!({"token": person})).refused(401, "unauthorized");
    assert_eq!(server.claim("a")["brief"], "Hello");
}

#[test]
fn a_token_that_revokes_itself_is_told_that_it_did() {
    let server = TestServer::start("");
    let (token, id) = second(&server, "operator");
    HttpReply::of(server.request(Method::DELETE, &token, &format!("/v1/tokens/{id}"))).ok();
    server.get(&token, "/v1/me").refused(401, "unauthorized");
}

#[test]
fn a_revocation_finds_a_tree_that_had_only_a_wait_open_at_boot() {
    let mut server = TestServer::start("[bots.a]");
    let (token, id) = second(&server, "person");
    server.begin(&token, "a", "Watch for the delivery");
    let turn = server.claim("a");
    assert_has(&server.in_turn(&turn, "tools/wait_until", json!({"signal": "delivered"})).ok(), json!({"ok": true}));
    server.complete(&turn, "Watching");
    server.restart();
    let revoked = HttpReply::of(server.request(Method::DELETE, OPERATOR, &format!("/v1/tokens/{id}"))).ok();
    assert_has(&revoked, json!({"ended": {"roots": 0, "waits": 1}}));
    assert_eq!(server.post(OPERATOR, "/v1/signals/delivered", json!({})).ok()["fired"], json!([]));
}

fn last_event(mut follower: FeedFollower) -> Value {
    std::iter::from_fn(|| follower.event()).last().unwrap()
}

#[test]
fn runs_end_with_the_token_the_seat_or_the_room() {
    let server = TestServer::start("[bots.a]");
    let run = |token: &str, path: &str| {
        let input = json!({"threadId": "t", "messages": [{"role": "user", "content": "Hello"}]});
        FeedFollower::of(server.request(Method::POST, token, path).json(&input))
    };
    let (person, id) = second(&server, "person");
    let opened = server.post(&person, "/v1/rooms", json!({"goal": "Lunch", "name": "Ann", "seats": 3})).ok();
    let guest = server.post("", "/v1/room/join", json!({"invite": opened["invite"], "name": "Bo"})).ok();
    let room = format!("/v1/rooms/{}", text(&opened["room_id"]));

    for (follower, gone) in [
        (run(&person, "/v1/agents/a"), format!("/v1/tokens/{id}")),
        (run(&text(&guest["token"]), "/v1/feed"), format!("{room}/seats/st_2")),
        (run(&text(&opened["watch_token"]), "/v1/feed"), room),
    ] {
        HttpReply::of(server.request(Method::DELETE, OPERATOR, &gone)).ok();
        assert_has(&last_event(follower), json!({"type": "RUN_ERROR", "code": "unauthorized"}));
    }
}
