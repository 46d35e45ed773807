//! What is particular to OpenAI's Responses API.

use serde_json::{Value, json};

use super::{
    chat, config, failure_of,
    mock::{MockModel, MockReply, call_item, message_item, reasoning_item, response, stream},
    serve,
    toolserver::ToolServer,
};
use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says},
};

const RESPONSES: &str = "openai-responses";

fn items(items: &[Value]) -> MockReply {
    MockReply::Raw(response(items, None))
}

#[test]
fn output_items_go_back_whole_and_in_order_through_a_restart() {
    let output = [reasoning_item(), message_item("Let me look.", "commentary"), call_item(0, "list_bots", "{}")];
    let last = [reasoning_item(), message_item("Nearly there.", "commentary"), message_item("Nobody.", "final_answer")];
    let model = MockModel::saying([items(&output), items(&last)]);
    let mut server = serve(&model, RESPONSES, "");
    let root = server.ask("a", "Who is there?");
    let usage = json!({"input_tokens": 200, "cache_read_tokens": 80, "output_tokens": 20});
    assert_has(&server.await_end(&root), json!({"result": "Nobody.", "usage": usage}));
    server.restart();
    chat(&server, "And now?");
    let body = model.await_request(2).body;
    let input = body["input"].as_array().unwrap();
    assert_eq!((&input[1..4], &input[5..8]), (&output[..], &last[..]));
    assert_has(&input[4], json!({"type": "function_call_output", "call_id": "call_0"}));

    let steps = server.get(OPERATOR, &format!("/v1/roots/{root}/steps")).ok();
    let step = server.get(OPERATOR, &format!("/v1/steps/{}", steps["steps"][2]["id"].as_str().unwrap())).ok();
    assert_eq!(step["input"], model.await_request(1).body);
}

#[test]
fn reasoning_that_could_not_go_back_is_left_out_with_the_ids_that_need_it() {
    let unsealed = json!({"type": "reasoning", "id": "rs_1", "summary": []});
    let model = MockModel::saying([
        items(&[unsealed.clone(), call_item(0, "list_bots", "{}")]),
        items(&[unsealed, message_item("Nobody.", "final_answer")]),
        items(&[reasoning_item(), message_item("Still nobody.", "final_answer"), reasoning_item()]),
    ]);
    let server = serve(&model, RESPONSES, "");
    for words in ["Who is there?", "And now?", "And now?"] {
        chat(&server, words);
    }
    let body = model.await_request(3).body;
    assert_eq!(body["input"][3], json!({"role": "assistant", "content": "Nobody.", "phase": "final_answer"}));
    assert_eq!(body["input"].to_string().matches("rs_1").count(), 1);
}

#[test]
fn only_a_response_that_completed_is_an_answer() {
    let whole = response(&[message_item("Half", "final_answer")], None);
    let half = &whole[..whole.find("event: response.completed").unwrap()];
    let error = json!({"code": "server_error", "message": "Lost"});
    let cases = [
        (half.to_owned(), "broke off"),
        (format!("{half}{whole}"), "a second response.created"),
        (half.to_owned() + &stream(&[json!({"type": "response.failed", "response": {"error": error}})]), "Lost"),
        (half.to_owned() + &stream(&[json!({"type": "error", "error": error})]), "Lost"),
        (format!("{half}data: {}\n\n", json!({"type": "error", "code": null, "message": "Lost"})), "Lost"),
        (response(&[message_item("Half", "final_answer")], Some("max_messages")), "max_messages"),
        (response(&[reasoning_item()], Some("max_output_tokens")), "Raise max_tokens in [models.main]"),
    ];
    let model = MockModel::saying(cases.iter().map(|(said, _)| MockReply::Raw(said.clone())));
    let server = TestServer::start(&config(&(model.table("main", RESPONSES) + "retries = 0"), ""));
    for (_, why) in cases {
        assert_says(&failure_of(&server, &server.ask("a", "Add them")), why);
    }
}

#[test]
fn a_refusal_is_no_result_and_a_cut_call_is_not_run() {
    let mut declined = message_item("", "final_answer");
    declined["content"] = json!([{"type": "refusal", "refusal": "I cannot help."}]);
    let cut = response(&[call_item(0, "mail__send", "{\"to\": \"An")], Some("max_output_tokens"));
    let (model, tools) = (MockModel::saying([items(&[declined]), MockReply::Raw(cut)]), ToolServer::start());
    let server = serve(&model, RESPONSES, &tools.table());
    assert_has(&server.await_end(&server.ask("a", "Hello")), json!({"outcome": "refused"}));
    assert_says(&chat(&server, "Send it"), "did not arrive as one whole");
    assert_eq!(tools.calls(), json!([]));
}

#[test]
fn items_are_read_wherever_a_server_gives_them() {
    let whole = json!({"status": "completed", "error": null, "output": [reasoning_item(), message_item("Plain", "final_answer")]});
    let piece = json!({"type": "response.output_text.delta", "delta": "Bare"});
    let model = MockModel::saying([
        MockReply::Json(200, "", whole.clone()),
        MockReply::frames(&[json!({"type": "response.completed", "response": whole})]),
        MockReply::frames(&[piece, json!({"type": "response.completed", "response": {"output": []}})]),
    ]);
    let server = serve(&model, RESPONSES, "");
    for expected in ["Plain", "Plain", "Bare"] {
        assert_eq!(chat(&server, "Well?"), expected);
    }
}

#[test]
fn extra_may_use_chat_completions_names_unless_the_field_is_gone() {
    let model = MockModel::saying([]);
    let table = |extra| config(&format!("{}extra = {{ {extra} }}", model.table("main", RESPONSES)), "");
    let server = TestServer::start(&table(
        "reasoning_effort = 'low', reasoning.summary = 'auto', verbosity = 'low', max_completion_tokens = 900, \
         tool_choice = { type = 'function', function.name = 'list_bots' }, response_format.type = 'text', top_p = 0.5",
    ));
    chat(&server, "Hello");
    let expected = json!({
        "reasoning": {"effort": "low", "summary": "auto"},
        "text": {"verbosity": "low", "format": {"type": "text"}},
        "max_output_tokens": 900,
        "tool_choice": {"type": "function", "name": "list_bots"},
        "top_p": 0.5,
    });
    assert_has(&model.await_request(0).body, expected);
    for (extra, why) in [("seed = 1", "set provider = \"openai-chat\""), ("input = 'x'", "which the engine writes")] {
        assert_says(server.reload(&table(extra)).1["detail"].as_str().unwrap(), why);
    }
}
