//! Issuers, and what their customers' tokens are good for.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, column},
    eventually, text,
};

const CONFIG: &str = r#"
bots.support = { chief = true, people = ["shop/*"] }
bots.sales = {}
bots.billing = { people = [] }
"#;

fn issuer(server: &TestServer, name: &str) -> (String, String) {
    server.issue(json!({"kind": "issuer", "name": name, "bots": ["support", "sales"]}))
}

/// Gives the token and its id.
fn customer(server: &TestServer, issuer: &str, name: &str, expires_in: &str) -> (String, String) {
    let new = json!({"kind": "person", "name": name, "bots": ["support"], "expires_in": expires_in});
    let issued = server.post(issuer, "/v1/tokens", new).ok();
    (text(&issued["token"]), text(&issued["id"]))
}

fn revoke_as(server: &TestServer, token: &str, id: &str) -> HttpReply {
    HttpReply::of(server.request(Method::DELETE, token, &format!("/v1/tokens/{id}")))
}

#[test]
fn an_issuer_issues_only_expiring_tokens_for_its_own_customers_and_bots() {
    let server = TestServer::start(CONFIG);
    let (shop, shop_id) = issuer(&server, "shop");
    assert_has(&server.get(&shop, "/v1/me").ok(), json!({"kind": "issuer", "name": "shop", "person": null}));
    let long = format!("{}@example.org", "a".repeat(200));
    for id in ["ann+1@example.org", "3f2b8c1e-5d4a-4b6f-9c7d-0e1f2a3b4c5d", "operator", "other/ann", &long] {
        let issued = server.post(&shop, "/v1/tokens", json!({"kind": "person", "name": id})).ok();
        assert_eq!(issued["name"], format!("shop/{id}"));
        assert!(issued["expires_at"].is_string());
        let me = json!({"kind": "person", "person": format!("shop/{id}"), "bots": ["support", "sales"]});
        assert_eq!(server.get(&text(&issued["token"]), "/v1/me").ok(), me);
        server.begin(&text(&issued["token"]), "support", "Hello");
    }
    for (status, new) in [
        (403, json!({"kind": "operator", "name": "x"})),
        (403, json!({"kind": "issuer", "name": "x", "bots": ["support"]})),
        (403, json!({"kind": "worker", "name": "x", "bots": ["support"]})),
        (403, json!({"kind": "person", "name": "x", "bots": ["billing"]})),
        (400, json!({"kind": "person", "name": "x", "bots": []})),
        (400, json!({"kind": "person", "name": "x", "expires_in": "25h"})),
        (400, json!({"kind": "person", "name": "shop/x"})),
        (400, json!({"kind": "person", "name": "x "})),
    ] {
        assert_eq!(server.post(&shop, "/v1/tokens", new.clone()).0, status, "{new}");
    }
    let (_, staff) = server.issue(json!({"kind": "person", "name": "Sam"}));
    let (_, rivals) = customer(&server, &issuer(&server, "shop2").0, "ann", "1h");
    for id in [staff, rivals, shop_id] {
        assert_eq!(revoke_as(&server, &shop, &id).0, 404);
    }
}

#[test]
fn no_issuer_shares_a_name_with_staff() {
    let server = TestServer::start(CONFIG);
    server.person("ops/ann");
    server.issue(json!({"kind": "runtime", "name": "ci", "person": "dev/bob"}));
    issuer(&server, "shop");
    for new in [
        json!({"kind": "issuer", "name": "ops", "bots": ["support"]}),
        json!({"kind": "issuer", "name": "dev", "bots": ["support"]}),
        json!({"kind": "issuer", "name": "shop/eu", "bots": ["support"]}),
        json!({"kind": "person", "name": "shop/ann"}),
        json!({"kind": "runtime", "name": "ci", "person": "shop/ann"}),
        json!({"kind": "person", "name": "Sam", "bots": []}),
    ] {
        assert_eq!(server.post(OPERATOR, "/v1/tokens", new.clone()).0, 400, "{new}");
    }
    for approvers in [r#"["shop/ann"]"#, "[]", r#"[" Sam"]"#] {
        let reply = server.reload(&format!("{CONFIG}bots.refunds.approvers = {approvers}"));
        assert!(reply.0 == 400 && text(&reply.1["detail"]).contains("approvers"), "{reply:?}");
    }
}

#[test]
fn a_customer_reaches_other_bots_only_through_their_own() {
    let server = TestServer::start(CONFIG);
    let (ann, _) = customer(&server, &issuer(&server, "shop").0, "ann", "1h");
    let listed = json!([{"id": "support", "slots": null, "running": null, "queued": null, "last_claim": null}]);
    assert_has(&server.get(&ann, "/v1/bots").ok()["bots"], listed);
    let run = json!({"threadId": "t", "messages": [{"role": "user", "content": "Hi"}]});
    let probe = |bot: &str| {
        let replies = [
            server.post(&ann, &format!("/v1/bots/{bot}/messages"), json!({"text": "Hi"})),
            server.post(&ann, &format!("/v1/agents/{bot}"), run.clone()),
            server.get(&ann, &format!("/v1/bots/{bot}/thread")),
        ];
        replies.map(|HttpReply(status, problem)| (status, problem))
    };
    assert!(probe("sales").iter().all(|(status, _)| *status == 403));
    assert_eq!(probe("sales"), probe("nobody"));
    assert_eq!(server.post("", "/v1/signin", json!({"token": ann})).0, 403);
    let (stranger, _) = customer(&server, &issuer(&server, "shop2").0, "ann", "1h");
    assert_eq!(server.post(&stranger, "/v1/bots/support/messages", json!({"text": "Hi"})).0, 403);

    server.begin(&ann, "support", "Open a room, and refund me");
    let turn = server.claim("support");
    for (tool, args) in [("open_room", json!({"goal": "Plan a dinner"})), ("usage_limits", json!({}))] {
        assert_has(&server.in_turn(&turn, &format!("tools/{tool}"), args).ok(), json!({"code": "not_allowed"}));
    }
    assert_has(
        &server.in_turn(&turn, "tools/list_bots", json!({})).ok()["bots"][0],
        json!({"queued": null, "id": "billing"}),
    );
    let child = server.hand(&turn, "billing", "Refund Ann");
    let turn = server.claim("billing");
    assert_has(&turn, json!({"origin": {"kind": "person", "person": "shop/ann", "customer": true}}));
    let thread = text(&turn["thread_id"]);
    assert_eq!(server.get(&ann, &format!("/v1/threads/{thread}")).0, 404);
    assert_eq!(server.post(&ann, &format!("/v1/threads/{thread}/stop"), json!({})).0, 404);
    assert_eq!(server.post(&ann, "/v1/bots/support/messages", json!({"text": "Hi", "thread": thread})).0, 404);
    server.in_turn(&turn, "end", json!({"kind": "failed", "text": "No"})).ok();
    assert_eq!(server.post(&ann, &format!("/v1/assignments/{child}/retry"), json!({})).0, 403);
}

