//! Asking the model for a turn's next answer. Each attempt is a step.

use std::collections::HashSet;

use serde_json::{Value, json};
use wardroom_core::{
    Fault, Result,
    steps::{RecordedRequest, RequestSettings, SentRequest},
};
use wardroom_runtime::turns::StepBatch;
use wardroom_schema::{
    StepId,
    runtime::{HistoryRole, StepKind},
};
use wardroom_tree::{StepOutcome, StepStart};

use super::{
    TurnError,
    answer::RecordedAnswer,
    request,
    turn::{MIN_HISTORY_BYTES, ModelTurn, Next, with_request},
    window::ContextWindow,
    with_heartbeat,
};
use crate::providers::{ProviderError, Retries};

/// A request whose step has begun.
struct BegunRequest {
    step: StepId,
    body: Vec<u8>,
    /// The bytes of history that it holds.
    size: usize,
}

impl ModelTurn<'_> {
    pub(super) async fn ask(&mut self) -> Result<Next, TurnError> {
        let (running, log) = (self.running, self.record.log);
        let mut retries = Retries::of(self.endpoint.model);
        self.history.trim(self.capacity);
        loop {
            let Some(BegunRequest { step, body, size }) = self.begin_request().await? else { continue };
            let request_guard = self.record.request_lock.lock().await;
            let (answer, usage) = request::send(running, &self.endpoint, body, running.over()).await;
            let answer = answer.map(|answer| RecordedAnswer::of(answer, self.endpoint.source(), self.secrets));
            log.end(step, StepOutcome { usage, ..request::outcome(&answer, self.secrets) });
            drop(request_guard);
            let why = match answer {
                Ok(answer) => {
                    // Trim only now, when a reduced capacity is known to have fixed the overflow.
                    self.history.trim(self.capacity);
                    return Ok(self.follow(&answer));
                }
                Err(ProviderError::ContextOverflow(_)) if size.min(self.capacity) > MIN_HISTORY_BYTES => {
                    self.capacity = (size.min(self.capacity) / 2).max(MIN_HISTORY_BYTES);
                    continue;
                }
                Err(ProviderError::UnsupportedOption(_)) if !self.plain => {
                    (self.plain, self.head_recorded_in) = (true, None);
                    self.head =
                        with_request(&self.system, &self.tools, true, |request| self.endpoint.request_head(request));
                    continue;
                }
                Err(ProviderError::Retryable { why, after }) => match retries.next_delay(after) {
                    Ok(pause) => {
                        // A provider's error may quote the prompt, so the log goes without its words.
                        tracing::warn!(root = %running.turn.root_id, model = %self.endpoint.name, ?pause, "trying again");
                        log.flush().await?;
                        with_heartbeat(running, tokio::time::sleep(pause)).await;
                        continue;
                    }
                    Err(given_up) => format!("{given_up}: {}", self.for_owner(why)),
                },
                Err(ProviderError::ContextOverflow(why)) => {
                    format!("has no room for the bot's instructions, tools and request: {}", self.for_owner(why))
                }
                Err(ProviderError::UnsupportedOption(why) | ProviderError::Permanent(why)) => {
                    format!("failed: {}", self.for_owner(why))
                }
                Err(ProviderError::Abandoned) => return Err(Fault::Unavailable.into()),
            };
            return Err(self.failed(&why));
        }
    }

    /// A provider's error as the work's owner may read it. Some servers quote the request that they turn away.
    fn for_owner(&self, error: String) -> String {
        let results = self.history.steps().flat_map(|(_, step)| &step.calls).map(|call| call.stage.result());
        let instructions = self.running.turn.instructions.as_deref();
        if quotes_any(&error, results.chain(instructions).chain([&*self.system])) {
            return "its error quotes the request, and so is only in the step".into();
        }
        error
    }

    /// Records an answer that no model was asked for: the one that a fork was given.
    pub(super) async fn take_given_answer(&mut self, answer: &RecordedAnswer) -> Result<Next> {
        let start = StepStart { given: true, ..StepStart::new(StepKind::Model, "given answer", Value::Null) };
        self.begin_step(start, self.request_role(0), Some(StepOutcome::done(json!(answer)))).await?;
        Ok(self.follow(answer))
    }

    /// Adds the latest request's answer to the history and to the reply.
    fn follow(&mut self, answer: &RecordedAnswer) -> Next {
        let step = answer.to_step(self.running.turn.assignment_id, self.last_decided_card());
        Next::Follow(step.map(|step| self.history.put_answer(step)), self.reply.take(answer, self.secrets))
    }

    fn last_decided_card(&self) -> u32 {
        self.running.turn.decided.iter().map(|card| card.id.n).max().unwrap_or(0)
    }

    fn request_role(&self, oldest: u64) -> HistoryRole {
        let (entry, after_card) = (self.history.next_entry(), self.last_decided_card());
        HistoryRole::Request { entry, after_card, oldest, capacity: self.configured_capacity }
    }

    /// Builds the next request and begins its step. If steering lines have come, it adds those to the history instead.
    async fn begin_request(&mut self) -> Result<Option<BegunRequest>> {
        let source = self.endpoint.source();
        let window = ContextWindow::of(self.history.entries(), self.capacity, (!self.plain).then_some(&source));
        let messages = with_request(&self.system, &self.tools, self.plain, |request| {
            self.endpoint.messages(request, &window.messages)
        });
        let sent = self.head.with_conversation(&messages);
        let own_settings = || RequestSettings::Json(self.secrets.redact(self.head.as_str()));
        let settings = self.head_recorded_in.map_or_else(own_settings, RequestSettings::SameAs);
        let input = json!(RecordedRequest::new(settings, &messages, self.history.last_request.as_ref()));
        let place = self.history.next_place(self.request_role(self.history.origin(window.first_entry)));
        let start =
            StepStart { history: Some(place), ..StepStart::new(StepKind::Model, &*self.endpoint.model.model, input) };
        let batch = StepBatch {
            begin: Some((start, None)),
            seen: self.history.seen(),
            unless_steered: true,
            ended: Vec::new(),
        };
        let recorded = self.record.log.commit(batch).await?;
        let Some(record) = recorded.begun? else {
            self.history.push_steering(recorded.steer, self.secrets);
            return Ok(None);
        };
        self.history.recorded();
        self.head_recorded_in = self.head_recorded_in.or(record.input);
        self.history.last_request =
            record.input.map(|content| SentRequest { step_id: record.step.id, content, messages });
        Ok(Some(BegunRequest { step: record.step.id, body: sent, size: window.size }))
    }
}

/// Whether `error` holds all of one of `texts`, or a run of one that is too long to be chance.
fn quotes_any<'a>(error: &str, mut texts: impl Iterator<Item = &'a str>) -> bool {
    const RUN_BYTES: usize = 20;
    const MIN_TEXT_BYTES: usize = 4;
    let runs: HashSet<_> = error.as_bytes().windows(RUN_BYTES).collect();
    texts.any(|text| match text.len() {
        ..MIN_TEXT_BYTES => false,
        MIN_TEXT_BYTES..RUN_BYTES => error.contains(text),
        _ => text.as_bytes().windows(RUN_BYTES).any(|run| runs.contains(run)),
    })
}
