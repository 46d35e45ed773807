//! Format 1 kept long texts in their events.

use std::{fs, path::Path};

use rusqlite::{Connection, params};
use serde_json::json;
use wardroom_schema::{
    MIGRATIONS,
    chain::{Digest, ExportLine},
};

use super::{BOTS, complete_helpers, long_text, tree, wide_tree};
use crate::{
    operations::{database, rows, succeeds},
    support::{OPERATOR, TestServer, checks::assert_has, text},
};

/// Writes the server's one tree, whose `export` this is, as format 1 stored it.
fn write_as_format_1(server: &TestServer, export: &str, path: &Path) {
    let old = Connection::open(path).unwrap();
    old.execute_batch(&format!("{} PRAGMA user_version = 1;", MIGRATIONS[0])).unwrap();
    old.execute("ATTACH ? AS new", [server.data().join("wardroom.db").to_str()]).unwrap();
    for table in ["roots", "assignments", "cards", "effects", "notices"] {
        old.execute(&format!("INSERT INTO main.{table} SELECT * FROM new.{table}"), []).unwrap();
    }
    old.execute_batch("INSERT INTO main.streams SELECT id, version, hash FROM new.streams; BEGIN").unwrap();
    for line in export.lines() {
        let ExportLine { stream, seq, at, event, hash, .. } = serde_json::from_str(line).unwrap();
        let sql = "INSERT INTO main.assignment_events VALUES (?, ?, ?, ?, ?)";
        old.execute(sql, params![stream, seq, at.0, hash.0, event.get()]).unwrap();
    }
    old.execute_batch("COMMIT").unwrap();
}

/// Each exported event's JSON and hash.
fn events(export: &str) -> Vec<(String, Digest)> {
    let lines = export.lines().map(|line| serde_json::from_str::<ExportLine>(line).unwrap());
    lines.map(|line| (line.event.get().into(), line.hash)).collect()
}

#[test]
fn long_texts_move_into_bodies_and_no_hash_changes_however_often_it_is_begun() {
    let mut server = TestServer::start(BOTS);
    let root = wide_tree(&server, 70);
    complete_helpers(&server, 20, 9000);
    let (turn, title) = (server.claim("helper"), long_text("title", 9000));
    // These arguments imitate a reference.
    let args = json!({"$body": "0".repeat(64), "size": 1});
    server
        .in_turn(
            &turn,
            "end",
            json!({"kind": "needs_input", "cards": [{"kind": "question", "title": title, "args": args}]}),
        )
        .ok();
    let before = tree(&server, &root);
    server.kill();
    let export = succeeds(&server, &["export", &root]);
    let old = server.home.path().join("old.db");
    write_as_format_1(&server, &export, &old);

    // A restore changes the tables and leaves the streams to the server, as a kill between the two would.
    succeeds(&server, &["restore", "old.db", "--data", "half"]);
    succeeds(&server, &["verify", "--data", "half"]);
    server.replace_data(|server| {
        fs::create_dir(server.data()).unwrap();
        fs::copy(&old, server.data().join("wardroom.db")).unwrap();
        server.assert_sound();
    });
    for _ in 0..2 {
        assert_eq!((rows(&server, "bodies"), rows(&server, "snapshots"), rows(&server, "migration")), (22, 1, 0));
        assert_eq!(rows(&server, "assignment_events WHERE length(body) > 2000"), 0);
        assert!(events(&succeeds(&server, &["export", &root])).starts_with(&events(&export)));
        assert!(server.get(OPERATOR, &format!("/v1/roots/{root}?at={}", before["seq"])).ok() == before);
        assert_has(&server.open_cards(OPERATOR), json!([{"title": title, "args": args}]));
        server.assert_sound();
        // As if it had been killed before it recorded any progress.
        server.kill();
        database(&server).execute("INSERT INTO migration VALUES (1, '')", []).unwrap();
        server.boot();
    }
    server.reply_to(&text(&turn["assignment_id"]), json!({"text": "Yes"})).ok();
}

#[test]
fn a_damaged_stream_neither_stops_the_migration_nor_is_listed_as_it_once_was() {
    let damages = [
        "UPDATE assignment_events SET body = body || ' ' WHERE seq = 200",
        "UPDATE streams SET id = CAST(x'61735fff' AS TEXT)",
    ];
    let mut server = TestServer::start(BOTS);
    let root = wide_tree(&server, 70);
    server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
    server.kill();
    let old = server.home.path().join("old.db");
    write_as_format_1(&server, &succeeds(&server, &["export", &root]), &old);
    for damage in damages {
        server.replace_data(|server| {
            fs::create_dir(server.data()).unwrap();
            fs::copy(&old, server.data().join("wardroom.db")).unwrap();
            assert_eq!(database(server).execute(damage, []), Ok(1));
        });
        server.restart();
        assert_eq!(server.get(OPERATOR, "/v1/roots").ok()["roots"], json!([]), "{damage}");
    }
}
