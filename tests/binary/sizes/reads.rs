//! A read writes nothing, and reads no more than it returns.

use serde_json::json;

use super::{BOTS, tree, wide_tree};
use crate::{
    operations::{database, rows},
    support::{OPERATOR, TestServer, checks::assert_has, eventually, text},
};

#[test]
fn a_read_says_why_work_waits_now_and_logs_nothing() {
    let server = TestServer::start(&BOTS.replace("slots = 64", "slots = 1"));
    let root = wide_tree(&server, 3);
    let turn = server.claim("helper");
    // The supervisor logs each reason once.
    eventually(|| (rows(&server, "assignment_events WHERE body LIKE '%held_up%'") == 2).then_some(()));
    assert_has(&tree(&server, &root)["assignments"][3], json!({"waiting_on": {"kind": "slot"}}));
    server.complete(&turn, "Done");
    let events = rows(&server, "assignment_events");
    assert_has(&tree(&server, &root)["assignments"][3], json!({"waiting_on": {"kind": "worker"}}));
    assert_has(&server.record(&format!("{root}-3")), json!({"waiting_on": {"kind": "worker"}}));
    assert_eq!(rows(&server, "assignment_events"), events);
}

/// The listed roots, without the summary that only a listing has.
fn listed_records(server: &TestServer) -> Vec<serde_json::Value> {
    let mut roots = server.get(OPERATOR, "/v1/roots").ok()["roots"].as_array().unwrap().clone();
    for root in &mut roots {
        root.as_object_mut().unwrap().remove("tree").unwrap();
    }
    roots
}

/// Events are taken away from under the server, so any read of them would find the tree damaged.
#[test]
fn listings_and_early_states_do_not_read_the_log() {
    let server = TestServer::start(BOTS);
    let root = wide_tree(&server, 70);
    let turn = server.claim("helper");
    server.in_turn(&turn, "effects", json!({"label": "mail"})).ok();
    server.in_turn(&turn, "cards", json!({"kind": "approval", "title": "May I?"})).ok();
    let record = server.record(&root);
    database(&server).execute_batch("DELETE FROM assignment_events WHERE seq > 3; DELETE FROM snapshots").unwrap();

    assert_eq!(listed_records(&server), [record]);
    assert_has(&server.open_cards(OPERATOR), json!([{"title": "May I?"}]));
    assert_has(&server.get(OPERATOR, "/v1/effects").ok(), json!({"effects": [{"label": "mail"}]}));
    assert_has(
        &server.get(OPERATOR, &format!("/v1/roots/{root}?at=2")).ok(),
        json!({"assignments": [{"status": "running"}]}),
    );
}

#[test]
fn a_listed_root_has_its_own_effects_and_not_its_childrens() {
    let server = TestServer::start(BOTS);
    let (root, turn) = (server.ask("lead", "Go"), server.claim("lead"));
    server.hand(&turn, "helper", "Help");
    for turn in [&turn, &server.claim("helper"), &turn] {
        let effect = server.in_turn(turn, "effects", json!({"label": "mail"})).ok();
        server.in_turn(turn, &format!("effects/{}", text(&effect["id"])), json!({"result": "accepted"})).ok();
    }
    let record = server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
    assert_eq!((record["effects"].as_array().unwrap().len(), rows(&server, "root_records")), (2, 1));
    assert_eq!(listed_records(&server), [record]);
}
