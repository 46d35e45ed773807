//! Steps that many tests of the work routes take.

use reqwest::Method;
use serde_json::{Value, json};

use super::{HttpReply, OPERATOR, TestServer, eventually, text};

impl TestServer {
    /// Gives a new token and its id.
    pub fn issue(&self, token: Value) -> (String, String) {
        let issued = self.post(OPERATOR, "/v1/tokens", token).ok();
        (text(&issued["token"]), text(&issued["id"]))
    }

    /// A token for the customer `shop/ID`, from a new token of that issuer.
    pub fn customer(&self, id: &str, bots: &[&str]) -> String {
        let (issuer, _) = self.issue(json!({"kind": "issuer", "name": "shop", "bots": bots}));
        text(&self.post(&issuer, "/v1/tokens", json!({"kind": "person", "name": id})).ok()["token"])
    }

    pub fn runtime_token(&self, name: &str) -> String {
        self.issue(json!({"kind": "runtime", "name": name})).0
    }

    pub fn revoke(&self, id: &str) {
        HttpReply::of(self.request(Method::DELETE, OPERATOR, &format!("/v1/tokens/{id}"))).ok();
    }

    pub fn post_keyed(&self, token: &str, path: &str, key: &str, body: &Value) -> HttpReply {
        HttpReply::of(self.request(Method::POST, token, path).header("idempotency-key", key).json(body))
    }

    pub fn reload(&self, config: &str) -> HttpReply {
        self.configure(config);
        self.post(OPERATOR, "/v1/config/reload", json!({}))
    }

    /// Begins a root in a thread of its own, so that it neither steers nor answers another.
    pub fn begin(&self, token: &str, bot: &str, words: &str) -> String {
        let message = json!({"text": words, "thread": "new"});
        text(&self.post(token, &format!("/v1/bots/{bot}/messages"), message).ok()["id"])
    }

    /// Has `lead` begin a root, hand `brief` to `bot` and wait. Gives the ids of the root and the child.
    pub fn delegate(&self, lead: &str, bot: &str, brief: &str) -> (String, String) {
        let (root, turn) = (self.begin(OPERATOR, lead, "See to it"), self.claim(lead));
        let child = self.hand(&turn, bot, brief);
        self.complete(&turn, "Handed out");
        (root, child)
    }

    /// Answers an assignment's question as the operator.
    pub fn reply_to(&self, id: &str, answer: Value) -> HttpReply {
        self.post(OPERATOR, &format!("/v1/assignments/{id}/answer"), answer)
    }

    #[track_caller]
    pub fn await_end(&self, id: &str) -> Value {
        eventually(|| Some(self.record(id)).filter(|record| !record["outcome"].is_null()))
    }

    pub fn events_of(&self, root: &str) -> Value {
        self.get(OPERATOR, &format!("/v1/roots/{root}/events")).ok()["events"].take()
    }

    pub fn open_cards(&self, token: &str) -> Value {
        self.get(token, "/v1/cards").ok()["cards"].take()
    }

    /// A bot's entry in `/v1/bots`, or null.
    pub fn load(&self, bot: &str) -> Value {
        let bots = self.get(OPERATOR, "/v1/bots").ok();
        bots["bots"].as_array().unwrap().iter().find(|load| load["id"] == bot).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_idle(&self, bot: &str) {
        assert_eq!(self.ready(bot), [] as [Value; 0], "{bot} has a turn");
    }
}
