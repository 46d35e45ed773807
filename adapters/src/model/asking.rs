//! Asking the model for a turn's next answer. Each attempt is a step.

use std::{cell::RefCell, collections::HashSet};

use serde_json::{Value, json};
use wardroom_core::{
    Result,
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
    answer::{Finish, RecordedAnswer},
    answer_stream::{AnswerStream, has_untagged_reasoning},
    culprit::Culprit,
    request,
    turn::{ModelTurn, Next},
    window::ContextWindow,
    with_heartbeat,
};
use crate::providers::{ProviderError, estimate_highest_cost};

/// A request whose step has begun.
struct BegunRequest {
    step: StepId,
    body: Vec<u8>,
    /// The bytes of history that it holds.
    size: usize,
}

impl ModelTurn<'_> {
    pub(super) async fn ask(&mut self) -> Result<Next, TurnError> {
        let mut recovery = self.begin_recovery();
        self.history.trim(self.capacity);
        loop {
            let Some(BegunRequest { step, body, size }) = self.begin_request().await? else { continue };
            let answer = match self.send_and_show(step, body, size).await? {
                Ok(answer) => answer,
                Err(error) => {
                    self.recover(error, size, &mut recovery).await?;
                    continue;
                }
            };
            // A filter may also stop an answer for something in the history, and would then stop every later one.
            if answer.finish == Finish::Refused
                && recovery.may_search()
                && self.leave_out_culprit(Vec::new(), true, &mut recovery).await? == Culprit::One(())
            {
                continue;
            }
            // Trim only now, when a reduced capacity is known to have fixed the overflow.
            self.history.trim(self.capacity);
            let next = self.follow(&answer);
            self.end_recovery(recovery);
            self.record_history_changes("history", Value::Null).await?;
            return Ok(next);
        }
    }

    /// As `send`, while the reply's viewers get the answer's words.
    async fn send_and_show(
        &self,
        step: StepId,
        body: Vec<u8>,
        size: usize,
    ) -> Result<Result<RecordedAnswer, ProviderError>> {
        let source = self.writer.endpoint.source();
        let reply = self.running.reply_stream(self.secrets).await?;
        let opens_with_reasoning = self.untagged_reasoners.borrow().contains(&source);
        let shown = RefCell::new(AnswerStream::new(reply, self.reply.parts.concat(), opens_with_reasoning));
        let answer = self.send(step, body, size, &|words| shown.borrow_mut().push(words)).await;
        if let Ok(answer) = &answer {
            if answer.finish == Finish::Done {
                shown.borrow_mut().finish();
            }
            if has_untagged_reasoning(&answer.text) {
                self.untagged_reasoners.borrow_mut().insert(source);
            }
        }
        Ok(answer)
    }

    /// Waits until the person's spending limit has room for a request that has `size` bytes of history.
    pub(super) async fn reserve_spend(&self, size: usize) -> Result<()> {
        if self.running.context.runtime.policy().limits.person_spend.is_none() {
            return Ok(());
        }
        let cost = estimate_highest_cost(self.writer.endpoint.model, self.writer.head.as_str().len() + size);
        with_heartbeat(self.running, self.record.log.reserve_spend(cost)).await
    }

    /// Sends the request of `step`, which has `size` bytes of history, and ends that step.
    pub(super) async fn send(
        &self,
        step: StepId,
        body: Vec<u8>,
        size: usize,
        on_words: &dyn Fn(&str),
    ) -> Result<RecordedAnswer, ProviderError> {
        let (running, endpoint) = (self.running, &self.writer.endpoint);
        let _request_guard = self.record.request_lock.lock().await;
        let text_bytes = self.writer.head.as_str().len() + size;
        let (answer, usage) = request::send(running, endpoint, body, text_bytes, on_words, running.over()).await;
        let answer = answer.map(|answer| RecordedAnswer::of(answer, endpoint.source(), self.secrets));
        self.record.log.end(step, StepOutcome { usage, ..request::outcome(&answer, self.secrets) });
        answer
    }

    pub(super) fn window(&self) -> ContextWindow {
        ContextWindow::of(
            self.history.entries(),
            self.capacity,
            &self.writer.endpoint.source(),
            &self.history.omissions,
        )
    }

    /// A provider's error as the work's owner may read it. Some servers quote the request that they turn away.
    pub(super) fn for_owner(&self, error: String) -> String {
        let results = self.history.steps().flat_map(|(_, step)| &step.calls).map(|call| call.stage.result());
        let instructions = self.running.turn.instructions.as_deref();
        if quotes_any(&error, results.chain(instructions).chain([&*self.writer.content.system])) {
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
        HistoryRole::Request { entry, after_card, oldest, capacity: self.recorded_capacity }
    }

    /// Builds the next request and begins its step. If steering lines have come, it adds those to the history instead.
    async fn begin_request(&mut self) -> Result<Option<BegunRequest>> {
        let window = self.window();
        self.reserve_spend(window.size).await?;
        let messages = self.writer.messages(&window.messages);
        let sent = self.writer.head.with_conversation(&messages);
        let own_settings = || RequestSettings::Json(self.secrets.redact(self.writer.head.as_str()));
        let settings = self.writer.head_recorded_in.map_or_else(own_settings, RequestSettings::SameAs);
        let input = json!(RecordedRequest::new(settings, &messages, self.history.last_request.as_ref()));
        let place = self.history.next_place(self.request_role(self.history.origin(window.first_entry)));
        let start = StepStart {
            history: Some(place),
            remark: self.reply.remark.clone(),
            ..StepStart::new(StepKind::Model, &*self.writer.endpoint.model.model, input)
        };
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
        self.reply.remark = None;
        self.writer.head_recorded_in = self.writer.head_recorded_in.or(record.input);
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
