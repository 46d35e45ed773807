//! AG-UI events as server-sent events. The stock client takes only LF line ends, no empty event and no null option.

use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

/// Well inside the minute after which proxies commonly cut a silent response.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
pub const KEEP_ALIVE: Bytes = Bytes::from_static(b": keep-alive\n\n");

/// `seq` goes in `metadata`, since the client warns of any other field of ours.
fn state_frame(kind: &str, seq: u32, field: &str, json: &str) -> Bytes {
    format!("id: {seq}\ndata: {{\"type\":\"{kind}\",\"{field}\":{json},\"metadata\":{{\"seq\":{seq}}}}}\n\n").into()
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

pub fn drop_nulls(object: &mut Value) {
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

    pub(super) fn finished(&self, outcome: Value, result: Option<&str>) -> Bytes {
        let Self { thread_id, run_id } = self;
        event_frame(
            json!({"type": "RUN_FINISHED", "threadId": thread_id, "runId": run_id, "outcome": outcome, "result": result}),
        )
    }
}

pub fn run_error(code: &str, message: &str) -> Bytes {
    event_frame(json!({"type": "RUN_ERROR", "code": code, "message": message}))
}
