//! A model's answer, in a provider-neutral form.

use std::{collections::HashSet, ops::ControlFlow};

use serde_json::{Value, json};
use wardroom_core::text::check_json;

use super::{failure::Failure, finish::Finish, tokens::Tokens};

/// The most that one answer may put in a history.
const LARGEST_ANSWER: usize = 2 << 20;
pub const MOST_CALLS: usize = 128;

/// Builds an answer from what one kind of provider sends.
pub trait Reader {
    /// Handles one streamed frame. Returns `Break` at the frame that ends the stream.
    fn frame(&mut self, frame: Value) -> ControlFlow<()>;
    /// Handles an answer that was not streamed.
    fn whole(&mut self, answer: Value) -> Result<(), Failure>;
    /// Whether the model has said why it stopped.
    fn has_finished(&self) -> bool;
    fn answer(&mut self) -> Answer;
}

#[derive(Default)]
pub struct Answer {
    pub text: String,
    /// Whatever else the provider put in the message, in its own shape.
    pub attached: Value,
    pub calls: Vec<Wanted>,
    pub finish: Finish,
    pub tokens: Tokens,
}

/// A call as it arrived.
#[derive(Clone, Default)]
pub struct Wanted {
    pub id: String,
    pub name: String,
    pub args: String,
    pub attached: Value,
}

impl Answer {
    /// Rejects an incomplete or oversized answer. A valid one finishes as `Done`, `Length` or `Refused`.
    pub(super) fn checked(self) -> Result<Self, Failure> {
        match (&self.finish, self.calls.is_empty()) {
            (Finish::Broken(reason), _) => Err(Failure::passing(format!("its answer broke off with {reason:?}"))),
            // A proxy that loses its model may still close the stream in good form.
            (Finish::Unsaid, true) => Err(Failure::passing("its answer ended with no reason for stopping")),
            (Finish::Calls, true) => Err(Failure::passing("it stopped for a tool call that never arrived")),
            // Calls do not end the work, and each one's arguments are checked.
            (Finish::Unsaid | Finish::Calls, false) => Self { finish: Finish::Done, ..self }.bounded(),
            (Finish::Done | Finish::Length | Finish::Refused, _) => self.bounded(),
        }
    }

    fn bounded(self) -> Result<Self, Failure> {
        let size = |value: &Value| value.to_string().len();
        let calls =
            self.calls.iter().map(|call| call.id.len() + call.name.len() + call.args.len() + size(&call.attached));
        if self.text.len() + size(&self.attached) + calls.sum::<usize>() > LARGEST_ANSWER {
            Err(Failure::too_large())
        } else if self.calls.len() > MOST_CALLS {
            Err(Failure::Lasting(format!("it made more than {MOST_CALLS} calls at once")))
        } else {
            Ok(self)
        }
    }
}

impl Wanted {
    /// The arguments, if they are a complete JSON object. Empty ones count only if the model is known to have stopped
    /// by itself.
    pub fn whole_args(&self, finish: &Finish) -> Option<Value> {
        if self.args.trim().is_empty() {
            return (*finish == Finish::Done).then(|| json!({}));
        }
        let args = serde_json::from_str(&self.args).ok().filter(Value::is_object)?;
        check_json("arguments", &args, LARGEST_ANSWER).is_ok().then_some(args)
    }
}

/// The calls of one answer so far. Some servers send a call twice, and some give every call the same id, so a repeat is
/// alike in id, name and arguments.
#[derive(Default)]
pub struct SeenCalls(HashSet<(String, String, Option<Value>)>);

impl SeenCalls {
    pub fn is_new(&mut self, call: &Wanted) -> bool {
        call.id.is_empty() || self.0.insert((call.id.clone(), call.name.clone(), call.whole_args(&Finish::Done)))
    }
}

/// A server that does not parse a model's reasoning leaves it at the start of the text, in `<think>` tags.
pub fn without_thoughts(text: &str) -> &str {
    match text.trim_start().strip_prefix("<think>") {
        Some(thoughts) => {
            thoughts.split_once("</think>").map_or("", |(_, words)| words.trim_start_matches(['\r', '\n']))
        }
        None => text,
    }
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
