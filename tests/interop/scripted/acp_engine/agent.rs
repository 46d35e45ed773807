//! A scripted agent in a folder of its own. `agent.py` says what a script may hold.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{OPERATOR, TestServer, eventually, text};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/scripted/acp_engine/agent.py");

pub struct ScriptedAgent {
    folder: TempDir,
}

impl ScriptedAgent {
    pub fn new(script: Value) -> Self {
        let agent = Self { folder: TempDir::new().unwrap() };
        agent.rescript(script);
        agent
    }

    /// One that takes these steps at every prompt.
    pub fn taking(steps: Value) -> Self {
        Self::new(json!({"turns": [steps]}))
    }

    pub fn rescript(&self, script: Value) {
        fs::write(self.folder().join("script.json"), script.to_string()).unwrap();
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its bot's table in a configuration, which ends with `more`.
    pub fn bot(&self, name: &str, more: &str) -> String {
        let folder = self.folder();
        format!("[bots.{name}]\nengine = \"acp\"\ncommand = [\"python3\", {PROGRAM:?}]\nfolder = {folder:?}\n{more}\n")
    }

    /// A server on which it is the bot `coder`.
    pub fn serve(&self, more: &str) -> TestServer {
        TestServer::start(&self.bot("coder", more))
    }

    /// The parameters of each such message so far. Some steps leave one too, under their own name.
    pub fn heard(&self, method: &str) -> Vec<Value> {
        self.messages().filter(|message| message["method"] == method).map(|mut found| found["params"].take()).collect()
    }

    pub fn messages(&self) -> impl Iterator<Item = Value> {
        let heard = fs::read_to_string(self.folder().join("heard.jsonl")).unwrap_or_default();
        heard.lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<_>>().into_iter()
    }

    #[track_caller]
    pub fn await_heard(&self, method: &str) -> Value {
        eventually(|| self.heard(method).pop())
    }

    /// The text of each prompt so far.
    pub fn prompts(&self) -> Vec<String> {
        let words = |prompt: &Value| prompt["prompt"].as_array().unwrap().iter().map(|it| text(&it["text"])).collect();
        self.heard("session/prompt").iter().map(words).collect()
    }

    /// Lets an `await_file` step go on.
    pub fn release(&self, name: &str) {
        fs::write(self.folder().join(name), "").unwrap();
    }
}

/// Has `coder` do something in its standing thread, and gives the ended record.
#[track_caller]
pub fn work(server: &TestServer) -> Value {
    server.await_end(&server.ask("coder", "Mend the build"))
}

pub fn effects(server: &TestServer) -> Value {
    server.get(OPERATOR, "/v1/effects").ok()["effects"].take()
}

#[track_caller]
pub fn await_card(server: &TestServer) -> Value {
    eventually(|| server.open_cards(OPERATOR).get(0).cloned())
}

#[track_caller]
pub fn decide(server: &TestServer, card: &Value, allow: bool) {
    server.post(OPERATOR, &format!("/v1/cards/{}", text(&card["id"])), json!({"allow": allow})).ok();
}

#[track_caller]
pub fn cancel(server: &TestServer, id: &str) {
    server.post(OPERATOR, &format!("/v1/assignments/{id}/cancel"), json!({})).ok();
}
