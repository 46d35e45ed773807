//! The cursor over notices, and what `verify` makes of a changed one.

use serde_json::json;

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
};

#[test]
fn the_cursor_goes_on_across_a_kill_and_holds_no_words() {
    let mut server = TestServer::start("bots.lead = {}");
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    let anns = server.begin(&ann, "lead", "A private request");
    server.in_turn(&server.claim("lead"), "end", json!({"kind": "needs_input", "text": "A private question?"})).ok();
    let bobs = server.begin(&bob, "lead", "A private errand");
    server.in_turn(&server.claim("lead"), "effects", json!({"label": "private.send"})).ok();
    server.restart_without_workers();

    let all = server.get(OPERATOR, "/v1/notices?after=&wait=").ok();
    let expected = json!([
        {"seq": 1, "kind": "card_raised", "person": "Ann", "root_id": anns, "card_kind": "question"},
        {"seq": 2, "kind": "effect_uncertain", "person": "Bob", "root_id": bobs},
        {"seq": 3, "kind": "root_ended", "root_id": bobs, "status": "failed", "outcome": "interrupted"},
    ]);
    assert_has(&all, json!({"notices": expected, "next": 3}));
    assert!(!all.to_string().contains("private"), "{all}");
    assert_has(&server.get(&bob, "/v1/notices?limit=1").ok(), json!({"notices": [{"seq": 2}], "next": 2}));
    assert_eq!(server.get(&ann, "/v1/notices?after=1").ok(), json!({"notices": [], "next": 1}));

    let awaited = std::thread::scope(|scope| {
        let poll = scope.spawn(|| server.get(&ann, "/v1/notices?after=1&wait=300").ok());
        server.post(&ann, &format!("/v1/assignments/{anns}/cancel"), json!({})).ok();
        poll.join().unwrap()
    });
    assert_has(&awaited, json!({"notices": [{"seq": 4, "outcome": "stopped"}], "next": 4}));
    server.assert_sound();
}

#[test]
fn verify_names_a_notice_that_is_lost_changed_or_made_up() {
    for (sql, problem) in [
        ("DELETE FROM notices", "the notice of event"),
        ("UPDATE notices SET body = NULL", "the notice of event"),
        ("UPDATE notices SET person = 'Bob'", "the notice of event"),
        ("INSERT INTO notices SELECT 2, person, body, NULL FROM notices", "notice 2 repeats notice 1"),
        ("INSERT INTO notices VALUES (2, 'Bob', '{}', NULL)", "notice 2 follows from no event"),
        ("INSERT INTO routine_runs VALUES ('brief', 1, 0, 0, 0, 'started', 'as_gone')", "has lost its root"),
    ] {
        let mut server = TestServer::start("bots.lead = {}");
        server.ask("lead", "Say hello");
        server.complete(&server.claim("lead"), "Hello");
        server.kill();
        rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap().execute(sql, []).unwrap();
        let output = server.run(&["verify"]);
        assert_eq!(output.status.code(), Some(1), "{sql}");
        assert_says(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), problem);
    }
}
