//! The content that a span has only on request: briefs, results, messages, arguments and the words of errors.

use serde_json::{Value, json};
use wardroom_core::{BodyReader, Result, steps::read_step, text::truncate};
use wardroom_schema::{
    Body, Text,
    runtime::{StepContent, StepKind, StepRecord},
};

use super::otlp::Span;
use crate::providers::recorded::{Message, Request};

/// Keeps a request under the few MiB that collectors take.
const MAX_ATTRIBUTE_BYTES: usize = 256 << 10;

pub enum SpanContent {
    Step(Box<StepRecord>),
    Assignment { brief: Body, result: Option<Body>, detail: Option<Body> },
}

impl SpanContent {
    pub fn add_to(&self, span: &mut Span, bodies: &BodyReader) -> Result<()> {
        let error = match self {
            Self::Step(record) => {
                let StepContent { input, output, error, .. } = read_step(bodies, record)?;
                add_step(span, record.step.kind, input, output);
                error
            }
            Self::Assignment { brief, result, detail } => {
                set_input_messages(span, vec![Message::of_text("user", &*bodies.read(brief)?)]);
                if let Some(result) = result {
                    set_output_message(span, Message::of_text("assistant", &*bodies.read(result)?), "stop");
                }
                detail.as_ref().map(|detail| bodies.read(detail)).transpose()?
            }
        };
        if let Some((status, error)) = span.status.as_mut().zip(error) {
            status.message = truncate(&error, MAX_ATTRIBUTE_BYTES).to_string();
        }
        Ok(())
    }
}

fn add_step(span: &mut Span, kind: StepKind, input: Value, output: Value) {
    match (kind, Request::read(&input)) {
        (StepKind::Model, Some(Request { system, messages, .. })) => {
            if !system.is_empty() {
                set_value(span, "gen_ai.system_instructions", json!(system));
            }
            set_input_messages(span, messages);
            let finish_reason = match output["finish"].as_str() {
                Some("length") => "length",
                Some("refused") => "content_filter",
                _ if output["calls"].get(0).is_some() => "tool_call",
                _ => "stop",
            };
            if !output.is_null() {
                set_output_message(span, Message::of_answer(&output), finish_reason);
            }
        }
        (StepKind::Tool, _) => {
            set_value(span, "gen_ai.tool.call.arguments", input);
            set_value(span, "gen_ai.tool.call.result", output);
        }
        (StepKind::Model | StepKind::Custom, _) => {
            set_value(span, "wardroom.step.input", input);
            set_value(span, "wardroom.step.output", output);
        }
    }
}

/// Of a conversation that is too long, the latest messages are kept.
fn set_input_messages(span: &mut Span, messages: Vec<Message>) {
    let mut size = 1;
    let fitting = messages.iter().rev().take_while(|message| {
        size += json!(message).to_string().len() + 1;
        size <= MAX_ATTRIBUTE_BYTES
    });
    let first = messages.len().saturating_sub(fitting.count().max(1));
    set_value(span, "gen_ai.input.messages", json!(messages[first..]));
}

fn set_output_message(span: &mut Span, Message { role, parts }: Message, finish_reason: &str) {
    set_value(span, "gen_ai.output.messages", json!([{"role": role, "parts": parts, "finish_reason": finish_reason}]));
}

fn set_value(span: &mut Span, key: &str, value: Value) {
    let text: Text = match value {
        Value::Null => return,
        Value::String(text) => text.into(),
        value => value.to_string().into(),
    };
    span.set_text(key, truncate(&text, MAX_ATTRIBUTE_BYTES));
}
