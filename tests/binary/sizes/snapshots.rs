//! A snapshot saves reading the log, and nothing depends on it.

use serde_json::json;

use super::{BOTS, complete_helpers, long_text, tree, wide_tree};
use crate::{
    operations::{database, open_room, rows},
    rooms::follower::view,
    support::{OPERATOR, TestServer, checks::assert_says, eventually, text},
};

/// A finished tree, and a snapshot of it.
fn snapshotted_tree(server: &TestServer) -> String {
    let root = wide_tree(server, 70);
    complete_helpers(server, 2, 9000);
    server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
    eventually(|| (rows(server, "snapshots") == 1).then_some(()));
    root
}

fn problems(server: &TestServer) -> String {
    let output = server.run(&["verify"]);
    if output.status.success() {
        String::new()
    } else {
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}

#[test]
fn a_snapshot_that_is_missing_damaged_or_of_another_version_is_rebuilt() {
    let mut server = TestServer::start(BOTS);
    let root = snapshotted_tree(&server);
    let before = tree(&server, &root);
    let harms = [
        "DELETE FROM snapshots",
        "UPDATE snapshots SET state = replace(state, 'Part 7', 'Part 8')",
        "UPDATE snapshots SET version = '0.0.1/1'",
        "UPDATE snapshots SET seq = seq - 1",
    ];
    for harm in harms {
        server.kill();
        assert_eq!(database(&server).execute(harm, []), Ok(1));
        if !harm.starts_with("DELETE") {
            assert_says(&problems(&server), "its snapshot is damaged");
        }
        server.boot();
        assert_eq!(tree(&server, &root), before, "{harm}");
        eventually(|| (rows(&server, "snapshots") == 1 && problems(&server).is_empty()).then_some(()));
    }
}

#[test]
fn a_wake_reads_no_event_from_before_its_snapshot() {
    let mut server = TestServer::start(BOTS);
    let root = snapshotted_tree(&server);
    let before = tree(&server, &root);
    server.kill();
    database(&server).execute("DELETE FROM assignment_events WHERE seq = 10", []).unwrap();
    server.boot();
    assert_eq!(tree(&server, &root), before);
    assert_says(&problems(&server), "event 10 is missing");
}

#[test]
fn a_rooms_snapshot_holds_nothing_of_its_vaults_and_goes_with_it() {
    let mut server = TestServer::start("[limits]\nseat_rate = 0");
    let room = open_room(&server);
    let seat = text(&room["token"]);
    let say = |words: String, to: &str| server.post(&seat, "/v1/room/say", json!({"text": words, "to": to})).ok();
    say("My private marker".into(), "private");
    for n in 0..200 {
        say(long_text(&format!("Line {n}"), 400), "room");
    }
    eventually(|| (rows(&server, "snapshots") == 1).then_some(()));
    assert_eq!(
        (rows(&server, "snapshots WHERE state LIKE '%marker%'"), rows(&server, "vaults WHERE text LIKE '%marker%'")),
        (0, 1)
    );
    let before = view(&server, &seat);
    server.restart();
    assert_eq!(view(&server, &seat), before);
    server.assert_sound();
    let delete = server.request(reqwest::Method::DELETE, OPERATOR, &format!("/v1/rooms/{}", text(&room["room_id"])));
    assert!(delete.send().unwrap().status().is_success());
    assert_eq!(rows(&server, "snapshots") + rows(&server, "room_event_ids"), 0);
}
