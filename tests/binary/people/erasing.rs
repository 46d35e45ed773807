//! `DELETE /v1/people/{name}`.

use std::sync::atomic::{AtomicBool, Ordering};

use reqwest::Method;
use serde_json::{Value, json};

use super::{PRICES, open_room, report};
use crate::{
    model_engine::mock::{MockModel, MockReply},
    operations::{database, rows, succeeds},
    rooms::follower::FeedFollower,
    search::erasure::{is_in_files, is_term_in_files},
    support::{HttpReply, OPERATOR, TestServer, checks::assert_has, eventually, text},
};

const ALICE: &str = "shop/alice@example.com";
const MARKER: &str = "quokkamarker";

fn erase(server: &TestServer, name: &str) -> Value {
    HttpReply::of(server.request(Method::DELETE, OPERATOR, &format!("/v1/people/{name}"))).ok()
}

/// Waits for the index to catch up.
fn count_found(server: &TestServer, word: &str) -> usize {
    let search = || server.get(OPERATOR, &format!("/v1/roots?q={word}")).ok();
    eventually(|| Some(search()).filter(|page| page["index_behind"] != true))["roots"].as_array().unwrap().len()
}

#[track_caller]
fn assert_no_trace(server: &TestServer) {
    let is_stored = |words: &str| is_in_files(server, words.as_bytes());
    // A read that is under way can put off emptying the write-ahead log.
    if is_stored(MARKER) || is_stored(ALICE) {
        std::thread::sleep(std::time::Duration::from_secs(5));
    }
    assert!(!is_stored(MARKER), "her words are in the files");
    assert!(!is_stored(ALICE), "her name is in the files");
    assert_eq!(count_found(server, MARKER), 0);
    succeeds(server, &["verify"]);
}

/// Begins `count` trees each for Alice and Bob, by turns, so that their rows share pages.
fn fill(server: &TestServer, alice: &str, bob: &str, count: usize) {
    std::thread::scope(|scope| {
        for first in 0..8 {
            scope.spawn(move || {
                for n in (first..count).step_by(8) {
                    for (token, word) in [(alice, MARKER), (bob, "teapot")] {
                        let words = format!("{word} number{n} ").repeat(1 + n * 7 % 40);
                        let message =
                            json!({"text": words, "thread": "new", "metadata": {"tag": format!("{word}{n}")}});
                        let id =
                            server.post_keyed(token, "/v1/bots/w/messages", &n.to_string(), &message).ok()["id"].take();
                        if n % 4 > 0 {
                            server.post(token, &format!("/v1/assignments/{}/cancel", text(&id)), json!({})).ok();
                        }
                    }
                }
            });
        }
    });
}

