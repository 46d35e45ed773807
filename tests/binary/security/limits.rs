//! Each limit on a request is passed in turn, on a server that has little memory to spare.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::json;

use super::{head, send, under_way};
use crate::support::{OPERATOR, TestServer, checks::assert_says, eventually, text, wire::read_reply};

/// In MiB. Without the limits, `holding_bodies` alone would take more.
const CAP: usize = 768;
const MAX_BODY_BYTES: usize = 2 << 20;
const MESSAGES: &str = "/v1/bots/a/messages";

/// All that the server says before it closes the connection.
#[track_caller]
pub fn last_words(mut socket: TcpStream) -> String {
    let mut words = Vec::new();
    if let Err(error) = socket.read_to_end(&mut words) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the connection stays open");
    }
    String::from_utf8_lossy(&words).into()
}

pub fn is_answered(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    let answered = socket.peek(&mut [0]).is_ok();
    socket.set_nonblocking(false).unwrap();
    answered
}

fn chunked(route: &str, token: &str) -> String {
    head(route, token, 0).replace("content-length: 0", "transfer-encoding: chunked") + "1\r\n{\r\n"
}

fn sizes(server: &TestServer) {
    let with = |headers: String| last_words(send(server, format!("GET /healthz HTTP/1.1\r\nhost: x\r\n{headers}")));
    assert_says(&with(format!("x: {}", "y".repeat(128 << 10))), "HTTP/1.1 431");
    assert_says(&with("x: y\r\n".repeat(96) + "\r\n"), "HTTP/1.1 431");

    let opened = server.post(OPERATOR, "/v1/rooms", json!({"goal": "Lunch", "name": "Ann", "seats": 2})).ok();
    let seat = text(&opened["token"]);
    for (route, token, largest) in [
        ("POST /v1/bots/a/messages", OPERATOR, 18 << 20),
        ("POST /v1/agents/a", OPERATOR, 256 << 20),
        ("POST /v1/signals/s", OPERATOR, MAX_BODY_BYTES),
        ("POST /v1/hooks/ci", "", MAX_BODY_BYTES),
        ("POST /v1/room/photo", &seat, 10 << 20),
        ("POST /v1/room/join", "", 16 << 10),
        ("POST /v1/signin", "", 16 << 10),
    ] {
        let detail = read_reply(&send(server, head(route, token, largest + 1))).refused(413, "too_large");
        assert_says(&detail, &format!(" {largest} "));
    }
    server.post(&seat, "/v1/feed", json!({"runId": "r".repeat(1025)})).refused(413, "too_large");
}

fn shapes(server: &TestServer) {
    let runtime = server.runtime_token("ci");
    let nested = |levels: usize| format!("{{\"a\": {}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    assert_ne!(server.post_bytes(OPERATOR, "/v1/signals/s", nested(127)).1["code"], "malformed_json");
    for levels in [128, 90_000] {
        let detail = server.post_bytes(OPERATOR, "/v1/signals/s", nested(levels)).refused(400, "malformed_json");
        assert_says(&detail, "recursion");
    }
    let wide = format!("{{\"a\": [{}0]}}", "{\"a\":0},".repeat(50_000));
    for (token, path) in [(OPERATOR, "/v1/signals/s"), (&runtime, "/v1/mcp")] {
        assert_says(&server.post_bytes(token, path, &*wide).refused(413, "too_large"), "JSON values");
    }
}

/// Sends all but the last byte of each of `count` largest bodies, and waits until at most `most` are still held.
fn hold(server: &TestServer, route: &str, tokens: &[String], count: usize, most: usize) -> Vec<TcpStream> {
    let unfinished =
        |token: &String| send(server, head(route, token, MAX_BODY_BYTES) + &" ".repeat(MAX_BODY_BYTES - 1));
    let mut held: Vec<_> = tokens.iter().cycle().take(count).map(unfinished).collect();
    eventually(|| {
        for refused in held.extract_if(.., |socket| is_answered(socket)) {
            read_reply(&refused).refused(503, "overloaded");
        }
        (held.len() <= most).then_some(())
    });
    assert!(held.len() > most / 2, "only {} were taken", held.len());
    held
}

fn holding_bodies(server: &TestServer) {
    let (route, people) = (format!("POST {MESSAGES}"), Vec::from_iter((0..24).map(|n| server.person(&n.to_string()))));
    let large =
        |token: &str| server.post_bytes(token, MESSAGES, format!("{{\"text\": \"Hi\"{}}}", " ".repeat(1 << 20)));

    let strangers = hold(server, "POST /v1/hooks/ci", &people, 100, 16);
    let of_one = hold(server, &route, &people[..1], 50, 32);
    large(&people[1]).ok();
    let of_all = hold(server, &route, &people[1..], 300, 130 - of_one.len());
    large(OPERATOR).ok();
    server.post(&people[0], MESSAGES, json!({"text": "A small one gets through"})).ok();

    drop((strangers, of_one, of_all));
    let body = format!("{{\"text\": \"Hi\"{}}}", " ".repeat(MAX_BODY_BYTES - 20));
    eventually(|| {
        let socket = send(server, head(&route, &people[0], body.len()) + &body);
        (read_reply(&socket).0 == 200).then_some(())
    });
}

#[test]
fn every_limit_on_a_request_holds_under_a_cap_on_memory() {
    let mut server = TestServer::start("bots.a = {}\nwebhooks.ci = { bot = 'a', secret_env = 'UNSET' }");
    server.restart_under(&format!("-d {}", CAP << 10));
    // These are begun first, so that their time runs out while the others are tried.
    let mut later_head = under_way(&server, "");
    later_head.write_all(b"GET /healthz HT").unwrap();
    let slow = [
        (send(&server, ""), 408),
        (send(&server, "GET /healthz HTTP/1.1\r\nhost"), 408),
        (later_head, 408),
        (send(&server, head("POST /v1/tokens", OPERATOR, 2) + "{"), 408),
        (send(&server, chunked("POST /v1/tokens", OPERATOR)), 408),
        (send(&server, chunked("POST /v1/tokens", "wrong")), 401),
        (send(&server, chunked("GET /healthz", "")), 200),
    ];
    sizes(&server);
    shapes(&server);
    holding_bodies(&server);
    for (socket, status) in slow {
        assert_says(&last_words(socket), &format!("HTTP/1.1 {status}"));
    }

    let root = server.begin(OPERATOR, "a", "Still there?");
    assert_eq!(server.record(&root)["status"], "queued");
    let peak = server.peak_memory();
    println!("the most memory was {peak} MiB");
    assert!(peak < CAP);
}