#[test]
fn expiry_ends_no_work_and_expired_tokens_are_deleted_once_they_have_none() {
    let mut server = TestServer::start(CONFIG);
    let (shop, _) = issuer(&server, "shop");
    let (first, first_id) = customer(&server, &shop, "ann", "3s");
    let hello = json!({"text": "Hello"});
    let accepted = server.post_keyed(&first, "/v1/bots/support/messages", "k", &hello).ok();
    let (idle, _) = customer(&server, &shop, "ann", "3s");
    eventually(|| (server.get(&idle, "/v1/me").0 == 401).then_some(()));
    let stored = |server: &TestServer| column(&server.get(OPERATOR, "/v1/tokens?name=shop/ann").ok()["tokens"], "id");
    assert_eq!(column(&server.get(OPERATOR, "/v1/tokens").ok()["tokens"], "name"), ["shop"]);
    server.reload(&format!("{CONFIG}retention.keep = \"1d\"")).ok();
    eventually(|| (stored(&server) == [first_id.clone()]).then_some(()));
    assert_eq!([&first, &idle].map(|token| server.get(token, "/v1/me").0), [401, 401]);

    let (second, second_id) = customer(&server, &issuer(&server, "shop").0, "ann", "1h");
    assert_eq!(server.post_keyed(&second, "/v1/bots/support/messages", "k", &hello).ok(), accepted);
    server.complete(&server.claim("support"), "Hello, Ann");
    assert_eq!(
        column(&server.get(&second, "/v1/bots/support/thread").ok()["messages"], "text"),
        ["Hello", "Hello, Ann"]
    );
    server.restart();
    eventually(|| (stored(&server) == [second_id.clone()]).then_some(()));
}

#[test]
fn an_issuers_token_takes_its_customers_tokens_with_it() {
    let mut server = TestServer::start(CONFIG);
    let [(old, old_id), (new, new_id)] = [(); 2].map(|()| issuer(&server, "shop"));
    let [(ann, _), (bob, _), (cy, cy_id)] =
        [(&old, "ann"), (&new, "bob"), (&new, "cy")].map(|(issuer, name)| customer(&server, issuer, name, "1h"));
    let roots = [&ann, &bob, &cy].map(|token| server.begin(token, "support", "Hello"));
    let state = |server: &TestServer| {
        let statuses = [&ann, &bob, &cy].map(|token| server.get(token, "/v1/me").0);
        json!([statuses, roots.iter().map(|root| server.record(root)["outcome"].take()).collect::<Value>()])
    };
    revoke_as(&server, &old, &cy_id).ok();
    assert_eq!(state(&server), json!([[200, 200, 401], [null, null, "refused"]]));
    server.revoke(&old_id);
    assert_eq!(state(&server), json!([[401, 200, 401], [null, null, "refused"]]));
    server.revoke(&new_id);
    server.restart();
    assert_eq!(state(&server), json!([[401, 401, 401], ["refused", "refused", "refused"]]));
}

#[test]
fn a_customer_has_a_bounded_number_of_live_tokens() {
    let server = TestServer::start(CONFIG);
    let (shop, _) = issuer(&server, "shop");
    for _ in 0..1000 {
        customer(&server, &shop, "ann", "1h");
    }
    let reply = server.post(&shop, "/v1/tokens", json!({"kind": "person", "name": "ann"}));
    assert_eq!((reply.0, &reply.1["code"]), (429, &json!("too_many_tokens")));
    customer(&server, &shop, "bob", "1h");
    assert_eq!(server.get(OPERATOR, "/v1/tokens").ok()["tokens"].as_array().unwrap().len(), 1001);
}

#[test]
fn a_repeated_request_for_a_token_that_is_gone_says_so() {
    let mut server = TestServer::start(CONFIG);
    let (shop, _) = issuer(&server, "shop");
    let request = json!({"kind": "person", "name": "ann", "expires_in": "1s"});
    let token = text(&server.post_keyed(&shop, "/v1/tokens", "k", &request).ok()["token"]);
    eventually(|| (server.get(&token, "/v1/me").0 == 401).then_some(()));
    server.restart();
    let repeat =
        eventually(|| Some(server.post_keyed(&shop, "/v1/tokens", "k", &request)).filter(|reply| reply.0 != 200));
    assert!(repeat.refused(400, "invalid_arguments").contains("send a new key"));
}
