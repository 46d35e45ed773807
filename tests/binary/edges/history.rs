//! Reading what has been: a turn's envelope, a standing thread, and a tree's log as a file.

use reqwest::Method;

use crate::support::{OPERATOR, TestServer, text};

const BOTS: &str = "[bots.lead]\n[bots.scout]";

#[test]
fn every_turns_envelope_reads_as_its_worker_got_it() {
    let mut server = TestServer::start(BOTS);
    server.ask("lead", "Survey the coast");
    let first = server.claim("lead");
    server.hand(&first, "scout", "Look north");
    server.complete(&first, "");
    let cut = server.claim("scout");
    server.restart_without_workers();
    let rerun = server.claim("scout");
    server.complete(&rerun, "Rocks");
    let resume = server.claim("lead");
    server.complete(&resume, "Rocks to the north");

    let ann = server.person("Ann");
    for turn in [&first, &cut, &rerun, &resume] {
        let path = format!("/v1/turns/{}/envelope", text(&turn["id"]));
        assert_eq!(server.get(OPERATOR, &path).ok()["envelope"], turn["envelope"]);
        assert_eq!(server.get(&ann, &path).0, 404);
    }
    assert_eq!(server.get(OPERATOR, &format!("/v1/turns/{}0/envelope", text(&resume["id"]))).0, 404);
}

#[test]
fn an_export_of_several_pages_is_what_the_command_writes() {
    let server = TestServer::start(BOTS);
    let root = server.ask("lead", "Survey the coast");
    let turn = server.claim("lead");
    for n in 0..60 {
        server.hand(&turn, "scout", &format!("Look at bay {n}"));
    }
    server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), serde_json::json!({})).ok();

    let path = format!("/v1/roots/{root}/export");
    let served = server.request(Method::GET, OPERATOR, &path).send().unwrap().text().unwrap();
    assert!(served.lines().count() > 64);
    assert_eq!(served.as_bytes(), server.run(&["export", &root]).stdout);
    assert_eq!(server.get(&server.person("Ann"), &path).0, 404);
}

#[test]
fn each_person_reads_their_own_standing_thread_from_before_its_first_line() {
    let server = TestServer::start("[bots.lead]\n[bots.scout]\npeople = []");
    let (ann, path) = (server.person("Ann"), "/v1/bots/lead/thread");
    let unbegun = server.get(OPERATOR, path).ok();
    let root = server.ask("lead", "Survey the coast");
    assert_eq!(unbegun["id"], server.record(&root)["assignee"]["thread_id"]);
    assert_eq!(server.get(OPERATOR, path).ok()["messages"][0]["text"], "Survey the coast");
    assert_eq!(server.get(&ann, path).ok()["messages"], serde_json::json!([]));
    assert_eq!(["scout", "nobody"].map(|bot| server.get(&ann, &format!("/v1/bots/{bot}/thread")).0), [403, 404]);
}
