//! What `docs/security.md` promises: who gets in, what a revocation ends, and the limits.

mod auth_throttle;
mod customers;
mod fixture;
#[cfg(target_os = "linux")]
mod limits;
mod revoking;
mod routes;
#[cfg(target_os = "linux")]
mod shares;

use std::{io::Write, net::TcpStream, time::Duration};

use crate::support::{TestServer, wire::read_reply};

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n";

/// Opens a connection and sends these bytes, or as many as the server takes before it closes.
fn send(server: &TestServer, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    // This only keeps a broken test from hanging. It is less than the time for which an idle connection is kept.
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket.write_all(bytes.as_ref()).ok();
    socket
}

/// `route` is a method and a path, and `length` that of the body to come.
fn head(route: &str, token: &str, length: usize) -> String {
    format!(
        "{route} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
}

/// A request that the server has begun on. It goes behind another, whose answer is sent only once this one has to wait.
fn under_way(server: &TestServer, request: &str) -> TcpStream {
    let socket = send(server, format!("{HEALTH}{request}"));
    read_reply(&socket).ok();
    socket
}
