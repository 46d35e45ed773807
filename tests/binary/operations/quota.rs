//! The bytes that each person stores: how they are counted, and what is refused past `limits.stored_bytes`.

use reqwest::Method;
use serde_json::{Value, json};
use wardroom_store::Store;

use super::{database, finished_root, open_room, rows};
use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    eventually, text,
};

const CONFIG: &str = "bots.a = {}\nbots.b = {}\nlimits.stored_bytes = \"50 KiB\"";

fn stored(server: &TestServer, person: &str) -> u64 {
    Store::open(&server.data()).unwrap().stored_bytes(&person.into()).unwrap()
}

fn new_room() -> Value {
    json!({"goal": "Dinner on Friday", "name": "Ann", "seats": 3})
}

#[test]
fn past_the_quota_a_persons_new_work_is_refused_and_the_rest_goes_on() {
    let mut server = TestServer::start(CONFIG);
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    let (runtime, _) = server.issue(json!({"kind": "runtime", "name": "backend", "person": "Ann"}));
    let room = server.post(&ann, "/v1/rooms", new_room()).ok();
    let (seat, line) = (text(&room["token"]), json!({"text": "Hello", "to": "room"}));
    let said = server.post_keyed(&seat, "/v1/room/say", "line", &line).ok();
    let cancelled = server.begin(&ann, "b", "Never mind");
    let large = json!({"text": "word ".repeat(12_000)});
    let accepted = server.post_keyed(&ann, "/v1/bots/a/messages", "large", &large).ok();
    let turn = server.claim("a");
    server.post(&ann, &format!("/v1/assignments/{cancelled}/cancel"), json!({})).ok();

    for (token, path, body) in [
        (&*ann, "/v1/bots/a/messages", json!({"text": "Steer it"})),
        (&ann, "/v1/bots/b/messages", json!({"text": "New"})),
        (&ann, &format!("/v1/assignments/{cancelled}/retry"), json!({})),
        (&ann, "/v1/signals/go", json!({})),
        (&ann, "/v1/rooms", new_room()),
        (&ann, &format!("/v1/rooms/{}/seats", text(&room["room_id"])), json!({"name": "Di"})),
        (&runtime, "/v1/jobs", json!({"bot_ids": ["b"], "message": "New"})),
        (&seat, "/v1/room/say", line.clone()),
        ("", "/v1/room/join", json!({"invite": room["invite"], "name": "Cy"})),
    ] {
        let reply = server.post(token, path, body);
        assert_eq!((reply.0, &reply.1["code"]), (409, &json!("storage_quota")), "{path}: {}", reply.1);
    }
    let handed = server.in_turn(&turn, "tools/coordinate_bots", json!({"bot_ids": ["b"], "message": "Help"})).ok();
    assert_has(&handed, json!({"ok": false, "code": "storage_quota"}));
    assert_eq!(server.post_keyed(&ann, "/v1/bots/a/messages", "large", &large).ok(), accepted);
    assert_eq!(server.post_keyed(&seat, "/v1/room/say", "line", &line).ok(), said);
    server.complete(&turn, "Done");

    server.begin(&bob, "b", "Mine");
    for _ in 0..2 {
        server.begin(OPERATOR, "b", &text(&large["text"]));
    }
    server.restart();
    server.post(&ann, "/v1/rooms", new_room()).refused(409, "storage_quota");
    server.assert_sound();

    server.reload(&format!("{CONFIG}\nretention.keep = \"1ms\"")).ok();
    eventually(|| (stored(&server, "Ann") < 50 << 10).then_some(()));
    server.begin(&ann, "a", "Again");
    server.assert_sound();
}

#[test]
fn a_routine_is_skipped_while_its_person_is_past_the_quota() {
    let server = TestServer::start(CONFIG);
    server.begin(&server.person("Ann"), "a", &"word ".repeat(12_000));
    let routine = r#"routines.tick = { bot = "b", cron = "* * * * * *", prompt = "Look around", person = "Ann" }"#;
    server.reload(&format!("{CONFIG}\n{routine}")).ok();
    let states = || column(&server.get(OPERATOR, "/v1/routines/tick/runs").ok()["runs"], "state");
    assert_eq!(eventually(|| states().pop()), "skipped");
    assert_eq!(rows(&server, "roots"), 1);
}

#[test]
fn a_rooms_vaults_are_counted_until_they_are_erased_and_the_rest_until_it_is_deleted() {
    let server = TestServer::start("");
    let ann = server.person("Ann");
    let room = server.post(&ann, "/v1/rooms", new_room()).ok();
    let events = || -> u64 {
        database(&server)
            .query_row("SELECT sum(octet_length(body) + 250) FROM room_events", [], |row| row.get(0))
            .unwrap()
    };
    let guest = text(&server.post("", "/v1/room/join", json!({"invite": room["invite"], "name": "Cy"})).ok()["token"]);
    server.post(&guest, "/v1/room/say", json!({"text": "x".repeat(500), "to": "private"})).ok();
    let outside_the_log = stored(&server, "Ann") - events();
    server.post(&guest, "/v1/room/leave", json!({})).ok();
    assert!(stored(&server, "Ann") - events() + 500 <= outside_the_log);
    server.assert_sound();

    HttpReply::of(server.request(Method::DELETE, &ann, &format!("/v1/rooms/{}", text(&room["room_id"])))).ok();
    assert_eq!(rows(&server, "stored_bytes"), 0);
}

#[test]
fn verify_names_a_stream_and_a_person_that_are_miscounted() {
    let server = TestServer::start("[bots.a]");
    let root = finished_root(&server);
    open_room(&server);
    database(&server).execute("UPDATE streams SET bytes = 7 WHERE id = ?", [&root]).unwrap();
    let problems = String::from_utf8(server.run(&["verify"]).stderr).unwrap();
    assert_says(&problems, &format!("{root} is counted as 7 bytes"));
    assert_says(&problems, "operator is counted as");
}

#[test]
fn links_rotations_and_signals_count_too_and_a_message_still_answers() {
    let server = TestServer::start(CONFIG);
    let repeats =
        [("Ann", "invite", json!({})), ("Bo", "invite", json!({"rotate": true})), ("Cy", "signal", json!({}))];
    for (name, route, body) in repeats {
        let token = server.person(name);
        let asked = text(&server.post(&token, "/v1/bots/a/messages", json!({"text": "Book it"})).ok()["id"]);
        server.complete(&server.claim("a"), "NEEDS INPUT: Which day?");
        let room = text(&server.post(&token, "/v1/rooms", new_room()).ok()["room_id"]);
        let path = if route == "invite" { format!("/v1/rooms/{room}/invite") } else { "/v1/signals/go".into() };
        let mut replies = (0..300).map(|n| server.post_keyed(&token, &path, &n.to_string(), &body));
        replies.find(|reply| reply.0 != 200).expect(name).refused(409, "storage_quota");
        assert_has(
            &server.post(&token, "/v1/bots/a/messages", json!({"text": "Friday"})).ok(),
            json!({"id": asked, "delivery": "answer"}),
        );
        server.complete(&server.claim("a"), "Booked");
        server.assert_sound();
    }
}
