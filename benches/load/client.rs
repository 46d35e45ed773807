//! Keep-alive HTTP/1.1 and nothing more, so that the client leaves the machine's cores to the server.

use std::{
    cell::RefCell,
    io::Write as _,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const MAX_IDLE_TIME: Duration = Duration::from_secs(30);

pub struct BenchClient {
    address: String,
    idle: RefCell<Vec<(TcpStream, Vec<u8>, Instant)>>,
}

impl BenchClient {
    pub fn new(address: &str) -> Self {
        Self { address: address.into(), idle: RefCell::default() }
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
        write!(buffer, "accept: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        stream.write_all(&buffer).await?;

        buffer.clear();
        let (status, start) = loop {
            ensure!(stream.read_buf(&mut buffer).await? > 0, "the server closed the connection");
            if let Some(whole) = parse_complete_response(&buffer)? {
                break whole;
            }
        };
        let answer = read(status, &buffer[start..]);
        self.idle.borrow_mut().push((stream, buffer, Instant::now()));
        answer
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

/// The status and the offset of the body, once the whole response has arrived.
fn parse_complete_response(bytes: &[u8]) -> Result<Option<(u16, usize)>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) = response.parse(bytes)? else { return Ok(None) };
    let header = |name| response.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name)).context(name);
    if matches!(response.code, Some(429 | 503)) {
        header("retry-after").context("a request was shed without a header")?;
    }
    let length: usize = std::str::from_utf8(header("content-length")?.value)?.parse()?;
    Ok(response.code.filter(|_| bytes.len() >= start + length).map(|status| (status, start)))
}
