//! A turn's course: answers, hand-offs, steering, the step cap and cancelling.

use std::sync::{Arc, Barrier};

use serde_json::json;

use super::{
    PROVIDERS, cancel, chat, config,
    mock::{MockModel, MockReply},
    result_of, serve,
};
use crate::{
    operations::metric,
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says},
    },
};

#[test]
fn a_model_hands_work_on_and_answers_with_the_result() {
    for provider in PROVIDERS {
        let hand_off = MockReply::call("coordinate_bots", json!({"bot_ids": ["b"], "message": "Count the geese"}));
        let model = MockModel::saying([hand_off, MockReply::text("Handed on."), MockReply::text("There are twelve.")]);
        let priced =
            model.table("main", provider) + "price_in = 1000\nprice_out = 10000\nextra = { service_tier = 'auto' }";
        let server = TestServer::start(&config(&priced, "instructions = \"Be brief.\"\n[bots.b]"));
        let root = server.ask("a", "How many geese?");
        let turn = server.claim("b");
        server.complete(&turn, "Twelve geese");

        assert_eq!(result_of(&server, &root), "There are twelve.");
        let asked = model.requests();
        assert_says(&asked[0].system, "Be brief.");
        assert_says(asked[2].last(), "Twelve geese");
        assert_has(&asked[2].body, json!({"model": "main", "service_tier": "auto", "tools": asked[0].body["tools"]}));
        let usage = server.record(&root)["usage"].take();
        assert_has(&usage, json!({"model_calls": 3, "input_tokens": 300, "output_tokens": 30, "currency": "USD"}));
        assert!((usage["cost"].as_f64().unwrap() - 0.6).abs() < 1e-9, "{usage}");
        assert_eq!(metric(&server, "model_calls_total"), 3.0);
        assert_eq!(metric(&server, r#"model_tokens_total{direction="output"}"#), 30.0);
        assert!((metric(&server, r#"model_cost_total{currency="USD"}"#) - 0.6).abs() < 1e-9);
        server.assert_sound();
    }
}

#[test]
fn a_line_is_read_at_the_next_step_even_if_the_model_thought_that_it_was_done() {
    for (provider, calls) in [("openai", true), ("openai", false), ("anthropic", true)] {
        let steered = Arc::new(Barrier::new(2));
        let gate = steered.clone();
        let model = MockModel::start(move |asked| {
            if asked.last().contains("In French") {
                return MockReply::text("Bonjour");
            }
            gate.wait();
            if calls { MockReply::call("list_bots", json!({})) } else { MockReply::text("Hello") }
        });
        let server = serve(&model, provider, "");
        let root = server.ask("a", "Greet me");
        model.await_request(0);
        assert_eq!(server.ask("a", "In French"), root);
        steered.wait();

        assert_eq!(result_of(&server, &root), "Bonjour");
        assert_has(&server.get(OPERATOR, "/v1/roots").ok(), json!({"roots": [{}]}));
    }
}

#[test]
fn at_its_step_cap_a_turn_continues_while_it_gets_somewhere() {
    let model = MockModel::saying((0..3).map(|_| MockReply::call("list_bots", json!({}))));
    let server = serve(&model, "openai", "steps = 2");
    let record = server.await_end(&server.ask("a", "Look around"));
    assert_has(&record, json!({"outcome": "done", "executions": 2, "evidence": {"ok_tool_calls": 3, "errors": []}}));
    assert_says(model.await_request(2).last(), "stopped short");

    let lost = MockModel::start(|_| MockReply::call("no such.tool", json!({})));
    let server = serve(&lost, "anthropic", "steps = 2");
    let record = server.await_end(&server.ask("a", "Look around"));
    assert_has(&record, json!({"outcome": "stalled", "executions": 2}));
    assert_says(record["outcome_detail"].as_str().unwrap(), "no_such_tool: Not run: there is no tool");
}

#[test]
fn cancelling_closes_the_request_and_frees_the_thread() {
    let model = MockModel::saying([MockReply::Stall(String::new())]);
    let server = serve(&model, "openai", "slots = 1");
    let root = server.ask("a", "Think for ever");
    model.await_request(0);
    cancel(&server, &root);
    model.await_hangup();
    assert_eq!(chat(&server, "Never mind"), "Noted.");
}

#[test]
fn usage_limits_reads_either_providers_headers() {
    let call = json!({"id": "c", "function": {"name": "usage_limits", "arguments": "{}"}});
    let headers = "x-ratelimit-limit-requests: 200\r\nx-ratelimit-remaining-requests: 150\r\n\
        x-ratelimit-reset-requests: 6m0s\r\nanthropic-ratelimit-input-tokens-limit: 10\r\n\
        anthropic-ratelimit-input-tokens-remaining: 1\r\nanthropic-ratelimit-input-tokens-reset: 2031-01-01T00:00:00Z\r\n";
    let model =
        MockModel::saying([MockReply::Json(200, headers, json!({"choices": [{"message": {"tool_calls": [call]}}]}))]);
    let read: serde_json::Value =
        serde_json::from_str(&chat(&serve(&model, "openai", ""), "How much is left?")).unwrap();
    let tokens = json!({"of": "input_tokens", "percent_used": 90.0, "resets_at": "2031-01-01T00:00:00.000Z"});
    assert_has(&read["models"][0]["limits"], json!([tokens, {"of": "requests", "percent_used": 25.0}]));
    assert!(read["models"][0]["limits"][1]["resets_at"].is_string());
}

#[test]
fn a_thread_runs_on_the_model_that_was_chosen_for_it() {
    let start = json!({"message": "Think hard", "model_selection": "deep", "report_back": true});
    let (model, deep) = (
        MockModel::saying([MockReply::call("start_thread", start)]),
        MockModel::saying([MockReply::text("Forty-two")]),
    );
    let server = serve(&model, "openai", &deep.table("deep", "anthropic"));
    chat(&server, "What is the answer?");
    assert!(model.requests().last().unwrap().mentions("Forty-two"), "{:?}", model.await_request(1).last());
    assert_has(&deep.await_request(0).body, json!({"model": "deep"}));
}
