//! `/v1/mcp`, for a turn and for a runtime.

use std::{
    io::{self, Write},
    net::TcpStream,
};

use reqwest::{Method, blocking::RequestBuilder};
use serde_json::{Value, json};

use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    text,
    wire::read_reply,
};

fn rpc(server: &TestServer, token: &str, method: &str, params: Value) -> RequestBuilder {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    server
        .request(Method::POST, token, "/v1/mcp")
        .header("accept", "application/json, text/event-stream")
        .json(&message)
}

fn list(server: &TestServer, token: &str) -> HttpReply {
    HttpReply::of(rpc(server, token, "tools/list", json!({})))
}

#[track_caller]
fn call(server: &TestServer, token: &str, name: &str, args: Value) -> Value {
    let result =
        &HttpReply::of(rpc(server, token, "tools/call", json!({"name": name, "arguments": args}))).ok()["result"];
    let answer: Value = serde_json::from_str(&text(&result["content"][0]["text"])).unwrap();
    assert_eq!(result["isError"], answer["ok"] != true, "{result}");
    answer
}

#[test]
fn the_token_and_the_size_are_checked_before_the_protocol() {
    let server = TestServer::start("[bots.a]");
    let (ci, id) = server.issue(json!({"kind": "runtime", "name": "ci"}));
    list(&server, "wrong").refused(401, "unauthorized");
    list(&server, OPERATOR).refused(403, "wrong_token_kind");
    HttpReply::of(server.request(Method::GET, &ci, "/v1/mcp")).refused(405, "method_not_allowed");
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    write!(socket, "POST /v1/mcp HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {ci}\r\ncontent-length: 3000000\r\n\r\n")
        .unwrap();
    read_reply(&socket).refused(413, "too_large");

    let proxied = rpc(&server, &ci, "tools/list", json!({})).header("host", "team.example.org");
    assert_eq!(HttpReply::of(proxied).ok()["result"]["tools"][0]["name"], "coordinate_bots");
    let document = server.get("", "/openapi.json").ok();
    assert_eq!(document["paths"]["/v1/mcp"]["post"]["x-token-kinds"], json!(["turn", "runtime"]));
    server.revoke(&id);
    list(&server, &ci).refused(401, "unauthorized");
}

#[test]
fn a_page_of_an_unknown_origin_is_refused_even_with_a_token() {
    let server = TestServer::start(
        "public_url = 'https://team.example.org/wardroom'\nallowed_origins = ['https://app.example.org']",
    );
    let ci = server.runtime_token("ci");
    let from = |origin| {
        let request = rpc(&server, &ci, "tools/list", json!({}));
        HttpReply::of(request.header("host", "rebound.example").header("origin", origin))
    };
    for origin in ["http://rebound.example", "http://localhost.rebound.example", "http://team.example.org", "null"] {
        assert_says(&from(origin).refused(403, "not_allowed"), "allowed_origins");
    }
    for origin in [
        "https://team.example.org",
        "https://app.example.org",
        "http://[::1]:6274",
        "vscode-file://vscode-app",
        &server.url,
    ] {
        assert_eq!(from(origin).ok()["result"]["tools"][0]["name"], "coordinate_bots");
    }
}

#[test]
fn a_turn_has_its_tools_until_a_kill_cuts_it() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    server.ask("a", "See to it");
    let turn = server.claim("a");
    let token = text(&turn["token"]);
    let own = server.get(&token, &format!("/v1/turns/{}/tools", text(&turn["id"]))).ok();
    assert_eq!(column(&list(&server, &token).ok()["result"]["tools"], "name"), column(&own["tools"], "name"));
    assert_has(&call(&server, &token, "acknowledge", json!({})), json!({"ok": false, "code": "unknown_tool"}));
    assert_has(&call(&server, &token, "coordinate_bots", json!({})), json!({"code": "invalid_arguments"}));
    call(&server, &token, "coordinate_bots", json!({"bot_ids": ["b"], "message": "Your part"}));

    server.restart_without_workers();
    assert_eq!(server.claim("b")["brief"], "Your part");
    assert_has(&call(&server, &token, "list_bots", json!({})), json!({"ok": false, "code": "stale_turn"}));
    assert_eq!(list(&server, &token).ok()["error"]["data"]["code"], "stale_turn");
}

#[test]
fn a_runtime_collects_its_own_results_across_a_kill() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let (ci, other) = (server.runtime_token("ci"), server.runtime_token("other"));
    let job = call(&server, &ci, "coordinate_bots", json!({"bot_ids": ["a", "b"], "message": "Check the build"}));
    let ids = column(&job["receipts"], "id");
    server.restart();
    assert_eq!(column(&call(&server, &ci, "assignment_status", json!({}))["assignments"], "id"), ids);
    assert_has(&call(&server, &other, "assignment_status", json!({})), json!({"assignments": [], "inbox": []}));
    assert_has(&call(&server, &other, "assignment_status", json!({"id": ids[0]})), json!({"code": "not_found"}));

    server.complete(&server.claim("a"), "Green");
    let status = call(&server, &ci, "assignment_status", json!({"wait": 50}));
    assert_has(&status, json!({"assignments": [{"id": ids[1]}], "inbox": [{"assignment": {"result": "Green"}}]}));
    assert_eq!(call(&server, &ci, "acknowledge", json!({"ids": column(&status["inbox"], "id")}))["acknowledged"], 1);
    assert_eq!(call(&server, &ci, "assignment_status", json!({}))["inbox"], json!([]));
    server.assert_sound();
}

#[test]
fn a_client_need_not_accept_streams() {
    let server = TestServer::start("[bots.a]");
    let (ci, body) =
        (server.runtime_token("ci"), json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string());
    for accept in ["", "accept: */*\r\n", "accept: application/json\r\n"] {
        let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let headers = format!(
            "host: x\r\nconnection: close\r\nauthorization: Bearer {ci}\r\n{accept}content-type: application/json"
        );
        write!(socket, "POST /v1/mcp HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let answer = io::read_to_string(socket).unwrap();
        assert_says(&answer, "200 OK");
        assert_says(&answer, "content-type: application/json");
        assert_says(&answer, "coordinate_bots");
    }
}
