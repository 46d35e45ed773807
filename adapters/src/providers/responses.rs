//! Requests and answers in the format of OpenAI's Responses API. Nothing is stored there, so each request hands back the
//! model's earlier reasoning, which is encrypted.

use std::{borrow::Cow, ops::ControlFlow};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    adjustment::Adjustment,
    answer::{AnswerParser, ModelAnswer, RequestedCall, SeenCalls, items, text},
    failure::ProviderError,
    finish::FinishReason,
    message::{Image, ModelMessage, ModelRequest, ModelStep},
    settings::Model,
    tokens::TokenCounts,
    wire_format::WireFormat,
};

pub struct Responses;

impl WireFormat for Responses {
    fn name(&self) -> &'static str {
        "OpenAiResponses"
    }

    fn chat_route(&self) -> &'static str {
        "responses"
    }

    fn conversation_field(&self) -> &'static str {
        "input"
    }

    fn chat_body(&self, model: &Model, request: &ModelRequest) -> Value {
        let mut body = json!({"model": model.model, "stream": true, "instructions": request.system});
        // Under `strict`, which is the default, a schema may have no optional field.
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
        if !request.has(&Adjustment::NoInclude) {
            // OpenAI sends this unasked, but other servers do not.
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if let Some(schema) = request.response_schema {
            body["text"]["format"] =
                json!({"type": "json_schema", "name": "answer", "schema": schema, "strict": false});
        }
        body
    }

    fn chat_messages(&self, _: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
        let mut input = Vec::new();
        for message in conversation {
            match message {
                ModelMessage::User(words, images) => {
                    input.push(json!({"role": "user", "content": self.content(words, images)}))
                }
                ModelMessage::Assistant(step) => {
                    input.extend(output_items(step));
                    input.extend(step.calls.iter().map(|call| {
                        json!({"type": "function_call_output", "call_id": call.id, "output": self.result_content(call)})
                    }));
                }
            }
        }
        input
    }

    fn chat_parser(&self) -> Box<dyn AnswerParser> {
        Box::<ResponsesParser>::default()
    }

    fn limit_fields(&self, _: &Model) -> &'static [&'static str] {
        &["max_output_tokens"]
    }

    /// `provider = "openai"` may mean either of OpenAI's APIs, so `extra` may use Chat Completions' names.
    fn add_extra(&self, body: &mut Value, extra: &Map<String, Value>) {
        body["store"] = false.into();
        for (field, value) in extra {
            match (field.as_str(), value) {
                ("reasoning_effort", _) => body["reasoning"]["effort"] = value.clone(),
                ("verbosity", _) => body["text"]["verbosity"] = value.clone(),
                ("max_completion_tokens" | "max_tokens", _) => body["max_output_tokens"] = value.clone(),
                ("response_format", _) => body["text"]["format"] = flattened(value, "json_schema"),
                ("tool_choice", _) => body[field] = flattened(value, "function"),
                ("reasoning" | "text", Value::Object(fields)) => {
                    for (name, value) in fields {
                        body[field][name] = value.clone();
                    }
                }
                ("reasoning" | "text", _) => {}
                _ => body[field] = value.clone(),
            }
        }
    }

    fn extra_field_problem(&self, field: &str) -> Option<&'static str> {
        match field {
            "input" | "instructions" | "previous_response_id" | "conversation" => Some("which the engine writes"),
            "audio" | "frequency_penalty" | "logit_bias" | "logprobs" | "modalities" | "prediction"
            | "presence_penalty" | "seed" | "stop" | "web_search_options" => {
                Some("which the Responses API lacks; remove it, or set provider = \"openai-chat\"")
            }
            _ => None,
        }
    }

    fn text_part(&self, text: &str) -> Value {
        json!({"type": "input_text", "text": text})
    }

    fn image_part(&self, image: &Image) -> Value {
        json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"})
    }
}

/// `value`, with the fields of its field `nested` in that field's place.
fn flattened(value: &Value, nested: &str) -> Value {
    let mut value = value.clone();
    if let Value::Object(fields) = &mut value
        && let Some(Value::Object(inner)) = fields.remove(nested)
    {
        fields.extend(inner);
    }
    value
}

