//! Why a model stopped.

use serde_json::Value;

use super::{answer::text, error_report::has_error};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum FinishReason {
    #[default]
    Unspecified,
    Done,
    /// The model stopped so that its tool calls could run.
    Calls,
    /// The model reached its output limit, or the server paused it. It can be asked to continue.
    Length,
    Refused,
    /// Any other reason, such as `abort` or `network_error`.
    Abnormal(String),
}

impl FinishReason {
    /// Reads a `finish_reason` or `stop_reason`. Servers invent their own, so only a known one says that an answer is whole.
    pub fn of(reason: &str) -> Self {
        match reason.to_ascii_lowercase().as_str() {
            "" => Self::Unspecified,
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" => Self::Done,
            "tool_calls" | "function_call" | "tool_use" => Self::Calls,
            "length" | "model_length" | "max_tokens" | "max_output_tokens" | "pause_turn" => Self::Length,
            "content_filter" | "refusal" | "safety" | "recitation" | "prohibited_content" => Self::Refused,
            _ => Self::Abnormal(reason.into()),
        }
    }

    /// Reads a chat completion's choice. A router may say `stop` and give its provider's own reason beside it.
    pub fn of_choice(choice: &Value) -> Self {
        if has_error(choice) {
            return Self::Abnormal("error".into());
        }
        let mut finish = Self::of(text(&choice["finish_reason"]));
        let native = text(&choice["native_finish_reason"]);
        match Self::of(native) {
            // Providers have many words for a good ending, so an unknown one proves nothing here.
            Self::Abnormal(_) if !native.eq_ignore_ascii_case("malformed_function_call") => {}
            Self::Unspecified | Self::Done | Self::Calls => {}
            unfinished => finish.update(unfinished),
        }
        finish
    }

    /// Merges a later frame's reason. A `stop` that merely closes the stream does not override an earlier reason.
    pub(super) fn update(&mut self, later: Self) {
        if later != Self::Unspecified && matches!(self, Self::Unspecified | Self::Done) {
            *self = later;
        }
    }
}
