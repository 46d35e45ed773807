//! Sends one request to a service, with a fixed message for each way in which it fails.

use std::{fmt, sync::OnceLock, time::Duration};

use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use wardroom_schema::lossy_json;

use crate::{keys::KeyError, net, timeout::timeout};

/// One client for loopback and one for the rest.
#[derive(Default)]
pub struct UnpooledClients([OnceLock<Option<Client>>; 2]);

impl UnpooledClients {
    pub fn for_url(&self, url: &str) -> Result<&Client, String> {
        // A pooled connection works only while the runtime that opened it runs, and callers are on several.
        let build = || net::builder(url).pool_max_idle_per_host(0).build().ok();
        let client = self.0[usize::from(net::is_loopback(url))].get_or_init(build);
        client.as_ref().ok_or_else(|| "this server cannot set up an HTTP client".into())
    }
}

/// Describes a key error without the variable's name, which a room's members must not see.
pub fn redacted_key_error(error: KeyError) -> &'static str {
    match error {
        KeyError::Unset(_) => "its key is not set",
        KeyError::Malformed(_) => "its key is malformed",
    }
}

#[derive(Clone, Copy)]
pub struct ExternalService {
    /// The service's name, as the subject of an error message.
    pub name: &'static str,
    /// A larger response is a failure.
    pub max_response_bytes: usize,
}

impl fmt::Display for ExternalService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub struct HttpAnswer {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

/// Why a request gave no answer that can be read.
#[derive(Debug)]
pub struct RequestFailure {
    pub why: String,
    /// The service had answered with a success, so it did the work, and charges for it.
    pub accepted: bool,
}

impl From<String> for RequestFailure {
    fn from(why: String) -> Self {
        Self { why, accepted: false }
    }
}

impl ExternalService {
    /// `idle_timeout` limits each silence, before the response or within it.
    pub async fn send(self, request: RequestBuilder, idle_timeout: Duration) -> Result<HttpAnswer, RequestFailure> {
        let silent = |_| format!("{self} did not answer in time");
        let sent = timeout(idle_timeout, request.send()).await.map_err(silent)?;
        let response = sent.map_err(|_| format!("{self} cannot be reached"))?;
        let accepted = response.status().is_success();
        self.read(response, idle_timeout).await.map_err(|why| RequestFailure { why, accepted })
    }

    async fn read(self, mut response: Response, idle_timeout: Duration) -> Result<HttpAnswer, String> {
        let silent = |_| format!("{self} did not answer in time");
        let mut body = Vec::new();
        loop {
            match timeout(idle_timeout, response.chunk()).await.map_err(silent)? {
                Ok(Some(chunk)) if body.len() + chunk.len() > self.max_response_bytes => {
                    return Err(format!("{self} gave too large an answer"));
                }
                Ok(Some(chunk)) => body.extend_from_slice(&chunk),
                Ok(None) => return Ok(HttpAnswer { status: response.status(), body }),
                Err(_) => return Err(format!("{self} broke off its answer")),
            }
        }
    }

    pub fn check_status(self, answer: &HttpAnswer) -> Result<(), String> {
        if answer.status.is_success() { Ok(()) } else { Err(format!("{self} answered {}", answer.status.as_u16())) }
    }

    pub fn json(self, answer: &HttpAnswer) -> Result<Value, String> {
        self.check_status(answer)?;
        lossy_json::from_slice(&answer.body).map_err(|_| self.unreadable_message())
    }

    pub fn unreadable_message(self) -> String {
        format!("{self} gave an answer that cannot be read")
    }
}

#[cfg(test)]
impl HttpAnswer {
    pub fn of(status: u16, body: impl ToString) -> Self {
        Self { status: StatusCode::from_u16(status).unwrap(), body: body.to_string().into_bytes() }
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    const SERVICE: ExternalService = ExternalService { name: "it", max_response_bytes: 8 };

    /// What comes of asking a server that writes `reply` and then holds the connection open.
    async fn send(reply: &'static str, idle_timeout: Duration) -> Result<HttpAnswer, RequestFailure> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_u8().await.unwrap();
            stream.write_all(reply.as_bytes()).await.unwrap();
            let _ = stream.read_to_end(&mut Vec::new()).await;
        });
        SERVICE.send(UnpooledClients::default().for_url(&url)?.get(&url), idle_timeout).await
    }

    async fn ask(reply: &'static str, idle_timeout: Duration) -> Result<Value, String> {
        SERVICE.json(&send(reply, idle_timeout).await.map_err(|failed| failed.why)?)
    }

    #[tokio::test]
    async fn a_success_that_cannot_be_read_whole_still_costs() {
        let price = Some((2.0, "USD".into()));
        for (reply, cost) in [("HTTP/1.1 200 OK\r\n\r\n123456789", &price), ("HTTP/1.1 503 No\r\n\r\n123456789", &None)]
        {
            let failure = send(reply, Duration::from_secs(30)).await.err().unwrap();
            assert_eq!(&super::super::PricedResult::<()>::failed(failure, price.clone()).cost, cost);
        }
    }

    #[tokio::test]
    async fn a_failure_is_told_in_fixed_words() {
        for (reply, why) in [
            ("HTTP/1.1 429 Key abc\r\ncontent-length: 7\r\n\r\nkey abc", "it answered 429"),
            ("HTTP/1.1 307 Moved\r\nlocation: /other\r\ncontent-length: 0\r\n\r\n", "it answered 307"),
            ("HTTP/1.1 200 OK\r\n\r\n123456789", "it gave too large an answer"),
            ("HTTP/1.1 200 OK\r\ncontent-length: 3\r\n\r\n<p>", "it gave an answer that cannot be read"),
        ] {
            assert_eq!(ask(reply, Duration::from_secs(30)).await.unwrap_err(), why);
        }
        for unfinished in ["", "HTTP/1.1 200 OK\r\n\r\n{"] {
            assert_eq!(ask(unfinished, Duration::from_millis(100)).await.unwrap_err(), "it did not answer in time");
        }
    }
}
