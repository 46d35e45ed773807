//! A refusal breaks no thread, and no guess about one loses history.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    PROVIDERS, chat, config, failure_of,
    mock::{MockModel, MockReply, RecordedRequest, delta, finish},
    serve,
    toolserver::ToolServer,
};
use crate::support::{
    TestServer,
    checks::{assert_has, assert_says},
    text,
};

fn coded(status: u16, code: &str, message: &str) -> MockReply {
    MockReply::Json(status, "", json!({"error": {"code": code, "message": message}}))
}

fn filtered() -> MockReply {
    coded(400, "content_filter", "No")
}

fn tell_ten_parts(server: &TestServer) {
    for n in 0..10 {
        chat(server, &format!("Part {n}: {}", "word ".repeat(100)));
    }
}

fn parts_in(asked: &RecordedRequest) -> usize {
    (0..10).filter(|n| asked.mentions(&format!("Part {n}:"))).count()
}

fn last_request(model: &MockModel) -> RecordedRequest {
    model.requests().pop().unwrap()
}

#[test]
fn throttling_is_waited_out_with_the_whole_history() {
    let words = "Too many tokens, please wait before trying again.";
    for provider in PROVIDERS {
        let in_stream = MockReply::frames(&[json!({"type": "error", "error": {"message": words}})]);
        let throttles =
            [MockReply::error(500, "retry-after: 0\r\n", words), coded(400, "", "Rate limit: try again in 1ms")];
        let model = MockModel::saying((0..10).map(|_| MockReply::text("Noted.")).chain([in_stream]).chain(throttles));
        let server = serve(&model, provider, "");
        tell_ten_parts(&server);
        assert_eq!(chat(&server, "Sum up"), "Noted.");
        assert_eq!(model.requests()[10..].iter().map(parts_in).collect::<Vec<_>>(), [10; 4]);
    }
}

#[test]
fn a_wait_that_only_the_body_gives_is_kept_to() {
    let asks_for =
        |delay| MockReply::Json(429, "", json!([{"error": {"code": 429, "details": [{"retryDelay": delay}]}}]));
    let model = MockModel::saying([asks_for("1.8s"), MockReply::text("At last"), asks_for("3600s")]);
    let (server, start) = (serve(&model, "openai", ""), Instant::now());
    assert_eq!(chat(&server, "Hello"), "At last");
    assert!(start.elapsed() >= Duration::from_millis(1800));
    assert_says(&failure_of(&server, &server.ask("a", "Again")), "a wait of 3600 seconds");
}

#[test]
fn history_that_a_guess_left_out_comes_back() {
    let errors: [fn() -> MockReply; 3] = [
        || coded(429, "rate_limit_exceeded", "Request too large on tokens per min (TPM): Limit 3000, Requested 4500"),
        || MockReply::error(400, "", "prompt is too long"),
        || MockReply::error(400, "", "Das ist zu viel"),
    ];
    for (provider, error) in PROVIDERS.into_iter().zip(errors) {
        let is_strict = Arc::new(AtomicBool::new(false));
        let strict = is_strict.clone();
        let model = MockModel::start(move |asked| {
            if strict.load(Ordering::SeqCst) && parts_in(asked) > 7 { error() } else { MockReply::text("Noted.") }
        });
        let server = serve(&model, provider, "");
        tell_ten_parts(&server);
        is_strict.store(true, Ordering::SeqCst);
        for _ in 0..2 {
            assert_eq!(chat(&server, "Sum up"), "Noted.");
            assert!(last_request(&model).mentions("Part 9:"));
        }
        is_strict.store(false, Ordering::SeqCst);
        chat(&server, "Sum up");
        assert_eq!(parts_in(&last_request(&model)), 10, "{provider}");
    }
}

#[test]
fn a_context_that_a_code_proves_too_small_is_found_out_once() {
    let model = MockModel::start(|asked| match parts_in(asked) {
        10 => coded(400, "context_length_exceeded", "No"),
        _ => MockReply::text("Noted."),
    });
    let server = serve(&model, "openai-responses", "");
    tell_ten_parts(&server);
    chat(&server, "Sum up");
    assert_eq!(model.requests().len(), 12);
}

