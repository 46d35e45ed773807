//! Requests and answers in OpenAI's Chat Completions format, including other servers' deviations from it.

use std::{borrow::Cow, ops::ControlFlow};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    adjustment::Adjustment,
    answer::{AnswerParser, MAX_CALLS, ModelAnswer, RequestedCall, SeenCalls, append, items, text},
    failure::ProviderError,
    finish::FinishReason,
    message::{Image, ModelMessage, ModelRequest},
    object_end::ObjectEndFinder,
    settings::Model,
    tokens::TokenCounts,
    wire_format::WireFormat,
};

/// Some chat templates refuse a user's message straight after a tool's.
const FILLER_MESSAGE: &str = "(I have the results, and read the next message before going on.)";
const IMAGES_NOTE: &str = "[From Wardroom (runtime) · the images in those results, in order · information only]";

pub struct ChatCompletions;

impl WireFormat for ChatCompletions {
    fn name(&self) -> &'static str {
        "OpenAi"
    }

    fn chat_route(&self) -> &'static str {
        "chat/completions"
    }

    fn chat_body(&self, model: &Model, request: &ModelRequest) -> Value {
        body(model, request)
    }

    fn chat_messages(&self, request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
        messages(request, conversation)
    }

    fn chat_parser(&self) -> Box<dyn AnswerParser> {
        Box::<ChatCompletionParser>::default()
    }

    /// OpenAI's newer models refuse the older name, which is the only one that many other servers know.
    fn limit_fields(&self, model: &Model) -> &'static [&'static str] {
        if model.is_hosted_at("api.openai.com") || model.is_hosted_at("openai.azure.com") {
            &["max_completion_tokens", "max_tokens"]
        } else {
            &["max_tokens", "max_completion_tokens"]
        }
    }

    fn image_part(&self, image: &Image) -> Value {
        json!({"type": "image_url", "image_url": {"url": image.data_url()}})
    }
}

fn messages(request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
    let mut messages = Vec::<Value>::new();
    for message in conversation {
        let step = match message {
            ModelMessage::Assistant(step) => step,
            ModelMessage::User(words, images) => {
                add_user_message(&mut messages, ChatCompletions.content(words, images));
                continue;
            }
        };
        let mut said = fields_to_hand_back(request, &step.attached);
        said["role"] = "assistant".into();
        said["content"] = Some(&*step.text).filter(|words| !words.is_empty()).into();
        if !step.calls.is_empty() {
            let calls = step.calls.iter().map(|call| {
                let mut sent = fields_to_hand_back(request, &call.attached);
                sent["id"] = json!(call.id);
                sent["type"] = "function".into();
                sent["function"]["name"] = json!(call.name);
                sent["function"]["arguments"] = call.args.to_string().into();
                sent
            });
            said["tool_calls"] = calls.collect();
        }
        messages.push(said);
        let results = step.calls.iter();
        messages.extend(
            results.map(|call| json!({"role": "tool", "tool_call_id": call.id, "content": call.stage.result()})),
        );
        // A tool's message takes only text.
        let images: Vec<_> = step.calls.iter().flat_map(|call| &call.images).cloned().collect();
        if !images.is_empty() {
            add_user_message(&mut messages, ChatCompletions.text_with_images(IMAGES_NOTE, &images));
        }
    }
    messages
}

fn add_user_message(messages: &mut Vec<Value>, content: Value) {
    if messages.last().is_some_and(|last| last["role"] == "tool" || last["role"] == "user") {
        messages.push(json!({"role": "assistant", "content": FILLER_MESSAGE}));
    }
    messages.push(json!({"role": "user", "content": content}));
}

fn fields_to_hand_back(request: &ModelRequest, attached: &Value) -> Value {
    let mut attached = attached.clone();
    if let Value::Object(fields) = &mut attached {
        fields.retain(|field, _| !request.has(&Adjustment::WithoutField(field.clone())));
    }
    attached
}

