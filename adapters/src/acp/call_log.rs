//! The outward calls that an agent reported in a thread, kept so that a retry can be told what an earlier attempt ran.
//!
//! One effect stands for all the calls that a turn makes unasked, and the agent's own session may be lost or lack its end.

use std::collections::{BTreeMap, HashMap};

use agent_client_protocol::v1::schema::{ToolCallId, ToolCallStatus};
use serde::{Deserialize, Serialize};
use wardroom_core::{Result, text::truncate};
use wardroom_runtime::turns::Checkpoint;
use wardroom_schema::AssignmentId;
use wardroom_tree::text::defuse;

use super::calls::AgentCall;
use crate::{secrets::Redactor, turn::EngineTurn};

/// Past this limit, a thread's oldest calls are dropped.
const MAX_CALLS: usize = 256;
const MAX_CALL_BYTES: usize = 512;

/// One entry of the thread's memory. Entry 0 is the session's.
#[derive(PartialEq, Serialize, Deserialize)]
struct LoggedCall {
    assignment: AssignmentId,
    line: String,
}

#[derive(Default)]
pub struct CallLog {
    entries: BTreeMap<u64, LoggedCall>,
    /// The entry of each of this turn's calls that has not ended.
    open: HashMap<ToolCallId, u64>,
}

impl CallLog {
    pub fn load(running: &EngineTurn) -> Result<Self> {
        let entries =
            running.memory()?.into_iter().filter_map(|(n, body)| Some((n, serde_json::from_str(&body).ok()?)));
        Ok(Self { entries: entries.collect(), open: HashMap::new() })
    }

    /// Adds a call, or brings its entry up to date.
    pub async fn record(&mut self, running: &EngineTurn, secrets: &Redactor, call: &AgentCall) {
        let id = &call.report.tool_call_id;
        let next = self.entries.last_key_value().map_or(1, |(n, _)| n + 1);
        let n = self.open.remove(id).unwrap_or(next);
        let state = match call.report.status {
            ToolCallStatus::Completed => "ran",
            ToolCallStatus::Failed => "ran and failed",
            _ => {
                self.open.insert(id.clone(), n);
                "may have run"
            }
        };
        let (label, args) = call.label_and_args();
        let line = format!("{state}: {:?} with {}", secrets.redact(&label), secrets.redact_json(args));
        let line = truncate(&defuse(&line).into(), MAX_CALL_BYTES).to_string();
        let logged = LoggedCall { assignment: running.turn.assignment_id, line };
        if self.entries.get(&n) == Some(&logged) {
            return;
        }
        let mut memory = vec![(n, serde_json::to_string(&logged).ok())];
        self.entries.insert(n, logged);
        if self.entries.len() > MAX_CALLS
            && let Some((oldest, _)) = self.entries.pop_first()
        {
            self.open.retain(|_, n| *n != oldest);
            memory.push((oldest, None));
        }
        save(running, memory).await;
    }

    /// Drops an open call that has not run, or that proves not to be outward.
    pub async fn remove(&mut self, running: &EngineTurn, id: &ToolCallId) {
        if let Some(n) = self.open.remove(id) {
            self.entries.remove(&n);
            save(running, vec![(n, None)]).await;
        }
    }

    /// A note of the calls made in the `unfinished` assignments, in the attempts that this turn retries, and in this
    /// assignment if a restart cut it or its session is new.
    pub async fn earlier_calls_note(
        &self,
        running: &EngineTurn,
        unfinished: &[AssignmentId],
        is_new_session: bool,
    ) -> Option<String> {
        let mut earlier = unfinished.to_vec();
        let mut attempt = running.turn.assignment_id;
        if is_new_session || running.turn.restart.is_some() {
            earlier.push(attempt);
        }
        while let Some(retried) = running.assignment_record(attempt).await.ok().and_then(|record| record.retry_of) {
            earlier.push(retried);
            attempt = retried;
        }
        let calls = self.entries.values().filter(|call| earlier.contains(&call.assignment));
        let lines: String = calls.map(|call| format!("\n- In {}, {}", call.assignment, call.line)).collect();
        let has_oldest = self.entries.values().next().is_some_and(|call| earlier.contains(&call.assignment));
        let gap =
            if has_oldest && self.entries.len() >= MAX_CALLS { " There may have been more before them." } else { "" };
        (!lines.is_empty()).then(|| {
            format!(
                "[From Wardroom (runtime) · calls of unfinished work · information only]\n\n\
                 You reported these calls in earlier turns of work that is not finished.{gap}{lines}\n\n"
            )
        })
    }
}

/// Ignores errors: saving fails only once the turn is over, and the end of a call must then still settle its effect.
async fn save(running: &EngineTurn, memory: Vec<(u64, Option<String>)>) {
    running.checkpoint(Checkpoint { memory, seen: None }).await.ok();
}
