//! Reloading the configuration, and access that closes under live work.

use serde_json::json;

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    eventually, text,
};

#[test]
fn a_reload_by_route_takes_a_good_file_and_keeps_the_old_over_a_bad_one() {
    let mut server = TestServer::start("[bots.a]\nslots = 1");
    for words in ["One", "Two"] {
        server.begin(OPERATOR, "a", words);
    }
    server.claim("a");
    assert_says(&server.reload("[bots.b]\n[bots.a]\nslotz = 2").refused(400, "bad_config"), "line 3");
    server.assert_idle("a");
    assert!(server.load("b").is_null());

    server.reload("[bots.b]\n[bots.a]\nslots = 2").ok();
    assert_eq!(server.claim("a")["brief"], "Two");
    let root = server.ask("b", "Welcome");
    server.restart();
    assert_eq!(server.claim("b")["root_id"], root);
}

#[test]
fn sighup_reloads_and_logs_the_line_of_a_bad_file() {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Work");
    server.restart_with(|command| command);
    server.configure("[bots.b]\nslotz = 2");
    server.send_signal("HUP");
    eventually(|| server.log().contains("line 2").then_some(()));
    assert_eq!(server.record(&root)["status"], "queued");

    server.configure("");
    server.send_signal("HUP");
    eventually(|| server.log().contains("[bots.a] (1 assignment)").then_some(()));
    assert_eq!(server.record(&root)["status"], "queued");

    server.configure("[bots.a]\n[bots.b]");
    server.send_signal("HUP");
    eventually(|| server.load("b").is_object().then_some(()));
}

#[test]
fn a_file_that_is_empty_cut_short_or_gone_changes_nothing_unless_it_is_forced() {
    let server = TestServer::start("public_url = 'https://example.org'\n[bots.a]\n[bots.b]");
    let roots = ["a", "b", "b"].map(|bot| server.begin(OPERATOR, bot, "Work"));
    assert_says(&server.reload("").refused(409, "would_end_work"), "[bots.a] (1 assignment), [bots.b] (2 assignments)");
    server.reload("[bots.a]").refused(409, "would_end_work");
    server.reload("[bots.a]\n[bots.").refused(400, "bad_config");
    std::fs::remove_file(server.home.path().join("wardroom.toml")).unwrap();
    server.post(OPERATOR, "/v1/config/reload", json!({"force": true})).refused(400, "bad_config");
    assert_says(&text(&server.post(OPERATOR, "/v1/signin/links", json!({})).ok()["url"]), "https://example.org");
    assert_eq!(roots.each_ref().map(|root| text(&server.record(root)["status"])), ["queued"; 3]);

    server.configure("[bots.a]");
    server.post(OPERATOR, "/v1/config/reload", json!({"force": true})).ok();
    assert_eq!(roots.map(|root| text(&server.record(&root)["status"])), ["queued", "failed", "failed"]);
}

#[test]
fn a_boot_on_an_empty_file_names_the_bot_that_work_waits_for() {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Work");
    server.configure("");
    server.restart_with(|command| command);
    assert_has(&server.record(&root), json!({"status": "queued", "waiting_on": {"kind": "missing_bot", "id": "a"}}));
    eventually(|| server.log().contains("work waits for [bots.a]").then_some(()));
    server.reload("[bots.a]").ok();
    assert_eq!(server.claim("a")["root_id"], root);
}

#[test]
fn a_bot_that_sits_in_an_open_room_is_not_dropped_by_accident() {
    let server = TestServer::start("[bots.a]");
    let owner =
        text(&server.post(OPERATOR, "/v1/rooms", json!({"goal": "Lunch", "name": "Ann", "seats": 2})).ok()["token"]);
    server.post(&owner, "/v1/room/bots", json!({"bot": "a"})).ok();
    assert_says(&server.reload("").refused(409, "would_end_work"), "[bots.a] (1 open room)");
}

const OPEN: &str = "[bots.clerk]\n[bots.lead]";
const CLOSED: &str = "[bots.clerk]\n[bots.lead]\nteammates = []";

#[test]
fn access_that_closes_mid_turn_fails_the_work_and_drops_its_words() {
    let mut server = TestServer::start(OPEN);
    let (root, child) = server.delegate("lead", "clerk", "Read the ledger");
    let turn = server.claim("clerk");
    server.reload(CLOSED).ok();
    server.in_turn(&turn, "end", json!({"kind": "completed", "text": "Secret sums"})).refused(409, "stale_turn");
    server.restart();
    assert_has(&server.claim("lead"), json!({"settled": [{"id": child, "outcome": "refused", "result": null}]}));
    assert!(!server.events_of(&root).to_string().contains("Secret sums"));
}

#[test]
fn a_report_is_withheld_when_access_closed_while_the_server_was_down() {
    let mut server = TestServer::start(OPEN);
    let (_, child) = server.delegate("lead", "clerk", "Read the ledger");
    server.complete(&server.claim("clerk"), "Secret sums");
    server.configure(CLOSED);
    server.restart();
    let resume = server.claim("lead");
    let status = server.in_turn(&resume, "tools/assignment_status", json!({"id": child})).ok();
    assert_has(&resume, json!({"settled": [{"id": child}]}));
    assert!(!format!("{resume}{status}").contains("Secret sums"), "{resume}\n{status}");
}

#[test]
fn revoking_a_last_token_ends_the_work_that_it_began_and_cuts_the_turns_that_it_claimed() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let (ann, anns_id) = server.issue(json!({"kind": "person", "name": "ann"}));
    let (worker, workers_id) = server.issue(json!({"kind": "worker", "name": "w", "bots": ["b"]}));
    let (anns, operators) = (server.begin(&ann, "a", "Work"), server.ask("b", "Work"));
    let turn = server.post(&worker, "/v1/turns/claim", json!({"bots": ["b"], "wait": 30})).ok()["turns"][0].take();
    server.revoke(&anns_id);
    server.revoke(&workers_id);
    server.in_turn(&turn, "progress", json!({})).refused(409, "stale_turn");
    server.restart();
    assert_eq!(server.record(&anns)["outcome"], "refused");
    assert_has(&server.claim("b"), json!({"root_id": operators, "kind": "rerun"}));
}
