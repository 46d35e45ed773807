//! A server under test, and a client for it.

pub mod checks;
mod process;
mod rlimits;
#[cfg(target_os = "linux")]
pub mod small_disk;
pub mod wire;
mod work;

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use reqwest::{Method, blocking::RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const OPERATOR: &str = "the-operators-token";

/// Killed when dropped.
pub struct TestServer {
    pub home: TempDir,
    pub url: String,
    process: Option<Child>,
    http: reqwest::blocking::Client,
}

/// An answer's status and body.
#[derive(Debug)]
pub struct HttpReply(pub u16, pub Value);

impl HttpReply {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self(response.status().as_u16(), response.json().unwrap())
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.0, 200, "{}", self.1);
        self.1
    }
}

impl TestServer {
    pub fn start(config: &str) -> Self {
        let http = reqwest::blocking::Client::builder().no_proxy().timeout(Duration::from_secs(60)).build().unwrap();
        let mut server = Self { home: TempDir::new().unwrap(), url: String::new(), process: None, http };
        server.configure(config);
        server.boot();
        server
    }

    pub fn configure(&self, config: &str) {
        std::fs::write(self.home.path().join("wardroom.toml"), config).unwrap();
    }

    pub fn data(&self) -> PathBuf {
        self.home.path().join("wardroom-data")
    }

    /// The files of the data folder that can hold data, which the large and empty `reserve` cannot.
    pub fn data_files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let paths = std::fs::read_dir(self.data()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.is_file() && !path.ends_with("reserve"))
    }

    /// The binary, run in this server's home as its operator.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wardroom"));
        command.args(args).current_dir(self.home.path()).env("WARDROOM_ADMIN_TOKEN", OPERATOR);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    pub fn boot(&mut self) {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let process = self.process.insert(command.env("WARDROOM_LOG", "error").stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        self.url = line.split_whitespace().last().expect("the server says where it listens").into();
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        self.boot();
    }

    pub fn request(&self, method: Method, token: &str, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(token)
    }

    pub fn get(&self, token: &str, path: &str) -> HttpReply {
        HttpReply::of(self.request(Method::GET, token, path))
    }

    pub fn post(&self, token: &str, path: &str, body: Value) -> HttpReply {
        HttpReply::of(self.request(Method::POST, token, path).json(&body))
    }

    pub fn person(&self, name: &str) -> String {
        text(&self.post(OPERATOR, "/v1/tokens", json!({"kind": "person", "name": name})).ok()["token"])
    }

    /// Sends a message as the operator. Gives the id that it began, answered or steered.
    pub fn ask(&self, bot: &str, words: &str) -> String {
        text(&self.post(OPERATOR, &format!("/v1/bots/{bot}/messages"), json!({"text": words})).ok()["id"])
    }

    pub fn record(&self, id: &str) -> Value {
        self.get(OPERATOR, &format!("/v1/assignments/{id}")).ok()
    }

    /// The turns that a bot has ready now.
    pub fn ready(&self, bot: &str) -> Vec<Value> {
        let claimed = self.post(OPERATOR, "/v1/turns/claim", json!({"bots": [bot], "max": 64})).ok();
        claimed["turns"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn claim(&self, bot: &str) -> Value {
        let turn = self.post(OPERATOR, "/v1/turns/claim", json!({"bots": [bot], "wait": 30})).ok()["turns"][0].clone();
        assert!(turn.is_object(), "{bot} got no turn");
        turn
    }

    /// Calls one of a turn's routes with the turn's own token.
    pub fn in_turn(&self, turn: &Value, route: &str, body: Value) -> HttpReply {
        self.post(&text(&turn["token"]), &format!("/v1/turns/{}/{route}", text(&turn["id"])), body)
    }

    /// Gives the child's id.
    #[track_caller]
    pub fn hand(&self, turn: &Value, bot: &str, brief: &str) -> String {
        let answer = self.in_turn(turn, "tools/coordinate_bots", json!({"bot_ids": [bot], "message": brief})).ok();
        assert_eq!(answer["ok"], true, "{answer}");
        text(&answer["receipts"][0]["id"])
    }

    #[track_caller]
    pub fn complete(&self, turn: &Value, words: &str) {
        self.in_turn(turn, "end", json!({"kind": "completed", "text": words})).ok();
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        self.kill();
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let limit = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < limit, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}
