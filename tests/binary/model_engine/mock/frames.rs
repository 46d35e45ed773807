//! Streamed answers in each provider's format.

use serde_json::{Value, json};

use super::Api;

/// An answer, which the model reasoned about first if it has a `signature`.
pub(super) fn answer(api: Api, words: &str, calls: &[(String, Value)], signature: Option<String>) -> String {
    match api {
        Api::ChatCompletions => chat_frames(words, calls),
        Api::Responses => responses_frames(words, calls),
        Api::Messages => anthropic_frames(words, calls, signature),
    }
}

pub fn stream(frames: &[Value]) -> String {
    let name = |frame: &Value| frame["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    frames.iter().map(|frame| format!("{}data: {frame}\n\n", name(frame))).collect()
}

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn halves(whole: &str) -> [&str; 2] {
    whole.split_at(whole.floor_char_boundary(whole.len() / 2)).into()
}

/// Every answer uses 100 tokens in and 10 out, and numbers its calls from 0 again, as some servers do.
fn chat_frames(words: &str, calls: &[(String, Value)]) -> String {
    let mut frames = Vec::from(halves(words).map(|half| delta(json!({"role": "assistant", "content": half}))));
    for (index, (name, args)) in calls.iter().enumerate() {
        let opening =
            json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": {"name": name}});
        let pieces = halves(&args.to_string()).map(|half| json!({"index": index, "function": {"arguments": half}}));
        frames.extend([opening].into_iter().chain(pieces).map(|piece| delta(json!({"tool_calls": [piece]}))));
    }
    frames.push(finish(if calls.is_empty() { "stop" } else { "tool_calls" }));
    frames.push(json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}));
    stream(&frames) + "data: [DONE]\n\n"
}

fn anthropic_frames(words: &str, calls: &[(String, Value)], signature: Option<String>) -> String {
    let said = halves(words).map(|half| json!({"type": "text_delta", "text": half}));
    let mut blocks = vec![(json!({"type": "text", "text": ""}), said.to_vec())];
    if let Some(signature) = signature {
        let signed = json!({"type": "signature_delta", "signature": signature});
        blocks.insert(0, (json!({"type": "thinking", "thinking": "", "signature": ""}), vec![signed]));
    }
    for (n, (name, args)) in calls.iter().enumerate() {
        let pieces = halves(&args.to_string()).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        blocks.push((
            json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": name, "input": {}}),
            pieces.to_vec(),
        ));
    }
    message(blocks, if calls.is_empty() { "end_turn" } else { "tool_use" })
}

/// Anthropic's stream of these blocks, each with its deltas.
pub fn message(blocks: Vec<(Value, Vec<Value>)>, stop_reason: &str) -> String {
    let usage = json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1});
    let mut frames = vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        frames.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        frames
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        frames.push(json!({"type": "content_block_stop", "index": index}));
    }
    frames
        .push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}));
    frames.push(json!({"type": "message_stop"}));
    stream(&frames)
}

/// As OpenAI's current models do, it always reasons first.
fn responses_frames(words: &str, calls: &[(String, Value)]) -> String {
    let mut items = vec![reasoning_item()];
    if calls.is_empty() {
        items.push(message_item(words, "final_answer"));
    }
    items.extend(calls.iter().enumerate().map(|(n, (name, args))| call_item(n, name, &args.to_string())));
    response(&items, None)
}

pub fn reasoning_item() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed thoughts"})
}

pub fn message_item(words: &str, phase: &str) -> Value {
    let content = [json!({"type": "output_text", "text": words, "annotations": []})];
    json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": phase, "content": content})
}

pub fn call_item(n: usize, name: &str, args: &str) -> Value {
    json!({"type": "function_call", "id": format!("fc_{n}"), "call_id": format!("call_{n}"), "name": name, "arguments": args})
}

/// The Responses API's stream of these items. It is incomplete if there is a reason `cut_by`.
pub fn response(items: &[Value], cut_by: Option<&str>) -> String {
    let whole = |status: &str, output: &[Value]| {
        json!({"id": "resp_1", "object": "response", "created_at": 0, "model": "main", "status": status, "error": null,
            "output": output, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []})
    };
    let mut frames = vec![json!({"type": "response.created", "response": whole("in_progress", &[])})];
    for (index, item) in items.iter().enumerate() {
        let mut announced = item.clone();
        let (event, streamed) = match item["type"].as_str() {
            Some("message") => {
                announced["content"] = json!([]);
                (
                    json!({"type": "response.output_text.delta", "content_index": 0, "logprobs": []}),
                    &item["content"][0]["text"],
                )
            }
            Some("function_call") => {
                announced["arguments"] = "".into();
                (json!({"type": "response.function_call_arguments.delta"}), &item["arguments"])
            }
            _ => {
                announced["encrypted_content"] = "sea".into();
                (Value::Null, &Value::Null)
            }
        };
        frames.push(json!({"type": "response.output_item.added", "output_index": index, "item": announced}));
        for half in streamed.as_str().into_iter().flat_map(halves) {
            let mut event = event.clone();
            (event["item_id"], event["output_index"], event["delta"]) = (item["id"].clone(), index.into(), half.into());
            frames.push(event);
        }
        frames.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    let status = if cut_by.is_some() { "incomplete" } else { "completed" };
    let mut last = whole(status, items);
    last["incomplete_details"] = cut_by.map(|reason| json!({"reason": reason})).into();
    last["usage"] = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40, "cache_write_tokens": 0},
        "output_tokens": 10, "output_tokens_details": {"reasoning_tokens": 4}, "total_tokens": 110});
    frames.push(json!({"type": format!("response.{status}"), "response": last}));
    for (n, frame) in frames.iter_mut().enumerate() {
        frame["sequence_number"] = n.into();
    }
    stream(&frames)
}