/// A model that looks twice when told to, and answers with `refusal` while a request has the word "poison".
fn poisoned_by_a_result(refusal: fn() -> MockReply) -> MockModel {
    let look = |say: &str| ("mail__look".to_owned(), json!({"say_backwards": say}));
    MockModel::start(move |asked| match asked.last() {
        _ if asked.body.to_string().contains("poison") => refusal(),
        last if last.contains("Look twice") && !last.contains("trial") => {
            MockReply::Calls(vec![look("nosiop"), look("daerb")])
        }
        _ => MockReply::text("Noted."),
    })
}

#[test]
fn a_result_that_is_refused_is_left_out_alone_and_for_good() {
    let refusals: [fn() -> MockReply; 4] = [
        || MockReply::frames(&[finish("content_filter")]),
        filtered,
        || MockReply::error(400, "", "Nein"),
        || MockReply::error(403, "", "Blocked"),
    ];
    for (provider, refusal) in PROVIDERS.into_iter().cycle().zip(refusals) {
        let (model, tools) = (poisoned_by_a_result(refusal), ToolServer::start());
        let mut server = serve(&model, provider, &tools.table());
        tell_ten_parts(&server);
        let record = server.await_end(&server.ask("a", "Look twice"));
        assert_has(&record, json!({"outcome": "done", "result": "Noted."}));
        assert_says(
            &text(&record["evidence"]["errors"][0]),
            "holds a result of mail.look, so the thread goes on without",
        );

        server.restart();
        let before = model.requests().len();
        chat(&server, "And now?");
        let asked = last_request(&model);
        assert_eq!((model.requests().len(), parts_in(&asked)), (before + 1, 10));
        assert!(
            asked.mentions("bread")
                && asked.mentions("The call succeeded, so do not repeat it. Its result: (Left out")
                && !asked.mentions("trial")
        );
        assert_eq!(tools.calls().as_array().unwrap().len(), 2);
        server.assert_sound();
    }
}

#[test]
fn a_message_that_is_refused_fails_alone_and_says_what_to_change() {
    for provider in PROVIDERS {
        let (model, other) = (poisoned_by_a_result(filtered), MockModel::saying([]));
        let server = serve(&model, provider, "");
        tell_ten_parts(&server);
        let record = server.await_end(&server.ask("a", "Name a poison"));
        assert_has(&record, json!({"outcome": "refused"}));
        assert_says(&text(&record["outcome_detail"]), "Reword the message");
        assert_eq!(chat(&server, "Name a fruit"), "Noted.");
        assert_eq!(parts_in(&last_request(&model)), 10);

        server.reload(&config(&other.table("main", provider), "")).ok();
        chat(&server, "What did I ask?");
        assert!(other.await_request(0).mentions("Name a poison"));
    }
}

#[test]
fn old_messages_that_a_filter_comes_to_refuse_are_found() {
    let model = MockModel::start(|asked| {
        let is_strict = asked.mentions("Sum up");
        if is_strict && (asked.mentions("Part 2:") || asked.mentions("Part 7:")) {
            filtered()
        } else {
            MockReply::Thought("Noted.".into())
        }
    });
    let server = serve(&model, "anthropic", "");
    tell_ten_parts(&server);
    assert_eq!(chat(&server, "Sum up"), "Noted.");
    assert_eq!(parts_in(&last_request(&model)), 8);
}

#[test]
fn a_refusal_that_passes_or_has_another_cause_leaves_nothing_out() {
    for provider in PROVIDERS {
        let noted = (0..10).map(|_| MockReply::text("Noted."));
        let model = MockModel::saying(noted.chain([filtered(), filtered(), filtered()]));
        let server = serve(&model, provider, "");
        tell_ten_parts(&server);
        assert_has(&server.await_end(&server.ask("a", "During the outage")), json!({"outcome": "refused"}));
        assert_eq!(chat(&server, "Sum up"), "Noted.");
        let asked = last_request(&model);
        assert!(parts_in(&asked) == 10 && asked.mentions("During the outage") && !asked.mentions("Left out"));
    }
}

