//! Keep-alive HTTP/1.1 and nothing more, so that the client leaves the machine's cores to the server.

use std::{
    cell::RefCell,
    io::Write as _,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::response::BenchResponse;

const ACCEPT_JSON: &str = "accept: application/json\r\n";
const MAX_IDLE_TIME: Duration = Duration::from_secs(30);

pub struct BenchClient {
    address: String,
    idle: RefCell<Vec<(TcpStream, Vec<u8>, Instant)>>,
}

impl BenchClient {
    pub fn new(address: &str) -> Self {
        Self { address: address.into(), idle: RefCell::default() }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub async fn get<T: DeserializeOwned>(&self, token: &str, path: &str) -> Result<T> {
        self.send("GET", token, path, "", |status, body| parse_success(path, status, body)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, token: &str, path: &str, body: Value) -> Result<T> {
        self.send("POST", token, path, &body.to_string(), |status, body| parse_success(path, status, body)).await
    }

    /// Sends one request. `read` is given the answer's status and body.
    pub async fn send<T>(
        &self,
        method: &str,
        token: &str,
        path: &str,
        body: &str,
        read: impl FnOnce(u16, &[u8]) -> Result<T>,
    ) -> Result<T> {
        let mut response = self.request(method, token, path, ACCEPT_JSON, body).await?;
        let answer = read(response.status, &response.read_body().await?);
        let (stream, buffer) = response.into_connection();
        self.idle.borrow_mut().push((stream, buffer, Instant::now()));
        answer
    }

    /// Sends a request that must succeed, and leaves the answer's body unread. Each line of `headers` ends in CRLF.
    pub async fn open(
        &self,
        method: &str,
        token: &str,
        path: &str,
        headers: &str,
        body: &str,
    ) -> Result<BenchResponse> {
        let mut response = self.request(method, token, path, headers, body).await?;
        let status = response.status;
        ensure!(status == 200, "{path} answered {status}: {}", String::from_utf8_lossy(&response.read_body().await?));
        Ok(response)
    }

    pub async fn open_feed(&self, token: &str, path: &str) -> Result<BenchResponse> {
        self.open("GET", token, path, "accept: text/event-stream\r\n", "").await
    }

    async fn request(&self, method: &str, token: &str, path: &str, headers: &str, body: &str) -> Result<BenchResponse> {
        // A server closes a connection that has been idle for long.
        let spare = self.idle.borrow_mut().pop().filter(|(_, _, since)| since.elapsed() < MAX_IDLE_TIME);
        let (mut stream, mut buffer) = match spare {
            Some((stream, buffer, _)) => (stream, buffer),
            None => (TcpStream::connect(&self.address).await?, Vec::with_capacity(16 << 10)),
        };
        buffer.clear();
        self.write_request_head(&mut buffer, method, token, path)?;
        if !body.is_empty() {
            write!(buffer, "content-type: application/json\r\n")?;
        }
        write!(buffer, "{headers}content-length: {}\r\n\r\n{body}", body.len())?;
        stream.write_all(&buffer).await?;
        BenchResponse::read_head(stream, buffer).await
    }

    fn write_request_head(&self, buffer: &mut Vec<u8>, method: &str, token: &str, path: &str) -> Result<()> {
        Ok(write!(buffer, "{method} {path} HTTP/1.1\r\nhost: {}\r\nauthorization: Bearer {token}\r\n", self.address)?)
    }

    /// Opens a stream of server-sent events, and reads past its first.
    pub async fn subscribe(&self, token: &str, path: &str) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address).await?;
        let mut buffer = Vec::with_capacity(16 << 10);
        self.write_request_head(&mut buffer, "GET", token, path)?;
        buffer.extend(b"accept: text/event-stream\r\n\r\n");
        stream.write_all(&buffer).await?;
        buffer.clear();
        while memchr::memmem::find(&buffer, b"\n\n").is_none() {
            ensure!(stream.read_buf(&mut buffer).await? > 0, "the server closed the feed");
            ensure!(buffer.starts_with(b"HTTP/1.1 200"), "{path} answered {}", String::from_utf8_lossy(&buffer));
        }
        Ok(stream)
    }
}

fn parse_success<T: DeserializeOwned>(path: &str, status: u16, body: &[u8]) -> Result<T> {
    ensure!((200..300).contains(&status), "{path} answered {status}: {}", String::from_utf8_lossy(body));
    Ok(serde_json::from_slice(body)?)
}
