//! Sends steering lines to a running turn through the steering extension. A line that the agent does not accept runs
//! next as new work.

use std::{cell::Cell, time::Duration};

use agent_client_protocol::{
    UntypedMessage,
    v1::schema::{ContentBlock, SessionId},
};
use serde_json::json;
use wardroom_core::Result;
use wardroom_runtime::turns::Checkpoint;
use wardroom_schema::runtime::{Seen, Steer};

use super::agent::AgentHandle;
use crate::turn::EngineTurn;

/// How long to wait, once the prompt has ended, for the agent to say whether it accepted a line.
pub const FINAL_ACK_TIMEOUT: Duration = Duration::from_secs(2);

pub struct SteeringForwarder<'a> {
    running: &'a EngineTurn,
    handle: AgentHandle,
    session: SessionId,
    in_flight: Cell<bool>,
    closed: Cell<bool>,
}

impl<'a> SteeringForwarder<'a> {
    pub fn new(running: &'a EngineTurn, handle: AgentHandle, session: SessionId) -> Self {
        Self { running, handle, session, in_flight: Cell::new(false), closed: Cell::new(false) }
    }

    /// Forwards lines in order. Stops at the first that is not accepted, so that no later line overtakes it.
    pub async fn run(&self) -> Result<()> {
        while !self.closed.get() {
            let Some(line) = self.running.await_lines(0).await?.into_iter().next() else { break };
            self.in_flight.set(true);
            if !self.send_line(&line).await {
                break;
            }
            self.running.checkpoint(Checkpoint { memory: Vec::new(), seen: Some(Seen::These(vec![line.seq])) }).await?;
            self.in_flight.set(false);
        }
        Ok(())
    }

    /// Stops forwarding. True if `run` has a line in flight, which would run twice if `run` were dropped now.
    pub fn close(&self) -> bool {
        self.closed.set(true);
        self.in_flight.get()
    }

    async fn send_line(&self, line: &Steer) -> bool {
        let params = json!({
            "sessionId": self.session,
            "prompt": [ContentBlock::from(&**line.envelope.whole())],
            // Otherwise an agent that has just finished starts a turn which nobody waits for.
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        });
        let answer = self.handle.request(UntypedMessage { method: "_session/steering".into(), params }).await;
        answer.is_ok_and(|answer| answer["outcome"] == "injected")
    }
}
