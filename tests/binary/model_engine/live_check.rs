//! `wardroom check --live`.

use serde_json::json;

use super::{
    PROVIDERS, chat, config,
    loopback::Loopback,
    mock::{MockModel, MockReply},
    serve,
    toolserver::ToolServer,
};
use crate::{
    commands::{complaint, printed},
    support::{TestServer, checks::assert_says},
};

const LIVE: [&str; 2] = ["check", "--live"];

fn warnings(server: &TestServer, args: &[&str]) -> String {
    let output = server.run(args);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn one_request_is_what_a_turn_would_send_and_runs_no_tool() {
    for provider in PROVIDERS {
        let (model, tools) = (MockModel::saying([MockReply::call("mail__send", json!({}))]), ToolServer::start());
        let server = serve(&model, provider, &format!("instructions = 'Be brief.'\n{}[bots.worker]", tools.table()));
        assert_says(&printed(server.run(&["check"])), "wardroom check --live");
        assert!(model.requests().is_empty());
        assert_says(
            &printed(server.run(&LIVE)),
            "bots.a: The model main answered a request with 20 tools, in 100 tokens.",
        );
        assert_eq!((model.requests().len(), tools.calls()), (1, json!([])));
        chat(&server, "Hello");
        let [checked, real] = [0, 1].map(|n| model.await_request(n));
        assert!(checked.system == real.system && checked.body["tools"] == real.body["tools"]);
    }
}

#[test]
fn a_failure_names_what_to_mend() {
    let model = MockModel::saying([MockReply::error(401, "", "Bad key"), MockReply::error(404, "", "No such model")]);
    let server = serve(&model, "openai", "");
    assert_says(
        &complaint(server.run(&LIVE)),
        "bots.a: The model main failed: it answered 401 Unauthorized: Bad key. Set api_key_env",
    );
    assert_says(&complaint(server.run(&LIVE)), "Correct model, base_url or provider in [models.main].");
    server.configure(&config(&model.table("main", "openai").replace("model = \"main\"", "model = \"gpt-6-luna\""), ""));
    assert_says(&complaint(server.run(&LIVE)), "Set provider = \"openai-responses\" in [models.main].");
}

#[test]
fn a_server_that_is_down_fails_only_the_live_check() {
    let mut model = MockModel::saying([]);
    let server = TestServer::start(&config(&(model.table("main", "openai") + "retries = 0"), ""));
    model.server.close();
    printed(server.run(&["check"]));
    assert_says(&complaint(server.run(&LIVE)), "bots.a: The model main failed");
}

#[test]
fn what_a_turn_would_go_without_is_a_warning() {
    let model = MockModel::start(|asked| match asked.tools.contains(&"mail__draft".into()) {
        true => MockReply::error(400, "", "Failed to build the grammar"),
        false => MockReply::text("OK"),
    });
    let tools = ToolServer::start();
    let server = serve(&model, "openai", &tools.table());
    let said = warnings(&server, &LIVE);
    assert_says(&said, "It goes without mail.draft.");
    assert_says(&said, "called no tool when asked to");
    server.configure(&config(
        &model.table("main", "openai"),
        &tools.table().replace("/mcp", "/many").replace("draft", "tool_001"),
    ));
    assert_says(&warnings(&server, &["check"]), "bots.a has 164 tools");
}

#[test]
fn a_model_that_is_retired_or_soon_will_be_is_named() {
    let listed =
        json!({"data": [{"id": "old", "shutdown_date": "2027-04-01"}, {"id": "gone", "lifecycle": "retired"}]});
    let vendor = Loopback::start(move |mut exchange| exchange.reply(200, "", &listed));
    let table = |model| format!("[models.main]\nbase_url = 'http://{}/v1'\nmodel = '{model}'", vendor.address);
    let server = TestServer::start(&table("old"));
    assert_says(&warnings(&server, &["check"]), "to be retired on 2027-04-01");
    server.configure(&table("gone"));
    assert_says(&complaint(server.run(&["check"])), "has been retired");
}
