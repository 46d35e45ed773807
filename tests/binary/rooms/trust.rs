//! The chain and the signatures, as a member and as the operator check them.

use rusqlite::{Connection, params};
use wardroom_core::{History, Log};
use wardroom_room::{
    Room, Viewer,
    view::{describe, state_for},
};
use wardroom_runtime::verify::VerifyReport;
use wardroom_schema::chain::{Digest, Head};
use wardroom_store::Store;

use super::{follower::FeedFollower, *};
use crate::commands::printed;

pub fn verify(server: &TestServer) -> VerifyReport {
    wardroom_runtime::verify::verify(&Store::open(&server.data()).unwrap()).unwrap()
}

pub fn database(server: &TestServer) -> Connection {
    Connection::open(server.data().join("wardroom.db")).unwrap()
}

/// The last four events: Bo joins, Bo declines, Ann speaks, and Ann keeps a private line.
fn eventful() -> (TestServer, TestRoom) {
    let server = TestServer::start(UNPACED);
    let room = TestRoom::open(&server);
    server.post(&room.bo, "/v1/room/decide", room.charter(false)).ok();
    say(&server, &room.ann, "room", "I owe 10 €\n");
    say(&server, &room.ann, "private", "It is more");
    (server, room)
}

#[test]
fn any_viewer_can_follow_the_chain_page_by_page() {
    let (server, room) = eventful();
    let events = log(&server, &room.ann).len() as u32;
    for (token, sealed) in [(&room.ann, 1), (&room.bo, 2), (&room.watcher, 2)] {
        let (mut head, mut read, mut after) = (Head::empty(&room.id), 0, json!(0));
        while !after.is_null() {
            let page = server.get(token, &format!("/v1/room/events?after={after}&limit=3")).ok();
            assert!(!page.to_string().contains("order-17"));
            for entry in page["events"].as_array().unwrap() {
                let digest = text(&entry["digest"]).parse().unwrap();
                head = head.next(text(&entry["at"]).parse().unwrap(), digest);
                assert_eq!(entry["seq"], head.version);
                let mut event = with(entry, json!({"seq": null, "at": null, "digest": null}));
                if event != json!({}) {
                    event.sort_all_objects();
                    assert_eq!(Digest::of(event.to_string()), digest);
                    read += 1;
                }
            }
            assert_eq!(page["hash"], head.hash.to_string());
            after = page["next"].clone();
        }
        assert_eq!((head.version, read), (events, events - sealed));
    }
    server.get(&room.bo, "/v1/room/events?limit=0").refused(400, "invalid_arguments");
}

#[test]
fn history_replays_to_what_a_watcher_saw() {
    let (server, room) = eventful();
    let links = Store::open(&server.data()).unwrap().audit().unchecked_links(Log::Rooms, &room.id).unwrap();
    let history = History::<Room>::from_links(room.id.parse().unwrap(), &links).unwrap();
    let state = |seq| json!(state_for(&history.fold(seq).unwrap(), Viewer::Watchers));
    assert_eq!(state(None), FeedFollower::open(&server, &room.watcher).state);
    assert_eq!(each(&state(Some(3))["room"]["seats"], "state"), json!(["joined", "open", "open"]));

    let mut lines = Vec::new();
    history.walk(None, |after, logged| lines.push(<[_; 2]>::from(describe(after, &logged.event)).join(" "))).unwrap();
    let expected = [
        "Bo (st_2) declined the charter, revision 1",
        r#"Ann (st_1) said "I owe 10 €\n""#,
        "Ann (st_1) kept a private line",
    ];
    assert_eq!(lines[lines.len() - 3..], expected);
}

/// Gives every event the hash that fits it, as anyone who can write the file could.
fn rechain(server: &TestServer, room: &TestRoom) {
    let (database, mut head) = (database(server), Head::empty(&room.id));
    for link in Store::open(&server.data()).unwrap().audit().unchecked_links(Log::Rooms, &room.id).unwrap() {
        head = head.next(link.at, Digest::of(&link.json));
        database.execute("UPDATE room_events SET hash = ? WHERE seq = ?", params![head.hash.0, link.seq]).unwrap();
    }
    database.execute("UPDATE streams SET version = ?, hash = ?", params![head.version, head.hash.0]).unwrap();
}

