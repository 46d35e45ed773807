//! A message's images and schema.

use serde_json::json;

use super::agent::ScriptedAgent;
use crate::{
    messages::{image, send, total_schema},
    support::{
        TestServer,
        checks::{assert_has, assert_says},
        text,
    },
};

#[test]
fn an_agent_gets_images_if_it_takes_them_and_otherwise_everyone_is_told() {
    let photo = image(1, 4000);
    let agent = ScriptedAgent::new(json!({"capabilities": {"promptCapabilities": {"image": true}}}));
    let server = TestServer::start(&agent.bot("a", ""));
    server.await_end(&send(&server, json!({"attachments": [photo]})));
    let block = agent.await_heard("session/prompt")["prompt"].as_array_mut().unwrap().pop().unwrap();
    assert_has(&block, json!({"type": "image", "mimeType": "image/png", "data": photo["data"]}));

    let blind = ScriptedAgent::new(json!({}));
    let server = TestServer::start(&blind.bot("a", ""));
    let record = server.await_end(&send(&server, json!({"attachments": [photo]})));
    assert_says(&blind.prompts()[0], "You take no images");
    assert_says(&text(&record["evidence"]["errors"][0]), "takes no images");
}

#[test]
fn an_agent_is_told_the_schema_and_fails_with_a_result_that_does_not_fit() {
    let agent = ScriptedAgent::new(json!({"turns": [[["say", "```json\n{\"total\": 7}\n```"]], [["say", "Seven"]]]}));
    let server = TestServer::start(&agent.bot("a", ""));
    let ask = || server.await_end(&send(&server, json!({"text": "Add up", "output_schema": total_schema()})));
    assert_has(&ask(), json!({"result": r#"{"total":7}"#}));
    assert_says(&agent.prompts()[0], r#""required":["total"]"#);
    assert_says(&text(&ask()["outcome_detail"]), "does not fit the output_schema");
}
