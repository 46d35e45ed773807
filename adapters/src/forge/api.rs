//! Requests to a forge. A read is paged and tried again. A write is sent once, on a connection of its own.

use std::{
    collections::HashSet,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use futures_util::TryStreamExt;
use reqwest::{Client, Method, RequestBuilder, StatusCode, header::HeaderMap};
use serde_json::Value;
use wardroom_schema::{Text, chain::Digest, lossy_json};
use wardroom_unit::{OutsideError, OutsideResult, WriteOutcome};

use super::{RepoAccess, dialect::Dialect};
use crate::net;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// A failed read is retried here after each of these delays. The unit waits out longer outages.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
/// The delay that GitHub asks of a rate-limited client when it names none.
const DEFAULT_RATE_LIMIT_DELAY: Duration = Duration::from_secs(60);
const MAX_RATE_LIMIT_DELAY: Duration = Duration::from_secs(3600);
const MAX_PAGES: u32 = 200;
const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_QUOTE_CHARS: usize = 300;
pub(super) const MAX_NAME_BYTES: usize = 200;

/// HTTP clients, indexed by whether they are for loopback and by whether they write.
#[derive(Default)]
pub struct ForgeClients([[OnceLock<Result<Client, String>>; 2]; 2]);

impl ForgeClients {
    /// A pooled connection may close just as a request is written to it, which would leave that write in doubt.
    pub(super) fn get(&self, url: &str, writes: bool) -> OutsideResult<Client> {
        let builder = || net::builder(url).timeout(REQUEST_TIMEOUT).pool_max_idle_per_host(if writes { 0 } else { 8 });
        let client = &self.0[usize::from(net::is_loopback(url))][usize::from(writes)];
        client
            .get_or_init(|| builder().build().map_err(|error| net::root_cause(&error)))
            .clone()
            .map_err(OutsideError::Permanent)
    }
}

pub struct ForgeApi<'a> {
    pub(super) access: RepoAccess<'a>,
    pub dialect: &'static dyn Dialect,
    pub(super) clients: &'a ForgeClients,
    reader: Client,
    writer: Client,
}

struct ForgeResponse {
    status: StatusCode,
    headers: HeaderMap,
    /// `Null` if the body was empty, and `None` if it was not JSON.
    body: Option<Value>,
}

enum SendError {
    Unsent(String),
    Unanswered(String),
}

impl ForgeResponse {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn message(&self) -> &str {
        self.body.as_ref().and_then(|body| body["message"].as_str()).unwrap_or_default()
    }

    /// How long to wait, if the forge rejected the request for its rate limit.
    fn rate_limit_delay(&self) -> Option<Duration> {
        let seconds = |name| self.header(name)?.parse().ok().map(Duration::from_secs);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let spent = self.header("x-ratelimit-remaining") == Some("0");
        let reset = if spent { seconds("x-ratelimit-reset") } else { None };
        let asked = seconds("retry-after").or(reset.map(|reset| reset.saturating_sub(now)));
        let limited = match self.status {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::FORBIDDEN => asked.is_some() || self.message().contains("rate limit"),
            _ => false,
        };
        limited.then(|| asked.unwrap_or(DEFAULT_RATE_LIMIT_DELAY).min(MAX_RATE_LIMIT_DELAY))
    }

    /// Whether the status leaves it unknown if the request was carried out.
    fn is_inconclusive(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 499)
    }
}

/// Maps a read that the forge denies, or hides behind a 404, to `None`. Any other failure stays an error.
pub(super) fn unless_denied<T>(read: OutsideResult<T>) -> OutsideResult<Option<T>> {
    match read {
        Err(OutsideError::Missing(_) | OutsideError::Denied(_)) => Ok(None),
        read => read.map(Some),
    }
}

pub(super) fn unreadable(what: &str) -> OutsideError {
    OutsideError::Permanent(format!("the forge's answer was no {what}; check its kind and url"))
}

/// A JSON string that is not blank.
pub(super) fn text(value: &Value) -> Option<Text> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(Into::into)
}

impl<'a> ForgeApi<'a> {
    pub(super) fn new(access: RepoAccess<'a>, clients: &'a ForgeClients) -> OutsideResult<Self> {
        let (reader, writer) = (clients.get(&access.forge.url, false)?, clients.get(&access.forge.url, true)?);
        Ok(Self { dialect: access.forge.kind.dialect(), access, clients, reader, writer })
    }

    /// `path` is relative to the repository's URL, and holds only numbers, commits, logins, fixed words and
    /// percent-encoded names.
    fn request(&self, client: &Client, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/repos/{}{path}", self.dialect.api_url(&self.access.forge.url), self.access.repo.name);
        client.request(method, url).bearer_auth(&self.access.token).header("accept", "application/json")
    }

    /// A read whose answer is not JSON, for the caller to send.
    pub(super) fn raw_read(&self, path: &str) -> RequestBuilder {
        self.request(&self.reader, Method::GET, path)
    }

    async fn send(&self, request: RequestBuilder) -> Result<ForgeResponse, SendError> {
        let why = |error: &reqwest::Error| {
            self.access.redact(&format!("{}: {}", self.access.forge.url, net::root_cause(error)))
        };
        let response = request.send().await.map_err(|error| match error.is_connect() || error.is_builder() {
            true => SendError::Unsent(why(&error)),
            false => SendError::Unanswered(why(&error)),
        })?;
        let status = response.status();
        let headers = response.headers().clone();
        let mut bytes = Vec::new();
        let mut chunks = response.bytes_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(|error| SendError::Unanswered(why(&error)))? {
            bytes.extend(chunk);
            if bytes.len() > MAX_BODY_BYTES {
                return Err(SendError::Unanswered("its answer was too large".into()));
            }
        }
        let text = self.access.redact(&String::from_utf8_lossy(&bytes));
        let body = if text.trim().is_empty() { Some(Value::Null) } else { lossy_json::from_str(&text).ok() };
        Ok(ForgeResponse { status, headers, body })
    }

