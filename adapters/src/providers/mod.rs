//! One request to a model, and its answer.
//!
//! To add a provider: implement `WireFormat` in a file beside `openai.rs`, add a variant to `Provider` in `settings.rs`,
//! and pair the two in `Provider::wire_format` below.

mod answer;
mod anthropic;
mod failure;
mod finish;
mod limits;
mod message;
mod object_end;
mod openai;
pub mod recorded;
mod request_head;
mod settings;
mod tokens;
mod wire_format;

use std::{cell::Cell, io, pin::pin, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{
    Client, RequestBuilder, Response,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::Value;
use sse_stream::SseByteStream;
use wardroom_schema::{
    Text,
    runtime::{Allowance, Usage},
};

pub use self::settings::{Model, Provider};
use self::{answer::AnswerParser, failure::ErrorLine, wire_format::WireFormat};
pub(crate) use self::{
    answer::{ModelAnswer, strip_reasoning},
    failure::{ProviderError, Retries},
    finish::FinishReason,
    message::{CallStage, ModelCall, ModelMessage, ModelRequest, ModelStep, ToolDefinition},
    request_head::RequestHead,
    tokens::TokenCounts,
};
use crate::{
    keys::{self, KeyError},
    net,
    timeout::timeout,
};

/// A stream wraps each token in some 250 bytes, so this is above the longest answer that any model gives.
const MAX_BODY_BYTES: usize = 48 << 20;
const LIST_MODELS_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a stream is still read after an error, for the usage that may follow it.
const USAGE_AFTER_ERROR_TIMEOUT: Duration = Duration::from_secs(1);

impl Provider {
    pub(crate) fn wire_format(self) -> &'static dyn WireFormat {
        match self {
            Self::OpenAi => &openai::OpenAi,
            Self::Anthropic => &anthropic::Anthropic,
        }
    }

    /// Whether it has OpenAI's routes for transcribing a recording and drawing a picture.
    pub fn serves_audio_and_images(self) -> bool {
        match self {
            Self::OpenAi => true,
            Self::Anthropic => false,
        }
    }

    /// The `base_url` of a model whose settings give none.
    pub fn default_base_url(self) -> Option<&'static str> {
        self.wire_format().default_base_url()
    }

    /// What a model's `base_url` must end with.
    pub fn base_url_suffix(self) -> &'static str {
        self.wire_format().base_url_suffix()
    }
}

/// The headers of every request to a model.
pub(crate) fn model_headers(model: &Model) -> Result<HeaderMap, KeyError> {
    let format = model.provider.wire_format();
    let mut headers = format.fixed_headers();
    if let Some(variable) = &model.api_key_env {
        let (name, scheme) = format.key_header();
        headers.insert(name, keys::header(scheme, variable)?);
    }
    Ok(headers)
}

/// What the caller is told while an answer arrives.
pub(crate) struct AnswerObserver<'a> {
    /// Takes the rate limits that the response's headers report.
    pub on_allowances: &'a dyn Fn(Vec<Allowance>),
    /// Called for each frame of a stream.
    pub on_frame: &'a dyn Fn(),
}

pub(crate) struct Endpoint<'a> {
    pub name: &'a Text,
    pub model: &'a Model,
    client: Client,
    headers: HeaderMap,
}