/// A step's items. `attached` holds the original ones, since reasoning must go back unchanged and in place.
fn output_items(step: &ModelStep) -> Vec<Value> {
    let mut output = items(&step.attached).to_vec();
    if output.is_empty() {
        output.extend((!step.text.is_empty()).then(|| json!({"role": "assistant", "content": step.text})));
        output.extend(step.calls.iter().map(|_| json!({"type": "function_call"})));
    }
    for (item, call) in output.iter_mut().filter(|item| item["type"] == "function_call").zip(&step.calls) {
        (item["call_id"], item["name"]) = (json!(call.id), json!(call.name));
        item["arguments"] = call.args.to_string().into();
    }
    output
}

/// What stands between the messages of one answer.
const MESSAGE_SEPARATOR: &str = "\n\n";

#[derive(Default)]
struct ResponsesParser {
    output: Vec<OutputItem>,
    new_words: String,
    has_words: bool,
    finish: FinishReason,
    tokens: TokenCounts,
}

struct OutputItem {
    index: Option<u64>,
    /// The item as it was announced, until `is_done`.
    fields: Value,
    is_done: bool,
    /// The words or arguments that have been streamed for it.
    streamed: String,
}

impl OutputItem {
    fn new(index: Option<u64>, fields: Value, is_done: bool) -> Self {
        Self { index, fields, is_done, streamed: String::new() }
    }

    fn kind(&self) -> &str {
        text(&self.fields["type"])
    }

    /// A message's words.
    fn words(&self) -> String {
        let parts =
            items(&self.fields["content"]).iter().map(|part| text(part.get("refusal").unwrap_or(&part["text"])));
        if self.is_done { parts.collect() } else { self.streamed.clone() }
    }

    fn declines(&self) -> bool {
        items(&self.fields["content"]).iter().any(|part| part["type"] == "refusal")
    }

    fn to_call(&self) -> RequestedCall {
        let args = if self.is_done { text(&self.fields["arguments"]) } else { &self.streamed };
        let (id, name) = (text(&self.fields["call_id"]).into(), text(&self.fields["name"]).into());
        RequestedCall { id, name, args: args.into(), attached: Value::Null }
    }

    /// Whether the API would take it back. It could only look up reasoning that lacks its encrypted content.
    fn can_go_back(&self) -> bool {
        self.is_done && (self.kind() != "reasoning" || !text(&self.fields["encrypted_content"]).is_empty())
    }
}

/// An event that only adds words or arguments, as nearly all do.
#[derive(Deserialize)]
struct DeltaEvent<'a> {
    r#type: &'a str,
    output_index: Option<u64>,
    #[serde(borrow)]
    delta: Cow<'a, str>,
}

