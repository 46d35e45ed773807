//! Streamable HTTP in which a rejection keeps its status.
//!
//! rmcp's client hides the status of an answer that holds a JSON-RPC error, and drops an error that has no id. Yet only the
//! status tells a call that was turned away from one that failed midway.

use std::{collections::HashMap, future::ready, io, sync::Arc};

use futures_util::{StreamExt, TryStream, TryStreamExt};
use reqwest::{
    Client, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, ErrorCode},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
            StreamableHttpResponseLimits,
        },
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};

use crate::net;

pub type HttpError = StreamableHttpError<reqwest::Error>;
/// rmcp's SSE event type, which comes from another version of `sse_stream`.
type RmcpSseEvent = <BoxedSseResponse as TryStream>::Ok;
type Headers = HashMap<HeaderName, HeaderValue>;

const REJECTED_ERROR_KIND: io::ErrorKind = io::ErrorKind::ConnectionRefused;

/// The statuses that reject a request for its form, its address, its credentials or its rate, before any tool sees it.
const REJECTION_STATUSES: [u16; 14] = [400, 401, 403, 404, 405, 406, 407, 411, 413, 414, 415, 421, 429, 431];

/// Whether the error proves that the tool never ran. Only the call's own POST can prove that, and not a later request
/// such as one that resumes its stream.
pub fn never_ran(error: &HttpError) -> bool {
    matches!(error, HttpError::Io(error) if error.kind() == REJECTED_ERROR_KIND)
}

#[derive(Clone)]
pub struct McpHttpClient(pub Client);

impl StreamableHttpClient for McpHttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let id = match &message {
            ClientJsonRpcMessage::Request(sent)
                if matches!(sent.request, ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)) =>
            {
                json!(sent.id)
            }
            _ => return self.0.post_message(uri, message, session, token, headers).await,
        };
        let mut post = self.0.post(&*uri).headers(headers.into_iter().collect());
        if let Some(session) = session {
            post = post.header("mcp-session-id", &*session);
        }
        match post.header(ACCEPT, "text/event-stream, application/json").json(&message).send().await {
            Ok(response) => read(response, &id).await,
            Err(error) if error.is_connect() => {
                Err(io::Error::new(REJECTED_ERROR_KIND, net::root_cause(&error)).into())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        self.0.get_stream(uri, session, last_event, token, headers).await
    }
}

async fn read(response: Response, id: &Value) -> Result<StreamableHttpPostResponse, HttpError> {
    let status = response.status();
    if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
        return Ok(StreamableHttpPostResponse::Accepted);
    }
    let kind = response.headers().get(CONTENT_TYPE);
    let streams = kind.is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"));
    let max_bytes = StreamableHttpResponseLimits::default().max_json_response_size;
    let mut size = 0;
    let chunks = response.bytes_stream().map_err(io::Error::other).and_then(move |chunk| {
        size += chunk.len();
        ready(if size > max_bytes { Err(io::Error::other("its answer was too large")) } else { Ok(chunk) })
    });
    if status.is_success() && streams {
        let events = SseByteStream::new(chunks).map_ok(for_rmcp);
        return Ok(StreamableHttpPostResponse::Sse(events.map_err(|error| SseError::Body(error.into())).boxed(), None));
    }
    let body = chunks.map_ok(Vec::from).try_concat().await?;
    if status.is_success() {
        return Ok(StreamableHttpPostResponse::Json(serde_json::from_slice(&body)?, None));
    }
    // The message may be framed as an event or a batch.
    let start = body.iter().position(|&byte| byte == b'{').unwrap_or(0);
    let parsed = Value::deserialize(&mut serde_json::Deserializer::from_slice(&body[start..])).unwrap_or_default();
    let said = parsed["error"]["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
    let kind = if is_rejection(status, &parsed, id) { REJECTED_ERROR_KIND } else { io::ErrorKind::Other };
    Err(io::Error::new(kind, format!("HTTP {status}: {}", said.trim())).into())
}

/// An error that answers the call by its id may be the tool's own, since servers also map those to a status.
fn is_rejection(status: StatusCode, body: &Value, id: &Value) -> bool {
    let checked_first = [ErrorCode::HEADER_MISMATCH, ErrorCode::UNSUPPORTED_PROTOCOL_VERSION];
    // rmcp's ids are numbers, which some servers echo as strings.
    let number = |id: &Value| id.as_f64().or_else(|| id.as_str()?.parse().ok());
    let may_be_the_tools =
        number(&body["id"]) == number(id) && !checked_first.iter().any(|code| body["error"]["code"] == code.0);
    REJECTION_STATUSES.contains(&status.as_u16()) && !may_be_the_tools
}

fn for_rmcp(Sse { event, data, id, retry }: Sse) -> RmcpSseEvent {
    let mut theirs = RmcpSseEvent::default();
    (theirs.event, theirs.data, theirs.id, theirs.retry) = (event, data, id, retry);
    theirs
}
