//! What a stand-in for a model reads and writes, in the format of Chat Completions.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpStream};

pub const STREAM_HEAD: &[u8] =
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

pub fn model_frame(delta: Value, finish: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    chunk(&json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]}))
}

/// One server-sent event, as one chunk of a response.
pub fn chunk(data: &impl std::fmt::Display) -> String {
    let event = format!("data: {data}\n\n");
    format!("{:x}\r\n{event}\r\n", event.len())
}

/// The next request's JSON, or null if it has no body.
pub async fn read_request(socket: &mut TcpStream) -> Result<Value> {
    let mut buffer = Vec::with_capacity(16 << 10);
    loop {
        ensure!(socket.read_buf(&mut buffer).await? > 0, "the server closed the connection");
        let mut headers = [httparse::EMPTY_HEADER; 24];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&buffer)? else { continue };
        let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let length = length.map_or(anyhow::Ok(0), |length| Ok(str::from_utf8(length.value)?.parse()?))?;
        if buffer.len() >= start + length {
            return Ok(if length == 0 { Value::Null } else { serde_json::from_slice(&buffer[start..])? });
        }
    }
}
