//! Routines on the real clock. The stories under `scenarios/routines` cover the rules of time.

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    eventually,
};

const CONFIG: &str = r#"
bots.lead = {}
routines.tick = { bot = "lead", cron = "* * * * * *", prompt = "Look around", person = "Ann" }
"#;

fn runs(server: &TestServer) -> Value {
    server.get(OPERATOR, "/v1/routines/tick/runs").ok()["runs"].take()
}

#[test]
fn runs_neither_overlap_nor_repeat_across_a_kill() {
    let mut server = TestServer::start(CONFIG);
    let first = server.claim("lead");
    assert_eq!(first["brief"], "Look around");
    server.restart_without_workers();
    eventually(|| column(&runs(&server), "state").contains(&"skipped".into()).then_some(()));
    let rerun = server.claim("lead");
    assert_has(&rerun, json!({"kind": "rerun", "root_id": first["root_id"]}));
    server.complete(&rerun, "All quiet");
    let second = server.claim("lead");

    let runs = runs(&server);
    assert!(column(&runs, "due").is_sorted_by(|later, earlier| later > earlier), "{runs:#}");
    let started = runs.as_array().unwrap().iter().map(|run| &run["root_id"]).filter(|root| !root.is_null());
    assert_eq!(started.collect::<Vec<_>>(), [&second["root_id"], &first["root_id"]]);
    server.assert_sound();
}

#[test]
fn a_routine_is_its_persons_to_read_and_follows_reloads() {
    let server = TestServer::start("bots.lead = {}");
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    let yearly = CONFIG.replace("* * * * * *", "0 9 1 6 *");
    server.reload(&yearly).ok();
    let listed = server.get(&ann, "/v1/routines").ok();
    assert_has(&listed, json!({"routines": [{"name": "tick", "timezone": "UTC", "last_run": null}]}));
    assert_says(&column(&listed["routines"], "next")[0], "-06-01T09:00:00.000Z");
    assert_eq!(server.get(&bob, "/v1/routines").ok(), json!({"routines": []}));
    server.get(&bob, "/v1/routines/tick/runs").refused(404, "not_found");

    assert_says(&server.reload(&yearly.replace("0 9", "0 99")).refused(400, "bad_config"), "line 3");
    server.reload(CONFIG).ok();
    assert_eq!(server.claim("lead")["brief"], "Look around");
    server.reload("bots.lead = {}").ok();
    assert_eq!(server.get(OPERATOR, "/v1/routines").ok(), json!({"routines": []}));
}
