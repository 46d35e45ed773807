//! Lines for a running turn, through the steering extension. One that the agent does not take runs next as new work.

use std::{cell::Cell, time::Duration};

use agent_client_protocol::{
    UntypedMessage,
    v1::schema::{ContentBlock, SessionId},
};
use serde_json::json;
use wardroom_core::Result;
use wardroom_runtime::runtime::Checkpoint;
use wardroom_schema::runtime::{Seen, Steer};

use super::agent::Link;
use crate::turn::Running;

/// How long the answer about a line is waited for once the prompt has ended.
pub const LAST_WORD: Duration = Duration::from_secs(2);

pub struct Steering<'a> {
    running: &'a Running,
    link: Link,
    session: SessionId,
    offering: Cell<bool>,
    closed: Cell<bool>,
}

impl<'a> Steering<'a> {
    pub fn new(running: &'a Running, link: Link, session: SessionId) -> Self {
        Self { running, link, session, offering: Cell::new(false), closed: Cell::new(false) }
    }

    /// Stops at the first line that is not taken, so that no later one overtakes it.
    pub async fn run(&self) -> Result<()> {
        while !self.closed.get() {
            let Some(line) = self.running.await_lines(0).await?.into_iter().next() else { break };
            self.offering.set(true);
            if !self.offer(&line).await {
                break;
            }
            self.running.checkpoint(Checkpoint { memory: Vec::new(), seen: Some(Seen::These(vec![line.seq])) }).await?;
            self.offering.set(false);
        }
        Ok(())
    }

    /// Offers nothing more. True if `run` is in the middle of a line, which would run twice if it were left there.
    pub fn close(&self) -> bool {
        self.closed.set(true);
        self.offering.get()
    }

    async fn offer(&self, line: &Steer) -> bool {
        let params = json!({
            "sessionId": self.session,
            "prompt": [ContentBlock::from(line.envelope.as_str())],
            // Otherwise an agent that has just finished starts a turn which nobody waits for.
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        });
        let answer = self.link.request(UntypedMessage { method: "_session/steering".into(), params }).await;
        answer.is_ok_and(|answer| answer["outcome"] == "injected")
    }
}
