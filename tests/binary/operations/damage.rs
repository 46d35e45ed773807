//! One damaged stream is reported, runs no further, and stops nothing else.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{database, finished_root, metric, open_room, rows};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    eventually, text,
};

/// Each way to damage the stream `?1`, whose events are in `LOG`, and what is then said of it.
const DAMAGES: [(&str, &str); 8] = [
    ("DELETE FROM LOG WHERE stream = ?1 AND seq = (SELECT version FROM streams WHERE id = ?1)", "is missing"),
    ("DELETE FROM LOG WHERE stream = ?1", "event 1 is missing"),
    ("UPDATE LOG SET at = at + 1 WHERE stream = ?1 AND seq = 2", "event 2 was changed"),
    ("UPDATE LOG SET hash = x'00' WHERE stream = ?1 AND seq = 2", "cannot be read"),
    ("UPDATE LOG SET body = CAST(x'ff' AS TEXT) WHERE stream = ?1 AND seq = 2", "cannot be read"),
    ("UPDATE streams SET version = version - 1 WHERE id = ?1", "recorded to end"),
    ("UPDATE streams SET hash = x'00' WHERE id = ?1", "cannot be read"),
    ("DELETE FROM streams WHERE id = ?1", "head is missing"),
];
const LAST_EVENT_LOST: &str = DAMAGES[0].0;

fn damage(server: &TestServer, log: &str, stream: &str, sql: &str) {
    assert!(database(server).execute(&sql.replace("LOG", log), [stream]).unwrap() > 0, "{sql}");
}

#[test]
fn the_server_boots_and_runs_the_rest_however_a_live_tree_is_damaged() {
    let mut server = TestServer::start("[bots.a]\nslots = 20");
    let mailing = |n| {
        let root = server.begin(OPERATOR, "a", &format!("Send mail {n}"));
        server.in_turn(&server.claim("a"), "effects", json!({"label": "mail", "args": {"n": n}})).ok();
        root
    };
    let damaged: Vec<_> = (0..DAMAGES.len()).map(mailing).collect();
    let sound = server.begin(OPERATOR, "a", "Do it");
    server.kill();
    for (root, (sql, _)) in damaged.iter().zip(DAMAGES) {
        damage(&server, "assignment_events", root, sql);
    }
    database(&server).execute("INSERT INTO outbox VALUES (NULL, 'unreadable', CAST(x'ff' AS TEXT))", []).unwrap();
    let of_the_damaged = format!("assignment_events WHERE stream <> '{sound}'");
    let events = rows(&server, &of_the_damaged);
    server.restart_with(|command| command);

    assert_eq!(metric(&server, "streams_damaged"), DAMAGES.len() as f64);
    let problems = String::from_utf8(server.run(&["verify"]).stderr).unwrap();
    for (root, (_, why)) in damaged.iter().zip(DAMAGES) {
        for path in [format!("/v1/assignments/{root}"), format!("/v1/roots/{root}/events")] {
            assert_says(&server.get(OPERATOR, &path).refused(500, "damaged"), why);
        }
        assert_says(&problems, root);
    }
    assert_eq!(rows(&server, &of_the_damaged), events);
    assert_eq!(column(&server.get(OPERATOR, "/v1/roots").ok()["roots"], "id"), [&*sound]);
    assert_eq!(server.get(OPERATOR, "/v1/effects").ok()["effects"], json!([]));

    let turn = server.claim("a");
    assert_eq!(turn["root_id"], sound);
    server.complete(&turn, "Done");
    server.reload("[bots.a]\nslots = 19").ok();
    assert_eq!(server.ready("a"), [] as [Value; 0]);
    let log = server.log();
    for root in &damaged {
        assert_eq!(log.lines().filter(|line| line.contains(root)).count(), 1, "{log}");
    }
}

#[test]
fn a_tree_that_is_damaged_in_its_turn_gives_up_its_slot_its_thread_and_its_wait() {
    let server = TestServer::start("[bots.a]\nslots = 1");
    let earlier = server.ask("a", "Earlier");
    server.complete(&server.claim("a"), "Answered earlier");
    let root = server.ask("a", "Damaged");
    let turn = server.claim("a");
    assert_eq!(server.in_turn(&turn, "tools/wait_until", json!({"signal": "go", "note": "Go on"})).ok()["ok"], true);
    damage(&server, "assignment_events", &root, LAST_EVENT_LOST);
    // Its actor is awake, so only a read of its log finds the damage.
    server.get(OPERATOR, &format!("/v1/roots/{root}/events")).refused(500, "damaged");

    let thread = format!("/v1/threads/{}", text(&server.record(&earlier)["assignee"]["thread_id"]));
    assert_eq!(column(&server.get(OPERATOR, &thread).ok()["messages"], "text"), ["Earlier", "Answered earlier"]);
    server.in_turn(&turn, "end", json!({"kind": "completed", "text": "Late"})).refused(500, "damaged");
    server.post(OPERATOR, "/v1/signals/go", json!({})).ok();
    server.post(OPERATOR, &format!("{thread}/stop"), json!({})).ok();

    let later = server.ask("a", "Later");
    let turn = server.claim("a");
    assert_eq!(turn["root_id"], later);
    assert_has(&server.in_turn(&turn, "tools/list_waits", json!({})).ok(), json!({"ok": true, "waits": []}));
    server.complete(&turn, "Done");
    server.assert_idle("a");
}

