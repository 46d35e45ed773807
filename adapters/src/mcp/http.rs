//! Streamable HTTP in which a rejection keeps its status.
//!
//! rmcp's client hides the status of an answer that holds a JSON-RPC error, and drops an error that has no id. Yet only the
//! status tells a call that was turned away from one that failed midway. Reading the answers here also lets them be repaired.

use std::{collections::HashMap, future::ready, io, sync::Arc};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStream, TryStreamExt};
use reqwest::{
    Client, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcRequest, ServerJsonRpcMessage},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            AuthRequiredError, HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError,
            StreamableHttpPostResponse, StreamableHttpResponseLimits,
        },
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::{Sse, SseByteStream};
use tokio_util::io::StreamReader;
use wardroom_schema::lossy_json;

use super::incoming;
use crate::net;

pub type HttpError = StreamableHttpError<reqwest::Error>;
/// rmcp's SSE event type, which comes from another version of `sse_stream`.
type RmcpSseEvent = <BoxedSseResponse as TryStream>::Ok;
type Headers = HashMap<HeaderName, HeaderValue>;

const SESSION_HEADER: &str = "mcp-session-id";
const ACCEPTED_TYPES: &str = "text/event-stream, application/json";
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
        let ClientJsonRpcMessage::Request(sent) = &message else {
            return self.0.post_message(uri, message, session, token, headers).await;
        };
        let mut post = self.0.post(&*uri).headers(headers.into_iter().collect());
        if let Some(session) = session {
            post = post.header(SESSION_HEADER, &*session);
        }
        match post.header(ACCEPT, ACCEPTED_TYPES).json(&message).send().await {
            Ok(response) => read(response, sent).await,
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
        _token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        let mut get = self.0.get(&*uri).headers(headers.into_iter().collect()).header(ACCEPT, ACCEPTED_TYPES);
        if let Some(session) = &session {
            get = get.header(SESSION_HEADER, &**session);
        }
        if let Some(last_event) = last_event {
            get = get.header("last-event-id", last_event);
        }
        let response = get.send().await?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(String::from);
        // By these errors rmcp decides whether to try again, and when.
        match response.status() {
            StatusCode::METHOD_NOT_ALLOWED => Err(HttpError::ServerDoesNotSupportSse),
            StatusCode::NOT_FOUND if session.is_some() => Err(HttpError::SessionExpired),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(HttpError::AuthRequired(AuthRequiredError::new(header(WWW_AUTHENTICATE).unwrap_or_default())))
            }
            status if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() => {
                Err(HttpStatusError::new(status.as_u16(), header(RETRY_AFTER)).into())
            }
            status if status.is_success() && !is_event_stream(&response) => {
                Err(HttpError::UnexpectedContentType(header(CONTENT_TYPE)))
            }
            _ => Ok(read_events(response.error_for_status()?.bytes_stream().map_err(io::Error::other))),
        }
    }
}

async fn read(
    response: Response,
    sent: &JsonRpcRequest<ClientRequest>,
) -> Result<StreamableHttpPostResponse, HttpError> {
    let status = response.status();
    if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
        return Ok(StreamableHttpPostResponse::Accepted);
    }
    let session = response.headers().get(SESSION_HEADER).and_then(|id| id.to_str().ok()).map(String::from);
    let streams = is_event_stream(&response);
    let max_bytes = StreamableHttpResponseLimits::default().max_json_response_size;
    let mut size = 0;
    let chunks = response.bytes_stream().map_err(io::Error::other).and_then(move |chunk| {
        size += chunk.len();
        ready(if size > max_bytes { Err(io::Error::other("its answer was too large")) } else { Ok(chunk) })
    });
    if status.is_success() && streams {
        return Ok(StreamableHttpPostResponse::Sse(read_events(chunks), session));
    }
    let body = chunks.map_ok(Vec::from).try_concat().await?;
    if status.is_success() {
        return Ok(StreamableHttpPostResponse::Json(serde_json::from_str(&incoming::repair(&body))?, session));
    }
    let body = lossy_json::repair_bytes(&body);
    // An error that declines a handshake may list the versions to try instead.
    let is_handshake = matches!(sent.request, ClientRequest::InitializeRequest(_) | ClientRequest::DiscoverRequest(_));
    if is_handshake
        && !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS)
        && let Ok(declined @ ServerJsonRpcMessage::Error(_)) = serde_json::from_str(&body)
    {
        return Ok(StreamableHttpPostResponse::Json(declined, session));
    }
    // The message may be framed as an event or a batch.
    let start = body.find('{').unwrap_or(0);
    let parsed = Value::deserialize(&mut serde_json::Deserializer::from_str(&body[start..])).unwrap_or_default();
    // From 2026-07-28 on, a server without tools says so with a 404.
    if matches!(sent.request, ClientRequest::ListToolsRequest(_))
        && parsed["error"]["code"] == ErrorCode::METHOD_NOT_FOUND.0
    {
        let unknown =
            json!({"jsonrpc": "2.0", "id": sent.id, "error": {"code": parsed["error"]["code"], "message": ""}});
        return Ok(StreamableHttpPostResponse::Json(serde_json::from_str(&unknown.to_string())?, session));
    }
    let said = parsed["error"]["message"].as_str().unwrap_or(&body);
    let kind = if is_rejection(status, &parsed, &json!(sent.id)) { REJECTED_ERROR_KIND } else { io::ErrorKind::Other };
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

fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
}

/// Lines are repaired before they are decoded, since the decoder would stop at a byte that is not UTF-8.
fn read_events(chunks: impl Stream<Item = io::Result<Bytes>> + Send + Unpin + 'static) -> BoxedSseResponse {
    let max_bytes = StreamableHttpResponseLimits::default().max_json_response_size;
    let mut event_bytes = 0;
    let lines = incoming::map_lines(StreamReader::new(chunks), |line| lossy_json::repair_bytes(line).into_owned());
    let lines = lines.and_then(move |line| {
        event_bytes = if matches!(&*line, b"\n" | b"\r\n") { 0 } else { event_bytes + line.len() };
        ready(if event_bytes > max_bytes { Err(io::Error::other("its event was too large")) } else { Ok(line) })
    });
    let events = SseByteStream::new(lines).map_ok(for_rmcp).map_ok(repair_event);
    events.map_err(|error| SseError::Body(error.into())).boxed()
}

fn for_rmcp(Sse { event, data, id, retry }: Sse) -> RmcpSseEvent {
    let mut theirs = RmcpSseEvent::default();
    (theirs.event, theirs.data, theirs.id, theirs.retry) = (event, data, id, retry);
    theirs
}

fn repair_event(mut event: RmcpSseEvent) -> RmcpSseEvent {
    event.data = event.data.map(|message| incoming::repair(message.as_bytes()));
    event
}
