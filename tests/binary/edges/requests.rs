//! A bad request gets a problem document that says what is wrong, and changes nothing.

use std::io::Write;

use reqwest::Method;
use serde_json::json;

use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    text,
    wire::read_reply,
};

const MESSAGES: &str = "/v1/bots/a/messages";

/// Runs `refusals` beside a finished root, which must be all that is stored afterwards.
fn changing_nothing(refusals: impl FnOnce(&TestServer)) {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Keep this");
    server.complete(&server.claim("a"), "Kept");
    let before = server.events_of(&root);
    refusals(&server);
    server.restart();
    assert_eq!(server.events_of(&root), before);
    assert_eq!(column(&server.get(OPERATOR, "/v1/roots").ok()["roots"], "id"), [root]);
}

#[test]
fn a_body_that_is_not_what_the_route_takes_is_explained() {
    changing_nothing(|server| {
        let malformed: [&[u8]; 4] = [b"{\"text\": ", b"text=hi", b"{\"text\": \"a\"} x", b"{\"text\": \"\xff\"}"];
        for body in malformed {
            assert_says(&server.post_bytes(OPERATOR, MESSAGES, body).refused(400, "malformed_json"), "line 1");
        }
        for (body, words) in [
            (json!({}), "text"),
            (json!({"text": 5}), "text"),
            (json!({"text": "hi", "thread": []}), "thread"),
            (json!({"text": "hi", "thred": "new"}), "thred"),
            (json!({"text": " \n"}), "empty"),
            (json!(["hi", "new"]), "object"),
            (json!(null), "object"),
        ] {
            assert_says(&server.post(OPERATOR, MESSAGES, body).refused(400, "invalid_arguments"), words);
        }
    });
}

#[test]
fn a_bad_query_names_its_parameter() {
    changing_nothing(|server| {
        for (query, words) in [("stauts=failed", "stauts"), ("status=odd", "status"), ("limit=-1", "limit")] {
            assert_says(&server.get(OPERATOR, &format!("/v1/roots?{query}")).refused(400, "invalid_arguments"), words);
        }
    });
}

#[test]
fn what_does_not_exist_is_not_found() {
    changing_nothing(|server| {
        let hello = json!({"text": "hi"});
        assert_says(&server.post(OPERATOR, "/v1/bots/zed/messages", hello).refused(404, "unknown_bot"), "zed");
        server.post(OPERATOR, "/v1/turns/claim", json!({"bots": ["a", "zed"]})).refused(404, "unknown_bot");
        server.post(OPERATOR, MESSAGES, json!({"text": "hi", "thread": "mine"})).refused(404, "not_found");
        for path in ["/v1/assignments/nope", "/v1/roots/as_01ARZ3NDEKTSV4RRFFQ69G5FAV", "/v1/nothing", "/v2/roots"] {
            server.get(OPERATOR, path).refused(404, "not_found");
        }
    });
}

#[test]
fn a_wrong_method_is_told_the_right_one_in_a_problem_document() {
    let server = TestServer::start("[bots.a]");
    let response = server.request(Method::PUT, OPERATOR, MESSAGES).send().unwrap();
    assert_eq!(response.headers()["allow"], "POST");
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    let problem = json!({"type": "about:blank", "title": "Method Not Allowed", "status": 405});
    assert_has(&response.json().unwrap(), problem);
    HttpReply::of(server.request(Method::DELETE, OPERATOR, "/healthz")).refused(405, "method_not_allowed");
}

#[test]
fn an_oversized_body_is_refused_before_it_has_all_arrived() {
    changing_nothing(|server| {
        read_reply(&server.begin_post(MESSAGES, "content-length: 1000000000000")).refused(413, "too_large");

        let mut socket = server.begin_post(MESSAGES, "transfer-encoding: chunked");
        let size = (18 << 20) + 1;
        socket.write_all(format!("{size:x}\r\n{}", " ".repeat(size)).as_bytes()).unwrap();
        read_reply(&socket).refused(413, "too_large");
    });
}

#[test]
fn a_brief_is_refused_past_its_size_and_a_result_is_cut() {
    let server = TestServer::start("[bots.a]");
    let brief = "é".repeat(32 << 10);
    let refusal = server.post(OPERATOR, MESSAGES, json!({"text": format!("{brief}!")})).refused(413, "too_large");
    assert_says(&refusal, "65536");

    let (root, turn) = (server.ask("a", &brief), server.claim("a"));
    assert_eq!(turn["brief"], brief);
    server.complete(&turn, &"é".repeat(129 << 10));
    let result = text(&server.record(&root)["result"]);
    assert!(result.len() <= 256 << 10 && result.starts_with('é'), "{} bytes", result.len());
    assert_says(result.trim_start_matches('é'), "cut");
}
