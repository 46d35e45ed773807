//! What is taken from an AG-UI run's input.

use reqwest::Method;
use serde_json::{Value, json};

use super::{image, page_tool, total_schema};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    text,
};

const AGENT: &str = "/v1/agents/a";

fn image_part(attachment: &Value) -> Value {
    json!({"type": "image", "source": {"type": "data", "value": attachment["data"], "mimeType": "image/png"}})
}

#[track_caller]
fn start_run(server: &TestServer, input: &Value) {
    assert_eq!(server.request(Method::POST, OPERATOR, AGENT).json(input).send().unwrap().status(), 200);
}

#[test]
fn the_newest_message_comes_with_its_images_and_the_runs_tools_context_and_properties() {
    let server = TestServer::start("[bots.a]");
    let (first, second) = (image(1, 3 << 20), image(2, 10));
    let url = format!("data:image/png;base64,{}", text(&second["data"]));
    let content = json!([
        {"type": "text", "text": "What are these?"},
        image_part(&first),
        {"type": "image", "source": {"type": "url", "value": url}},
    ]);
    let mut input = json!({
        "threadId": "my chat",
        "runId": "1",
        "messages": [{"id": "old", "role": "user", "content": "Old"}, {"id": "new", "role": "user", "content": content}],
        "tools": [page_tool("open")],
        "context": [{"description": "The page", "value": "Checkout"}],
        "forwardedProps": {"output_schema": total_schema(), "metadata": {"ticket": 7}, "other": true},
    });
    start_run(&server, &input);
    let turn = server.claim("a");
    assert!(turn["attachments"] == json!([first, second]));
    assert_has(&turn["tools"], json!([page_tool("open")]));
    assert_eq!((&turn["brief"], &turn["output_schema"]), (&json!("What are these?"), &total_schema()));
    assert_says(&text(&turn["envelope"]), "The page: Checkout");
    assert_has(&server.record(&text(&turn["root_id"])), json!({"metadata": {"ticket": 7}}));
    let transcript = server.get(OPERATOR, &format!("/v1/threads/{}", text(&turn["thread_id"]))).ok();
    assert_eq!(transcript["messages"][0]["message_id"], "new");
    assert_has(&server.get(OPERATOR, "/v1/threads").ok()["threads"], json!([{"name": "my chat"}]));

    input["messages"][1]["content"][1] = image_part(&second);
    server.post(OPERATOR, AGENT, input.clone()).refused(409, "idempotency_conflict");
    input["messages"][1]["content"][2]["source"]["value"] = "http://127.0.0.1:1/a.png".into();
    assert_says(&server.post(OPERATOR, AGENT, input).refused(422, "unsupported"), "data: URL");
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_transcript_with_old_images_is_taken_in_little_memory() {
    let server = TestServer::start("[bots.a]");
    start_run(&server, &json!({"threadId": "warm", "messages": [{"role": "user", "content": "Hi"}]}));
    server.complete(&server.claim("a"), "Hello");
    let before = server.peak_memory();

    let photo = json!([image_part(&image(1, 1 << 20))]).to_string();
    let message = |n: usize| match n % 100 {
        0 => format!(r#"{{"id":"{n}","role":"user","content":{photo}}}"#),
        _ => json!({"id": n.to_string(), "role": "assistant", "content": "Some words. ".repeat(100)}).to_string(),
    };
    let messages = Vec::from_iter((0..6000).map(message)).join(",");
    let body = format!(r#"{{"threadId":"t","messages":[{messages},{{"role":"user","content":"And now?"}}]}}"#);
    assert!(body.len() > 80 << 20);
    assert_eq!(server.request(Method::POST, OPERATOR, AGENT).body(body).send().unwrap().status(), 200);
    assert_has(&server.claim("a"), json!({"brief": "And now?", "attachments": []}));
    let growth = server.peak_memory() - before;
    assert!(growth < 20, "the peak grew by {growth} MiB");
}

#[test]
fn a_message_that_was_too_large_does_not_block_those_after_it() {
    let server = TestServer::start("[bots.a]");
    let mut messages = vec![json!({"role": "user", "content": "x".repeat(19 << 20)})];
    server.post(OPERATOR, AGENT, json!({"threadId": "t", "messages": messages})).refused(413, "too_large");
    messages.push(json!({"role": "user", "content": "Shorter"}));
    start_run(&server, &json!({"threadId": "t", "messages": messages}));
    assert_eq!(server.claim("a")["brief"], "Shorter");
}
