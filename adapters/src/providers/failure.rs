//! The ways in which a request fails, and when it is tried again.

use std::{io, time::Duration};

use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{answer::text, settings::Model};
use crate::net;

const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
/// A turn holds its slot while it waits, so a longer `Retry-After` fails the turn, with the delay in the message.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// Providers share no error codes, so these errors are recognized by phrases in their messages.
const CONTEXT_OVERFLOW_PHRASES: [&str; 10] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "input is too long",
    "too many tokens",
    "maximum number of tokens",
    "maximum prompt length",
];
const OPTIONAL_FIELD_NAMES: [&str; 8] = [
    "response_format",
    "json_schema",
    "stream_options",
    "cache_control",
    "reasoning",
    "thinking",
    "signature",
    "extra_content",
];

#[derive(Clone)]
pub enum ProviderError {
    /// The same request may succeed later.
    Retryable {
        why: String,
        after: Option<Duration>,
    },
    /// The request does not fit the model's context.
    ContextOverflow(String),
    /// The server rejected an optional part of the request.
    UnsupportedOption(String),
    Permanent(String),
    /// The caller stopped waiting for the answer.
    Abandoned,
}

impl ProviderError {
    pub(super) fn retryable(why: impl Into<String>) -> Self {
        Self::Retryable { why: why.into(), after: None }
    }

    pub(super) fn too_large() -> Self {
        Self::Permanent("its answer was too large".into())
    }

    pub(super) fn of_body(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::too_large(),
            _ => Self::retryable(format!("its answer broke off: {}", net::root_cause(error))),
        }
    }

    pub(super) fn of_status(status: StatusCode, body: &str, after: Option<Duration>) -> Self {
        if status.is_redirection() {
            return Self::Permanent(format!("it answered {status}, and redirects are not followed; correct base_url"));
        }
        Self::classify(status.as_u16(), body, format!("it answered {status}: {}", message(body)), after)
    }

    /// The error in a body or frame that came under a status of success.
    pub(super) fn embedded_in(frame: &Value) -> Option<Self> {
        let choice = &frame["choices"][0];
        if has_error(choice) {
            return Some(Self::of_frame(&json!({"error": choice["error"]}).to_string()));
        }
        let failed = has_error(frame) || frame["object"] == "error" || choice["finish_reason"] == "error";
        failed.then(|| Self::of_frame(&frame.to_string()))
    }

    pub(super) fn of_frame(body: &str) -> Self {
        let error = serde_json::from_str::<Value>(body).unwrap_or_default()["error"].clone();
        let status = match text(&error["type"]) {
            "invalid_request_error" => 400,
            "authentication_error" | "permission_error" => 401,
            _ => error["code"].as_u64().filter(|code| (400..600).contains(code)).map_or(500, |code| code as u16),
        };
        Self::classify(status, body, format!("it sent an error: {}", message(body)), None)
    }

    fn classify(status: u16, body: &str, why: String, after: Option<Duration>) -> Self {
        let body = body.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| body.contains(word));
        match status {
            429 if mentions(&["insufficient_quota"]) => Self::Permanent(why),
            413 => Self::ContextOverflow(why),
            400 | 422 | 500 if mentions(&CONTEXT_OVERFLOW_PHRASES) => Self::ContextOverflow(why),
            400 | 422 if mentions(&OPTIONAL_FIELD_NAMES) => Self::UnsupportedOption(why),
            408 | 409 | 429 | 500.. => Self::Retryable { why, after },
            _ => Self::Permanent(why),
        }
    }

    pub fn into_message(self) -> String {
        match self {
            Self::Retryable { why, .. }
            | Self::ContextOverflow(why)
            | Self::UnsupportedOption(why)
            | Self::Permanent(why) => why,
            Self::Abandoned => "its answer was no longer awaited".into(),
        }
    }
}

pub(super) fn has_error(object: &Value) -> bool {
    object["error"].is_object() || !text(&object["error"]).is_empty()
}

/// Watches a stream for a line that starts with `error:`. Older llama.cpp servers send one, and an SSE decoder skips it.
#[derive(Default)]
pub(super) struct ErrorLine {
    line: Vec<u8>,
    found: bool,
}

impl ErrorLine {
    const FIELD: &[u8] = b"error:";

    pub fn scan(&mut self, chunk: &[u8]) {
        for &byte in chunk {
            match byte {
                _ if self.found => return,
                b'\n' | b'\r' if self.line.starts_with(Self::FIELD) => self.found = true,
                b'\n' | b'\r' => self.line.clear(),
                _ => self.line.push(byte),
            }
        }
    }

    pub fn failure(&self) -> Option<ProviderError> {
        let said = String::from_utf8_lossy(self.line.strip_prefix(Self::FIELD)?);
        let error = serde_json::from_str(&said).unwrap_or_else(|_| json!(said));
        Some(ProviderError::of_frame(&json!({"error": error}).to_string()))
    }
}

fn message(body: &str) -> String {
    let parsed = serde_json::from_str::<Value>(body).unwrap_or_default();
    let places = [&parsed["error"]["message"], &parsed[0]["error"]["message"], &parsed["error"], &parsed["message"]];
    places.into_iter().find_map(Value::as_str).unwrap_or(body).trim().into()
}

pub struct Retries {
    allowed: u32,
    made: u32,
}

impl Retries {
    pub fn of(model: &Model) -> Self {
        Self { allowed: model.retries, made: 0 }
    }

    /// How long to wait before the next attempt, or why there is none.
    pub fn next_delay(&mut self, asked: Option<Duration>) -> Result<Duration, String> {
        let own = (INITIAL_RETRY_DELAY * (1 << self.made)).min(MAX_RETRY_DELAY);
        self.made += 1;
        match asked {
            Some(asked) if asked > MAX_RETRY_AFTER => Err(format!("asks for a wait of {} seconds", asked.as_secs())),
            _ if self.allowed == 0 => Err("failed".into()),
            _ if self.made > self.allowed => Err(format!("failed {} times", self.made)),
            _ => Ok(asked.unwrap_or(own)),
        }
    }
}
