//! What a model used counts however its call ended.

use serde_json::{Value, json};

use super::{
    cancel, config, failure_of,
    mock::{MockModel, MockReply, delta, finish, stream},
    result_of,
};
use crate::support::{OPERATOR, TestServer, checks::assert_has, eventually, text};

/// Anthropic's stream counts its input first.
fn stalling() -> MockModel {
    let opening = stream(&[json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}})]);
    MockModel::start(move |_| MockReply::Stall(opening.clone()))
}

#[track_caller]
fn assert_input_counted(server: &TestServer, id: &str) {
    let usage = eventually(|| Some(server.record(id)["usage"].take()).filter(Value::is_object));
    assert_has(&usage, json!({"model_calls": 1, "undercounted_calls": 1, "input_tokens": 1000, "cost": 0.5}));
}

#[test]
fn a_call_counts_when_its_turn_is_ended_for_it() {
    let model = stalling();
    let priced = model.table("main", "anthropic") + "price_in = 500";
    let server = TestServer::start(&config(&priced, "[limits]\nturn_stall = '1s'"));
    let root = server.ask("a", "Think for ever");
    assert_has(&server.await_end(&root), json!({"outcome": "stalled"}));
    assert_input_counted(&server, &root);
    server.assert_sound();
}

#[test]
fn a_rooms_call_counts_when_its_turn_is_ended_for_it() {
    let model = stalling();
    let rooms = "price_in = 500\n[rooms]\nmodel = 'main'\n[limits]\nturn_stall = '1s'";
    let server = TestServer::start(&(model.table("main", "anthropic") + rooms));
    server.post(OPERATOR, "/v1/rooms", json!({"goal": "Picnic on Saturday", "name": "Ann", "seats": 1})).ok();
    let first = eventually(|| server.get(OPERATOR, "/v1/roots").ok()["roots"].as_array()?.last().cloned());
    assert_input_counted(&server, &text(&first["id"]));
}

#[test]
fn every_attempt_counts_though_it_ends_in_an_error() {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 3});
    let last = json!({"choices": [{"delta": {}, "finish_reason": "error"}], "usage": usage});
    let model = MockModel::start(move |_| MockReply::frames(&[delta(json!({"content": "So"})), last.clone()]));
    let server = TestServer::start(&config(&(model.table("main", "openai") + "retries = 1"), ""));
    let root = server.ask("a", "Hello");
    failure_of(&server, &root);
    assert_has(&server.record(&root)["usage"], json!({"model_calls": 2, "input_tokens": 200, "output_tokens": 6}));
}

#[test]
fn a_call_counts_when_the_server_is_stopped_during_it() {
    let opening = stream(&[json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000.0}}})]);
    let model = MockModel::saying([MockReply::Stall(opening)]);
    let mut server = TestServer::start(&config(&model.table("main", "anthropic"), ""));
    let root = server.ask("a", "Think");
    model.await_request(0);
    // Nothing outside shows that the server has read the stream's opening.
    std::thread::sleep(std::time::Duration::from_millis(500));
    stop_and_boot(&mut server);
    let expected = json!({"model_calls": 2, "undercounted_calls": 1, "input_tokens": 1100});
    assert_has(&server.await_end(&root)["usage"], expected);
    server.assert_sound();
}

fn stop_and_boot(server: &mut TestServer) {
    server.send_signal("TERM");
    server.await_exit();
    server.boot();
}

#[test]
fn a_stopped_turn_keeps_its_evidence() {
    for is_cancelled in [true, false] {
        let call = || MockReply::call("list_bots", json!({}));
        let model = MockModel::saying([call(), call(), MockReply::Stall(String::new())]);
        let mut server = TestServer::start(&config(&model.table("main", "openai"), ""));
        let root = server.ask("a", "Look twice");
        model.await_request(2);
        if is_cancelled {
            cancel(&server, &root)
        } else {
            stop_and_boot(&mut server)
        }
        server.await_end(&root);
        let evidence = eventually(|| Some(server.record(&root)["evidence"].take()).filter(Value::is_object));
        assert_eq!(evidence, json!({"ok_tool_calls": 2, "errors": []}));
        server.assert_sound();
    }
}

#[test]
fn usage_is_read_however_it_is_written() {
    let used = |input: Value, output: Value| json!({"prompt_tokens": input, "completion_tokens": output});
    let plain = used(json!(1000), json!(100));
    let hidden = json!({"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1100});
    let reasoned = |completion, total| {
        json!({"prompt_tokens": 1000, "completion_tokens": completion, "total_tokens": total,
            "completion_tokens_details": {"reasoning_tokens": 90}})
    };
    let cases = [
        ("error", vec![plain.clone()]),
        ("stop", vec![used(json!(1000.0), json!(100.0))]),
        ("stop", vec![plain, used(json!(0), json!(0))]),
        ("stop", vec![hidden]),
        ("stop", vec![reasoned(10, 1100)]),
        ("stop", vec![reasoned(100, 1100)]),
    ];
    let model = MockModel::saying(cases.iter().map(|(reason, reports)| {
        let mut frames = vec![delta(json!({"content": "So"})), finish(reason)];
        frames.extend(reports.iter().map(|usage| json!({"choices": [], "usage": usage})));
        MockReply::frames(&frames)
    }));
    let priced = model.table("main", "openai") + "retries = 0\nprice_in = 1000\nprice_out = 10000";
    let server = TestServer::start(&config(&priced, ""));
    let expected =
        json!({"model_calls": 1, "input_tokens": 1000, "output_tokens": 100, "cost": 2.0, "currency": "USD"});
    for case in cases {
        assert_eq!(server.await_end(&server.ask("a", "Hello"))["usage"], expected, "{case:?}");
    }
}

#[test]
fn a_call_that_reports_no_usage_is_not_taken_to_be_free() {
    let model = MockModel::saying([MockReply::frames(&[delta(json!({"content": "So"})), finish("stop")])]);
    let server = TestServer::start(&config(&(model.table("main", "openai") + "price_in = 500"), ""));
    let root = server.ask("a", "Hello");
    result_of(&server, &root);
    assert_has(&server.record(&root)["usage"], json!({"model_calls": 1, "undercounted_calls": 1, "cost": null}));
}
