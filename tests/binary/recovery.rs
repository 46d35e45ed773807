//! What survives SIGKILL.

use serde_json::{Value, json};

use crate::support::{OPERATOR, TestServer, text};

#[test]
fn a_kill_loses_nothing_and_repeats_nothing() {
    let mut server = TestServer::start("[bots.lead]\n[bots.done]\n[bots.running]\n[bots.sending]\n[bots.queued]");
    let root = server.ask("lead", "Close the books");
    let lead = server.claim("lead");
    let [done, running, sending, queued] =
        ["done", "running", "sending", "queued"].map(|bot| server.hand(&lead, bot, "Do your part"));
    server.complete(&lead, "Handed out");
    server.complete(&server.claim("done"), "Finished before");
    let (cut, sender) = (server.claim("running"), server.claim("sending"));
    let effect =
        server.in_turn(&sender, "effects", json!({"label": "mail.send", "args": {"to": "ann"}})).ok()["id"].clone();

    server.restart_without_workers();

    assert_eq!(server.record(&done)["result"], "Finished before");
    assert_eq!(server.in_turn(&cut, "end", json!({"kind": "completed", "text": "Late"})).1["code"], "stale_turn");
    let failed = server.record(&sending);
    assert_eq!((&failed["status"], &failed["outcome"]), (&json!("failed"), &json!("interrupted")));
    assert!(text(&failed["outcome_detail"]).contains("mail.send (uncertain"), "{failed}");
    assert_eq!(server.get(OPERATOR, "/v1/effects?state=uncertain").ok()["effects"][0]["id"], effect);
    for bot in ["lead", "done", "sending"] {
        assert_eq!(server.ready(bot), [] as [Value; 0], "{bot}");
    }

    let (rerun, first) = (server.claim("running"), server.claim("queued"));
    assert_eq!((&rerun["kind"], &first["kind"]), (&json!("rerun"), &json!("first")));
    server.complete(&rerun, "Finished after");
    server.complete(&first, "Began after");
    let record = server.record(&running);
    assert_eq!((&record["executions"], &record["restarts"]), (&json!(2), &json!(1)));

    let resume = server.claim("lead");
    let settled: Vec<_> = resume["settled"].as_array().unwrap().iter().map(|child| text(&child["id"])).collect();
    assert_eq!((&resume["kind"], &resume["restart"]), (&json!("resume"), &json!("teammates")));
    assert_eq!(settled, [done, running, sending, queued]);
    server.complete(&resume, "Closed");
    let record = server.record(&root);
    assert_eq!((&record["result"], &record["executions"]), (&json!("Closed"), &json!(2)));
    assert_eq!(server.ready("lead"), [] as [Value; 0]);
}

#[test]
fn a_worker_keeps_its_turn_and_its_effect_through_a_kill_and_a_stop() {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Send it");
    let turn = server.claim("a");
    let send = json!({"key": "send", "kind": "tool", "name": "mail.send", "outward": true});
    let step = text(&server.in_turn(&turn, "steps", send.clone()).ok()["id"]);
    server.restart();
    server.in_turn(&turn, &format!("steps/{step}"), json!({"output": "Sent"})).ok();
    server.send_signal("TERM");
    assert!(server.await_exit().success());
    server.boot();

    assert_eq!(
        server.in_turn(&turn, "steps", send).ok(),
        json!({"id": step, "state": "done", "output": "Sent", "error": null})
    );
    server.complete(&turn, "Done");
    let record = server.record(&root);
    assert_eq!(
        (&record["result"], &record["executions"], &record["restart"]),
        (&json!("Done"), &json!(1), &Value::Null)
    );
    server.assert_sound();
}
