//! A worker's result under a caller's schema.

use serde_json::json;

use super::{MESSAGES, STEERABLE, send, total_schema};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    text,
};

#[test]
fn a_worker_is_told_the_schema_and_can_complete_only_with_a_result_that_fits() {
    let mut server = TestServer::start("[bots.a]\n[bots.b]");
    let mut schema = total_schema();
    schema["description"] = "Long. ".repeat(500).into();
    let root = send(&server, json!({"text": "Add up", "output_schema": schema}));
    let turn = server.claim("a");
    server.hand(&turn, "b", "Count");
    server.complete(&turn, "Asked b");
    let child = server.claim("b");
    assert_has(&child, json!({"output_schema": null}));
    server.complete(&child, "Seven");
    server.restart();

    let turn = server.claim("a");
    assert_eq!(turn["output_schema"], schema);
    assert_says(&text(&turn["envelope"]), &schema.to_string());
    for (reply, why) in [("Seven", "not JSON"), (r#"{"total": 0.25}"#, "/total")] {
        let refused = server.in_turn(&turn, "end", json!({"kind": "completed", "text": reply}));
        assert_says(&refused.refused(422, "unfit_result"), why);
    }
    server.complete(&turn, "```json\n{\"total\": 7.50}\n```");
    assert_has(&server.record(&root), json!({"status": "completed", "result": r#"{"total":7.50}"#}));
    server.assert_sound();
}

#[test]
fn a_message_steers_only_work_that_has_its_schema() {
    let server = TestServer::start(STEERABLE);
    let root = send(&server, json!({"text": "Add up", "output_schema": total_schema()}));
    server.claim("a");
    assert_eq!(send(&server, json!({"text": "In euros", "output_schema": total_schema()})), root);
    assert_ne!(send(&server, json!({"text": "List them", "output_schema": {"type": "array"}})), root);
}

#[test]
fn a_bad_schema_is_explained_and_reads_no_file() {
    let server = TestServer::start("[bots.a]");
    let file = server.home.path().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    let address = format!("file://{}", file.display());
    for schema in [json!("object"), json!({"type": "text"}), json!({"$ref": address}), json!({"$schema": address})] {
        let refused = server.post(OPERATOR, MESSAGES, json!({"text": "Add up", "output_schema": schema}));
        assert_says(&refused.refused(400, "invalid_arguments"), "output_schema");
    }
    server.assert_idle("a");
}