fn body(model: &Model, request: &ModelRequest) -> Value {
    let tools = request.tools.iter().map(|tool| {
        json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
    });
    let mut body =
        json!({"model": model.model, "stream": true, "messages": [{"role": "system", "content": request.system}]});
    body["tools"] = tools.collect();
    if !request.has(&Adjustment::NoStreamOptions) {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(shape) = request.response_schema {
        body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": shape}});
    }
    body
}

#[derive(Default)]
struct ChatCompletionParser {
    answer: ModelAnswer,
    /// How much of the answer's text `take_new_words` has given.
    taken_bytes: usize,
    /// The `index` under which each call came, if any.
    indexes: Vec<Option<u64>>,
    /// One for the arguments of each call.
    object_ends: Vec<ObjectEndFinder>,
    /// The message has a `refusal`, after which the reason for stopping is a plain `stop`.
    declined: bool,
    /// The call in the deprecated `function_call` field. Some servers send it beside the same call in `tool_calls`.
    function_call: RequestedCall,
}

/// A frame that only adds words, as nearly all do.
#[derive(Deserialize)]
struct TextFrame<'a> {
    #[serde(borrow)]
    choices: [TextChoice<'a>; 1],
    object: Option<&'a str>,
    // These two may only be null.
    #[serde(default, rename = "error")]
    _error: (),
    #[serde(default, rename = "usage")]
    _usage: (),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextChoice<'a> {
    index: Option<u8>,
    #[serde(borrow)]
    delta: TextDelta<'a>,
    #[serde(default, rename = "finish_reason")]
    _finish_reason: (),
    #[serde(default, rename = "logprobs")]
    _logprobs: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextDelta<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    #[serde(default, rename = "role")]
    _role: IgnoredAny,
}

impl AnswerParser for ChatCompletionParser {
    fn take_text_frame(&mut self, data: &str) -> bool {
        match serde_json::from_str(data) {
            Ok(TextFrame { choices: [TextChoice { index: None | Some(0), delta, .. }], object, .. })
                if object != Some("error") =>
            {
                self.answer.text.push_str(&delta.content);
                true
            }
            Ok(_) | Err(_) => false,
        }
    }

    fn on_frame(&mut self, frame: Value) -> ControlFlow<()> {
        // With `n` in `extra`, the pieces of several answers share the stream.
        if let Some(choice) = items(&frame["choices"]).iter().find(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        {
            self.apply_delta(if choice["delta"].is_object() { &choice["delta"] } else { &choice["message"] });
            self.answer.finish.update(FinishReason::of_choice(choice));
        }
        self.answer.is_from_ollama |= frame["system_fingerprint"] == "fp_ollama";
        if let usage @ Value::Object(_) = &frame["usage"] {
            self.answer.tokens.update(TokenCounts::of(usage));
        }
        ControlFlow::Continue(())
    }

    fn on_whole_body(&mut self, mut answer: Value) -> Result<(), ProviderError> {
        self.answer.tokens = TokenCounts::of(&answer["usage"]);
        let Some(Value::Object(message)) = answer.pointer_mut("/choices/0/message") else {
            return Err(ProviderError::Fatal(
                "its answer was not a chat completion; check provider and base_url".into(),
            ));
        };
        // These calls are complete, so each gets its own index and none is merged with another.
        for (call, index) in items(&message.remove("tool_calls").unwrap_or_default()).iter().zip(0..) {
            self.apply_call_delta(call, Some(index));
        }
        self.answer.finish = FinishReason::Done;
        let _ = self.on_frame(answer);
        Ok(())
    }

    fn take_new_words(&mut self) -> String {
        self.answer.text[std::mem::replace(&mut self.taken_bytes, self.answer.text.len())..].into()
    }

    fn has_finished(&self) -> bool {
        self.answer.finish != FinishReason::Unspecified
    }

    fn take_answer(&mut self) -> ModelAnswer {
        let mut answer = std::mem::take(&mut self.answer);
        if answer.calls.is_empty() && !self.function_call.name.is_empty() {
            answer.calls.push(std::mem::take(&mut self.function_call));
        }
        // Past the limit further calls were dropped, so the answer must still be seen to have too many.
        if answer.calls.len() <= MAX_CALLS {
            let mut seen = SeenCalls::default();
            answer.calls.retain(|call| seen.is_new(call));
        }
        if self.declined { ModelAnswer { finish: FinishReason::Refused, ..answer } } else { answer }
    }
}

impl ChatCompletionParser {
    fn apply_delta(&mut self, delta: &Value) {
        for (field, value) in delta.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            match (field.as_str(), value) {
                ("content", Value::String(piece)) => self.answer.text.push_str(piece),
                ("refusal", Value::String(piece)) => {
                    self.declined |= !piece.is_empty();
                    self.answer.text.push_str(piece);
                }
                ("content", parts) => self.answer.text.extend(items(parts).iter().map(|part| text(&part["text"]))),
                ("tool_calls", calls) => {
                    for call in items(calls) {
                        self.apply_call_delta(call, call["index"].as_u64());
                    }
                }
                ("function_call", piece) => {
                    if self.function_call.name.is_empty() {
                        self.function_call.name = text(&piece["name"]).into();
                    }
                    self.function_call.args.push_str(&arguments(piece));
                }
                ("role" | "index", _) => {}
                (_, Value::Array(list)) if list.is_empty() => {}
                _ => attach(&mut self.answer.attached[field], field, value),
            }
        }
    }

    /// Servers omit `index` or `id`, or give every call the same, so a piece is matched to its call by all of its
    /// fields.
    fn apply_call_delta(&mut self, piece: &Value, index: Option<u64>) {
        let calls = &mut self.answer.calls;
        if calls.len() > MAX_CALLS {
            return;
        }
        let (id, name) = (text(&piece["id"]), text(&piece["function"]["name"]));
        let args = arguments(&piece["function"]);
        let differs = |earlier: &str, now: &str| !earlier.is_empty() && !now.is_empty() && earlier != now;
        let position = match index {
            Some(_) => self.indexes.iter().rposition(|&earlier| earlier == index),
            None => calls.iter().rposition(|call| !id.is_empty() && call.id == id).or(calls.len().checked_sub(1)),
        };
        let position =
            position.filter(|&n| !differs(&calls[n].name, name) && (name.is_empty() || !differs(&calls[n].id, id)));
        let starts_anew = args.trim_start().starts_with('{')
            && position.is_some_and(|n| self.object_ends[n].is_whole(&calls[n].args));
        let fresh = match position {
            None => Some(RequestedCall::default()),
            Some(_) if !starts_anew => None,
            // Some send a call again once it is whole, and some open with `{}` in place of nothing.
            Some(n) if calls[n].args == args || calls[n].args == "{}" && name.is_empty() => {
                calls[n].args.clear();
                self.object_ends[n] = ObjectEndFinder::default();
                None
            }
            Some(n) => Some(RequestedCall { name: calls[n].name.clone(), ..RequestedCall::default() }),
        };
        let n = match fresh {
            Some(fresh) => {
                calls.push(fresh);
                self.indexes.push(index);
                self.object_ends.push(ObjectEndFinder::default());
                calls.len() - 1
            }
            None => position.expect("a piece that begins no call has a place"),
        };
        let call = &mut calls[n];
        call.args.push_str(&args);
        for (known, now) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                known.push_str(now);
            }
        }
        for (field, value) in unknown_fields(piece, &["index", "id", "type", "function"]) {
            attach(&mut call.attached[field], field, value);
        }
        for (field, value) in unknown_fields(&piece["function"], &["name", "arguments"]) {
            attach(&mut call.attached["function"][field], field, value);
        }
    }
}

