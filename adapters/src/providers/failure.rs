//! The ways in which a request fails.

use std::{io, time::Duration};

use super::{adjustment::names, settings::Model};
use crate::net;

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderError {
    /// The same request may succeed later.
    Retryable {
        why: String,
        delay: RetryDelay,
    },
    TooLong {
        why: String,
        limit: SizeLimit,
    },
    /// A filter objects to something that the request says.
    RefusedContent(String),
    /// The server does not take some part of the request: an option, a tool, or something in the conversation.
    Unsupported(String),
    /// No change that the engine could make would help.
    Fatal(String),
    /// The caller stopped waiting for the answer.
    Abandoned,
}

/// What a request is too long for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SizeLimit {
    /// The model's context, as a code says.
    Context,
    /// A server's or a proxy's limit on a body.
    Bytes,
    /// Something that may change, or that only the error's words suggest.
    Uncertain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RetryDelay {
    Usual,
    /// A rate limit was reached, and the server did not say for how long.
    Throttled,
    Asked(Duration),
}

impl ProviderError {
    pub(super) fn retryable(why: impl Into<String>) -> Self {
        Self::Retryable { why: why.into(), delay: RetryDelay::Usual }
    }

    pub(super) fn too_large() -> Self {
        Self::Fatal("its answer was too large".into())
    }

    pub(super) fn of_body(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::too_large(),
            _ => Self::retryable(format!("its answer broke off: {}", net::root_cause(error))),
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Retryable { why, .. }
            | Self::TooLong { why, .. }
            | Self::RefusedContent(why)
            | Self::Unsupported(why)
            | Self::Fatal(why) => why,
            Self::Abandoned => "its answer was no longer awaited",
        }
    }

    pub fn has_status(&self, status: u16) -> bool {
        self.message().starts_with(&format!("it answered {status}"))
    }

    /// A sentence to follow `message`, on what to change in `[models.{name}]`. It is empty if the error does not show that.
    pub fn advice(&self, name: &str, model: &Model) -> String {
        let why = self.message();
        let refuses_key = self.has_status(401) || why.contains("API key not valid");
        // The Responses API has `reasoning.effort` for `reasoning_effort`.
        let named_extra = model.extra.keys().find(|field| names(why, field) || names(why, &field.replace('_', ".")));
        let change = match (self, named_extra, &model.api_key_env) {
            (Self::Retryable { .. } | Self::RefusedContent(_) | Self::Abandoned, ..) => return String::new(),
            (Self::TooLong { .. }, ..) => {
                "Give the bot fewer tools or shorter instructions, or lower max_tokens".into()
            }
            _ if why.contains("v1/responses") && model.wire_format().chat_route() == "chat/completions" => {
                "Set provider = \"openai-responses\"".into()
            }
            (.., Some(variable)) if refuses_key => format!("Put a valid key in {variable}, which is api_key_env"),
            (.., None) if refuses_key => "Set api_key_env".into(),
            _ if self.has_status(404) => "Correct model, base_url or provider".into(),
            (_, Some(field), _) => format!("Change or remove {field} of extra"),
            (Self::Unsupported(_), ..) if why.contains("max_") => "Change max_tokens".into(),
            _ if why.contains("support tool") => "Set model to one that supports tools".into(),
            (Self::Unsupported(_) | Self::Fatal(_), ..) => return String::new(),
        };
        format!("{} {change} in [models.{name}].", if why.ends_with('.') { "" } else { "." })
    }
}
