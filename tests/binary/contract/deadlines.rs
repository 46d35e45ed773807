//! The clocks. Work is set up under the default windows, which are shortened only then, so no step races one.

use serde_json::json;

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    eventually, text,
};

const BOTS: &str = "[bots.lead]\n[bots.clerk]\nlevel = 'ask'";

fn restart_under(server: &mut TestServer, limits: &str) {
    server.configure(&format!("{BOTS}\n[limits]\n{limits}"));
    server.restart();
}

#[test]
fn work_that_nobody_claims_expires_and_its_requester_hears() {
    let mut server = TestServer::start(BOTS);
    let (_, child) = server.delegate("lead", "clerk", "File this");
    restart_under(&mut server, "queue = '50ms'");
    let resume = server.claim("lead");
    assert_has(&resume, json!({"settled": [{"id": child, "outcome": "expired", "executions": 0}]}));
    assert_says(&text(&resume["settled"][0]["outcome_detail"]), "never started");
    server.assert_sound();
}

#[test]
fn a_tree_without_progress_stalls_unless_it_waits_on_the_person() {
    let mut server = TestServer::start(BOTS);
    let parked = server.ask("clerk", "Ask first");
    server.complete(&server.claim("clerk"), "NEEDS INPUT: Which drawer?");
    let (root, child) = server.delegate("lead", "clerk", "File this");
    restart_under(&mut server, "stall = '50ms'");
    for id in [child, root] {
        assert_has(&server.await_end(&id), json!({"status": "failed", "outcome": "stalled"}));
    }
    assert_has(&server.record(&parked), json!({"status": "needs_input", "waiting_on": {"deadline": null}}));
    server.assert_sound();
}

#[test]
fn heartbeats_do_not_keep_a_turn_from_stalling() {
    let mut server = TestServer::start(BOTS);
    let root = server.ask("clerk", "File this");
    let turn = server.claim("clerk");
    restart_under(&mut server, "turn_stall = '200ms'");
    let heartbeat = || Some(server.in_turn(&turn, "progress", json!({}))).filter(|reply| reply.0 != 200);
    eventually(heartbeat).refused(409, "stale_turn");
    assert_eq!(server.record(&root)["outcome"], "stalled");
}

#[test]
fn an_unanswered_child_is_reminded_once_and_then_expires() {
    let mut server = TestServer::start(BOTS);
    let (root, child) = server.delegate("lead", "clerk", "File this");
    server.complete(&server.claim("clerk"), "NEEDS INPUT: Which drawer?");
    let reminders = |server: &TestServer| {
        column(&server.events_of(&root), "kind").iter().filter(|kind| *kind == "reminded").count()
    };
    restart_under(&mut server, "input_remind = '20ms'");
    eventually(|| (reminders(&server) > 0).then_some(()));
    assert_eq!(server.record(&child)["status"], "needs_input");

    restart_under(&mut server, "input_remind = '20ms'\ninput_wait = '50ms'");
    assert_has(&server.await_end(&child), json!({"status": "failed", "outcome": "expired", "result": null}));
    assert_eq!((reminders(&server), server.open_cards(OPERATOR)), (1, json!([])));
    server.reply_to(&child, json!({"text": "The top one"})).refused(409, "question_closed");
    assert_has(&server.claim("lead"), json!({"asked": [], "settled": [{"id": child}]}));
    server.assert_sound();
}

#[test]
fn a_restart_opens_the_queues_window_anew_and_not_the_persons() {
    let mut server = TestServer::start(BOTS);
    let (_, parked) = server.delegate("lead", "clerk", "File this");
    server.complete(&server.claim("clerk"), "NEEDS INPUT: Which drawer?");
    let queued = server.ask("clerk", "Later");
    let deadlines =
        |server: &TestServer| [&queued, &parked].map(|id| text(&server.record(id)["waiting_on"]["deadline"]));
    let before = deadlines(&server);
    server.restart();
    let after = deadlines(&server);
    assert!(after[0] > before[0] && after[1] == before[1], "{before:?} became {after:?}");
}
