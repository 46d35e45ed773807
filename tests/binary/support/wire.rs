//! Requests that a well-behaved client would not make: any bytes as a body, or a connection driven by hand.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use reqwest::Method;
use serde_json::json;

use super::{HttpReply, OPERATOR, TestServer, eventually};

impl TestServer {
    pub fn post_bytes(&self, token: &str, path: &str, body: impl Into<Vec<u8>>) -> HttpReply {
        HttpReply::of(
            self.request(Method::POST, token, path).header("content-type", "application/json").body(body.into()),
        )
    }

    /// Sends the head of the operator's POST, with a header that frames the body to come.
    pub fn begin_post(&self, path: &str, framing: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let head = format!("POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {OPERATOR}\r\n{framing}\r\n\r\n");
        socket.write_all(head.as_bytes()).unwrap();
        socket
    }

    /// The first claim for a bot, which the server has taken in and is holding open.
    pub fn hold_claim(&self, bot: &str) -> TcpStream {
        let body = json!({"bots": [bot], "wait": 300}).to_string();
        let mut socket = self.begin_post("/v1/turns/claim", &format!("content-length: {}", body.len()));
        socket.write_all(body.as_bytes()).unwrap();
        eventually(|| self.load(bot)["last_claim"].is_string().then_some(socket.try_clone().unwrap()))
    }
}

pub fn read_reply(socket: &TcpStream) -> HttpReply {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).expect("an answer with a length");
    let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    HttpReply(head[0].split(' ').nth(1).unwrap().parse().unwrap(), body)
}
