//! A model's answer, in a provider-neutral form.

use std::{collections::HashSet, ops::ControlFlow};

use serde_json::{Value, json};
use wardroom_core::text::check_json;
use wardroom_schema::lossy_json;

use super::{failure::ProviderError, finish::FinishReason, tokens::TokenCounts};

/// The most that one answer may put in a history.
const MAX_ANSWER_BYTES: usize = 2 << 20;
pub const MAX_CALLS: usize = 128;

/// Builds an answer from what one kind of provider sends.
pub trait AnswerParser {
    /// Handles a frame that only adds words, without building a `Value` of it. Returns false for any other.
    fn take_text_frame(&mut self, _data: &str) -> bool {
        false
    }
    /// Handles one streamed frame. Returns `Break` at the frame that ends the stream.
    fn on_frame(&mut self, frame: Value) -> ControlFlow<()>;
    /// Handles an answer that was not streamed.
    fn on_whole_body(&mut self, answer: Value) -> Result<(), ProviderError>;
    /// The words that frames have added to the answer since the last call.
    fn take_new_words(&mut self) -> String;
    /// Whether the model has said why it stopped.
    fn has_finished(&self) -> bool;
    fn take_answer(&mut self) -> ModelAnswer;
}

#[derive(Default)]
pub struct ModelAnswer {
    pub text: String,
    /// Whatever else the provider put in the message, in its own shape.
    pub attached: Value,
    pub calls: Vec<RequestedCall>,
    pub finish: FinishReason,
    pub tokens: TokenCounts,
    pub is_from_ollama: bool,
}

/// A call as it arrived.
#[derive(Clone, Default)]
pub struct RequestedCall {
    pub id: String,
    pub name: String,
    pub args: String,
    pub attached: Value,
}

impl ModelAnswer {
    /// Rejects an incomplete or oversized answer. A valid one finishes as `Done`, `Length` or `Refused`.
    pub(super) fn validate(self) -> Result<Self, ProviderError> {
        match (&self.finish, self.calls.is_empty()) {
            (FinishReason::Abnormal(reason), _) => {
                Err(ProviderError::retryable(format!("its answer broke off with {reason:?}")))
            }
            // A proxy that loses its model may still close the stream in good form.
            (FinishReason::Unspecified, true) => {
                Err(ProviderError::retryable("its answer ended with no reason for stopping"))
            }
            (FinishReason::Calls, true) => {
                Err(ProviderError::retryable("it stopped for a tool call that never arrived"))
            }
            // Calls do not end the work, and each one's arguments are checked.
            (FinishReason::Unspecified | FinishReason::Calls, false) => {
                Self { finish: FinishReason::Done, ..self }.check_limits()
            }
            (FinishReason::Done | FinishReason::Length | FinishReason::Refused, _) => self.check_limits(),
        }
    }

    fn check_limits(self) -> Result<Self, ProviderError> {
        let size = |value: &Value| value.to_string().len();
        let calls =
            self.calls.iter().map(|call| call.id.len() + call.name.len() + call.args.len() + size(&call.attached));
        if self.text.len() + size(&self.attached) + calls.sum::<usize>() > MAX_ANSWER_BYTES {
            Err(ProviderError::too_large())
        } else if self.calls.len() > MAX_CALLS {
            Err(ProviderError::Fatal(format!("it made more than {MAX_CALLS} calls at once")))
        } else {
            Ok(self)
        }
    }
}

impl RequestedCall {
    /// The arguments, if they are a complete JSON object. Empty ones count only if the model is known to have stopped
    /// by itself.
    pub fn complete_args(&self, finish: &FinishReason) -> Option<Value> {
        if self.args.trim().is_empty() {
            return (*finish == FinishReason::Done).then(|| json!({}));
        }
        let args = lossy_json::from_str(&self.args).ok().filter(Value::is_object)?;
        check_json("arguments", &args, MAX_ANSWER_BYTES).is_ok().then_some(args)
    }
}

/// The calls of one answer so far. Some servers send a call twice, and some give every call the same id, so a repeat is
/// alike in id, name and arguments.
#[derive(Default)]
pub struct SeenCalls(HashSet<(String, String, Option<Value>)>);

impl SeenCalls {
    pub fn is_new(&mut self, call: &RequestedCall) -> bool {
        call.id.is_empty()
            || self.0.insert((call.id.clone(), call.name.clone(), call.complete_args(&FinishReason::Done)))
    }
}

/// A server that does not parse a model's reasoning leaves it at the start of the text, in `<think>` tags. Some chat templates
/// put the opening tag in the prompt, which leaves only a closing one on a line of its own.
pub fn strip_reasoning(text: &str) -> &str {
    let words = match text.trim_start().strip_prefix("<think>") {
        Some(thoughts) => thoughts.split_once("</think>").map_or("", |(_, words)| words),
        None => match text.split_once("\n</think>\n") {
            Some((thoughts, words)) if !thoughts.contains("<think>") && thoughts.matches("```").count() % 2 == 0 => {
                words
            }
            Some(_) | None => return text,
        },
    };
    words.trim_start_matches(['\r', '\n'])
}

/// The value as a string, or `""` if it is not one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The value's items, or none if it is not an array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Appends a streamed piece to the text received so far.
pub fn append(text: &mut Value, piece: &str) {
    match text {
        Value::String(text) => text.push_str(piece),
        _ => *text = piece.into(),
    }
}
