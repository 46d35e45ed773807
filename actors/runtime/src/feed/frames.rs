//! AG-UI events as server-sent events. The stock client takes only LF line ends, no empty event and no null option.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};
use wardroom_schema::{RootId, body::JsonWithGaps};

/// Well inside the minute after which proxies commonly cut a silent response.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

/// What comes before and after the JSON of a state frame's `field`. `seq` goes in `metadata`, since the client warns of
/// any other field of ours.
pub fn around_state(kind: &str, seq: u32, field: &str) -> (String, String) {
    (format!("id: {seq}\ndata: {{\"type\":\"{kind}\",\"{field}\":"), format!(",\"metadata\":{{\"seq\":{seq}}}}}\n\n"))
}

fn state_frame(kind: &str, seq: u32, field: &str, json: &str) -> Bytes {
    let (start, end) = around_state(kind, seq, field);
    [&start, json, &end].concat().into()
}

pub fn snapshot(seq: u32, snapshot: &impl Serialize) -> Bytes {
    state_frame("STATE_SNAPSHOT", seq, "snapshot", &serde_json::to_string(snapshot).expect("a view is plain data"))
}

/// Each operation is already JSON.
pub fn delta(seq: u32, operations: &[String]) -> Bytes {
    state_frame("STATE_DELTA", seq, "delta", &format!("[{}]", operations.join(",")))
}

/// Frames an event that has no `id`. Null fields are left out.
pub fn event_frame(mut event: Value) -> Bytes {
    drop_nulls(&mut event);
    format!("data: {event}\n\n").into()
}

/// The id of the message that begins at a tree's event `seq`. A bot's is the same while it is written and afterwards.
pub fn message_id(root: RootId, seq: u32) -> String {
    format!("{root}.{seq}")
}

/// Events that have yet to be sent, and to be given their long texts.
#[derive(Default)]
pub struct FrameBuffer(JsonWithGaps);

impl FrameBuffer {
    /// Null fields are left out.
    pub fn push(&mut self, event: Value) {
        self.push_with(event, "", None::<()>);
    }

    /// Adds `event` with a field that may hold long texts.
    pub fn push_with(&mut self, event: Value, field: &'static str, value: Option<impl Serialize>) {
        self.push_json(&JsonWithGaps::of(&WithField::new(event, field, value)));
    }

    pub fn push_json(&mut self, event: &JsonWithGaps) {
        self.0.text.push_str("data: ");
        self.0.append(event);
        self.0.text.push_str("\n\n");
    }

    /// This is written for each viewer of each word, and so builds no `Value`. `id` is ours, and needs no escaping.
    pub fn push_text_content(&mut self, id: &str, words: &str) {
        let delta = serde_json::to_string(words).expect("a text is JSON");
        self.0.text.extend([
            r#"data: {"type":"TEXT_MESSAGE_CONTENT","messageId":""#,
            id,
            r#"","delta":"#,
            &delta,
            "}\n\n",
        ]);
    }

    pub fn push_text_end(&mut self, id: &str) {
        self.push(json!({"type": "TEXT_MESSAGE_END", "messageId": id}));
    }

    /// The frames since the last call, if there are any.
    pub fn take(&mut self) -> Option<JsonWithGaps> {
        (!self.0.text.is_empty()).then(|| std::mem::take(&mut self.0))
    }
}

/// A JSON object with one more field, whose value may hold long texts. A `Value` cannot.
#[derive(Serialize)]
pub struct WithField<T> {
    #[serde(flatten)]
    object: Value,
    #[serde(flatten)]
    field: BTreeMap<&'static str, T>,
}

impl<T> WithField<T> {
    /// Null fields of `object` are left out, and so is `name` if it has no value.
    pub fn new(mut object: Value, name: &'static str, value: Option<T>) -> Self {
        drop_nulls(&mut object);
        Self { object, field: value.map(|value| (name, value)).into_iter().collect() }
    }
}

fn drop_nulls(object: &mut Value) {
    if let Value::Object(fields) = object {
        fields.retain(|_, value| !value.is_null());
    }
}

/// The ids by which a client knows a run.
#[derive(Clone)]
pub struct AgUiRun {
    pub thread_id: String,
    pub run_id: String,
}

impl AgUiRun {
    pub fn started(&self, metadata: Option<Value>) -> Bytes {
        event_frame(
            json!({"type": "RUN_STARTED", "threadId": self.thread_id, "runId": self.run_id, "metadata": metadata}),
        )
    }

    pub(super) fn finished(&self, outcome: Value) -> Bytes {
        event_frame(self.finished_event(outcome))
    }

    pub(super) fn finished_event(&self, outcome: Value) -> Value {
        json!({"type": "RUN_FINISHED", "threadId": self.thread_id, "runId": self.run_id, "outcome": outcome})
    }
}

pub fn run_error(code: &str, message: &str) -> Bytes {
    event_frame(json!({"type": "RUN_ERROR", "code": code, "message": message}))
}
