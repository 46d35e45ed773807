//! A scripted model that speaks as OpenAI or as Anthropic, and refuses any history that a strict provider would.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::loopback::{Exchange, Loopback};
use crate::support::eventually;

/// Dropping it fails the test if any request was malformed.
pub struct MockModel {
    pub server: Loopback,
    seen: Arc<Mutex<ModelTraffic>>,
}

#[derive(Default)]
struct ModelTraffic {
    requests: Vec<RecordedRequest>,
    flaws: Vec<String>,
    hangups: usize,
}

/// A request, with its conversation read out of either provider's shape.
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

    /// Its `[models.NAME]`, to which more keys may be added.
    pub fn table(&self, name: &str, provider: &str) -> String {
        let (address, path) = (self.server.address, if provider == "openai" { "/v1/" } else { "" });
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
    let anthropic = match exchange.path.split('?').next() {
        Some("/v1/chat/completions") => false,
        Some("/v1/messages") => true,
        Some("/v1/models") => return exchange.reply(200, "", &json!({"data": [{"id": "main"}]})),
        _ => return exchange.reply(404, "", &json!({"error": "no such route"})),
    };
    let say = match read(&exchange, anthropic) {
        Ok(asked) => {
            seen.lock().unwrap().requests.push(asked.clone());
            script(&asked)
        }
        Err(flaw) => {
            seen.lock().unwrap().flaws.push(format!("{flaw} in {}", exchange.body["messages"]));
            MockReply::error(400, "", flaw)
        }
    };
    let frames = if anthropic { anthropic_frames } else { openai_frames };
    if let MockReply::Json(status, headers, body) = &say {
        return exchange.reply(*status, headers, body);
    }
    exchange.begin(200, "content-type: text/event-stream\r\n");
    match say {
        MockReply::Text(words) => exchange.send(frames(&words, &[]).as_bytes()),
        MockReply::Calls(calls) => exchange.send(frames("", &calls).as_bytes()),
        MockReply::Raw(stream) => stream.bytes().for_each(|byte| exchange.send(&[byte])),
        MockReply::Json(..) => unreachable!(),
        MockReply::Stall(opening) => {
            exchange.send(opening.as_bytes());
            exchange.await_hangup();
            seen.lock().unwrap().hangups += 1;
        }
    }
}

pub fn stream(frames: &[Value]) -> String {
    let name = |frame: &Value| frame["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    frames.iter().map(|frame| format!("{}data: {frame}\n\n", name(frame))).collect()
}

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn halves(whole: &str) -> [&str; 2] {
    whole.split_at(whole.floor_char_boundary(whole.len() / 2)).into()
}

/// Every answer uses 100 tokens in and 10 out, and numbers its calls from 0 again, as some servers do.
fn openai_frames(words: &str, calls: &[(String, Value)]) -> String {
    let mut frames = Vec::from(halves(words).map(|half| delta(json!({"role": "assistant", "content": half}))));
    for (index, (name, args)) in calls.iter().enumerate() {
        let opening =
            json!({"index": index, "id": format!("call_{index}"), "type": "function", "function": {"name": name}});
        let pieces = halves(&args.to_string()).map(|half| json!({"index": index, "function": {"arguments": half}}));
        frames.extend([opening].into_iter().chain(pieces).map(|piece| delta(json!({"tool_calls": [piece]}))));
    }
    frames.push(finish(if calls.is_empty() { "stop" } else { "tool_calls" }));
    frames.push(json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}));
    stream(&frames) + "data: [DONE]\n\n"
}

fn anthropic_frames(words: &str, calls: &[(String, Value)]) -> String {
    let said = halves(words).map(|half| json!({"type": "text_delta", "text": half}));
    let mut blocks = vec![(json!({"type": "text", "text": ""}), said.to_vec())];
    for (n, (name, args)) in calls.iter().enumerate() {
        let pieces = halves(&args.to_string()).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        blocks.push((
            json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": name, "input": {}}),
            pieces.to_vec(),
        ));
    }
    message(blocks, if calls.is_empty() { "end_turn" } else { "tool_use" })
}

/// Anthropic's stream of these blocks, each with its deltas.
pub fn message(blocks: Vec<(Value, Vec<Value>)>, stop_reason: &str) -> String {
    let usage = json!({"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1});
    let mut frames = vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        frames.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        frames
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        frames.push(json!({"type": "content_block_stop", "index": index}));
    }
    frames
        .push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}));
    frames.push(json!({"type": "message_stop"}));
    stream(&frames)
}

