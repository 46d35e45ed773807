//! Reading work: lists and their pages, a tree at any event, and why something waits.

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, column},
    text,
};

/// Everything under `list`, read two at a time by following `next`.
fn in_pages(server: &TestServer, path: &str, list: &str) -> Value {
    let (mut all, mut after) = (Vec::new(), String::new());
    loop {
        let page = server.get(OPERATOR, &format!("{path}?limit=2{after}")).ok();
        let entries = page[list].as_array().unwrap();
        assert!(matches!(entries.len(), 1..=2) && !all.contains(&entries[0]), "{page}");
        all.extend_from_slice(entries);
        after = match &page["next"] {
            Value::Null => return all.into(),
            next => format!("&after={}", next.to_string().trim_matches('"')),
        };
    }
}

#[test]
fn roots_are_filtered_and_paged_newest_first() {
    let server = TestServer::start("[bots.a]\n[bots.b]");
    let done = server.begin(OPERATOR, "a", "Succeed");
    server.complete(&server.claim("a"), "Done");
    let (failed, turn) = (server.begin(&server.person("ann"), "a", "Fail"), server.claim("a"));
    server.in_turn(&turn, "end", json!({"kind": "failed", "text": "No luck"})).ok();
    let (waiting, _) = server.delegate("b", "a", "A child is not a root");
    let queued = server.begin(OPERATOR, "b", "Wait");

    assert_eq!(column(&in_pages(&server, "/v1/roots", "roots"), "id"), [&*queued, &waiting, &failed, &done]);
    for (query, expected) in [
        ("status=queued", &[&*queued][..]),
        ("outcome=provider_error", &[&failed]),
        ("bot=a", &[&failed, &done]),
        ("bot=a&status=completed", &[&done]),
        ("bot=b&status=completed", &[]),
        ("person=ann", &[&failed]),
        ("live=true", &[&queued, &waiting]),
        (&format!("live=false&after={failed}"), &[&done]),
        (&format!("thread={}", text(&turn["thread_id"])), &[&failed]),
    ] {
        assert_eq!(
            column(&server.get(OPERATOR, &format!("/v1/roots?{query}")).ok()["roots"], "id"),
            expected,
            "{query}"
        );
    }
}

#[test]
fn a_tree_reads_at_any_event_as_it_did_then() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let (root, child) = server.delegate("a", "b", "Help");
    let now = |server: &TestServer| server.get(OPERATOR, &format!("/v1/roots/{root}")).ok();
    let mut seen = vec![now(&server)];
    assert_eq!(column(&seen[0]["assignments"], "id"), [&*root, &child]);
    for bot in ["b", "a"] {
        let turn = server.claim(bot);
        seen.push(now(&server));
        server.complete(&turn, "Done");
        seen.push(now(&server));
    }
    server.restart();

    let at = |seq: &Value| server.get(OPERATOR, &format!("/v1/roots/{root}?at={seq}")).ok();
    assert_has(&at(&json!(1)), json!({"assignments": [{"id": root, "status": "queued"}]}));
    for tree in &seen {
        assert_eq!(&at(&tree["seq"]), tree);
    }
    let events = in_pages(&server, &format!("/v1/roots/{root}/events"), "events");
    assert_eq!(events, server.events_of(&root));
    assert_has(&events[0], json!({"assignment_id": root, "kind": "enqueued"}));
    let numbers: Vec<_> = events.as_array().unwrap().iter().map(|event| event["seq"].as_u64().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=now(&server)["seq"].as_u64().unwrap()));
}

#[test]
fn cards_and_effects_are_paged_across_trees() {
    let server = TestServer::start("[bots.a]");
    for _ in 0..2 {
        server.begin(OPERATOR, "a", "Work");
        let turn = server.claim("a");
        for name in ["one", "two", "three"] {
            server.in_turn(&turn, "effects", json!({"label": name})).ok();
            server.in_turn(&turn, "cards", json!({"kind": "question", "title": name})).ok();
        }
    }
    for list in ["cards", "effects"] {
        let path = format!("/v1/{list}");
        let paged = in_pages(&server, &path, list);
        assert_eq!((column(&paged, "id").len(), &paged), (6, &server.get(OPERATOR, &path).ok()[list]));
    }
}

#[test]
fn a_live_record_says_what_it_waits_on() {
    let server = TestServer::start(
        "resources.desk = {}\n[bots]\nlead = {}\nidle = {}\nnarrow.slots = 1\nseated.resource = 'desk'\nasker = {}",
    );
    let waits = |id: &str, kind: &str, on: &str| {
        let waiting = &server.record(id)["waiting_on"];
        assert_has(waiting, json!({"kind": kind, "id": on}));
        assert!(text(&waiting["since"]).ends_with('Z'), "{waiting}");
        waiting["deadline"].is_string()
    };
    let (root, child) = server.delegate("lead", "idle", "Nobody claims this");
    assert!(waits(&root, "children", &child) && waits(&child, "worker", "idle"));

    for (bot, kind, on) in [("narrow", "slot", "narrow"), ("seated", "resource", "desk")] {
        let [_, second] = ["One", "Two"].map(|words| server.begin(OPERATOR, bot, words));
        assert_eq!(server.ready(bot).len(), 1);
        waits(&second, kind, on);
    }
    assert_has(&server.load("narrow"), json!({"slots": 1, "running": 1, "queued": 1}));

    let [first, second] = ["One", "Two"].map(|words| server.ask("asker", words));
    let turn = server.claim("asker");
    waits(&second, "thread", &text(&turn["thread_id"]));
    server.complete(&turn, "NEEDS INPUT: Which one?");
    assert!(!waits(&first, "person", &text(&server.record(&first)["question_id"])));
}
