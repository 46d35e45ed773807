//! What an operator relies on: backups, a full disk, damage, retention, metrics, the log, and data from earlier releases.

mod backup;
mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod observing;
mod quota;
#[cfg(target_os = "linux")]
mod reserve;
mod retention;
mod stored;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{OPERATOR, TestServer};

pub fn open_room(server: &TestServer) -> Value {
    server.post(OPERATOR, "/v1/rooms", json!({"goal": "Dinner on Friday", "name": "Ann", "seats": 3})).ok()
}

/// One sample of `/metrics`, named with its labels.
#[track_caller]
pub fn metric(server: &TestServer, name: &str) -> f64 {
    let page = server.request(Method::GET, OPERATOR, "/metrics").send().unwrap().text().unwrap();
    let value = page.lines().find_map(|line| line.strip_prefix(&format!("wardroom_{name} "))?.parse().ok());
    value.unwrap_or_else(|| panic!("no {name} in\n{page}"))
}

/// Gives what it printed.
#[track_caller]
pub fn succeeds(server: &TestServer, args: &[&str]) -> String {
    let output = server.run(args);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn database(server: &TestServer) -> rusqlite::Connection {
    rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap()
}

pub fn rows(server: &TestServer, from: &str) -> u32 {
    database(server).query_row(&format!("SELECT count(*) FROM {from}"), [], |row| row.get(0)).unwrap()
}

/// Runs a new root of the bot `a` to its end.
fn finished_root(server: &TestServer) -> String {
    let root = server.begin(OPERATOR, "a", "Do it");
    server.complete(&server.claim("a"), "Done");
    root
}
