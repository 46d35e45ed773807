//! The index follows the logs by itself: through kills, restores and the migration.

use std::{fs, path::Path};

use reqwest::Method;

use super::*;
use crate::{
    operations::{rows, succeeds},
    support::{HttpReply, checks::assert_has},
};

#[test]
fn the_index_catches_up_unasked_and_after_a_kill() {
    let mut server = TestServer::start(BOTS);
    let first = server.begin(OPERATOR, "a", "The first teapot");
    eventually(|| (rows(&server, "search_parts") == 1).then_some(()));
    let second = server.begin(OPERATOR, "a", "The second teapot");
    server.restart();
    eventually(|| (rows(&server, "search_parts") == 2).then_some(()));
    assert_eq!(found(&server, OPERATOR, "roots", "teapot"), [second, first]);
}

#[test]
fn a_restored_backup_indexes_what_its_original_had_not() {
    let mut server = TestServer::start(BOTS);
    // This leaves a gap before the other events, which a copy must not close.
    let (deleted, seat) = open_room(&server, OPERATOR, "Breakfast", "one");
    (0..20).for_each(|n| say(&server, &seat, "room", &format!("Line {n}")));
    let (indexed, _) = open_room(&server, OPERATOR, "Dinner on Friday", "two");
    assert_eq!(found(&server, OPERATOR, "rooms", "dinner"), [&*indexed]);
    HttpReply::of(server.request(Method::DELETE, OPERATOR, &format!("/v1/rooms/{deleted}"))).ok();
    let (unindexed, _) = open_room(&server, OPERATOR, "Dinner on Monday", "three");
    server.kill();
    succeeds(&server, &["backup", "backup"]);
    server.replace_data(|server| drop(succeeds(server, &["restore", "backup"])));
    let (new, _) = open_room(&server, OPERATOR, "Dinner on Sunday", "four");
    assert_eq!(found(&server, OPERATOR, "rooms", "dinner"), [new, unindexed, indexed]);
    server.assert_sound();
}

#[test]
fn roots_rooms_and_units_of_format_1_are_found() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1");
    let held: Value = serde_json::from_slice(&fs::read(stored.join("contents.json")).unwrap()).unwrap();
    let id = |name: &str| text(&held[name]);
    let mut server = TestServer::start(BOTS);
    server.replace_data(|server| {
        fs::create_dir(server.data()).unwrap();
        fs::copy(stored.join("wardroom.db"), server.data().join("wardroom.db")).unwrap();
    });
    assert_eq!(found(&server, &id("person"), "roots", "nine shelves"), [id("finished_root")]);
    assert_eq!(found(&server, OPERATOR, "rooms", &id("ended_room")), [id("ended_room")]);
    let units = page(&server, OPERATOR, "units", &[("q", "greet merge_ready league/sho")]);
    assert_has(&units, json!({"units": [{"id": id("ended_unit")}]}));
    assert_has(&units["hits"][id("ended_unit")][0], json!({"field": "unit", "snippet": "Greet the customer"}));
    assert_eq!(found(&server, &id("person"), "units", "greet"), NONE);
    let first = page(&server, OPERATOR, "units", &[("q", "shop"), ("limit", "1"), ("since", "2126-12-05")]);
    assert_has(&first, json!({"units": [{"id": id("live_unit")}], "next": id("live_unit")}));
    let second = page(&server, OPERATOR, "units", &[("q", "shop"), ("after", &id("live_unit"))]);
    assert_has(&second, json!({"units": [{"id": id("ended_unit")}], "next": null}));
    assert_eq!(page(&server, OPERATOR, "units", &[("until", "2126-12-04")])["units"], json!([]));
    let finished = page(&server, OPERATOR, "roots", &[("q", "nine shelves")]);
    assert_has(&finished["roots"], json!([{"tree": {"assignments": 2, "failed": 0}}]));
    server.assert_sound();
}