#[test]
fn nothing_of_an_erased_person_is_left_in_the_files() {
    let model = MockModel::start(|asked| match asked.last() {
        words if words.contains("for ever") => MockReply::Stall(String::new()),
        words => MockReply::text(words),
    });
    let bots = "[bots.a]\nengine = 'model'\nmodel = 'main'\n[bots.w]";
    let mut server = TestServer::start(&format!("{}{PRICES}{bots}", model.table("main", "openai")));
    let (alice, bob) = (server.person(ALICE), server.person("Bob"));
    let (runtime, _) = server.issue(json!({"kind": "runtime", "name": "ci", "person": ALICE}));
    let browser = text(&server.post("", "/v1/signin", json!({"token": alice})).ok()["token"]);
    let kept = server.await_end(&server.begin(&bob, "a", "Mend the teapot"));

    let long = format!("{MARKER} ").repeat(4000);
    let message = json!({"text": long, "metadata": {"order": MARKER}});
    let chat = text(&server.post_keyed(&alice, "/v1/bots/a/messages", "one", &message).ok()["id"]);
    server.await_end(&chat);
    let mut source = chat.clone();
    for _ in ["a fork", "a fork of that"] {
        let step = server.get(OPERATOR, &format!("/v1/roots/{source}/steps")).ok()["steps"][0]["id"].take();
        source = text(&server.post(OPERATOR, &format!("/v1/steps/{}/fork", text(&step)), json!({})).ok()["id"]);
        server.await_end(&source);
    }
    let running = server.begin(&alice, "a", &format!("Think of the {MARKER} for ever"));
    model.await_request(4);

    server.post(&runtime, "/v1/jobs", json!({"bot_ids": ["w"], "message": MARKER})).ok();
    let claim = json!({"bots": ["w"], "wait": 30});
    let turn = server.post_keyed(OPERATOR, "/v1/turns/claim", "claim", &claim).ok()["turns"][0].take();
    server.in_turn(&turn, "progress", json!({"text": MARKER, "state": {"note": MARKER}})).ok();
    server.in_turn(&turn, "effects", json!({"label": "mail.send", "args": {"about": MARKER}})).ok();
    server.in_turn(&turn, "cards", json!({"kind": "approval", "title": MARKER})).ok();
    // Enough events for a snapshot.
    for n in 0..80 {
        server.in_turn(&turn, "effects", json!({"label": "note", "args": [n, &long[..1900]]})).ok();
    }
    server.post_keyed(&alice, "/v1/signals/paid", "two", &json!({"note": MARKER})).ok();
    let seat = text(&open_room(&server, &alice, &format!("Dinner with the {MARKER}")).ok()["token"]);
    server.post_keyed(&seat, "/v1/room/say", "three", &json!({"text": format!("Hello {MARKER}")})).ok();

    let feed = |token| FeedFollower::of(server.request(Method::GET, token, &format!("/v1/roots/{running}/feed")));
    let feeds = [feed(&alice), feed(OPERATOR), FeedFollower::open(&server, &seat)];
    assert!(count_found(&server, MARKER) > 0 && is_term_in_files(&server, MARKER));
    eventually(|| (rows(&server, "snapshots") > 0).then_some(()));

    let erased = erase(&server, "shop%2Falice%40example.com");
    assert_eq!(erased, json!({"roots": 5, "rooms": 1, "units": 0, "tokens": 3, "uncertain_effects": 81}));
    model.await_hangup();
    for mut feed in feeds {
        while feed.event().is_some() {}
    }
    for token in [&alice, &runtime, &browser, &seat] {
        server.get(token, "/v1/me").refused(401, "unauthorized");
    }
    server.in_turn(&turn, "end", json!({"kind": "completed", "text": MARKER})).refused(404, "not_found");
    assert_no_trace(&server);
    assert!(!is_term_in_files(&server, MARKER));
    let spent = json!([{"person": "", "model_calls": 2}, {"person": "operator", "cost": 2.0}, {"person": "Bob"}]);
    assert_has(&report(&server, "by=person")["rows"], spent);

    server.restart();
    assert_eq!(erase(&server, ALICE)["roots"], 0);
    assert_eq!(server.get(&bob, &format!("/v1/assignments/{}", text(&kept["id"]))).ok(), kept);
    assert_eq!(count_found(&server, "teapot"), 1);
    let again = server.post(&server.person(ALICE), "/v1/bots/a/messages", json!({"text": "Who am I?"})).ok();
    assert_has(&server.await_end(&text(&again["id"])), json!({"outcome": "done"}));
    assert!(!model.requests().last().unwrap().mentions(MARKER));
}

#[test]
fn a_thousand_trees_go_while_their_person_and_others_keep_writing() {
    let server = TestServer::start("[bots.w]");
    let (alice, bob) = (server.person(ALICE), server.person("Bob"));
    fill(&server, &alice, &bob, 1000);
    assert!(count_found(&server, MARKER) > 0);
    let is_done = AtomicBool::new(false);
    let written = std::thread::scope(|scope| {
        let keep_writing = |token: &str, words: &str| {
            let message = json!({"text": words, "thread": "new"});
            let replies = std::iter::repeat_with(|| server.post(token, "/v1/bots/w/messages", message.clone()));
            replies.take(2000).take_while(|reply| reply.0 == 200 && !is_done.load(Ordering::SeqCst)).count()
        };
        let (alice, bob) = (&alice, &bob);
        scope.spawn(move || keep_writing(alice, MARKER));
        let written = scope.spawn(move || keep_writing(bob, "teapot"));
        let printed = succeeds(&server, &["erase", ALICE, "--yes", "--json"]);
        is_done.store(true, Ordering::SeqCst);
        assert!(serde_json::from_str::<Value>(&printed).unwrap()["roots"].as_u64() >= Some(1000), "{printed}");
        written.join().unwrap()
    });
    assert!(written > 10, "Bob began only {written} trees meanwhile");
    assert!(rows(&server, "roots WHERE person = 'Bob'") as usize >= 1000 + written);
    assert_no_trace(&server);
}

