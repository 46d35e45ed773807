//! One model on one server, and the requests that it is sent.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, stream};
use reqwest::{
    Client, RequestBuilder, Response,
    header::{CONTENT_TYPE, HeaderMap},
};
use serde_json::Value;
use wardroom_schema::{Text, runtime::Usage};

use super::{
    adjustment::Adjustment,
    answer::ModelAnswer,
    error_report::ErrorReport,
    failure::ProviderError,
    finish::FinishReason,
    limits,
    message::{ModelMessage, ModelRequest},
    request_head::RequestHead,
    response_body::{AnswerObserver, read_answer, read_body, read_json},
    settings::{Model, SHORT_ANSWER_TOKENS},
};
use crate::{
    keys::{self, KeyError},
    net,
    timeout::timeout,
};

/// A stream wraps each token in some 250 bytes, so this is above the longest answer that any model gives.
const MAX_BODY_BYTES: usize = 48 << 20;
const GET_TIMEOUT: Duration = Duration::from_secs(15);

/// The headers of every request to a model.
pub fn model_headers(model: &Model) -> Result<HeaderMap, KeyError> {
    let format = model.wire_format();
    let mut headers = format.fixed_headers();
    if let Some(variable) = &model.api_key_env {
        let (name, scheme) = format.key_header();
        headers.insert(name, keys::header(scheme, variable)?);
    }
    Ok(headers)
}

pub struct Endpoint<'a> {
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
        format!("{} {} {}", self.model.wire_format().name(), self.model.base_url, self.model.model)
    }

    pub fn request_head(&self, request: &ModelRequest) -> RequestHead {
        let (model, format) = (self.model, self.model.wire_format());
        let mut body = format.chat_body(model, request);
        if let Some(mut limit) = model.answer_limit() {
            if model.max_tokens.is_none() && request.has(&Adjustment::LowerDefaultLimit) {
                limit = limit.min(SHORT_ANSWER_TOKENS);
            }
            let fields = format.limit_fields(model);
            body[fields[if request.has(&Adjustment::OtherLimitName) { fields.len() - 1 } else { 0 }]] = limit.into();
        }
        format.add_extra(&mut body, &model.extra);
        let Value::Object(mut fields) = body else { unreachable!("a body is an object") };
        if request.tools.is_empty() {
            // OpenAI refuses an empty list.
            fields.remove("tools");
        }
        RequestHead::new(fields, format.conversation_field())
    }

    /// A conversation in this provider's shape.
    pub fn messages(&self, request: &ModelRequest, conversation: &[ModelMessage]) -> Vec<Value> {
        self.model.wire_format().chat_messages(request, conversation)
    }

    /// Sends an encoded `body` once, until `abandon` resolves. Also returns the usage, since a broken or abandoned answer
    /// costs tokens.
    pub async fn ask(
        &self,
        body: Vec<u8>,
        observer: &AnswerObserver<'_>,
        abandon: impl Future,
    ) -> (Result<ModelAnswer, ProviderError>, Option<Usage>) {
        let format = self.model.wire_format();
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
            read_answer(self.chunks(response), &mut *parser, observer).await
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
        let answer_bytes = answer.text.len() + answer.calls.iter().map(|call| call.args.len()).sum::<usize>();
        super::estimate_unreported(&mut usage, self.model, 0, answer_bytes);
        (read.and_then(|()| answer.validate()), began.then_some(usage))
    }

    /// The entries of the server's list of models, if it has such a route.
    pub async fn models(&self) -> Result<Option<Vec<Value>>, ProviderError> {
        let route = self.model.wire_format().models_route();
        let list = self.get_json(format!("{}/{route}", self.model.base_url)).await?;
        Ok(list.and_then(|list| list["data"].as_array().or(list.as_array()).cloned()))
    }

    /// `None` if the server has no such route.
    pub(super) async fn get_json(&self, url: String) -> Result<Option<Value>, ProviderError> {
        let response = self.send(self.client.get(url).timeout(GET_TIMEOUT)).await?;
        if matches!(response.status().as_u16(), 404 | 405 | 501) {
            return Ok(None);
        }
        read_json(self.chunks(self.error_for_status(response).await?)).await.map(Some)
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
        Err(ErrorReport::of_response(status, &String::from_utf8_lossy(&body), after))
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
}
