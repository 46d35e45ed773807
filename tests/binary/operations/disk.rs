use std::io::{BufRead, BufReader};

use reqwest::Method;
use serde_json::json;

use super::{metric, open_room, rows};
use crate::support::{OPERATOR, Server, eventually, text};

#[test]
fn a_full_disk_refuses_writes_shows_nothing_of_them_and_is_outlived() {
    let mut server = Server::start("[bots.a]");
    // The log is then a file, and fails with the rest.
    server.restart_with(|command| command);
    let (queued, seat) = (server.ask("a", "Before"), text(&open_room(&server)["token"]));
    let feed = BufReader::new(server.request(Method::GET, &seat, "/v1/feed").send().unwrap());
    let say = |words: &str| server.post(&seat, "/v1/room/say", json!({"text": words, "to": "room"}));

    server.limit_files(Some(1));
    say("Never stored").refused(503, "storage_failed");
    let message = json!({"text": "Never stored", "thread": "new"});
    server.post_keyed(OPERATOR, "/v1/bots/a/messages", "again", &message).refused(503, "storage_failed");
    server.post(OPERATOR, "/v1/turns/claim", json!({"bots": ["a"]})).refused(503, "storage_failed");
    server.get(OPERATOR, "/readyz").refused(503, "storage_failed");
    server.get(OPERATOR, "/healthz").ok();
    assert_eq!(server.record(&queued)["status"], "queued");
    assert!(metric(&server, "ready") == 0.0 && metric(&server, "commit_failures_total") >= 3.0);

    // No request writes meanwhile, so the server finds the room by itself.
    server.limit_files(None);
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
