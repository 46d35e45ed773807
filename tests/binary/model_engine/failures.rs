//! A model that fails.

use serde_json::json;

use super::{
    PROVIDERS, chat, config, failure_of,
    mock::{MockModel, MockReply, delta, finish, stream},
    serve,
};
use crate::support::{
    TestServer,
    checks::{assert_has, assert_says},
};

#[test]
fn passing_trouble_is_tried_again_and_only_so_often() {
    let busy = |status| MockReply::error(status, "retry-after: 0\r\n", "busy");
    for provider in PROVIDERS {
        let model = MockModel::saying(
            [429, 500, 529].map(busy).into_iter().chain([MockReply::text("At last")]).chain([503; 4].map(busy)),
        );
        let server = serve(&model, provider, "");
        assert_eq!(chat(&server, "Hello"), "At last");
        assert_says(&failure_of(&server, &server.ask("a", "Again")), "failed 4 times: it answered 503");
        assert_eq!(model.requests().len(), 8);
    }
}

#[test]
fn lasting_trouble_fails_at_once_and_says_what_it_was() {
    let (says, words): (Vec<_>, Vec<_>) = [
        (MockReply::error(401, "", "bad key"), "401 Unauthorized: bad key"),
        (MockReply::error(429, "retry-after: 3600\r\n", "slow down"), "a wait of 3600 seconds"),
        (MockReply::error(429, "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n", "slow down"), "asks for a wait"),
        (MockReply::error(307, "location: /v1/chat/completions\r\n", ""), "redirects are not followed"),
        (MockReply::Json(200, "", json!({"hello": "world"})), "not a chat completion"),
        (MockReply::text("long ".repeat(500_000)), "too large"),
        (MockReply::text(" "), "an empty answer"),
    ]
    .into_iter()
    .unzip();
    let model = MockModel::saying(says);
    let server = serve(&model, "openai", "");
    for words in &words {
        assert_says(&failure_of(&server, &server.ask("a", "Hello")), words);
    }
    assert_eq!(model.requests().len(), words.len());
}

#[test]
fn a_silent_or_dead_server_fails_the_turn_and_frees_its_slot() {
    let mut model = MockModel::saying([
        MockReply::Stall(String::new()),
        MockReply::Stall(stream(&[delta(json!({"content": "So"}))])),
    ]);
    let impatient = model.table("main", "openai") + "timeout = \"500ms\"\nretries = 1";
    let server = TestServer::start(&config(&impatient, "slots = 1"));
    assert_says(&failure_of(&server, &server.ask("a", "Hello")), "silent for 500ms");
    model.server.close();
    assert_says(&failure_of(&server, &server.ask("a", "Hello?")), "cannot be reached");
}

#[test]
fn a_model_that_declines_ends_its_work_as_refused() {
    let model = MockModel::saying([MockReply::frames(&[finish("content_filter")])]);
    let server = serve(&model, "openai", "");
    assert_has(&server.await_end(&server.ask("a", "Hello")), json!({"outcome": "refused"}));
}