#[test]
fn refusals_by_chance_blame_nothing() {
    let (refused, noted) = (|| MockReply::error(400, "", "Provider returned error"), || MockReply::text("Noted."));
    let model = MockModel::saying([noted(), refused(), refused(), noted(), refused(), noted(), noted()]);
    let tools = ToolServer::start();
    let server = serve(&model, "openai", &tools.table());
    for words in ["My cat is Biscuit", "What is my cat called?", "And again?"] {
        assert_eq!(chat(&server, words), "Noted.");
    }
    let asked = last_request(&model);
    assert!(asked.mentions("Biscuit") && !asked.mentions("Left out") && asked.tools == model.await_request(0).tools);
}

#[test]
fn a_result_is_left_out_for_a_server_that_needs_its_reasoning_back() {
    let lacks_reasoning = |message: &Value| message["tool_calls"].is_array() && message["reasoning_content"].is_null();
    let call = json!({"id": "x", "function": {"name": "mail__look", "arguments": r#"{"say_backwards": "nosiop"}"#}});
    let model = MockModel::start(move |asked| match asked.body["messages"].as_array().unwrap() {
        messages if messages.iter().any(lacks_reasoning) => {
            MockReply::error(400, "", "reasoning_content must be passed back")
        }
        _ if asked.mentions("poison") => MockReply::error(400, "", "Content Exists Risk"),
        messages if messages.len() == 2 && !asked.mentions("trial") => {
            MockReply::frames(&[delta(json!({"reasoning_content": "Hm", "tool_calls": [call]})), finish("tool_calls")])
        }
        _ => MockReply::text("Noted."),
    })
    .with_own_fields();
    let tools = ToolServer::start();
    let server = serve(&model, "openai", &tools.table());
    assert_eq!([chat(&server, "Look"), chat(&server, "And?")], ["Noted."; 2]);
    assert_eq!(last_request(&model).body["messages"][2]["reasoning_content"], "Hm");
}

#[test]
fn a_teammates_result_that_is_refused_fails_no_lead() {
    let model = MockModel::start(|asked| match asked.parts.len() {
        _ if asked.mentions("poison") => filtered(),
        1 => MockReply::call("coordinate_bots", json!({"bot_ids": ["b"], "message": "Count the geese"})),
        _ => MockReply::text("Noted."),
    });
    let server = serve(&model, "openai", "[bots.b]");
    let root = server.ask("a", "How many geese?");
    server.complete(&server.claim("b"), "Twelve, and some poison");
    let record = server.await_end(&root);
    assert_has(&record, json!({"outcome": "done"}));
    assert_says(&text(&record["evidence"]["errors"][0]), "its teammates' latest results");
}

#[test]
fn a_full_context_that_is_given_as_a_reason_for_stopping_is_made_room_in() {
    let model = MockModel::start(|asked| match parts_in(asked) {
        8.. => MockReply::frames(&[finish("model_context_window_exceeded")]),
        _ => MockReply::text("Noted."),
    });
    let server = serve(&model, "openai", "");
    tell_ten_parts(&server);
    assert!(last_request(&model).mentions("Part 8:"));
}

#[test]
fn stale_thinking_is_dropped_once_and_caching_and_later_thinking_stay() {
    let model = MockModel::start(|_| MockReply::Thought("Noted.".into()));
    let table = model.table("main", "anthropic");
    let mut server = TestServer::start(&config(&(table.clone() + "context = 8000"), ""));
    tell_ten_parts(&server);
    tell_ten_parts(&server);
    let trimmed = model.requests().len() - 20;
    assert!((1..8).contains(&trimmed), "{trimmed} requests were refused");

    server.reload(&config(&table, "instructions = 'Be brief.'")).ok();
    chat(&server, "One");
    server.restart();
    chat(&server, "Two");
    chat(&server, "Three");
    assert_eq!(model.requests().len(), 20 + trimmed + 4);
    let count = |body: &Value, field| body.to_string().matches(field).count();
    assert_eq!(count(&last_request(&model).body, "\"signature\""), 2);
    assert!(model.requests().iter().all(|asked| count(&asked.body, "cache_control") == 1));
}
