//! The folders under `tests/stored`, each written by the first release of its format. They are never made again.

use std::{fs, net::TcpListener, path::Path};

use serde_json::{Value, json};

use super::succeeds;
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    eventually, text,
};

/// A release that changes the format adds its folder with `tests/stored/make.mjs`, and its number here.
const RELEASED_FORMATS: [u32; 1] = [1];

#[test]
fn every_released_format_opens_verifies_and_carries_on() {
    for format in RELEASED_FORMATS {
        carry_on(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/format-{format}")));
    }
}

#[test]
fn each_outbox_row_of_format_1_finds_its_receiver_in_its_old_order() {
    let database = rusqlite::Connection::open_in_memory().unwrap();
    database.execute_batch(include_str!("../../../schema/migrations/0001_initial.sql")).unwrap();
    let (root, room) = ("as_01MAQJ8H6ZV6YTGGZ205ETD226", "rm_01MAQJ8H6ZV6YTGGZ205ETD227");
    let rows = [
        ("01MA", json!({"kind": "signal", "wait_id": "wt_01MAQJ8H6ZV6YTGGZ205ETD226-1"}).to_string(), root),
        (root, json!({"kind": "root", "id": root}).to_string(), root),
        ("standing-", json!({"kind": "standing", "room": room, "id": root}).to_string(), room),
        ("stop-", json!({"kind": "stop", "id": format!("{root}-12")}).to_string(), root),
        ("unreadable", "{".into(), "unreadable"),
    ];
    for (key, body, _) in rows.iter().rev() {
        database.execute("INSERT INTO outbox VALUES (?, ?)", [key, &**body]).unwrap();
    }
    database.execute_batch(include_str!("../../../schema/migrations/0002_format_2.sql")).unwrap();
    let mut select = database.prepare("SELECT body, receiver FROM outbox ORDER BY seq").unwrap();
    let migrated = select.query_map([], |row| <(String, String)>::try_from(row)).unwrap().map(Result::unwrap);
    assert_eq!(Vec::from_iter(migrated), rows.map(|(_, body, receiver)| (body, receiver.into())));
}

fn carry_on(stored: &Path) {
    let held: Value = serde_json::from_slice(&fs::read(stored.join("contents.json")).unwrap()).unwrap();
    let id = |name: &str| text(&held[name]);
    // Nothing here needs the forge to answer.
    let forge = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = fs::read_to_string(stored.join("wardroom.toml")).unwrap();
    let mut server = TestServer::start(&config.replace("FORGE_ADDRESS", &forge.local_addr().unwrap().to_string()));
    server.replace_data(|server| {
        fs::create_dir(server.data()).unwrap();
        fs::copy(stored.join("wardroom.db"), server.data().join("wardroom.db")).unwrap();
    });
    server.assert_sound();

    // What had finished reads as it did.
    for (path, expected) in held["answers"].as_object().unwrap() {
        assert_has(&server.get(OPERATOR, path).ok(), expected.clone());
    }
    for name in ["finished_root", "live_root", "ended_room", "live_room", "ended_unit", "live_unit"] {
        assert_says(&succeeds(&server, &["replay", &id(name)]), &id(name));
    }
    let first = server.record(&id("finished_root"));
    let threads = server.get(&id("person"), "/v1/threads").ok()["threads"].take();
    let thread = threads.as_array().unwrap().iter().find(|thread| thread["id"] == first["assignee"]["thread_id"]);
    assert_has(thread.unwrap(), json!({"bot": "lead", "title": first["brief"]}));
    let repeated = server.post_keyed(&id("person"), "/v1/bots/lead/messages", "first", &held["keyed"]);
    assert_eq!(repeated.ok()["id"], id("finished_root"));

    server.lapse_leases();
    let cut = server.claim("scout");
    assert_has(&cut, json!({"root_id": id("live_root"), "kind": "rerun", "state": {"counted": 7}}));
    server.complete(&cut, "Twelve");
    server.complete(&server.claim("lead"), "There are twelve");
    assert_has(&server.record(&id("live_root")), json!({"result": "There are twelve"}));
    server.reply_to(&id("asking_root"), json!({"text": "Four"})).ok();
    assert_has(&server.claim("lead"), json!({"root_id": id("asking_root"), "answer": "Four"}));
    let doubted = server.get(OPERATOR, "/v1/effects?state=uncertain").ok();
    assert_has(&doubted, json!({"effects": [{"label": "mail", "root_id": id("doubted_root")}]}));

    server.post(&id("seat"), "/v1/room/say", json!({"text": "Still on?", "to": "room"})).ok();
    server.post("", "/v1/room/join", json!({"invite": id("invite"), "name": "Cy"})).ok();

    let unit = format!("/v1/units/{}", id("live_unit"));
    assert_has(&server.claim("coder"), json!({"kind": "rerun"}));
    server.post(OPERATOR, &format!("{unit}/stop"), json!({})).ok();
    let ended = eventually(|| Some(server.get(OPERATOR, &unit).ok()).filter(|unit| unit["state"] == "ended"));
    assert_has(&ended, json!({"ending": "stopped"}));
    server.assert_sound();
}
