//! A turn's one prompt, from sending it to the turn's ending.

use std::{pin::pin, time::Duration};

use agent_client_protocol::v1::schema::{Cost, PromptRequest, SessionNotification, SessionUpdate, StopReason};
use futures_util::{
    FutureExt, StreamExt,
    future::{FusedFuture, LocalBoxFuture},
    stream::FuturesUnordered,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval};
use wardroom_schema::{
    AssignmentId,
    runtime::{End, Ending, Outcome, Turn},
};

use super::{
    Trouble,
    agent::{Agent, Event, Link},
    gate::Gate,
    reply::Reply,
    session::Session,
    steering::{LAST_WORD, Steering},
};
use crate::{
    secrets::Secrets,
    timeout::timeout,
    turn::{Running, unfinished::CONTINUE_ANSWER},
};

/// How long a cancelled agent has to stop by itself. Killing its process must also fit within `CLEANUP_TIMEOUT`.
const CANCELLING: Duration = Duration::from_millis(800);
/// How often a running tool is counted as activity, and the cost so far is recorded.
const PULSE: Duration = Duration::from_secs(10);
/// How often an agent is put back in its mode before its turn fails.
const MOST_STRAYS: u32 = 3;

pub struct Prompt<'a> {
    running: &'a Running,
    session: Session,
    gate: Gate<'a>,
    reply: Reply<'a>,
    uncounted: Option<Cost>,
    strays: u32,
    corrections: FuturesUnordered<LocalBoxFuture<'a, Result<(), Trouble>>>,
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

impl<'a> Prompt<'a> {
    pub fn new(running: &'a Running, session: Session, secrets: &'a Secrets) -> Self {
        let earlier = PartialReply::of(&running.turn).map(|part| part.text);
        Self {
            running,
            session,
            gate: Gate::new(running, secrets),
            reply: Reply::new(secrets, earlier.unwrap_or_default()),
            uncounted: None,
            strays: 0,
            corrections: FuturesUnordered::new(),
            answered: false,
            system_error: false,
        }
    }

    /// Runs the prompt. The agent is killed before the turn ends, so it cannot act after the turn is recorded.
    pub async fn run(mut self, mut agent: Agent) -> End {
        let stopped = match self.follow(&agent).await {
            Ok(reason) => Ok(reason),
            Err(trouble) => Err(agent.explain(&trouble).await),
        };
        self.count().await.ok();
        if stopped.is_ok() {
            agent.dismiss().await;
        }
        agent.end().await;
        let finished = self.reply.has_closing_words() || self.gate.last_succeeded && !self.gate.busy();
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
        End { evidence: Some(self.gate.close(self.answered).await), state, ..end }
    }

    async fn follow(&mut self, agent: &Agent) -> Result<StopReason, Trouble> {
        let running = self.running;
        let link = &agent.link;
        let id = self.session.id().clone();
        self.gate.open().await?;
        let mut events = agent.listen();
        let mut prompt = self.session.prompt(running);
        if self.reply.is_mid_line() {
            prompt.push(format!("\n\n{CONTINUE_ANSWER}").into());
        }
        let mut answer = pin!(link.request(PromptRequest::new(id.clone(), prompt)));
        let steering = Steering::new(running, link.clone(), id.clone());
        let mut steered = pin!(steering.run().fuse());
        let mut pulse =
            interval(PULSE.min(running.settings.policy.limits.turn_stall.0 / 3).max(Duration::from_millis(1)));
        pulse.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let answered = loop {
            tokio::select! {
                biased;
                () = running.over() => break None,
                answered = &mut answer => break Some(answered),
                Some(corrected) = self.corrections.next() => corrected?,
                Some(decided) = self.gate.next_decided() => self.gate.decided(decided).await,
                _ = &mut steered, if self.session.steers => {}
                _ = pulse.tick() => self.beat().await?,
                Some(event) = events.recv() => self.hear(link, event).await?,
            }
        };
        if answered.is_none() {
            link.cancel(&id).await;
        }
        self.gate.withdraw();
        let Some(answered) = answered else {
            let stopped = timeout(CANCELLING, answer).await;
            // The end of a call still settles its effect, though the stopped turn accepts nothing else.
            while let Ok(event) = events.try_recv() {
                self.hear(link, event).await.ok();
            }
            self.answered = matches!(stopped, Ok(Ok(_))) && !self.gate.busy();
            return Err(Trouble::Over);
        };
        events.close();
        while let Ok(event) = events.try_recv() {
            self.hear(link, event).await?;
        }
        self.answered = matches!(answered, Ok(_) | Err(Trouble::Declined(_))) && !self.gate.busy();
        if steering.close() && !steered.is_terminated() {
            timeout(LAST_WORD, steered).await.ok();
        }
        let reason = answered?.stop_reason;
        self.session.answered(running).await?;
        Ok(reason)
    }

    async fn hear(&mut self, link: &Link, event: Event) -> Result<(), Trouble> {
        self.running.active();
        match event {
            Event::Permission(request, responder) => {
                self.reply.break_off();
                self.gate.request(request, responder).await;
            }
            Event::Update(SessionNotification { session_id, .. }) if session_id != *self.session.id() => {}
            Event::Update(SessionNotification { update, .. }) => match update {
                SessionUpdate::AgentMessageChunk(chunk) => self.reply.add(chunk),
                SessionUpdate::ToolCall(call) => {
                    self.reply.break_off();
                    self.gate.observe(call.into()).await?;
                }
                SessionUpdate::ToolCallUpdate(update) => self.gate.observe(update).await?,
                SessionUpdate::UsageUpdate(usage) => self.uncounted = usage.cost.or(self.uncounted.take()),
                SessionUpdate::SessionInfoUpdate(info) => {
                    match Value::from(info.meta.unwrap_or_default())["codex"]["threadStatus"]["type"].as_str() {
                        Some("systemError") => self.system_error = true,
                        Some("active") => self.system_error = false,
                        _ => {}
                    }
                }
                other => self.keep_mode(link, &other)?,
            },
        }
        Ok(())
    }

    fn keep_mode(&mut self, link: &Link, update: &SessionUpdate) -> Result<(), Trouble> {
        let Some(held) = &self.session.mode else { return Ok(()) };
        let Some(mode) = held.left_for(update) else { return Ok(()) };
        self.strays += 1;
        if self.strays > MOST_STRAYS {
            return Err(Trouble::Declined(format!("kept moving to the mode {mode:?}, which its level does not name.")));
        }
        self.corrections.push(held.clone().set(link.clone(), self.session.id().clone()).boxed_local());
        Ok(())
    }

    async fn beat(&mut self) -> Result<(), Trouble> {
        if self.gate.busy() {
            self.running.active();
        }
        self.count().await
    }

    async fn count(&mut self) -> Result<(), Trouble> {
        let Some(cost) = self.uncounted.take() else { return Ok(()) };
        Ok(self.session.count(self.running, cost).await?)
    }
}
