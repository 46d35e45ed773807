//! Streams as real servers send them.

use serde_json::{Value, json};

use super::{
    PROVIDERS, chat,
    mock::{MockModel, MockReply, delta, finish, message, stream},
    serve,
    toolserver::ToolServer,
};
use crate::support::checks::{assert_has, assert_says};

fn piece(index: Option<u32>, id: Option<&str>, name: Option<&str>, args: &str) -> Value {
    delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": args}}]}))
}

#[test]
fn calls_are_told_apart_however_they_are_numbered() {
    let (look, one, two) = (Some("mail__look"), r#"{"n":1}"#, r#"{"n":2}"#);
    let shapes = [
        vec![piece(None, None, look, r#"{"n""#), piece(None, None, None, ":1}"), piece(None, None, look, two)],
        vec![piece(Some(0), Some("x"), look, one), piece(Some(0), Some("y"), look, two)],
        vec![piece(Some(0), Some("x"), look, one), piece(Some(1), Some("x"), look, two)],
        vec![piece(None, Some("x"), look, one), piece(None, Some("x"), look, ""), piece(None, None, None, two)],
        vec![
            piece(Some(0), Some("x"), look, r#"{"n":"#),
            piece(Some(1), Some("y"), look, "{}"),
            piece(Some(0), Some("x"), look, "1}"),
            piece(Some(1), Some(""), Some(""), two),
            piece(Some(0), Some("x"), look, one),
        ],
    ];
    let script =
        shapes.iter().flat_map(|shape| [MockReply::Raw(stream(shape) + "data: [DONE]\n\n"), MockReply::text("Seen")]);
    let (model, tools) = (MockModel::saying(script), ToolServer::start());
    let server = serve(&model, "openai", &tools.table());
    for done in 1..=shapes.len() {
        assert_eq!(chat(&server, "Look twice"), "Seen");
        assert_has(&tools.calls(), (0..2 * done).map(|n| json!({"arguments": {"n": n % 2 + 1}})).collect());
    }
}

#[test]
fn a_call_runs_once_in_whichever_fields_it_comes() {
    let (send, args) = ("mail__send", r#"{"n":1}"#);
    let at = |index| piece(Some(index), Some("x"), Some(send), args);
    let older = |name: Option<&str>, args| delta(json!({"function_call": {"name": name, "arguments": args}}));
    let block = (json!({"type": "tool_use", "id": "x", "name": send, "input": {"n": 1}}), vec![]);
    for (provider, said) in [
        ("openai", stream(&[at(0), at(1), finish("tool_calls")])),
        ("openai", stream(&[older(Some(send), r#"{"n""#), older(None, ":1}"), finish("stop")])),
        ("openai", stream(&[older(Some(send), args), at(0), finish("tool_calls")])),
        ("anthropic", message(vec![block.clone(), block], "tool_use")),
    ] {
        let (model, tools) = (MockModel::saying([MockReply::Raw(said)]), ToolServer::start());
        assert_eq!(chat(&serve(&model, provider, &tools.table()), "Send it"), "Ran send");
        assert_eq!(tools.calls(), json!([{"name": "send", "arguments": {"n": 1}}]));
    }
}

#[test]
fn framing_does_not_matter() {
    let words = [delta(json!({"content": "Grüße, "})), delta(json!({"content": "世界 🌍"})), finish("stop")];
    let untidy = format!("\n: keep-alive\n\n{}", stream(&words).trim_end()).replace('\n', "\r\n");
    let plain = json!({"choices": [{"message": {"content": [{"type": "text", "text": "Plain"}]}}]});
    let marked = format!("\u{feff}{}", stream(&words));
    let model = MockModel::saying([MockReply::Raw(untidy), MockReply::Json(200, "", plain), MockReply::Raw(marked)]);
    let server = serve(&model, "openai", "");
    assert_eq!(chat(&server, "Hello"), "Grüße, 世界 🌍");
    assert_eq!(chat(&server, "Again"), "Plain");
    assert_eq!(chat(&server, "Once more"), "Grüße, 世界 🌍");

    let plain = json!({"content": [{"type": "text", "text": "Plain"}], "stop_reason": "end_turn"});
    assert_eq!(chat(&serve(&MockModel::saying([MockReply::Json(200, "", plain)]), "anthropic", ""), "Hello"), "Plain");
}

#[test]
fn half_a_character_is_joined_to_its_other_half_or_replaced() {
    let pieces = ["Done HIGH", "LOW and HIGH", " that HIGH"];
    let text = pieces.map(|piece| json!({"type": "text_delta", "text": piece})).to_vec();
    let deltas = pieces.map(|piece| json!({"type": "response.output_text.delta", "delta": piece}));
    let streams = [
        stream(&pieces.map(|piece| delta(json!({"content": piece})))) + &stream(&[finish("stop")]),
        stream(&deltas) + &stream(&[json!({"type": "response.completed", "response": {}})]),
        message(vec![(json!({"type": "text", "text": ""}), text)], "end_turn"),
    ];
    for (provider, said) in PROVIDERS.into_iter().zip(streams) {
        let model = MockModel::saying([MockReply::Raw(said.replace("HIGH", r"\ud83c").replace("LOW", r"\udf89"))]);
        assert_eq!(chat(&serve(&model, provider, ""), "Well?"), "Done 🎉 and \u{FFFD} that \u{FFFD}");
    }
    let call = MockReply::frames(&[
        piece(Some(0), Some("x"), Some("mail__look"), r#"{"say": " \ud83c"}"#),
        finish("tool_calls"),
    ]);
    let (model, tools) = (MockModel::saying([call]), ToolServer::start());
    assert_eq!(chat(&serve(&model, "openai", &tools.table()), "Look"), "Ran look \u{FFFD}");
}

#[test]
fn a_call_that_did_not_arrive_whole_is_never_run() {
    let tools = ToolServer::start();
    let call = |args| piece(Some(0), Some("x"), Some("mail__send"), args);
    let block = json!({"type": "tool_use", "id": "x", "name": "mail__send", "input": {}});
    let half = json!({"type": "input_json_delta", "partial_json": "{\"to\": \"An"});
    for (provider, say) in [
        ("openai", MockReply::frames(&[call("{\"to\": \"An"), finish("tool_calls")])),
        ("openai", MockReply::frames(&[call(""), finish("length")])),
        ("anthropic", MockReply::Raw(message(vec![(block.clone(), vec![half])], "max_tokens"))),
        ("anthropic", MockReply::Raw(message(vec![(block, vec![])], "max_tokens"))),
    ] {
        let model = MockModel::saying([say]);
        assert_says(&chat(&serve(&model, provider, &tools.table()), "Send it"), "did not arrive as one whole");
    }
    let error = json!({"error": {"message": "overloaded"}});
    let model = MockModel::saying([MockReply::frames(&[call("{}")]), MockReply::frames(&[call("{}"), error])]);
    assert_eq!(chat(&serve(&model, "openai", &tools.table()), "Send it"), "Noted.");
    assert_eq!((model.requests().len(), tools.calls()), (3, json!([])));
}

#[test]
fn what_a_provider_attached_goes_back_to_it_and_to_no_other() {
    let extra = json!({"google": {"thought_signature": "sealed"}});
    let call = json!({"id": "x1", "function": {"name": "list_bots", "arguments": ""}, "extra_content": extra});
    let thought = |text| {
        delta(
            json!({"reasoning_content": text, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text}]}),
        )
    };
    let calls = delta(json!({"tool_calls": [call]}));
    let thinking = [
        json!({"type": "thinking_delta", "thinking": "Who is "}),
        json!({"type": "thinking_delta", "thinking": "there?"}),
        json!({"type": "signature_delta", "signature": "signed"}),
    ];
    let blocks = vec![
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking.to_vec()),
        (json!({"type": "redacted_thinking", "data": "opaque"}), vec![]),
        (json!({"type": "tool_use", "id": "toolu_1", "name": "list_bots", "input": {}}), vec![]),
    ];
    let model = MockModel::saying([
        MockReply::frames(&[thought("Let me "), thought("see."), calls, finish("tool_calls")]),
        MockReply::text("One"),
        MockReply::Raw(message(blocks, "tool_use")),
        MockReply::text("Two"),
    ])
    .with_own_fields();
    let server = serve(&model, "openai", "");
    assert_eq!(chat(&server, "Who is there?"), "One");
    let handed_back = json!({
        "reasoning_content": "Let me see.",
        "reasoning_details": [{"text": "Let me see."}],
        "tool_calls": [{"id": "x1", "extra_content": extra}],
    });
    assert_has(&model.await_request(1).body["messages"][2], handed_back);

    server.reload(&super::config(&model.table("main", "anthropic"), "")).ok();
    assert_eq!(chat(&server, "And now?"), "Two");
    let body = model.await_request(3).body;
    let thinking = json!({"type": "thinking", "thinking": "Who is there?", "signature": "signed"});
    assert_has(&body["messages"][5]["content"], json!([thinking, {"data": "opaque"}, {"id": "toolu_1"}]));
    assert!(!body.to_string().contains("sealed"));

    server.reload(&super::config(&model.table("main", "openai"), "")).ok();
    chat(&server, "And back?");
    assert!(!model.await_request(4).body.to_string().contains("opaque"));
}

#[test]
fn a_streams_last_word_makes_a_call_without_arguments_whole() {
    let block = json!({"type": "tool_use", "id": "x", "name": "mail__look", "input": {}});
    for (provider, said) in [
        ("openai", stream(&[piece(Some(0), Some("x"), Some("mail__look"), "")]) + "data: [DONE]\n\n"),
        ("anthropic", message(vec![(block, vec![])], "")),
    ] {
        let (model, tools) = (MockModel::saying([MockReply::Raw(said)]), ToolServer::start());
        assert_eq!(chat(&serve(&model, provider, &tools.table()), "Look"), "Ran look");
    }
}