fn arguments(function: &Value) -> String {
    match &function["arguments"] {
        args @ Value::Object(_) => args.to_string(),
        args => text(args).to_owned(),
    }
}

fn unknown_fields<'a>(object: &'a Value, known: &'a [&str]) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(|(field, value)| !known.contains(&field.as_str()) && !value.is_null())
}

/// Joins the pieces of a field that this engine does not read. Thoughts come in pieces, and anything else comes whole.
fn attach(kept: &mut Value, field: &str, piece: &Value) {
    const STREAMED: [&str; 6] = ["reasoning", "reasoning_content", "reasoning_text", "thinking", "text", "summary"];
    match (kept, piece) {
        (kept, Value::String(piece)) if STREAMED.contains(&field) => append(kept, piece),
        (Value::Object(kept), Value::Object(_)) => {
            for (field, value) in unknown_fields(piece, &[]) {
                attach(kept.entry(field).or_insert(Value::Null), field, value);
            }
        }
        (Value::Array(kept), Value::Array(pieces)) => {
            for piece in pieces {
                let in_pieces = piece["index"].is_u64() && piece["data"].is_null();
                match kept.last_mut() {
                    Some(last) if in_pieces && last["index"] == piece["index"] && last["type"] == piece["type"] => {
                        attach(last, field, piece);
                    }
                    _ => kept.push(piece.clone()),
                }
            }
        }
        (kept, piece) => *kept = piece.clone(),
    }
}