#[test]
fn verify_names_what_was_changed_even_when_the_chain_was_mended() {
    let (mut server, room) = eventful();
    let noted = log(&server, &room.ann).len();
    let (joined, declined, spoke) = (noted - 3, noted - 2, noted - 1);
    server.assert_sound();
    server.kill();
    let sound = server.home.path().join("sound.db");
    database(&server).execute("VACUUM INTO ?", [sound.to_str()]).unwrap();

    let edit =
        |seq, from, to| format!("UPDATE room_events SET body = replace(body, '{from}', '{to}') WHERE seq = {seq}");
    let signature = format!("(SELECT body ->> 'signature' FROM room_events WHERE seq = {noted})");
    let borrowed =
        format!("UPDATE room_events SET body = json_set(body, '$.signature', {signature}) WHERE seq = {spoke}");
    let twice = format!(
        "INSERT INTO room_events SELECT stream, {noted} + 1, at, hash, body FROM room_events WHERE seq = {spoke}"
    );
    let weak = format!(
        "UPDATE room_events SET body = json_set(body, '$.payload.public_key', '01{:062}') WHERE seq = {joined}",
        0
    );
    let lost = format!("DELETE FROM room_events WHERE seq = {declined}");
    for (damage, mended, finding) in [
        (&*edit(spoke, "10 €", "90 €"), false, format!("event {spoke} was changed")),
        (&lost, false, format!("event {declined} is missing")),
        (&edit(spoke, "10 €", "90 €"), true, format!("event {spoke} does not bear the signature of st_1")),
        (&edit(declined, "false", "true"), true, format!("event {declined} does not bear the signature of st_2")),
        (&edit(spoke, "st_1", "st_3"), true, format!("event {spoke} is from st_3, who has not joined")),
        (&edit(1, "Friday", "Monday"), true, format!("event {declined} decides on other terms")),
        (&edit(spoke, r#""content""#, r#""also":1,"content""#), true, "no signature covers".into()),
        (&weak, true, format!("event {joined} gives st_2 a key under which anyone can sign")),
        (&borrowed, true, format!("event {spoke} does not bear the signature of st_1")),
        (&twice, true, format!("event {} repeats an earlier event", noted + 1)),
        ("UPDATE rooms SET person = 'Eve'", false, "row 0 of rooms has person".into()),
        ("UPDATE room_keys SET secret = zeroblob(32)", false, format!("event {joined} gives st_2 a key")),
        ("UPDATE vaults SET seat = 'st_2'", false, format!("row {noted} of the vault of st_2 follows from no event")),
        ("DELETE FROM vaults", false, format!("what event {noted} kept is missing")),
    ] {
        std::fs::remove_dir_all(server.data()).and_then(|()| std::fs::create_dir(server.data())).unwrap();
        std::fs::copy(&sound, server.data().join("wardroom.db")).unwrap();
        database(&server).execute(damage, []).unwrap();
        if mended {
            rechain(&server, &room);
        }
        let problems = verify(&server).problems;
        assert!(
            problems.iter().any(|problem| problem.contains(&room.id) && problem.contains(&finding)),
            "{damage}: {problems:?}"
        );
    }
}

#[test]
fn a_room_replays_from_its_folder_and_from_an_export() {
    let (server, room) = eventful();
    let live = super::follower::view(&server, &room.watcher);
    let timeline = printed(server.run(&["replay", &room.id]));
    assert!(
        timeline.contains("I owe 10 €") && timeline.contains("declined") && !timeline.contains("It is more"),
        "{timeline}"
    );
    std::fs::write(server.home.path().join("room.jsonl"), printed(server.run(&["export", &room.id]))).unwrap();
    for source in [&[&*room.id][..], &["--file", "room.jsonl"]] {
        let replayed: Value =
            serde_json::from_str(&printed(server.run(&[&["replay", "--json"], source].concat()))).unwrap();
        assert_eq!(replayed["room"], live);
    }
}
