//! Requests and answers in the format of Anthropic's Messages API.

use std::ops::ControlFlow;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use wardroom_schema::lossy_json;

use super::{
    adjustment::Adjustment,
    answer::{AnswerParser, ModelAnswer, RequestedCall, SeenCalls, append, items, text},
    failure::ProviderError,
    finish::FinishReason,
    message::{CallStage, Image, ModelCall, ModelMessage, ModelRequest, ModelStep},
    settings::Model,
    tokens::{self, TokenCounts},
    wire_format::WireFormat,
};

/// Claude thinks within `max_tokens`, and newer models think unasked.
const DEFAULT_MAX_TOKENS: u32 = 32_000;

pub struct Anthropic;

impl WireFormat for Anthropic {
    fn name(&self) -> &'static str {
        "Anthropic"
    }

    fn default_base_url(&self) -> Option<&'static str> {
        Some("https://api.anthropic.com")
    }

    fn base_url_suffix(&self) -> &'static str {
        "/v1"
    }

    fn fixed_headers(&self) -> HeaderMap {
        HeaderMap::from_iter([(HeaderName::from_static("anthropic-version"), HeaderValue::from_static("2023-06-01"))])
    }

    fn key_header(&self) -> (HeaderName, &'static str) {
        (HeaderName::from_static("x-api-key"), "")
    }

    fn models_route(&self) -> &'static str {
        "models?limit=1000"
    }

    fn chat_route(&self) -> &'static str {
        "messages"
    }

    fn chat_body(&self, model: &Model, request: &ModelRequest) -> Value {
        body(model, request)
    }

    fn chat_messages(&self, request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
        messages(request, conversation)
    }

    fn chat_parser(&self) -> Box<dyn AnswerParser> {
        Box::<AnthropicParser>::default()
    }

    fn limit_fields(&self, _: &Model) -> &'static [&'static str] {
        &["max_tokens"]
    }

    fn default_limit(&self) -> Option<u32> {
        Some(DEFAULT_MAX_TOKENS)
    }

    fn image_part(&self, image: &Image) -> Value {
        json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
    }
}

fn messages(request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, blocks: Vec<Value>| match turns.last_mut() {
        _ if blocks.is_empty() => {}
        Some((last, earlier)) if *last == role => earlier.extend(blocks),
        _ => turns.push((role, blocks)),
    };
    for message in conversation {
        match message {
            ModelMessage::User(words, images) => {
                add("user", vec![json!({"type": "text", "text": words})]);
                add("user", images.iter().map(|image| Anthropic.image_part(image)).collect());
            }
            ModelMessage::Assistant(step) => {
                add("assistant", assistant_blocks(step));
                add("user", step.calls.iter().map(tool_result_block).collect());
            }
        }
    }
    // Nothing is cached unless it is marked, and each step sends all the earlier ones again. With no tools there is one step.
    let cached = !request.has(&Adjustment::NoCacheMarks) && !request.tools.is_empty();
    if cached && let Some(last) = turns.last_mut().and_then(|(_, blocks)| blocks.last_mut()) {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
    let message = |(role, blocks): (&str, Vec<Value>)| {
        Value::from_iter([("role", role.into()), ("content", Value::Array(blocks))])
    };
    turns.into_iter().map(message).collect()
}

fn body(model: &Model, request: &ModelRequest) -> Value {
    let mut body = json!({"model": model.model, "stream": true, "system": request.system});
    let tools = request.tools.iter();
    body["tools"] = tools
        .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema}))
        .collect();
    body
}

/// A step's content blocks. `attached` holds the original ones, since thinking must go back unchanged and in place.
fn assistant_blocks(step: &ModelStep) -> Vec<Value> {
    let mut blocks = items(&step.attached).to_vec();
    if blocks.is_empty() {
        blocks.extend((!step.text.is_empty()).then(|| json!({"type": "text", "text": step.text})));
        blocks.extend(step.calls.iter().map(|_| json!({"type": "tool_use"})));
    }
    for (block, call) in blocks.iter_mut().filter(|block| block["type"] == "tool_use").zip(&step.calls) {
        (block["id"], block["name"], block["input"]) = (json!(call.id), json!(call.name), call.args.clone());
    }
    blocks
}

fn tool_result_block(call: &ModelCall) -> Value {
    let is_error = !matches!(call.stage, CallStage::Done(_));
    json!({"type": "tool_result", "tool_use_id": call.id, "content": Anthropic.result_content(call), "is_error": is_error})
}

#[derive(Default)]
struct AnthropicParser {
    blocks: Vec<Block>,
    new_words: String,
    finish: FinishReason,
    tokens: TokenCounts,
}

struct Block {
    /// Some servers give every block the same index, or none.
    index: Option<u64>,
    content: Value,
    /// The block's input JSON received so far.
    args: String,
}

impl Block {
    fn new(index: Option<u64>, content: &Value) -> Self {
        Self { index, content: content.clone(), args: String::new() }
    }
}

