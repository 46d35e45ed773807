//! `GET /v1/threads`.

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, column},
    text,
};

fn listed(server: &TestServer, token: &str, query: &str) -> Value {
    server.get(token, &format!("/v1/threads?{query}")).ok()
}

#[test]
fn a_person_lists_their_own_conversations_by_latest_activity() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let (ann, bob) = (server.person("ann"), server.person("bob"));
    server.begin(&ann, "a", "  First\nquestion ");
    let turn = server.claim("a");
    server.hand(&turn, "b", "A teammate's part");
    server.complete(&turn, "");
    server.complete(&server.claim("b"), "Done");
    server.complete(&server.claim("a"), "Done");
    server.begin(&ann, "b", &"é".repeat(3000));
    server.complete(&server.claim("b"), "Done");
    server.begin(&bob, "b", "Bob's");
    let long = "é".repeat(79) + "…";
    let threads = json!([{"bot": "b", "title": long, "live": false}, {"title": "First question", "name": null}]);
    assert_has(&listed(&server, &ann, ""), json!({"threads": threads, "next": null}));

    server.post(&ann, "/v1/bots/a/messages", json!({"text": "More", "thread": turn["thread_id"]})).ok();
    server.restart();
    let page = listed(&server, &ann, "limit=1");
    assert_has(&page["threads"], json!([{"id": turn["thread_id"], "title": "First question", "live": true}]));
    let rest = listed(&server, &ann, &format!("limit=1&after={}", text(&page["next"])));
    assert_has(&rest, json!({"threads": [{"bot": "b"}], "next": null}));
    assert_eq!(column(&listed(&server, &ann, "bot=b")["threads"], "title"), [long]);
    assert_eq!(column(&listed(&server, &bob, "")["threads"], "title"), ["Bob's"]);
    assert_has(&listed(&server, OPERATOR, ""), json!({"threads": []}));
    server.get(&ann, "/v1/threads?after=odd").refused(400, "invalid_arguments");
    server.assert_sound();
}
