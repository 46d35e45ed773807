//! Lines sent into work under way, and stopping it.

use serde_json::json;

use crate::support::{OPERATOR, TestServer, checks::assert_has, text};

#[test]
fn a_line_repeats_until_it_is_seen_and_outlives_a_kill() {
    let mut server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Write the report"), server.claim("a"));
    assert_eq!(server.ask("a", "Keep it short"), root);
    let line = json!({"steer": [{"seq": 1, "from": "operator", "text": "Keep it short"}]});
    assert_has(&server.in_turn(&turn, "progress", json!({})).ok(), line.clone());
    server.restart_without_workers();

    let rerun = server.claim("a");
    assert_has(&server.in_turn(&rerun, "progress", json!({"text": "Writing"})).ok(), line);
    assert_has(&server.in_turn(&rerun, "progress", json!({"seen": 1})).ok(), json!({"steer": []}));
    server.complete(&rerun, "Short");
    server.restart_without_workers();
    server.assert_idle("a");
}

#[test]
fn a_line_never_seen_runs_next_as_new_work_once() {
    let mut server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Write the report"), server.claim("a"));
    server.ask("a", "Keep it short");
    server.ask("a", "Then file it");
    server.in_turn(&turn, "end", json!({"kind": "completed", "text": "Short", "seen": 1})).ok();
    server.restart();

    let next = server.claim("a");
    assert_has(&next, json!({"kind": "first", "brief": "Then file it", "thread_id": turn["thread_id"]}));
    assert_ne!(next["root_id"], root);
    server.complete(&next, "Filed");
    server.restart();
    server.assert_idle("a");
    server.assert_sound();
}

#[test]
fn a_requesters_later_turn_steers_its_child_which_still_reports_once() {
    let mut server = TestServer::start("[bots.lead]\n[bots.writer]");
    let (root, turn) = (server.ask("lead", "Get a report"), server.claim("lead"));
    let child = server.hand(&turn, "writer", "Write the report");
    server.complete(&turn, "Handed out");
    server.claim("writer");
    server.ask("lead", "Tell them to keep it short");
    let later = server.claim("lead");
    assert_eq!(server.hand(&later, "writer", "Keep it short"), child);
    server.complete(&later, "Told");
    server.restart_without_workers();

    let rerun = server.claim("writer");
    let steering = server.in_turn(&rerun, "progress", json!({})).ok();
    assert_has(&steering, json!({"steer": [{"from": "lead", "text": "Keep it short"}]}));
    let end = json!({"kind": "completed", "text": "Short", "seen": steering["steer"][0]["seq"]});
    server.in_turn(&rerun, "end", end).ok();
    assert_has(&json!(server.ready("lead")), json!([{"root_id": root, "settled": [{"result": "Short"}]}]));
}

#[test]
fn stop_awaiting_spares_a_running_child_and_never_resumes_its_parent() {
    let mut server = TestServer::start("[bots.lead]\n[bots.busy]\n[bots.idle]");
    let (root, turn) = (server.ask("lead", "Get both"), server.claim("lead"));
    let [busy, idle] = ["busy", "idle"].map(|bot| server.hand(&turn, bot, "Do your part"));
    server.complete(&turn, "Handed out");
    server.claim("busy");
    server.post(OPERATOR, &format!("/v1/threads/{}/stop", text(&turn["thread_id"])), json!({})).ok();
    server.restart_without_workers();

    server.complete(&server.claim("busy"), "Finished anyway");
    assert_eq!([root, busy, idle].map(|id| server.record(&id)["outcome"].take()), ["stopped", "done", "stopped"]);
    server.assert_idle("lead");
    server.assert_sound();
}
