use std::{
    fs,
    io::{BufRead, BufReader},
    process::Command,
};

use reqwest::Method;
use serde_json::json;

use super::{metric, open_room, rows};
use crate::support::{OPERATOR, TestServer, eventually, text};

#[test]
fn a_full_disk_refuses_writes_shows_nothing_of_them_and_is_outlived() {
    let mut server = TestServer::start("[bots.a]");
    // The log is then a file, and fails with the rest.
    server.restart_with(|command| command);
    outlives(server, |server, full| server.limit_files(full.then_some(1)));
}

#[test]
fn a_failed_sync_is_met_like_a_full_disk() {
    outlives(with_fallible_syncs(), fail_syncs);
}

/// The write has reached the file, so a boot may find it.
#[test]
fn a_write_whose_sync_failed_just_before_a_crash_takes_effect_once_when_repeated() {
    let mut server = with_fallible_syncs();
    server.ask("a", "Before");
    let message = json!({"text": "Once", "thread": "new"});
    fail_syncs(&server, true);
    server.post_keyed(OPERATOR, "/v1/bots/a/messages", "again", &message).refused(503, "storage_failed");
    server.restart();
    server.post_keyed(OPERATOR, "/v1/bots/a/messages", "again", &message).ok();
    assert_eq!(rows(&server, "roots"), 2);
    server.assert_sound();
}

fn with_fallible_syncs() -> TestServer {
    let mut server = TestServer::start("[bots.a]");
    let [library, fault] = ["failing_sync.so", "fault"].map(|name| server.home.path().join(name));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/operations/failing_sync.c");
    let flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-o"];
    assert!(Command::new("cc").args(flags).arg(&library).status().unwrap().success());
    server.restart_with(|command| command.env("LD_PRELOAD", library).env("SYNC_FAULT", fault));
    server
}

fn fail_syncs(server: &TestServer, fail: bool) {
    let fault = server.home.path().join("fault");
    if fail { fs::write(fault, "") } else { fs::remove_file(fault) }.unwrap();
}

/// `fail` turns the disk's fault on and off.
fn outlives(mut server: TestServer, fail: impl Fn(&TestServer, bool)) {
    let (queued, seat) = (server.ask("a", "Before"), text(&open_room(&server)["token"]));
    let feed = BufReader::new(server.request(Method::GET, &seat, "/v1/feed").send().unwrap());
    let say = |words: &str| server.post(&seat, "/v1/room/say", json!({"text": words, "to": "room"}));

    fail(&server, true);
    say("Never stored").refused(503, "storage_failed");
    let message = json!({"text": "Never stored", "thread": "new"});
    server.post_keyed(OPERATOR, "/v1/bots/a/messages", "again", &message).refused(503, "storage_failed");
    server.post(OPERATOR, "/v1/turns/claim", json!({"bots": ["a"]})).refused(503, "storage_failed");
    server.get(OPERATOR, "/readyz").refused(503, "storage_failed");
    server.get(OPERATOR, "/healthz").ok();
    assert_eq!(server.record(&queued)["status"], "queued");
    assert!(metric(&server, "ready") == 0.0 && metric(&server, "commit_failures_total") >= 3.0);

    // No request writes meanwhile, so the server finds the room by itself.
    fail(&server, false);
    eventually(|| (server.get(OPERATOR, "/readyz").0 == 200).then_some(()));
    say("Stored at last").ok();
    let frames: Vec<_> = feed.lines().map(Result::unwrap).take_while(|line| !line.contains("Stored at last")).collect();
    assert!(!frames.is_empty() && !frames.concat().contains("Never stored"));
    let turn = server.claim("a");
    assert_eq!((&turn["assignment_id"], &turn["kind"]), (&json!(queued), &json!("first")));

    server.restart();
    assert_eq!(rows(&server, "room_events WHERE body LIKE '%Never stored%'") + rows(&server, "ballast"), 0);
    assert_eq!(rows(&server, "roots"), 1);
    server.post_keyed(OPERATOR, "/v1/bots/a/messages", "again", &message).ok();
    server.assert_sound();
}
