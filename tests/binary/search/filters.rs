//! Filtering by date, by metadata, and by what is beneath a root.

use super::*;
use crate::{
    operations::succeeds,
    support::{
        HttpReply,
        checks::{assert_has, assert_says},
    },
};

fn send(server: &TestServer, thread: &str, metadata: Value) -> HttpReply {
    server.post(OPERATOR, "/v1/bots/a/messages", json!({"text": "Hello", "thread": thread, "metadata": metadata}))
}

#[test]
fn dates_bound_each_listing_to_the_millisecond() {
    let server = TestServer::start(BOTS);
    let ids = [(); 3].map(|()| {
        std::thread::sleep(std::time::Duration::from_millis(3));
        server.begin(OPERATOR, "a", "Hello")
    });
    let (room, _) = open_room(&server, OPERATOR, "Dinner on Friday", "one");
    let middle = text(&server.record(&ids[1])["created_at"]);
    for q in ["", "hello"] {
        assert_eq!(roots(&server, &[("q", q), ("since", &middle)]), [&*ids[2], &ids[1]]);
        assert_eq!(roots(&server, &[("q", q), ("until", &middle)]), [&*ids[0]]);
        assert!(roots(&server, &[("q", q), ("since", &middle[..10]), ("until", &middle[..10])]).contains(&ids[1]));
        assert_eq!(roots(&server, &[("q", q), ("since", "1000-01-01"), ("until", "9999-12-31")]).len(), 3);
        assert_eq!(roots(&server, &[("q", q), ("until", "1h")]), NONE);
    }
    assert_eq!(column(&page(&server, OPERATOR, "rooms", &[("since", "yesterday")])["rooms"], "id"), [room]);
    assert_eq!(page(&server, OPERATOR, "rooms", &[("until", &middle)])["rooms"], json!([]));
    assert_says(&server.get(OPERATOR, "/v1/units?since=soon").refused(400, "invalid_arguments"), "2027-01-02");
}

#[test]
fn metadata_stays_with_its_root_and_finds_it() {
    let mut server = TestServer::start(BOTS);
    let metadata = json!({"order": 17, "price": 1.5, "shop": "Tea & Co = 100%", "gift": true});
    let first = text(&send(&server, "standing", metadata.clone()).ok()["id"]);
    let turn = server.claim("a");
    // The turn never sees this line, so it becomes a root of its own.
    assert_has(&send(&server, "standing", json!({"order": "18"})).ok(), json!({"id": first, "delivery": "steer"}));
    server.in_turn(&turn, "end", json!({"kind": "failed", "text": "No"})).ok();
    let forwarded = text(&server.claim("a")["root_id"]);
    let retry = text(&server.post(OPERATOR, &format!("/v1/assignments/{first}/retry"), json!({})).ok()["id"]);
    let bare = text(&send(&server, "new", json!({})).ok()["id"]);
    server.restart();

    assert!(server.record(&first)["metadata"] == metadata && server.record(&retry)["metadata"] == metadata);
    assert_eq!(server.record(&bare).get("metadata"), None);
    assert_eq!(roots(&server, &[("meta.order", "18")]), [&*forwarded]);
    let both = [&*retry, &first];
    assert_eq!(roots(&server, &[("meta.order", "17"), ("meta.shop", "Tea & Co = 100%"), ("meta.gift", "true")]), both);
    assert_eq!(roots(&server, &[("meta", r#"{"price": 1.5}"#)]), both);
    assert_eq!(roots(&server, &[("q", "tea")]), both);
    assert_eq!(roots(&server, &[("meta.order", "17"), ("status", "failed"), ("q", "hello")]), [&*first]);
    assert_eq!(roots(&server, &[("meta.order", "17"), ("meta.gift", "false")]), NONE);
    assert_eq!(server.get(&server.person("bo"), "/v1/roots?meta.order=17").ok()["roots"], json!([]));
    let printed = succeeds(&server, &["roots", "--meta", "order=17"]);
    assert!(printed.contains(&first) && !printed.contains(&forwarded), "{printed}");
    server.assert_sound();
}

#[test]
fn metadata_is_small_and_flat() {
    let server = TestServer::start(BOTS);
    let many = Value::from_iter((0..17).map(|n| (format!("k{n}"), n)));
    let long_key = Value::from_iter([("k".repeat(65), 1)]);
    for metadata in
        [many, long_key, json!({"a": {}}), json!({"a": [1]}), json!({"a": null}), json!({"a b": 1}), json!([])]
    {
        send(&server, "new", metadata).refused(400, "invalid_arguments");
    }
    send(&server, "new", json!({"a": "x".repeat(513)})).refused(400, "invalid_arguments");
    for query in ["roots?meta.a=1&meta.a=2", "roots?meta.=1", "roots?meta=order", "rooms?meta.a=1"] {
        server.get(OPERATOR, &format!("/v1/{query}")).refused(400, "invalid_arguments");
    }
    assert_eq!(roots(&server, &[]), NONE);
}

#[test]
fn filters_and_rows_reach_below_the_root() {
    let server = TestServer::start(&format!("{BOTS}worker_lease = '1s'"));
    let (interrupted, _) = server.delegate("a", "b", "Send the mail");
    let effect = server.in_turn(&server.claim("b"), "effects", json!({"label": "mail", "args": {}})).ok();
    // The worker's lease lapses with its effect in flight.
    server.await_end(&format!("{interrupted}-1"));
    server.reload(BOTS).ok();
    server.complete(&server.claim("a"), "All is well");
    let (asking, _) = server.delegate("a", "c", "Pay the bill");
    let turn = server.claim("c");
    server.in_turn(&turn, "cards", json!({"kind": "approval", "title": "Pay it?"})).ok();
    let queued = server.begin(OPERATOR, "b", "Wait");

    for (filter, expected) in [
        (("outcome", "interrupted"), vec![]),
        (("any_outcome", "interrupted"), vec![&*interrupted]),
        (("any_status", "failed"), vec![&interrupted]),
        (("any_status", "cancelled"), vec![]),
        (("any_outcome", "done"), vec![&interrupted]),
        (("any_status", "running"), vec![&asking]),
        (("any_status", "queued"), vec![&queued]),
        (("any_bot", "b"), vec![&queued, &interrupted]),
        (("uncertain", "true"), vec![&interrupted]),
        (("uncertain", "false"), vec![&queued, &asking]),
    ] {
        assert_eq!(roots(&server, &[filter]), expected, "{filter:?}");
    }
    let tree = |assignments, failed, waiting, uncertain| json!({"assignments": assignments, "failed": failed, "waiting_on_person": waiting, "uncertain_effects": uncertain});
    let rows = json!([
        {"tree": tree(1, 0, 0, 0)},
        {"tree": tree(2, 0, 1, 0)},
        {"tree": tree(2, 1, 0, 1), "outcome": "done"},
    ]);
    assert_has(&page(&server, OPERATOR, "roots", &[])["roots"], rows);
    let resolution = json!({"result": "accepted", "why": "It is in the sent folder"});
    server.post(OPERATOR, &format!("/v1/effects/{}/resolve", text(&effect["id"])), resolution).ok();
    assert_eq!(roots(&server, &[("uncertain", "true")]), NONE);
    server.assert_sound();
}
