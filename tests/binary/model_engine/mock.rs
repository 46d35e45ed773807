//! A scripted model that speaks each provider's format, and refuses what that provider would.

mod frames;
mod requests;
mod sdk_types;
mod vendor_rules;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

pub use self::frames::{call_item, delta, finish, message, message_item, reasoning_item, response, stream};
use super::loopback::{Exchange, Loopback};
use crate::support::eventually;

/// Dropping it fails the test if any request was malformed.
pub struct MockModel {
    pub server: Loopback,
    seen: Arc<Mutex<ModelTraffic>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    ChatCompletions,
    Responses,
    Messages,
}

#[derive(Default)]
struct ModelTraffic {
    /// It stands for a server that has fields of its own, so requests are not held to the vendor's types.
    has_own_fields: bool,
    requests: Vec<RecordedRequest>,
    flaws: Vec<String>,
    hangups: usize,
}

/// A request, with its conversation read out of any provider's shape.
#[derive(Clone, Debug)]
pub struct RecordedRequest {
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub system: String,
    pub tools: Vec<String>,
    /// Each part's role and words: `user`, `assistant` or `tool`.
    pub parts: Vec<(&'static str, String)>,
}

pub enum MockReply {
    Text(String),
    /// Each call's name and arguments.
    Calls(Vec<(String, Value)>),
    /// Words after a thinking block, which Anthropic's format binds to the conversation so far.
    Thought(String),
    /// A stream, sent a byte at a time.
    Raw(String),
    /// A status, header lines and a body.
    Json(u16, &'static str, Value),
    /// This much of a stream, and then nothing until the caller hangs up.
    Stall(String),
}

impl MockReply {
    pub fn text(words: impl Into<String>) -> Self {
        Self::Text(words.into())
    }

    pub fn call(name: &str, args: Value) -> Self {
        Self::Calls(vec![(name.into(), args)])
    }

    pub fn error(status: u16, headers: &'static str, message: &str) -> Self {
        Self::Json(status, headers, json!({"error": {"message": message}}))
    }

    pub fn frames(frames: &[Value]) -> Self {
        Self::Raw(stream(frames))
    }
}

impl RecordedRequest {
    pub fn last(&self) -> &str {
        &self.parts.last().unwrap().1
    }

    /// The results of the latest calls, if nothing was said after them.
    pub fn results(&self) -> Vec<&str> {
        let start = self.parts.iter().rposition(|(role, _)| *role != "tool").unwrap() + 1;
        self.parts[start..].iter().map(|(_, words)| &**words).collect()
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.parts.iter().any(|(_, said)| said.contains(words))
    }
}

impl MockModel {
    pub fn start(script: impl Fn(&RecordedRequest) -> MockReply + Send + Sync + 'static) -> Self {
        sdk_types::prepare();
        let seen = Arc::<Mutex<ModelTraffic>>::default();
        let shared = seen.clone();
        Self { server: Loopback::start(move |exchange| answer(exchange, &script, &shared)), seen }
    }

    /// Says these in turn, and from then on repeats what it was last told.
    pub fn saying(script: impl IntoIterator<Item = MockReply>) -> Self {
        let script = Mutex::new(VecDeque::from_iter(script));
        Self::start(move |asked| {
            script.lock().unwrap().pop_front().unwrap_or_else(|| match asked.results() {
                results if results.is_empty() => MockReply::text("Noted."),
                results => MockReply::text(results.join("\n")),
            })
        })
    }

    pub fn with_own_fields(self) -> Self {
        self.seen.lock().unwrap().has_own_fields = true;
        self
    }

    /// Its `[models.NAME]`, to which more keys may be added.
    pub fn table(&self, name: &str, provider: &str) -> String {
        let (address, path) = (self.server.address, if provider == "anthropic" { "" } else { "/v1/" });
        format!(
            "[models.{name}]\nprovider = \"{provider}\"\nbase_url = \"http://{address}{path}\"\nmodel = \"{name}\"\n"
        )
    }

    pub fn requests(&self) -> Vec<RecordedRequest> {
        self.seen.lock().unwrap().requests.clone()
    }

    /// Counted from 0.
    pub fn await_request(&self, n: usize) -> RecordedRequest {
        eventually(|| self.requests().get(n).cloned())
    }

    /// Waits until the caller closes a stalled request.
    pub fn await_hangup(&self) {
        eventually(|| (self.seen.lock().unwrap().hangups > 0).then_some(()));
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        let flaws = &self.seen.lock().unwrap().flaws;
        assert!(flaws.is_empty() || std::thread::panicking(), "{flaws:#?}");
    }
}

fn answer(mut exchange: Exchange, script: &dyn Fn(&RecordedRequest) -> MockReply, seen: &Mutex<ModelTraffic>) {
    let api = match exchange.path.split('?').next() {
        Some("/v1/chat/completions") => Api::ChatCompletions,
        Some("/v1/responses") => Api::Responses,
        Some("/v1/messages") => Api::Messages,
        Some("/v1/models") => return exchange.reply(200, "", &json!({"data": [{"id": "main"}]})),
        _ => return exchange.reply(404, "", &json!({"error": "no such route"})),
    };
    let has_own_fields = seen.lock().unwrap().has_own_fields;
    let typed = if has_own_fields { Ok(()) } else { sdk_types::check_request(api, &exchange.body) };
    let say = match typed.and_then(|()| Ok(requests::read(&exchange, api)?)) {
        Ok(asked) => {
            seen.lock().unwrap().requests.push(asked.clone());
            vendor_rules::refusal(api, &asked.body).unwrap_or_else(|| script(&asked))
        }
        Err(flaw) => {
            let conversation = exchange.body.get("input").unwrap_or(&exchange.body["messages"]);
            seen.lock().unwrap().flaws.push(format!("{flaw} in {conversation}"));
            MockReply::error(400, "", &flaw)
        }
    };
    if let MockReply::Json(status, headers, body) = &say {
        return exchange.reply(*status, headers, body);
    }
    exchange.begin(200, "content-type: text/event-stream\r\n");
    match say {
        MockReply::Text(words) => exchange.send(frames::answer(api, &words, &[], None).as_bytes()),
        MockReply::Calls(calls) => exchange.send(frames::answer(api, "", &calls, None).as_bytes()),
        MockReply::Thought(words) => {
            let signature = vendor_rules::signature(&exchange.body, usize::MAX);
            exchange.send(frames::answer(api, &words, &[], Some(signature)).as_bytes());
        }
        MockReply::Raw(stream) => stream.bytes().for_each(|byte| exchange.send(&[byte])),
        MockReply::Json(..) => unreachable!(),
        MockReply::Stall(opening) => {
            exchange.send(opening.as_bytes());
            exchange.await_hangup();
            seen.lock().unwrap().hangups += 1;
        }
    }
}