impl<'a> Endpoint<'a> {
    pub fn new(name: &'a Text, model: &'a Model, clients: &net::HttpClients) -> Result<Self, String> {
        let unusable = |why| format!("The model {name} cannot be used: {why}.");
        let headers = model_headers(model).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { name, model, client: clients.for_url(&model.base_url).map_err(unusable)?, headers })
    }

    /// Identifies this server and model. A signature in an answer is valid for no other.
    pub fn source(&self) -> String {
        format!("{:?} {} {}", self.model.provider, self.model.base_url, self.model.model)
    }

    pub fn request_head(&self, request: &ModelRequest) -> RequestHead {
        let Value::Object(mut fields) = self.model.provider.wire_format().chat_body(self.model, request) else {
            unreachable!("a body is an object")
        };
        if request.tools.is_empty() {
            // OpenAI refuses an empty list.
            fields.remove("tools");
        }
        fields.extend(self.model.extra.clone());
        RequestHead::new(fields)
    }

    /// A conversation in this provider's shape.
    pub fn messages(&self, request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
        self.model.provider.wire_format().chat_messages(request, conversation)
    }

    /// Sends an encoded `body` once, until `abandon` resolves. Also returns the usage, since a broken or abandoned answer
    /// costs tokens.
    pub async fn ask(
        &self,
        body: Vec<u8>,
        observer: &AnswerObserver<'_>,
        abandon: impl Future,
    ) -> (Result<ModelAnswer, ProviderError>, Option<Usage>) {
        let format = self.model.provider.wire_format();
        let route = format.chat_route();
        let mut parser = format.chat_parser();
        let mut began = false;
        let read = async {
            let post = self.client.post(format!("{}/{route}", self.model.base_url));
            let post = post.header(CONTENT_TYPE, "application/json").body(body);
            let response = self.send(post).await?;
            let allowances = limits::allowances(response.headers());
            if response.status().is_success() || !allowances.is_empty() {
                (observer.on_allowances)(allowances);
            }
            let response = self.error_for_status(response).await?;
            began = true;
            self.read(response, &mut *parser, observer).await
        };
        let read = tokio::select! {
            biased;
            _ = abandon => Err(ProviderError::Abandoned),
            read = read => read,
        };
        let answer = parser.take_answer();
        let mut usage = answer.tokens.usage(self.model);
        if read.is_err() && answer.finish == FinishReason::Unspecified {
            usage.undercounted_calls = 1;
        }
        (read.and_then(|()| answer.validate()), began.then_some(usage))
    }

    /// The model names that the server lists, if it has such a route.
    pub async fn models(&self) -> Result<Option<Vec<String>>, String> {
        let route = self.model.provider.wire_format().models_route();
        let get = self.client.get(format!("{}/{route}", self.model.base_url)).timeout(LIST_MODELS_TIMEOUT);
        let response = self.send(get).await.map_err(ProviderError::into_message)?;
        if matches!(response.status().as_u16(), 404 | 405 | 501) {
            return Ok(None);
        }
        let response = self.error_for_status(response).await.map_err(ProviderError::into_message)?;
        let list = json(self.chunks(response)).await.map_err(ProviderError::into_message)?;
        let ids = |models: &Vec<Value>| models.iter().filter_map(|model| Some(model["id"].as_str()?.into())).collect();
        Ok(list["data"].as_array().or(list.as_array()).map(ids))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ProviderError> {
        match timeout(self.model.timeout.0, request.headers(self.headers.clone()).send()).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(ProviderError::retryable(format!(
                "{} cannot be reached: {}",
                self.model.base_url,
                net::root_cause(&error)
            ))),
            Err(_) => Err(ProviderError::retryable(self.timeout_message())),
        }
    }

    fn timeout_message(&self) -> String {
        format!("it was silent for {}", self.model.timeout)
    }

    async fn error_for_status(&self, response: Response) -> Result<Response, ProviderError> {
        let status = response.status();
        let after = limits::retry_after(response.headers());
        if status.is_success() {
            return Ok(response);
        }
        let body = read_body(self.chunks(response)).await.unwrap_or_default();
        Err(ProviderError::of_status(status, &String::from_utf8_lossy(&body), after))
    }

    /// Streams a response's body, ending in an error if it is idle too long or grows too large.
    fn chunks(&self, response: Response) -> impl Stream<Item = io::Result<Bytes>> {
        stream::try_unfold((response, 0), async |(mut response, size)| {
            let chunk = timeout(self.model.timeout.0, response.chunk()).await;
            match chunk.map_err(|_| io::Error::other(self.timeout_message()))?.map_err(io::Error::other)? {
                Some(chunk) if size + chunk.len() > MAX_BODY_BYTES => Err(io::ErrorKind::FileTooLarge.into()),
                Some(chunk) => Ok(Some((chunk.clone(), (response, size + chunk.len())))),
                None => Ok(None),
            }
        })
    }

    /// Servers mislabel their bodies, so the first byte tells a stream from a plain answer.
    async fn read(
        &self,
        response: Response,
        parser: &mut dyn AnswerParser,
        observer: &AnswerObserver<'_>,
    ) -> Result<(), ProviderError> {
        let mut chunks = pin!(self.chunks(response));
        let mut opening = Vec::new();
        while opening.trim_ascii_start().is_empty() {
            let chunk = chunks.try_next().await.map_err(|error| ProviderError::of_body(&error))?;
            opening = chunk.ok_or_else(|| ProviderError::retryable("its answer was empty"))?.into();
        }
        let is_plain = matches!(opening.trim_ascii_start()[0], b'{' | b'[' | b'<');
        let chunks = stream::iter([Ok(opening.into())]).chain(chunks);
        if is_plain {
            let answer = json(chunks).await?;
            // An answer that failed may still count its tokens, so it is read all the same.
            let failure = ProviderError::embedded_in(&answer);
            let read = parser.on_whole_body(answer);
            return failure.map_or(read, Err);
        }
        let mut error_line = ErrorLine::default();
        let read = read_events(chunks.inspect_ok(|chunk| error_line.scan(chunk)), parser, observer).await;
        error_line.failure().map_or(read, Err)
    }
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
    let failure = loop {
        let Some(event) = events.next().await else {
            return if parser.has_finished() { Ok(()) } else { Err(ProviderError::retryable("its answer broke off")) };
        };
        let event = match event {
            Ok(event) => event,
            // Only the count of tokens can be missing once the model has said why it stopped.
            Err(_) if parser.has_finished() => return Ok(()),
            Err(error) => return Err(broken.take().unwrap_or_else(|| ProviderError::retryable(error.to_string()))),
        };
        let data = event.data.unwrap_or_default();
        let frame = match (data.trim(), event.event.as_deref()) {
            ("[DONE]", _) => return Ok(()),
            (data, Some("error")) => break ProviderError::of_frame(data),
            ("", _) | (_, Some("ping")) => continue,
            (data, _) if parser.take_text_frame(data) => {
                (observer.on_frame)();
                continue;
            }
            // Passing over a frame could drop a piece from the middle of a call's arguments.
            (data, _) => serde_json::from_str(data).map_err(|_| ProviderError::retryable("its stream was garbled"))?,
        };
        let failure = ProviderError::embedded_in(&frame);
        let flow = parser.on_frame(frame);
        if let Some(failure) = failure {
            break failure;
        }
        (observer.on_frame)();
        if flow.is_break() {
            return Ok(());
        }
    };
    let rest = async {
        while let Some(Ok(event)) = events.next().await
            && let Ok(frame) = serde_json::from_str(event.data.as_deref().unwrap_or("null"))
            && parser.on_frame(frame).is_continue()
        {}
    };
    timeout(USAGE_AFTER_ERROR_TIMEOUT, rest).await.ok();
    Err(failure)
}

async fn read_body(chunks: impl Stream<Item = io::Result<Bytes>>) -> Result<Vec<u8>, ProviderError> {
    chunks.map_ok(Vec::from).try_concat().await.map_err(|error| ProviderError::of_body(&error))
}

async fn json(chunks: impl Stream<Item = io::Result<Bytes>>) -> Result<Value, ProviderError> {
    serde_json::from_slice(&read_body(chunks).await?)
        .map_err(|_| ProviderError::retryable("its answer was not JSON; check base_url"))
}