impl AnswerParser for ResponsesParser {
    fn take_text_frame(&mut self, data: &str) -> bool {
        let Ok(DeltaEvent { r#type, output_index, delta }) = serde_json::from_str(data) else { return false };
        if matches!(r#type, "response.output_text.delta" | "response.function_call_arguments.delta") {
            let item = self.open_item(output_index);
            let opens_item = item.streamed.is_empty();
            item.streamed.push_str(&delta);
            if r#type == "response.output_text.delta" && item.kind() == "message" && !delta.is_empty() {
                let follows_message = std::mem::replace(&mut self.has_words, true) && opens_item;
                self.new_words.extend([if follows_message { MESSAGE_SEPARATOR } else { "" }, &delta]);
            }
        }
        true
    }

    fn on_frame(&mut self, mut frame: Value) -> ControlFlow<()> {
        let index = frame["output_index"].as_u64();
        match text(&frame["type"]) {
            // A proxy that tries its model again may start over within the same stream.
            "response.created" if !self.output.is_empty() => {
                self.finish = FinishReason::Abnormal("a second response.created".into());
                return ControlFlow::Break(());
            }
            "response.output_item.added" if frame["item"].is_object() => {
                self.output.push(OutputItem::new(index, frame["item"].take(), false));
            }
            "response.output_item.done" if frame["item"].is_object() => {
                *self.open_item(index) = OutputItem::new(index, frame["item"].take(), true);
            }
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.close(&frame["response"], kind.trim_start_matches("response."));
                return ControlFlow::Break(());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn on_whole_body(&mut self, answer: Value) -> Result<(), ProviderError> {
        if !answer["output"].is_array() {
            return Err(ProviderError::Fatal("its answer was not a response; check provider and base_url".into()));
        }
        self.close(&answer, "completed");
        Ok(())
    }

    fn take_new_words(&mut self) -> String {
        std::mem::take(&mut self.new_words)
    }

    fn has_finished(&self) -> bool {
        self.finish != FinishReason::Unspecified
    }

    fn take_answer(&mut self) -> ModelAnswer {
        let mut output = std::mem::take(&mut self.output);
        let finish = if output.iter().any(OutputItem::declines) { FinishReason::Refused } else { self.finish.clone() };
        let mut answer = ModelAnswer { finish, tokens: self.tokens, ..ModelAnswer::default() };
        let mut seen = SeenCalls::default();
        output.retain(|item| match item.kind() {
            "function_call" => seen.is_new(&item.to_call()),
            "message" => !item.words().is_empty(),
            _ => true,
        });
        // The API refuses reasoning that is handed back without the item that followed it.
        while output.pop_if(|item| item.kind() == "reasoning").is_some() {}

        answer.calls = output.iter().filter(|item| item.kind() == "function_call").map(OutputItem::to_call).collect();
        let mut messages: Vec<_> = output.iter().filter(|item| item.kind() == "message").collect();
        if messages.iter().any(|message| message.fields["phase"] == "final_answer") {
            messages.retain(|message| message.fields["phase"] != "commentary");
        }
        answer.text = messages.into_iter().map(OutputItem::words).collect::<Vec<_>>().join(MESSAGE_SEPARATOR);
        ModelAnswer { attached: items_to_hand_back(output), ..answer }
    }
}

impl ResponsesParser {
    /// The item that is being streamed at `index`. One that was never announced is taken for a message.
    fn open_item(&mut self, index: Option<u64>) -> &mut OutputItem {
        let is_it =
            |item: &OutputItem| !item.is_done && (index.is_none() || item.index.is_none() || item.index == index);
        let position = self.output.iter().rposition(is_it).unwrap_or_else(|| {
            self.output.push(OutputItem::new(index, json!({"type": "message"}), false));
            self.output.len() - 1
        });
        &mut self.output[position]
    }

    fn close(&mut self, response: &Value, default_status: &str) {
        self.tokens = TokenCounts::of(&response["usage"]);
        self.finish = match response["status"].as_str().unwrap_or(default_status) {
            "completed" => FinishReason::Done,
            "incomplete" => match FinishReason::of(text(&response["incomplete_details"]["reason"])) {
                FinishReason::Unspecified | FinishReason::Done | FinishReason::Calls => {
                    FinishReason::Abnormal("incomplete".into())
                }
                reason => reason,
            },
            status => FinishReason::Abnormal(status.into()),
        };
        // Some servers give the items only here, and some leave them out here.
        let listed = items(&response["output"]);
        if listed.len() > self.output.iter().filter(|item| item.is_done).count() {
            let listed = listed.iter().filter(|item| item.is_object());
            self.output = listed.map(|item| OutputItem::new(None, item.clone(), true)).collect();
        }
    }
}

/// What a later request needs besides an answer's text and calls, which is nothing for a model that does not reason.
fn items_to_hand_back(mut output: Vec<OutputItem>) -> Value {
    if !output.iter().all(OutputItem::can_go_back) {
        // An item's id ties it to the reasoning before it, so the items that remain go without theirs.
        let without_id = |item: &OutputItem| match item.kind() {
            "function_call" => Some(json!({"type": "function_call"})),
            "message" => Some(json!({"role": "assistant", "content": item.words(), "phase": item.fields["phase"]})),
            _ => None,
        };
        let has_phase = output.iter().any(|item| item.fields["phase"].is_string());
        return if has_phase { output.iter().filter_map(without_id).collect() } else { Value::Null };
    }
    let is_bare =
        |item: &OutputItem| matches!(item.kind(), "message" | "function_call") && item.fields["phase"].is_null();
    if output.iter().all(is_bare) {
        return Value::Null;
    }
    for call in output.iter_mut().filter(|item| item.kind() == "function_call") {
        call.fields["arguments"] = Value::Null;
    }
    output.into_iter().map(|item| item.fields).collect()
}
