//! An agent's reported calls as steps. They are for reading only: the agent cannot continue from them.

use agent_client_protocol::v1::schema::ToolCallStatus;
use serde_json::Value;
use wardroom_core::{
    Result,
    text::{MAX_MESSAGE_BYTES, MAX_STEP_CONTENT_BYTES, check_json, truncate},
};
use wardroom_schema::{
    StepId,
    runtime::{EffectResult, EffectState, StepKind},
};
use wardroom_tree::{StepOutcome, StepStart};

use super::calls::AgentCall;
use crate::{
    secrets::Redactor,
    turn::{EngineTurn, StepLog},
};

const MAX_NAME_BYTES: usize = 256;

pub struct CallSteps<'a> {
    log: StepLog<'a>,
    secrets: &'a Redactor,
}

impl<'a> CallSteps<'a> {
    pub fn new(running: &'a EngineTurn, secrets: &'a Redactor) -> Self {
        Self { log: StepLog::new(running), secrets }
    }

    /// Begins the step of a call that has begun to run, unless it has one, or is an effect.
    pub async fn begin(&self, call: &mut AgentCall) {
        if call.step.is_none() && call.effects.is_empty() {
            // A step that cannot be recorded is no reason to stop the agent.
            call.step = self.log.begin(self.start(call), None).await.ok().map(|record| record.step.id);
        }
    }

    /// Ends a call's step, and settles its effects.
    pub async fn end(&self, call: &AgentCall) -> Result<()> {
        let result = call.result().map(|result| truncate(&self.secrets.redact(&result).into(), MAX_MESSAGE_BYTES));
        let (outcome, why) = match call.report.status {
            ToolCallStatus::Failed => (
                StepOutcome::failed(result.unwrap_or("failed".into())),
                Some("The agent reports that it ran and failed."),
            ),
            _ => (StepOutcome::done(result.as_deref().into()), None),
        };
        if call.step.is_none() && call.effects.is_empty() {
            self.log.begin(self.start(call), Some(outcome)).await.ok();
            return Ok(());
        }
        // A command that fails has still run.
        let effect = Some(EffectResult { result: EffectState::Accepted, why: why.map(Into::into) });
        for id in call.step.into_iter().chain(call.effects.iter().copied().map(StepId::from)) {
            self.log.end(id, StepOutcome { effect: effect.clone(), ..outcome.clone() });
        }
        self.log.flush().await
    }

    fn start(&self, call: &AgentCall) -> StepStart {
        let mut input = self.secrets.redact_json(call.args());
        if check_json("arguments", &input, MAX_STEP_CONTENT_BYTES).is_err() {
            input = Value::from(&*truncate(&input.to_string().into(), MAX_STEP_CONTENT_BYTES));
        }
        StepStart::new(StepKind::Tool, truncate(&self.secrets.redact(&call.step_name()).into(), MAX_NAME_BYTES), input)
    }
}