#[test]
fn an_erasure_that_a_crash_cuts_is_finished_by_the_next_boot() {
    let mut server = TestServer::start("[bots.w]");
    let (alice, bob) = (server.person(ALICE), server.person("Bob"));
    fill(&server, &alice, &bob, 200);
    assert!(!server.run(&["erase", ALICE]).status.success());
    let request = server.request(Method::DELETE, OPERATOR, &format!("/v1/people/{ALICE}"));
    let erasing = std::thread::spawn(|| request.send());
    let reader = database(&server);
    let count = |sql| reader.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap();
    while count("SELECT count(*) FROM roots") == 400 && !erasing.is_finished() {}
    server.kill();
    assert_eq!(count("SELECT count(*) FROM erasures"), 1);
    server.assert_sound();

    server.boot();
    server.get(&alice, "/v1/me").refused(401, "unauthorized");
    eventually(|| (count("SELECT count(*) FROM erasures") == 0).then_some(()));
    drop(reader);
    assert_eq!(rows(&server, "roots"), 200);
    assert_no_trace(&server);
}

#[test]
fn a_damaged_tree_is_erased_too() {
    let mut server = TestServer::start("[bots.w]");
    let root = server.begin(&server.person(ALICE), "w", MARKER);
    server.in_turn(&server.claim("w"), "cards", json!({"kind": "approval", "title": MARKER})).ok();
    server.kill();
    database(&server).execute("UPDATE assignment_events SET at = at + 1 WHERE stream = ?", [&root]).unwrap();
    server.boot();
    assert_has(&erase(&server, ALICE), json!({"roots": 1}));
    assert_no_trace(&server);
}

#[test]
fn an_issuer_erases_its_own_customers_by_their_exact_names_and_nobody_else() {
    let server = TestServer::start("[bots.a]");
    let [shop, other] =
        ["shop", "other"].map(|name| server.issue(json!({"kind": "issuer", "name": name, "bots": ["a"]})).0);
    // Longer than a person's name may be, and not in its composed form.
    let id = format!("{}e\u{301}", "x".repeat(100));
    let customer = text(&server.post(&shop, "/v1/tokens", json!({"kind": "person", "name": id})).ok()["token"]);
    server.begin(&customer, "a", MARKER);
    server.begin(&server.person("sam"), "a", "Hello");

    let erase = |token, name: &str| HttpReply::of(server.request(Method::DELETE, token, &format!("/v1/people/{name}")));
    let name = format!("shop/{id}");
    for (token, name) in [(&other, &*name), (&shop, "sam"), (&shop, &*id), (&shop, "operator")] {
        assert!(matches!(erase(token, name).0, 400 | 403), "{name}");
    }
    assert_has(&erase(&shop, &name).ok(), json!({"roots": 1, "tokens": 1}));
    assert_no_trace(&server);
    assert_eq!(count_found(&server, "Hello"), 1);
}

#[test]
fn no_token_is_issued_during_an_erasure_and_none_is_remembered_after_it() {
    let server = TestServer::start("[bots.a]");
    let shop = server.issue(json!({"kind": "issuer", "name": "shop", "bots": ["a"]})).0;
    let request = json!({"kind": "person", "name": "alice@example.com"});
    let first = server.post_keyed(&shop, "/v1/tokens", "visit", &request).ok();
    // Unfinished work is given a moment to stop, which keeps the erasure open.
    server.begin(&text(&first["token"]), "a", MARKER);
    std::thread::scope(|scope| {
        let erasing = scope.spawn(|| erase(&server, ALICE));
        let replies = std::iter::repeat_with(|| server.post(&shop, "/v1/tokens", request.clone()));
        replies.take(500).find(|reply| reply.0 != 200 || erasing.is_finished()).unwrap().refused(409, "being_erased");
    });
    assert_eq!(rows(&server, "idempotency"), 0);
    assert_no_trace(&server);
    let again = server.post_keyed(&shop, "/v1/tokens", "visit", &request).ok();
    server.get(&text(&again["token"]), "/v1/me").ok();
    server.get(&text(&first["token"]), "/v1/me").refused(401, "unauthorized");
}
