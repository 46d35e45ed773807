//! Work is done only on an answer that was finished and read whole.

use serde_json::{Value, json};

use super::{
    chat, config, failure_of,
    mock::{MockModel, MockReply, delta, finish, message, message_item, reasoning_item, response, stream},
    result_of, serve,
};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
    eventually,
};

fn text_block(words: &str) -> (Value, Vec<Value>) {
    (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": words})])
}

/// A stream that closes in good form, after these words and this reason for stopping.
fn ending(provider: &str, words: &str, reason: &str) -> MockReply {
    MockReply::Raw(match provider {
        "openai" => stream(&[delta(json!({"content": words})), finish(reason)]) + "data: [DONE]\n\n",
        "openai-responses" => response(
            &[reasoning_item(), message_item(words, "final_answer")],
            Some(reason).filter(|reason| *reason != "stop"),
        ),
        _ => message(vec![text_block(words)], reason),
    })
}

fn without_retries(model: &MockModel, provider: &str) -> TestServer {
    TestServer::start(&config(&(model.table("main", provider) + "retries = 0"), ""))
}

#[test]
fn a_broken_answer_is_tried_again_and_then_fails() {
    let half = |reason| ending("openai", "The total is", reason);
    let model = MockModel::saying([half("network_error"), MockReply::text("It is 12."), half("abort"), half("abort")]);
    let server = TestServer::start(&config(&(model.table("main", "openai") + "retries = 1"), ""));
    assert_eq!(chat(&server, "Add them"), "It is 12.");
    assert_says(&failure_of(&server, &server.ask("a", "Again")), "failed 2 times: its answer broke off with \"abort\"");
}

#[test]
fn only_a_known_reason_for_stopping_finishes_an_answer() {
    let cases = [
        ("insufficient_system_resource", "broke off"),
        ("", "no reason for stopping"),
        ("tool_calls", "a tool call that never arrived"),
        ("tool_use", "a tool call that never arrived"),
    ];
    for provider in ["openai", "anthropic"] {
        let model = MockModel::saying(cases.map(|(reason, _)| ending(provider, "The total is", reason)));
        let server = without_retries(&model, provider);
        for (_, why) in cases {
            assert_says(&failure_of(&server, &server.ask("a", "Add them")), why);
        }
    }
}

#[test]
fn a_broken_answer_is_not_mended_by_its_framing() {
    let plain = json!({"choices": [{"message": {"content": "The total is"}, "finish_reason": "abort"}]});
    let closed = [delta(json!({"content": "The total is"})), finish("abort"), finish("stop")];
    let model = MockModel::saying([MockReply::Json(200, "", plain), MockReply::frames(&closed)]);
    let server = without_retries(&model, "openai");
    for _ in 0..2 {
        assert_says(&failure_of(&server, &server.ask("a", "Add them")), "broke off");
    }
}

#[test]
fn an_answer_at_the_limit_of_output_is_continued_or_fails() {
    for (provider, length, stop) in [
        ("openai", "length", "stop"),
        ("openai-responses", "max_output_tokens", "stop"),
        ("anthropic", "max_tokens", "end_turn"),
        ("anthropic", "pause_turn", "end_turn"),
    ] {
        let whole = [("The total ", length), ("is 1", length), ("2.", stop)];
        let script = whole.into_iter().chain([("On and on ", length); 4]);
        let model = MockModel::saying(script.map(|(words, reason)| ending(provider, words, reason)));
        let server = serve(&model, provider, "");
        assert_eq!(chat(&server, "Add them"), "The total is 12.");
        assert_says(&failure_of(&server, &server.ask("a", "Ramble")), "limit of output before it had finished");
    }
}

#[test]
fn a_paused_answer_goes_back_without_its_unanswered_server_tool() {
    let search = json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}});
    let paused = message(vec![text_block("Half"), (search, vec![])], "pause_turn");
    let model = MockModel::saying([MockReply::Raw(paused), MockReply::text(" rest")]);
    assert_eq!(chat(&serve(&model, "anthropic", ""), "Look it up"), "Half rest");
}

#[test]
fn a_continuation_that_makes_a_call_keeps_its_words() {
    let call = json!({"index": 0, "id": "x", "function": {"name": "list_bots", "arguments": "{}"}});
    let middle = MockReply::frames(&[delta(json!({"content": " two.", "tool_calls": [call]})), finish("tool_calls")]);
    let model = MockModel::saying([ending("openai", "One,", "length"), middle, MockReply::text("Three.")]);
    assert_eq!(chat(&serve(&model, "openai", ""), "Count"), "One, two.\n\nThree.");
}

#[test]
fn a_stop_after_an_error_or_a_fresh_start_finishes_nothing() {
    let (half, stop) = (stream(&[delta(json!({"content": "Half"}))]), stream(&[finish("stop")]));
    let in_choice = json!({"choices": [{"finish_reason": "stop", "error": {"code": 502, "message": "Lost"}}]});
    let first_try = message(vec![text_block("Half")], "end_turn");
    let first_try = &first_try[..first_try.find("event: content_block_stop").unwrap()];
    for (provider, broken) in [
        ("openai", half.clone() + &stream(&[in_choice])),
        ("openai", format!("{half}error: {{\"code\":500,\"message\":\"Lost\"}}\n\n{stop}")),
        ("anthropic", first_try.to_owned() + &message(vec![text_block("Other")], "end_turn")),
    ] {
        let model = MockModel::saying([MockReply::Raw(broken), MockReply::text("No\nerror: here")]);
        assert_eq!(chat(&serve(&model, provider, ""), "Well?"), "No\nerror: here");
    }
}