#[test]
fn a_damaged_job_hides_no_other_from_the_inbox() {
    let mut server = TestServer::start("[bots.a]");
    let runtime = server.runtime_token("backend");
    let [damaged, _] = ["One", "Two"].map(|words| {
        let job = server.post(&runtime, "/v1/jobs", json!({"bot_ids": ["a"], "message": words})).ok();
        server.complete(&server.claim("a"), &format!("{words} is done"));
        text(&job["id"])
    });
    server.kill();
    damage(&server, "assignment_events", &damaged, DAMAGES[2].0);
    server.boot();
    let items = server.get(&runtime, "/v1/inbox").ok()["items"].clone();
    assert_eq!(items.as_array().unwrap().len(), 1, "{items}");
    assert_says(&items.to_string(), "Two is done");
}

#[test]
fn a_room_that_has_lost_its_last_event_is_refused_and_can_be_deleted() {
    let mut server = TestServer::start("");
    let [damaged, sound] = [(); 2].map(|()| open_room(&server));
    let id = text(&damaged["room_id"]);
    server.kill();
    damage(&server, "room_events", &id, LAST_EVENT_LOST);
    server.boot();

    let say = |room: &Value| server.post(&text(&room["token"]), "/v1/room/say", json!({"text": "Hi", "to": "room"}));
    say(&damaged).refused(500, "damaged");
    say(&sound).ok();
    let path = format!("/v1/rooms/{id}");
    server.get(OPERATOR, &path).refused(500, "damaged");
    assert_eq!(metric(&server, "streams_damaged"), 1.0);
    assert!(server.request(reqwest::Method::DELETE, OPERATOR, &path).send().unwrap().status().is_success());
    assert_eq!(metric(&server, "streams_damaged"), 0.0);
    server.assert_sound();
}

#[test]
fn retention_goes_on_past_a_damaged_tree() {
    let server = TestServer::start("[bots.a]");
    let [damaged, _] = [(); 2].map(|()| finished_root(&server));
    damage(&server, "assignment_events", &damaged, "UPDATE streams SET hash = x'00' WHERE id = ?1");
    server.reload("[bots.a]\n[retention]\nkeep = \"1ms\"").ok();
    eventually(|| (rows(&server, "roots") == 1).then_some(()));
    assert_eq!(rows(&server, &format!("roots WHERE stream = '{damaged}'")), 1);
}

/// The stored folder of the first format has an ended unit, and a live one whose coder is at work.
fn with_units(forge: &TcpListener, spoil: impl FnOnce(&TestServer, &Value)) -> (TestServer, Value) {
    let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1");
    let read = |name| std::fs::read_to_string(stored.join(name)).unwrap();
    let held: Value = serde_json::from_str(&read("contents.json")).unwrap();
    let mut server =
        TestServer::start(&read("wardroom.toml").replace("FORGE_ADDRESS", &forge.local_addr().unwrap().to_string()));
    server.replace_data(|server| {
        std::fs::create_dir(server.data()).unwrap();
        std::fs::copy(stored.join("wardroom.db"), server.data().join("wardroom.db")).unwrap();
        spoil(server, &held);
    });
    (server, held)
}

#[test]
fn a_damaged_unit_is_left_out_of_the_listings() {
    let forge = TcpListener::bind("127.0.0.1:0").unwrap();
    let (server, held) =
        with_units(&forge, |server, held| damage(server, "unit_events", &text(&held["live_unit"]), LAST_EVENT_LOST));
    server.get(OPERATOR, &format!("/v1/units/{}", text(&held["live_unit"]))).refused(500, "damaged");
    assert_eq!(column(&server.get(OPERATOR, "/v1/units").ok()["units"], "id"), [text(&held["ended_unit"])]);
    assert_says(&server.get(OPERATOR, "/v1/effects").ok().to_string(), "git.push");
}

#[test]
fn a_unit_whose_run_is_damaged_fails_and_starts_no_other() {
    let forge = TcpListener::bind("127.0.0.1:0").unwrap();
    let (server, held) = with_units(&forge, |server, _| {
        let live_run = "SELECT stream FROM roots WHERE live = 1 AND bot = 'coder'";
        let run: String = database(server).query_row(live_run, [], |row| row.get(0)).unwrap();
        damage(server, "assignment_events", &run, "DELETE FROM streams WHERE id = ?1");
    });
    let path = format!("/v1/units/{}", text(&held["live_unit"]));
    let unit = eventually(|| Some(server.get(OPERATOR, &path).ok()).filter(|unit| unit["state"] == "ended"));
    assert_eq!((&unit["ending"], unit["runs"].as_array().unwrap().len()), (&json!("failed"), 1));
    assert_says(&text(&unit["why"]), "is damaged");
    assert_eq!(server.ready("coder"), [] as [Value; 0]);
}
