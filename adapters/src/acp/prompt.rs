//! A turn's one prompt, from sending it to the turn's ending.

use std::{pin::pin, time::Duration};

use agent_client_protocol::v1::schema::{Cost, PromptRequest, SessionNotification, SessionUpdate, StopReason};
use futures_util::{FutureExt, future::FusedFuture};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{MissedTickBehavior, interval},
};
use wardroom_schema::{
    AssignmentId,
    runtime::{End, Ending, Outcome, Turn},
};

use super::{
    AgentError,
    agent::{AcpAgent, AgentEvent, AgentHandle},
    mode_keeper::ModeKeeper,
    permissions::PermissionGate,
    reply::ReplyBuffer,
    session::AcpSession,
    steering::{FINAL_ACK_TIMEOUT, SteeringForwarder},
};
use crate::{
    secrets::Redactor,
    timeout::timeout,
    turn::{EngineTurn, unfinished::CONTINUE_ANSWER},
};

/// How long a cancelled agent has to stop by itself. Killing its process must also fit within `CLEANUP_TIMEOUT`.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(800);
/// How often a running tool is counted as activity, and the cost so far is recorded.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);

pub struct PromptRunner<'a> {
    running: &'a EngineTurn,
    secrets: &'a Redactor,
    session: AcpSession,
    gate: PermissionGate<'a>,
    reply: ReplyBuffer<'a>,
    unrecorded_cost: Option<Cost>,
    mode_keeper: ModeKeeper,
    /// Whether the agent ended the prompt itself with no call still running, and so has reported everything that it
    /// did.
    answered: bool,
    /// Codex reports a failed request as a message, and then ends its turn as usual. Only its thread's status tells.
    system_error: bool,
}

/// What an agent said before a limit stopped it. It is kept as the assignment's state, and opens the next turn's reply.
#[derive(Serialize, Deserialize)]
struct PartialReply {
    assignment: AssignmentId,
    text: String,
}

impl PartialReply {
    /// A retry inherits the state, but gives an answer of its own.
    fn of(turn: &Turn) -> Option<Self> {
        serde_json::from_str::<Self>(turn.state.0.get()).ok().filter(|part| part.assignment == turn.assignment_id)
    }
}

impl<'a> PromptRunner<'a> {
    pub fn new(running: &'a EngineTurn, session: AcpSession, handle: AgentHandle, secrets: &'a Redactor) -> Self {
        let earlier = PartialReply::of(&running.turn).map(|part| part.text);
        Self {
            running,
            secrets,
            mode_keeper: ModeKeeper::new(session.mode.clone(), handle, session.id().clone()),
            session,
            gate: PermissionGate::new(running, secrets),
            reply: ReplyBuffer::new(secrets, earlier.unwrap_or_default()),
            unrecorded_cost: None,
            answered: false,
            system_error: false,
        }
    }

    /// Runs the prompt. The agent is killed before the turn ends, so it cannot act after the turn is recorded.
    pub async fn run(mut self, mut agent: AcpAgent) -> End {
        let stopped = match self.drive(&agent).await {
            Ok(reason) => Ok(reason),
            Err(error) => Err(agent.explain_error(&error).await),
        };
        self.record_cost().await.ok();
        if stopped.is_ok() {
            agent.shut_down().await;
        }
        agent.kill().await;
        let finished = self.reply.has_final_text() || self.gate.last_succeeded && !self.gate.has_running_calls();
        let is_cut = matches!(stopped, Ok(StopReason::MaxTokens)) && self.reply.is_mid_line();
        let denied = self.gate.denied;
        let said = self.reply.finish();
        let failed = |outcome, why: &str| End {
            outcome: Some(outcome),
            ..End::new(Ending::Failed, format!("{why} {said}").trim_end())
        };
        let end = match stopped {
            Ok(_) if self.system_error => failed(Outcome::ProviderError, "The agent met an error."),
            Ok(StopReason::EndTurn) if finished => End::new(Ending::Completed, said.as_str()),
            Ok(StopReason::MaxTokens | StopReason::MaxTurnRequests) => End::new(Ending::Continue, said.as_str()),
            Ok(StopReason::Refusal) => failed(Outcome::Refused, "The agent refused to go on."),
            Ok(_) if denied => failed(Outcome::Denied, "The agent stopped when a call was not allowed."),
            Ok(StopReason::EndTurn) => failed(Outcome::ProviderError, "The agent ended its turn without an answer."),
            Ok(_) => failed(Outcome::ProviderError, "The agent stopped its turn unasked."),
            Err(why) => End::new(Ending::Failed, why),
        };
        let turn = &self.running.turn;
        let state = if end.kind == Ending::Continue {
            let text = if is_cut || said.is_empty() { said } else { format!("{}\n\n", said.trim_end()) };
            Some(json!(PartialReply { assignment: turn.assignment_id, text }).into())
        } else {
            PartialReply::of(turn).map(|_| Value::Null.into())
        };
        let mut evidence = self.gate.close(self.answered).await;
        if self.session.leaves_out_images(self.running) {
            evidence.errors.push("The agent takes no images, and answers without the message's.".into());
        }
        End { evidence: Some(evidence), state, ..end }
    }