    fn describe_response(answer: &ForgeResponse) -> String {
        let hint = match answer.header("x-accepted-github-permissions") {
            _ if answer.status.is_redirection() => {
                "Redirects are not followed; correct the forge's url or the repository's name.".into()
            }
            Some(permissions) if answer.message().starts_with("Resource not accessible") => {
                format!(". GitHub asks for the permission {permissions}.")
            }
            _ => String::new(),
        };
        format!(
            "it answered {}. {}{hint}",
            answer.status,
            answer.message().chars().take(MAX_QUOTE_CHARS).collect::<String>()
        )
        .trim()
        .into()
    }

    async fn read_once(&self, path: &str, query: &[(&str, &str)]) -> OutsideResult<ForgeResponse> {
        let answer = self.send(self.request(&self.reader, Method::GET, path).query(query)).await;
        let answer =
            answer.map_err(|(SendError::Unsent(why) | SendError::Unanswered(why))| OutsideError::transient(why))?;
        let why = || format!("reading {}{path}, {}", self.access.repo.name, Self::describe_response(&answer));
        match answer.status {
            status if status.is_success() && answer.body.is_some() => Ok(answer),
            status if status.is_success() => {
                Err(OutsideError::Permanent("its answer was not JSON; check the forge's kind and url".into()))
            }
            _ if answer.rate_limit_delay().is_some() || answer.is_inconclusive() => {
                Err(OutsideError::Transient { why: why(), after: answer.rate_limit_delay() })
            }
            StatusCode::FORBIDDEN => Err(OutsideError::Denied(why())),
            StatusCode::NOT_FOUND => Err(OutsideError::Missing(why())),
            _ => Err(OutsideError::Permanent(why())),
        }
    }

    async fn read(&self, path: &str, query: &[(&str, &str)]) -> OutsideResult<ForgeResponse> {
        for pause in RETRY_DELAYS {
            match self.read_once(path, query).await {
                Err(OutsideError::Transient { after, .. }) if after.is_none_or(|after| after <= RETRY_DELAYS[1]) => {
                    tokio::time::sleep(after.unwrap_or(pause)).await;
                }
                read => return read,
            }
        }
        self.read_once(path, query).await
    }

    pub async fn get(&self, path: &str) -> OutsideResult<Value> {
        Ok(self.read(path, &[]).await?.body.unwrap_or_default())
    }

    /// Reads only the first page of a listing, with up to `size` items.
    pub async fn first_page(&self, path: &str, size: u32) -> OutsideResult<Value> {
        Ok(self.read(path, &[(self.dialect.page_size().0, &size.to_string())]).await?.body.unwrap_or_default())
    }

    /// Reads every page of a listing, whose items are at the JSON `pointer`. Never returns a partial listing.
    pub async fn list(&self, path: &str, query: &[(&str, &str)], pointer: &str) -> OutsideResult<Vec<Value>> {
        let mut all = Vec::new();
        let mut seen = HashSet::new();
        for page in 1..=MAX_PAGES {
            let number = page.to_string();
            let answer = self.read(path, &[query, &[self.dialect.page_size(), ("page", &number)]].concat()).await?;
            let more = answer.header("link").is_some_and(|links| links.contains("rel=\"next\""));
            let mut body = answer.body.unwrap_or_default();
            let items = match body.pointer_mut(pointer).map(Value::take) {
                Some(Value::Array(items)) => items,
                Some(Value::Null) => Vec::new(),
                _ => return Err(OutsideError::Permanent(format!("{path} gave no listing; check the forge's kind"))),
            };
            let before = all.len();
            all.extend(items.into_iter().filter(|item| seen.insert(Digest::of(item.to_string()))));
            let done = if self.dialect.has_link_header() { !more } else { all.len() == before };
            if done {
                return Ok(all);
            }
        }
        Err(OutsideError::Permanent(format!("{path} has more than {MAX_PAGES} pages")))
    }

    /// Sends a write once. `accepted` checks a successful answer, and its `None` leaves the write uncertain.
    pub async fn write(
        &self,
        method: Method,
        path: &str,
        body: Value,
        accepted: impl FnOnce(&Value) -> Option<WriteOutcome>,
    ) -> WriteOutcome {
        let answer = match self.send(self.request(&self.writer, method, path).json(&body)).await {
            Ok(answer) => answer,
            Err(SendError::Unsent(why)) => return WriteOutcome::Deferred { why, after: None },
            Err(SendError::Unanswered(why)) => return WriteOutcome::Uncertain(why),
        };
        match answer.rate_limit_delay() {
            Some(rest) => WriteOutcome::Deferred { why: Self::describe_response(&answer), after: Some(rest) },
            // A server may answer a write that it has carried out with either of these redirects.
            None if answer.is_inconclusive() || matches!(answer.status, StatusCode::FOUND | StatusCode::SEE_OTHER) => {
                WriteOutcome::Uncertain(Self::describe_response(&answer))
            }
            None if !answer.status.is_success() => WriteOutcome::Refused(Self::describe_response(&answer)),
            None => answer.body.as_ref().and_then(accepted).unwrap_or_else(|| {
                WriteOutcome::Uncertain(format!("it answered {}, and not with what was asked for", answer.status))
            }),
        }
    }
}