type RequestCheck<T = ()> = Result<T, &'static str>;

fn require(sound: bool, flaw: &'static str) -> RequestCheck {
    sound.then_some(()).ok_or(flaw)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> RequestCheck<String> {
    value.as_str().filter(|words| !words.trim().is_empty()).map(String::from).ok_or("an empty text")
}

fn name(value: &Value) -> RequestCheck<String> {
    let plain = |name: &String| name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    words(value).ok().filter(plain).ok_or("a bad name or id")
}

#[derive(Default)]
struct Conversation {
    parts: Vec<(&'static str, String)>,
    ids: BTreeSet<String>,
    unanswered: VecDeque<String>,
}

impl Conversation {
    fn say(&mut self, role: &'static str, said: String) -> RequestCheck {
        self.parts.push((role, said));
        require(self.unanswered.is_empty(), "a call without its result")
    }

    fn call(&mut self, id: &Value, tool: &Value, args: &Value) -> RequestCheck {
        name(tool)?;
        self.unanswered.push_back(name(id)?);
        require(self.ids.insert(name(id)?) && args.is_object(), "a repeated id, or arguments that are no object")
    }

    fn result(&mut self, id: &Value, said: &Value) -> RequestCheck {
        self.parts.push(("tool", words(said)?));
        require(self.unanswered.pop_front() == Some(name(id)?), "a result without its call")
    }

    fn openai(&mut self, message: &Value) -> RequestCheck {
        let (before, calls) = (self.parts.last().map(|(role, _)| *role), list(&message["tool_calls"]));
        match (message["role"].as_str(), before) {
            (Some("user"), None | Some("assistant")) => self.say("user", words(&message["content"])?),
            (Some("tool"), _) => self.result(&message["tool_call_id"], &message["content"]),
            (Some("assistant"), Some("user" | "tool")) => {
                let silent = message["content"].is_null() && !calls.is_empty();
                self.say("assistant", if silent { String::new() } else { words(&message["content"])? })?;
                calls.iter().try_for_each(|call| {
                    let args = serde_json::from_str(&words(&call["function"]["arguments"])?).unwrap_or_default();
                    self.call(&call["id"], &call["function"]["name"], &args)
                })
            }
            _ => Err("a role out of turn"),
        }
    }

    fn anthropic(&mut self, n: usize, message: &Value) -> RequestCheck {
        let (role, blocks) = (["user", "assistant"][n % 2], list(&message["content"]));
        require(message["role"] == role && !blocks.is_empty(), "an empty message, or a role out of turn")?;
        if role == "assistant" {
            self.say(role, String::new())?;
        }
        blocks.iter().try_for_each(|block| match (role, block["type"].as_str()) {
            ("user", Some("text")) => self.say(role, words(&block["text"])?),
            ("user", Some("tool_result")) => self.result(&block["tool_use_id"], &block["content"]),
            ("assistant", Some("text")) => words(&block["text"]).map(|said| self.parts.last_mut().unwrap().1 += &said),
            ("assistant", Some("tool_use")) => self.call(&block["id"], &block["name"], &block["input"]),
            ("assistant", Some("thinking")) => words(&block["signature"]).map(drop),
            ("assistant", Some("redacted_thinking")) => Ok(()),
            _ => Err("an unknown block"),
        })
    }
}

fn read(Exchange { headers, body, .. }: &Exchange, anthropic: bool) -> RequestCheck<RecordedRequest> {
    let (mut conversation, messages) = (Conversation::default(), list(&body["messages"]));
    let system = if anthropic {
        require(headers.contains_key("anthropic-version") && body["max_tokens"].is_u64(), "a missing field")?;
        messages.iter().enumerate().try_for_each(|(n, message)| conversation.anthropic(n, message))?;
        words(&body["system"])?
    } else {
        messages.iter().skip(1).try_for_each(|message| conversation.openai(message))?;
        words(&body["messages"][0]["content"])?
    };
    let Conversation { parts, unanswered, .. } = conversation;
    require(unanswered.is_empty() && parts.last().is_some_and(|(role, _)| *role != "assistant"), "nothing to answer")?;
    let tools = list(&body["tools"]).iter().map(|tool| name(&tool.get("function").unwrap_or(tool)["name"]));
    let tools = tools.collect::<RequestCheck<Vec<_>>>()?;
    require(BTreeSet::from_iter(&tools).len() == tools.len(), "two tools of one name")?;
    Ok(RecordedRequest { headers: headers.clone(), body: body.clone(), system, tools, parts })
}