    async fn drive(&mut self, agent: &AcpAgent) -> Result<StopReason, AgentError> {
        let running = self.running;
        let handle = &agent.handle;
        let id = self.session.id().clone();
        self.gate.open().await?;
        self.reply.show_on(running.reply_stream(self.secrets).await?);
        let mut events = agent.listen();
        let mut prompt = self.session.prompt(running)?;
        if self.reply.is_mid_line() {
            prompt.push(format!("\n\n{CONTINUE_ANSWER}").into());
        }
        let mut answer = pin!(handle.request(PromptRequest::new(id.clone(), prompt)));
        let steering = SteeringForwarder::new(running, handle.clone(), id.clone());
        let mut steered = pin!(steering.run().fuse());
        let mut heartbeats = interval(
            HEARTBEAT_INTERVAL.min(running.settings.policy.limits.turn_stall.0 / 3).max(Duration::from_millis(1)),
        );
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let answered = loop {
            tokio::select! {
                biased;
                () = running.over() => break None,
                answered = &mut answer => break Some(answered),
                Some(corrected) = self.mode_keeper.next_answer() => {
                    corrected?;
                    self.handle_queued_events(&mut events).await?;
                    self.mode_keeper.finish_correction()?;
                }
                Some(decided) = self.gate.next_decided() => self.gate.handle_decision(decided).await,
                _ = &mut steered, if self.session.supports_steering => {}
                _ = heartbeats.tick() => self.heartbeat().await?,
                Some(event) = events.recv() => {
                    let had_running_calls = self.gate.has_running_calls();
                    self.handle_event(event).await?;
                    // An agent that is always in a call at the heartbeat is stopped when a call ends.
                    if had_running_calls {
                        self.stop_if_over_budget().await;
                    }
                }
            }
        };
        if answered.is_none() {
            handle.cancel(&id).await;
        }
        self.gate.cancel_pending();
        let Some(answered) = answered else {
            let stopped = timeout(CANCEL_TIMEOUT, answer).await;
            // The end of a call still settles its effect, though the stopped turn accepts nothing else.
            while let Ok(event) = events.try_recv() {
                self.handle_event(event).await.ok();
            }
            self.answered = matches!(stopped, Ok(Ok(_))) && !self.gate.has_running_calls();
            return Err(AgentError::TurnOver);
        };
        events.close();
        self.handle_queued_events(&mut events).await?;
        self.answered = matches!(answered, Ok(_) | Err(AgentError::Declined(_))) && !self.gate.has_running_calls();
        if steering.close() && !steered.is_terminated() {
            timeout(FINAL_ACK_TIMEOUT, steered).await.ok();
        }
        let reason = answered?.stop_reason;
        self.session.mark_answered(running).await?;
        Ok(reason)
    }

    /// Handles the events that are queued now, and none that arrives meanwhile.
    async fn handle_queued_events(&mut self, events: &mut UnboundedReceiver<AgentEvent>) -> Result<(), AgentError> {
        for _ in 0..events.len() {
            let Ok(event) = events.try_recv() else { break };
            self.handle_event(event).await?;
        }
        Ok(())
    }

    async fn handle_event(&mut self, event: AgentEvent) -> Result<(), AgentError> {
        self.running.mark_active();
        match event {
            AgentEvent::Permission(request, responder) => {
                self.reply.mark_tool_call();
                self.gate.handle_request(request, responder).await;
            }
            AgentEvent::Update(SessionNotification { session_id, .. }) if session_id != *self.session.id() => {}
            AgentEvent::Update(SessionNotification { update, .. }) => match update {
                SessionUpdate::AgentMessageChunk(chunk) => self.reply.add(chunk),
                SessionUpdate::ToolCall(call) => {
                    self.reply.mark_tool_call();
                    self.gate.handle_update(call.into()).await?;
                }
                SessionUpdate::ToolCallUpdate(update) => self.gate.handle_update(update).await?,
                SessionUpdate::UsageUpdate(usage) => self.unrecorded_cost = usage.cost.or(self.unrecorded_cost.take()),
                SessionUpdate::SessionInfoUpdate(info) => {
                    match Value::from(info.meta.unwrap_or_default())["codex"]["threadStatus"]["type"].as_str() {
                        Some("systemError") => self.system_error = true,
                        Some("active") => self.system_error = false,
                        _ => {}
                    }
                }
                other => self.mode_keeper.handle_update(&other)?,
            },
        }
        Ok(())
    }

    async fn heartbeat(&mut self) -> Result<(), AgentError> {
        if self.gate.has_running_calls() {
            self.running.mark_active();
        }
        self.record_cost().await?;
        self.stop_if_over_budget().await;
        Ok(())
    }

    /// Cuts no call, and no approval that is on its way.
    async fn stop_if_over_budget(&self) {
        if !self.gate.has_running_calls() && !self.gate.is_asking() {
            self.running.stop_if_over_budget().await;
        }
    }

    async fn record_cost(&mut self) -> Result<(), AgentError> {
        let Some(cost) = self.unrecorded_cost.take() else { return Ok(()) };
        Ok(self.session.record_cost(self.running, cost).await?)
    }
}
