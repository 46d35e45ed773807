//! A worker's calls of the page's tools.

use serde_json::{Value, json};

use super::{MESSAGES, page_tool, send, transcript};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    text,
};

fn parking_on(tool: &str) -> Value {
    let card =
        json!({"kind": "action", "title": "Open", "args": {"to": "cart"}, "tool_call": {"id": "1", "name": tool}});
    json!({"kind": "needs_input", "cards": [card]})
}

#[test]
fn a_worker_calls_an_offered_tool_and_its_teammate_cannot() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    send(&server, json!({"text": "Show my cart", "tools": [page_tool("open")]}));
    let turn = server.claim("a");
    assert_has(&turn, json!({"tools": [page_tool("open")]}));
    server.hand(&turn, "b", "Count");
    let teammate = server.claim("b");
    assert_has(&teammate, json!({"tools": []}));
    server.in_turn(&teammate, "end", parking_on("open")).refused(400, "invalid_arguments");
    server.in_turn(&turn, "end", parking_on("close")).refused(400, "invalid_arguments");
    server.in_turn(&turn, "end", parking_on("open")).ok();

    let card = server.open_cards(OPERATOR)[0].take();
    server.post(OPERATOR, &format!("/v1/cards/{}", text(&card["id"])), json!({"text": "3 items"})).ok();
    let decided = json!({"tool_call": {"id": "1", "name": "open"}, "decision": {"text": "3 items"}});
    assert_has(&server.claim("a"), json!({"answer": "3 items", "decided": [decided]}));
    assert_has(&transcript(&server)[2], json!({"kind": "answer", "card": {"id": card["id"]}}));
    server.assert_sound();
}

#[test]
fn a_tool_cannot_take_the_name_of_one_of_the_bots() {
    let server = TestServer::start("[bots.a]");
    for (tools, words) in [
        (json!([page_tool("coordinate_bots")]), "taken"),
        (json!([page_tool("ask_person")]), "taken"),
        (json!([page_tool("open"), page_tool("open")]), "taken"),
        (json!([page_tool("open the cart")]), "ASCII"),
        (json!([{"name": "open", "parameters": {"type": "string"}}]), "of an object"),
        (Value::from_iter((0..65).map(|n| page_tool(&format!("t{n}")))), "at most 64"),
    ] {
        let refused = server.post(OPERATOR, MESSAGES, json!({"text": "Hi", "tools": tools}));
        assert_says(&refused.refused(400, "invalid_arguments"), words);
    }
    server.assert_idle("a");
}
