//! External runtimes: jobs in, results out of the inbox.

use serde_json::{Value, json};

use crate::support::{
    TestServer,
    checks::{assert_has, column},
    text,
};

fn inbox(server: &TestServer, token: &str) -> Value {
    server.get(token, "/v1/inbox").ok()["items"].take()
}

#[test]
fn results_repeat_until_their_own_runtime_acknowledges_them() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let (ci, other) = (server.runtime_token("ci"), server.runtime_token("other"));
    let job = server.post(&ci, "/v1/jobs", json!({"bot_ids": ["a", "b"], "message": "Check the build"})).ok();
    assert_has(&job, json!({"receipts": [{"bot": "a", "duplicate": false}, {"bot": "b", "duplicate": false}]}));
    server.restart();
    assert_eq!(inbox(&server, &ci), json!([]));

    let turn = server.claim("a");
    assert_eq!(turn["level"], "ask");
    server.complete(&turn, "Green");
    let first = server.get(&ci, "/v1/inbox?wait=300").ok()["items"].take();
    assert_has(&first, json!([{"kind": "result", "assignment": {"result": "Green", "origin": {"kind": "outside"}}}]));
    let acknowledge = json!({"ids": column(&first, "id")});
    assert_eq!(inbox(&server, &other), json!([]));
    server.post(&other, "/v1/inbox/ack", acknowledge.clone()).ok();
    server.get(&other, &format!("/v1/roots/{}", text(&job["id"]))).refused(404, "not_found");
    server.restart();
    assert_eq!(inbox(&server, &ci), first);

    server.complete(&server.claim("b"), "Red");
    for fresh in [1, 0] {
        assert_eq!(server.post(&ci, "/v1/inbox/ack", acknowledge.clone()).ok()["acknowledged"], fresh);
        server.restart();
    }
    assert_has(&inbox(&server, &ci), json!([{"assignment": {"result": "Red"}}]));
    assert_has(&server.record(&text(&job["id"])), json!({"status": "completed", "executions": 0}));
    server.assert_sound();
}

#[test]
fn a_jobs_question_reaches_the_inbox_and_the_runtimes_person() {
    let mut server = TestServer::start("[bots.a]\noutside_level = 'full'");
    let ((ci, _), ann) =
        (server.issue(json!({"kind": "runtime", "name": "ci", "person": "ann"})), server.person("ann"));
    let job = server.post(&ci, "/v1/jobs", json!({"bot_ids": ["a"], "message": "Release"})).ok();
    let child = &job["receipts"][0]["id"];
    server.complete(&server.claim("a"), "NEEDS INPUT: Which version?\nDefault: 2");
    server.restart();
    assert_has(&inbox(&server, &ci), json!([{"kind": "question", "assignment": {"question": "Which version?"}}]));
    assert_has(&server.open_cards(&ann), json!([{"assignment_id": child}]));

    server.post(&ci, "/v1/jobs", json!({"bot_ids": ["a"], "message": "3", "answers": child})).ok();
    server.restart();
    assert_has(&server.claim("a"), json!({"assignment_id": child, "answer": "3"}));
    assert_eq!(server.open_cards(&ann), json!([]));
}

#[test]
fn a_notice_writes_no_item_and_a_refused_job_starts_nothing() {
    let mut server = TestServer::start("[bots.a]");
    let ci = server.runtime_token("ci");
    server.post(&ci, "/v1/jobs", json!({"bot_ids": ["a", "zed"], "message": "Both"})).refused(404, "unknown_bot");
    server.post(&ci, "/v1/jobs", json!({"bot_ids": ["a"], "message": "Deployed", "reply": "none"})).ok();
    server.restart();
    let turns = server.ready("a");
    assert_has(&json!(turns), json!([{"brief": "Deployed", "mode": "notify"}]));
    server.complete(&turns[0], "Noted");
    assert_eq!(inbox(&server, &ci), json!([]));
}
