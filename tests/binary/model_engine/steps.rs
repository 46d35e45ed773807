//! A model bot's steps: their record, who reads it, continuing from it, and forking it.

mod forks;
mod readers;
mod record;
mod restarts;

use serde_json::{Value, json};

use super::mock::{MockModel, MockReply, RecordedRequest};
use crate::support::{OPERATOR, TestServer, text};

fn steps_of(server: &TestServer, token: &str, root: &str) -> Value {
    server.get(token, &format!("/v1/roots/{root}/steps")).ok()["steps"].take()
}

fn read(server: &TestServer, token: &str, step: &Value) -> Value {
    server.get(token, &format!("/v1/steps/{}", text(&step["id"]))).ok()
}

/// A tree's steps, with their content.
fn whole_steps(server: &TestServer, root: &str) -> Value {
    steps_of(server, OPERATOR, root).as_array().unwrap().iter().map(|step| read(server, OPERATOR, step)).collect()
}

fn look(say: &str) -> MockReply {
    MockReply::call("mail__look", json!({"say": say}))
}

fn send(then: &str) -> MockReply {
    MockReply::call("mail__send", json!({"then": then}))
}

/// The results of calls since the latest prompt.
fn results_so_far(asked: &RecordedRequest) -> Vec<&str> {
    let prompt = asked.parts.iter().rposition(|(role, _)| *role == "user").unwrap();
    asked.parts[prompt..].iter().filter(|(role, _)| *role == "tool").map(|(_, words)| &**words).collect()
}

/// A model that looks an order up, sends a mail, and then repeats both results.
fn clerk() -> MockModel {
    MockModel::start(|asked| match &results_so_far(asked)[..] {
        [] => look(": lost_in_depot"),
        [_] => send("answer"),
        results => MockReply::text(results.join(" / ")),
    })
}