impl AnswerParser for AnthropicParser {
    fn on_frame(&mut self, frame: Value) -> ControlFlow<()> {
        let index = frame["index"].as_u64();
        match text(&frame["type"]) {
            // A proxy that tries its model again may start over within the same stream.
            "message_start" if !self.blocks.is_empty() => {
                self.finish = FinishReason::Abnormal("a second message_start".into());
                return ControlFlow::Break(());
            }
            "message_start" => self.update_tokens(&frame["message"]["usage"]),
            "content_block_start" if frame["content_block"].is_object() => {
                let block = &frame["content_block"];
                if block["type"] == "text" {
                    self.new_words.push_str(text(&block["text"]));
                }
                self.blocks.push(Block::new(index, block));
            }
            "content_block_delta" => self.apply_delta(index, &frame["delta"]),
            "message_delta" => {
                self.update_tokens(&frame["usage"]);
                self.finish.update(FinishReason::of(text(&frame["delta"]["stop_reason"])));
            }
            "message_stop" => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn on_whole_body(&mut self, answer: Value) -> Result<(), ProviderError> {
        if !answer["content"].is_array() {
            return Err(ProviderError::Fatal("its answer was not a message; check provider and base_url".into()));
        }
        let blocks = items(&answer["content"]).iter().filter(|block| block.is_object());
        self.blocks = blocks.map(|block| Block::new(None, block)).collect();
        self.finish = FinishReason::Done;
        self.finish.update(FinishReason::of(text(&answer["stop_reason"])));
        self.update_tokens(&answer["usage"]);
        // An input that the limit cut short still arrives as valid JSON here.
        if self.finish == FinishReason::Length
            && let Some(Block { content: block, .. }) = self.blocks.last_mut()
            && block["type"] == "tool_use"
        {
            block["input"] = json!({});
        }
        Ok(())
    }

    fn take_new_words(&mut self) -> String {
        std::mem::take(&mut self.new_words)
    }

    fn has_finished(&self) -> bool {
        self.finish != FinishReason::Unspecified
    }

    fn take_answer(&mut self) -> ModelAnswer {
        let mut answer = ModelAnswer { finish: self.finish.clone(), tokens: self.tokens, ..ModelAnswer::default() };
        let mut kept = Vec::new();
        let mut seen = SeenCalls::default();
        // A pause or the limit can come before a server tool's result, and the API takes no message after such a call.
        while self.finish == FinishReason::Length
            && self.blocks.pop_if(|block| block.content["type"] == "server_tool_use").is_some()
        {}
        for Block { content: mut block, mut args, .. } in std::mem::take(&mut self.blocks) {
            if block["type"] == "text" {
                answer.text.push_str(text(&block["text"]));
            }
            match text(&block["type"]) {
                // The API refuses to be handed back either of these.
                "text" if text(&block["text"]).trim().is_empty() => continue,
                "thinking" if text(&block["signature"]).is_empty() && self.finish == FinishReason::Length => continue,
                "tool_use" => {
                    let input = block["input"].take();
                    if args.is_empty() && input.as_object().is_some_and(|input| !input.is_empty()) {
                        args = input.to_string();
                    }
                    let (id, name) = (text(&block["id"]).into(), text(&block["name"]).into());
                    let call = RequestedCall { id, name, args, attached: Value::Null };
                    if !seen.is_new(&call) {
                        continue;
                    }
                    answer.calls.push(call);
                }
                _ if !args.is_empty() => block["input"] = lossy_json::from_str(&args).unwrap_or(json!({})),
                _ => {}
            }
            kept.push(block);
        }
        // Bare text is rebuilt from the answer's own, and need not be stored twice.
        let bare = |block: &Value| block["type"] == "text" && items(&block["citations"]).is_empty();
        ModelAnswer { attached: if kept.iter().all(bare) { Value::Null } else { kept.into() }, ..answer }
    }
}

impl AnthropicParser {
    fn apply_delta(&mut self, index: Option<u64>, delta: &Value) {
        let started =
            self.blocks.iter().rposition(|block| index.is_none() || block.index.is_none() || block.index == index);
        let position = started.unwrap_or_else(|| {
            self.blocks.push(Block::new(index, &json!({"type": "text"})));
            self.blocks.len() - 1
        });
        let Block { content: block, args, .. } = &mut self.blocks[position];
        match text(&delta["type"]) {
            "text_delta" => {
                append(&mut block["text"], text(&delta["text"]));
                if block["type"] == "text" {
                    self.new_words.push_str(text(&delta["text"]));
                }
            }
            "thinking_delta" => append(&mut block["thinking"], text(&delta["thinking"])),
            "signature_delta" => append(&mut block["signature"], text(&delta["signature"])),
            "input_json_delta" => args.push_str(text(&delta["partial_json"])),
            "citations_delta" => {
                block["citations"] = items(&block["citations"]).iter().chain([&delta["citation"]]).cloned().collect();
            }
            _ => {}
        }
    }

    /// Each count is a running total.
    fn update_tokens(&mut self, usage: &Value) {
        let TokenCounts { input, cache_read, cache_write, output } = &mut self.tokens;
        for (count, field) in [
            (input, "input_tokens"),
            (cache_read, "cache_read_input_tokens"),
            (cache_write, "cache_creation_input_tokens"),
            (output, "output_tokens"),
        ] {
            *count = tokens::count(&usage[field]).unwrap_or(0).max(*count);
        }
    }
}
