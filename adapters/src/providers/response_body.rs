//! Reads a response's body, whether it is a stream of events or plain JSON.

use std::{cell::Cell, io, ops::ControlFlow, pin::pin, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use wardroom_schema::{lossy_json, runtime::Allowance};

use super::{answer::AnswerParser, error_report::ErrorReport, failure::ProviderError};
use crate::timeout::timeout;

/// How long a stream is still read after an error, for the usage that may follow it.
const USAGE_AFTER_ERROR_TIMEOUT: Duration = Duration::from_secs(1);

/// What the caller is told while an answer arrives.
pub struct AnswerObserver<'a> {
    /// Takes the rate limits that the response's headers report.
    pub on_allowances: &'a dyn Fn(Vec<Allowance>),
    /// Called for each frame of a stream, with the words that it adds, if any.
    pub on_frame: &'a dyn Fn(&str),
}

/// Servers mislabel their bodies, so the first byte tells a stream from a plain answer.
pub async fn read_answer(
    chunks: impl Stream<Item = io::Result<Bytes>>,
    parser: &mut dyn AnswerParser,
    observer: &AnswerObserver<'_>,
) -> Result<(), ProviderError> {
    let mut chunks = pin!(chunks);
    let mut opening = Vec::new();
    while opening.trim_ascii_start().is_empty() {
        let chunk = chunks.try_next().await.map_err(|error| ProviderError::of_body(&error))?;
        opening = chunk.ok_or_else(|| ProviderError::retryable("its answer was empty"))?.into();
    }
    let is_plain = matches!(opening.trim_ascii_start()[0], b'{' | b'[' | b'<');
    let chunks = stream::iter([Ok(opening.into())]).chain(chunks);
    if is_plain {
        let answer = read_json(chunks).await?;
        // An answer that failed may still count its tokens, so it is read all the same.
        let failure = ErrorReport::embedded_in(&answer);
        let read = parser.on_whole_body(answer);
        return failure.map_or(read, Err);
    }
    let mut error_line = ErrorLine::default();
    let read = read_events(chunks.inspect_ok(|chunk| error_line.scan(chunk)), parser, observer).await;
    error_line.failure().map_or(read, Err)
}

async fn read_events(
    chunks: impl Stream<Item = io::Result<Bytes>>,
    parser: &mut dyn AnswerParser,
    observer: &AnswerObserver<'_>,
) -> Result<(), ProviderError> {
    // The decoder drops a last event that no blank line follows.
    let broken = Cell::new(None);
    let chunks = chunks.inspect_err(|error| broken.set(Some(ProviderError::of_body(error))));
    let mut events = pin!(SseByteStream::new(chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))));
    // A frame that ends in half a character waits for the next.
    let mut held = None;
    let failure = 'events: loop {
        let (mut data, is_error) = match events.next().await {
            Some(Ok(event)) if event.event.as_deref() == Some("ping") => continue,
            Some(Ok(event)) => (event.data.unwrap_or_default(), event.event.as_deref() == Some("error")),
            // Only the count of tokens can be missing once the model has said why it stopped.
            _ if held.is_none() && parser.has_finished() => return Ok(()),
            None if held.is_some() => (String::new(), false),
            None => return Err(ProviderError::retryable("its answer broke off")),
            Some(Err(error)) => {
                return Err(broken.take().unwrap_or_else(|| ProviderError::retryable(error.to_string())));
            }
        };
        if is_error {
            break ErrorReport::of_frame(&data);
        }
        let mut earlier: Option<String> = held.take();
        if let Some(earlier) = &mut earlier {
            lossy_json::join_pair(earlier, &mut data);
        }
        if lossy_json::ends_mid_pair(&data) {
            held = Some(std::mem::take(&mut data));
        }
        for data in earlier.iter().chain([&data]).map(|data| data.trim()).filter(|data| !data.is_empty()) {
            match take_frame(data, parser) {
                Ok(ControlFlow::Continue(())) => (observer.on_frame)(&parser.take_new_words()),
                Ok(ControlFlow::Break(())) => return Ok(()),
                Err(failure) => break 'events failure,
            }
        }
    };
    let rest = async {
        while let Some(Ok(event)) = events.next().await
            && let Ok(frame) = lossy_json::from_str(event.data.as_deref().unwrap_or("null"))
            && parser.on_frame(frame).is_continue()
        {}
    };
    timeout(USAGE_AFTER_ERROR_TIMEOUT, rest).await.ok();
    Err(failure)
}

/// Returns `Break` at the frame that ends the stream.
fn take_frame(data: &str, parser: &mut dyn AnswerParser) -> Result<ControlFlow<()>, ProviderError> {
    let data = &*lossy_json::repair(data);
    if data == "[DONE]" {
        return Ok(ControlFlow::Break(()));
    }
    if parser.take_text_frame(data) {
        return Ok(ControlFlow::Continue(()));
    }
    // Passing over a frame could drop a piece from the middle of a call's arguments.
    let frame = serde_json::from_str(data).map_err(|_| ProviderError::retryable("its stream was garbled"))?;
    let failure = ErrorReport::embedded_in(&frame);
    let flow = parser.on_frame(frame);
    failure.map_or(Ok(flow), Err)
}

pub async fn read_body(chunks: impl Stream<Item = io::Result<Bytes>>) -> Result<Vec<u8>, ProviderError> {
    chunks.map_ok(Vec::from).try_concat().await.map_err(|error| ProviderError::of_body(&error))
}

pub async fn read_json(chunks: impl Stream<Item = io::Result<Bytes>>) -> Result<Value, ProviderError> {
    lossy_json::from_slice(&read_body(chunks).await?)
        .map_err(|_| ProviderError::retryable("its answer was not JSON; check base_url"))
}

/// Watches a stream for a line that starts with `error:`. Older llama.cpp servers send one, and an SSE decoder skips it.
#[derive(Default)]
struct ErrorLine {
    line: Vec<u8>,
    found: bool,
}

impl ErrorLine {
    const FIELD: &[u8] = b"error:";

    fn scan(&mut self, chunk: &[u8]) {
        for &byte in chunk {
            match byte {
                _ if self.found => return,
                b'\n' | b'\r' if self.line.starts_with(Self::FIELD) => self.found = true,
                b'\n' | b'\r' => self.line.clear(),
                _ => self.line.push(byte),
            }
        }
    }

    fn failure(&self) -> Option<ProviderError> {
        let said = String::from_utf8_lossy(self.line.strip_prefix(Self::FIELD)?);
        let error = lossy_json::from_str(&said).unwrap_or_else(|_| json!(said));
        Some(ErrorReport::of_frame(&json!({"error": error}).to_string()))
    }
}