#[test]
fn a_providers_own_reason_counts_behind_a_routers_stop() {
    let routed = |words, native| {
        let choice = json!({"delta": {"content": words}, "finish_reason": "stop", "native_finish_reason": native});
        MockReply::frames(&[json!({"choices": [choice]})])
    };
    let model = MockModel::saying([routed("Half", "MAX_TOKENS"), routed(" rest", "completed"), routed("Ha", "SAFETY")]);
    let server = serve(&model, "openai", "");
    assert_eq!(chat(&server, "Well?"), "Half rest");
    assert_has(&server.await_end(&server.ask("a", "And?")), json!({"outcome": "refused"}));
}

#[test]
fn thoughts_in_the_text_are_no_answer() {
    let said = [
        "<think>I should first",
        "\n<think>Hm.</think>\n",
        "<think>Hm.</think>\n\nUse <think> tags.",
        "Hm.\n</think>\n\nYes.",
        "End it with:\n```\n</think>\n```",
    ];
    let model = MockModel::saying(said.map(MockReply::text));
    let server = serve(&model, "openai", "");
    for _ in 0..2 {
        assert_says(&failure_of(&server, &server.ask("a", "Well?")), "an empty answer");
    }
    assert_eq!(chat(&server, "Well?"), "Use <think> tags.");
    assert_eq!(chat(&server, "Well?"), "Yes.");
    assert_eq!(chat(&server, "Well?"), "End it with:\n```\n</think>\n```");
}

#[test]
fn words_before_a_call_are_no_result() {
    let call = json!({"index": 0, "id": "x", "function": {"name": "list_bots", "arguments": "{}"}});
    let looking =
        || MockReply::frames(&[delta(json!({"content": "Let me look.", "tool_calls": [call]})), finish("stop")]);
    let silent = || MockReply::text("");
    let model = MockModel::saying([looking(), silent(), MockReply::text("Nobody."), looking(), silent(), silent()]);
    let server = serve(&model, "openai", "");
    assert_eq!(chat(&server, "Who is there?"), "Nobody.");
    assert_says(&failure_of(&server, &server.ask("a", "And now?")), "an empty answer");
}

#[test]
fn a_hand_off_needs_no_closing_words_but_its_resume_does() {
    let hand_off = MockReply::call("coordinate_bots", json!({"bot_ids": ["b"], "message": "Count the geese"}));
    let model = MockModel::saying([hand_off, MockReply::text(""), MockReply::text(""), MockReply::text("Twelve.")]);
    let server = serve(&model, "anthropic", "[bots.b]");
    let root = server.ask("a", "How many geese?");
    server.complete(&server.claim("b"), "Twelve geese");
    assert_eq!(result_of(&server, &root), "Twelve.");
    assert_says(model.await_request(2).last(), "Twelve geese");
}

#[test]
fn a_refusal_that_ends_in_stop_is_no_result() {
    let model = MockModel::saying([MockReply::frames(&[delta(json!({"refusal": "I cannot help."})), finish("stop")])]);
    let server = serve(&model, "openai", "");
    assert_has(&server.await_end(&server.ask("a", "Hello")), json!({"outcome": "refused"}));
}

#[test]
fn a_second_choice_is_no_part_of_the_answer() {
    let other = json!({"choices": [{"index": 1, "delta": {"content": "No"}, "finish_reason": "length"}]});
    let frames = [delta(json!({"content": "Ye"})), other, delta(json!({"content": "s"})), finish("stop")];
    assert_eq!(chat(&serve(&MockModel::saying([MockReply::frames(&frames)]), "openai", ""), "Well?"), "Yes");
}

#[test]
fn every_text_block_is_part_of_the_answer() {
    let blocks = message(["Pay", " ", "nothing."].map(text_block).into(), "end_turn");
    let unnumbered = blocks.replace("\"index\":1", "\"index\":0").replace("\"index\":2", "\"index\":0");
    let model = MockModel::saying([MockReply::Raw(blocks), MockReply::Raw(unnumbered)]);
    let server = serve(&model, "anthropic", "");
    for _ in 0..2 {
        assert_eq!(chat(&server, "What do I owe?"), "Pay nothing.");
    }
}

#[test]
fn a_room_takes_no_answer_that_was_cut() {
    let model = MockModel::start(|asked| {
        let shape = asked.system.lines().find(|line| line.starts_with('{')).unwrap();
        let [shape, facts] = [shape, asked.last()].map(|json| serde_json::from_str(json).unwrap());
        ending("openai", &wardroom_scenarios::echo_model::answer(&shape, &facts, "draft").to_string(), "length")
    });
    let server = TestServer::start(&(model.table("main", "openai") + "[rooms]\nmodel = 'main'"));
    let new = json!({"goal": "Picnic on Saturday", "name": "Ann", "seats": 1});
    server.post(OPERATOR, "/v1/rooms", new).ok();
    let first = eventually(|| server.get(OPERATOR, "/v1/roots").ok()["roots"].as_array()?.last().cloned());
    let record = server.await_end(first["id"].as_str().unwrap());
    assert_says(record["outcome_detail"].as_str().unwrap_or_default(), "The rules took the step");
}
