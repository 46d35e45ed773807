//! Many turns' calls and ends in one request.

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, column},
};

const BOTS: &str = "[bots.lead]\n[bots.a]\n[bots.b]";

fn hand(bot: &str) -> Value {
    json!({"tool": "coordinate_bots", "args": {"bot_ids": [bot], "message": format!("Work for {bot}")}})
}

fn ending(turn: &Value, calls: Value, text: &str) -> Value {
    json!({"id": turn["id"], "calls": calls, "end": {"kind": "completed", "text": text}})
}

fn send(server: &TestServer, token: &str, turns: Value) -> Value {
    server.post(token, "/v1/turns/batch", json!({"turns": turns})).ok()["turns"].take()
}

#[test]
fn batches_take_a_tree_to_its_end_and_a_repeat_hands_nothing_out_twice() {
    let mut server = TestServer::start(BOTS);
    let (root, lead) = (server.ask("lead", "See to it"), server.claim("lead"));
    let calls = json!([hand("a"), hand("b")]);
    let unended = send(&server, OPERATOR, json!([{"id": lead["id"], "calls": calls}]));
    assert_has(&unended, json!([{"answers": [{"ok": true}, {"ok": true}], "ended": null, "problem": null}]));
    let (whole, repeated) = (json!([ending(&lead, calls, "")]), json!({"receipts": [{"duplicate": true}]}));
    let ended = send(&server, OPERATOR, whole.clone());
    assert_has(&ended, json!([{"answers": [repeated, repeated], "ended": {"status": "waiting"}}]));
    let late = send(&server, OPERATOR, whole);
    assert_has(&late, json!([{"answers": [null, null], "ended": null, "problem": {"code": "stale_turn"}}]));

    let children = ["a", "b"].map(|bot| ending(&server.claim(bot), Value::Null, bot));
    send(&server, OPERATOR, json!(children));
    server.restart();
    let resumed = server.claim("lead");
    assert_eq!(column(&resumed["settled"], "result"), ["a", "b"]);
    send(&server, OPERATOR, json!([ending(&resumed, json!([]), "Both")]));
    assert_eq!(server.record(&root)["result"], "Both");
    server.assert_sound();
}

#[test]
fn a_refusal_or_anothers_turn_stops_that_turn_alone() {
    let server = TestServer::start(BOTS);
    let (worker, _) = server.issue(json!({"kind": "worker", "name": "laptop", "bots": ["a", "b"]}));
    let roots = ["lead", "a", "b"].map(|bot| server.ask(bot, "Work"));
    let claim =
        |bot| server.post(&worker, "/v1/turns/claim", json!({"bots": [bot], "wait": 5})).ok()["turns"][0].take();
    let turns = [(server.claim("lead"), json!([])), (claim("a"), json!([hand("nobody")])), (claim("b"), json!([]))];
    let taken = send(&server, &worker, turns.into_iter().map(|(turn, calls)| ending(&turn, calls, "Done")).collect());
    let expected = json!([
        {"ended": null, "problem": {"status": 404}},
        {"answers": [{"ok": false, "code": "unknown_bot"}], "ended": null, "problem": null},
        {"ended": {"assignment_id": roots[2]}, "problem": null},
    ]);
    assert_has(&taken, expected);
    assert_eq!(roots.map(|root| server.record(&root)["result"].take()), [Value::Null, Value::Null, "Done".into()]);
}

#[test]
fn a_batch_past_its_limits_is_refused_whole() {
    let server = TestServer::start(BOTS);
    let (root, lead) = (server.ask("lead", "Work"), server.claim("lead"));
    for turns in [vec![ending(&lead, json!([]), "Done"); 257], vec![ending(&lead, json!(vec![hand("a"); 65]), "Done")]]
    {
        server.post(OPERATOR, "/v1/turns/batch", json!({"turns": turns})).refused(400, "invalid_arguments");
    }
    assert_eq!(server.record(&root)["status"], "running");
    server.assert_idle("a");
}
