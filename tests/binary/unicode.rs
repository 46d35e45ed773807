//! Half a surrogate pair in a request becomes U+FFFD. `mcp_client` has the same for a tool's result.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, column},
    text,
};

const SENT: &str = "Order placed HALF";
const KEPT: &str = "Order placed \u{FFFD}";

/// The JSON with the first half of an emoji for each `HALF`, which no Rust string can hold.
fn cut(json: Value) -> String {
    json.to_string().replace("HALF", r"\ud83c")
}

#[test]
fn a_message_is_taken_once_and_found_by_its_metadata() {
    let server = TestServer::start("[bots.a]");
    let send = || {
        let request = server.request(Method::POST, OPERATOR, "/v1/bots/a/messages").header("idempotency-key", "one");
        text(&HttpReply::of(request.body(cut(json!({"text": SENT, "metadata": {"note": SENT}})))).ok()["id"])
    };
    let root = send();
    assert_eq!(send(), root);
    assert_eq!(server.claim("a")["brief"], KEPT);
    let search = server.request(Method::GET, OPERATOR, "/v1/roots").query(&[("meta", cut(json!({"note": SENT})))]);
    assert_eq!(column(&HttpReply::of(search).ok()["roots"], "id"), [root]);
}

#[test]
fn a_batch_ends_its_turn_and_the_log_is_read_back() {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Order it");
    let end = json!({"kind": "completed", "text": SENT, "state": {"last": SENT}});
    let batch = json!({"turns": [{"id": server.claim("a")["id"], "end": end}]});
    assert_has(&server.post_bytes(OPERATOR, "/v1/turns/batch", cut(batch)).ok(), json!({"turns": [{"problem": null}]}));
    server.restart();
    assert_eq!(server.record(&root)["result"], KEPT);
    server.assert_sound();
}

#[test]
fn an_mcp_client_hands_over_its_work() {
    let server = TestServer::start("[bots.a]");
    let params = json!({"name": "coordinate_bots", "arguments": {"bot_ids": ["a"], "message": SENT}});
    let call = cut(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    assert_eq!(server.post_bytes(&server.runtime_token("ci"), "/v1/mcp", call).ok()["result"]["isError"], false);
    assert_eq!(server.claim("a")["brief"], KEPT);
}
