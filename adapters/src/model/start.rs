//! Where a turn starts: with its envelope, or from the steps of a turn that parked or was cut, or of the work that it
//! retries or forks.

use serde_json::Value;
use wardroom_core::Result;
use wardroom_runtime::turns::ForkSource;
use wardroom_schema::{
    TurnId,
    runtime::{HistoryRole, StepState, TurnKind, TurnStep},
};

use super::{
    TurnError,
    answer::{RecordedAnswer, Verdict},
    attachments::AttachedImage,
    entry::{HistoryEntry, PromptEntry},
    loading::{HistoryQuery, LoadedStep, load},
    turn::{ModelTurn, Next},
};
use crate::providers::{CallStage, ModelStep};

fn run_calls_of(entry: u64) -> Next {
    Next::Follow(Some(entry), Verdict::Calls(String::new()))
}

impl ModelTurn<'_> {
    /// Loads the history, and says what the turn does first.
    pub(super) async fn start(&mut self) -> Result<Next, TurnError> {
        let running = self.running;
        let turn = &running.turn;
        let looks_back = turn.continues.is_some() || !turn.decided.is_empty();
        let own_steps = if looks_back { running.latest_steps().await? } else { Vec::new() };
        let query = HistoryQuery { thread: turn.thread_id, capacity: self.capacity, own_steps, until: None };
        let steps;
        (self.history, steps) = load(running, query)?;
        if steps.is_empty() && turn.fork_of.is_some() {
            return self.start_fork().await;
        }
        self.history.mark_ended(running).await?;

        let is_of_cut_turn = |step: &&LoadedStep| {
            let step = &step.record.step;
            step.assignment_id == turn.assignment_id
                && turn.continues.is_some_and(|TurnId { n, .. }| step.turn_id.n >= n)
        };
        let cut_steps: Vec<_> = steps.iter().filter(is_of_cut_turn).collect();
        if !cut_steps.is_empty() {
            let was_overtaken = steps.last().is_some_and(|last| !is_of_cut_turn(&last));
            return Ok(self.continue_from(&cut_steps, was_overtaken));
        }
        let resumed = self.resume_parked_calls().or_else(|| self.resume_resolved_call(steps.last()?));
        Ok(resumed.map_or_else(|| self.start_afresh(), run_calls_of))
    }

    fn start_afresh(&mut self) -> Next {
        self.push_envelope();
        Next::Ask
    }

    fn push_envelope(&mut self) {
        let turn = &self.running.turn;
        let text = self.secrets.redact(turn.envelope.whole());
        let images = self.new_images();
        self.history.push(HistoryEntry::Prompt(PromptEntry { text, open: Some(turn.assignment_id), images }));
    }

    /// The turn's images, less those that the history has from the assignment's earlier turns.
    fn new_images(&self) -> Vec<AttachedImage> {
        let turn = &self.running.turn;
        let prompts = self.history.entries().values().filter_map(HistoryEntry::as_prompt);
        let own_prompts = prompts.filter(|prompt| prompt.open == Some(turn.assignment_id));
        let known: Vec<_> = own_prompts.flat_map(|prompt| &prompt.images).collect();
        turn.attachments.iter().map(AttachedImage::from).filter(|image| !known.contains(&image)).collect()
    }

    /// Adds the envelope, and moves the step `n` past it, so that its results are read last.
    fn move_past_envelope(&mut self, n: u64, step: ModelStep) -> u64 {
        self.push_envelope();
        self.history.move_to_end(n, HistoryEntry::Step(step))
    }

    fn own_latest_step(&self) -> Option<(u64, ModelStep)> {
        let latest = self.history.steps().find(|(_, step)| step.assignment == self.running.turn.assignment_id);
        latest.map(|(n, step)| (n, step.clone()))
    }

    /// The entry whose calls parked on the cards that this turn carries.
    fn resume_parked_calls(&mut self) -> Option<u64> {
        let turn = &self.running.turn;
        let (n, step) = self.own_latest_step()?;
        if !step.has_waiting_calls() || turn.decided.iter().all(|card| card.id.n <= step.after_card) {
            return None;
        }
        if n != self.history.last() {
            return Some(self.move_past_envelope(n, step));
        }
        // The calls' results say what was decided. The envelope is needed only for any other news.
        if !turn.settled.is_empty() || !turn.asked.is_empty() || !self.new_images().is_empty() {
            self.push_envelope();
        }
        Some(n)
    }

    /// For a retry of work that was cut during an outward call, which the operator has since resolved: that call's entry.
    /// It must be the thread's `last` step, since later work may have made the remaining calls itself.
    fn resume_resolved_call(&mut self, last: &LoadedStep) -> Option<u64> {
        let turn = &self.running.turn;
        let HistoryRole::Call { entry, .. } = last.place.role else { return None };
        let is_retried = turn.kind == TurnKind::First && turn.retry_of == Some(last.record.step.assignment_id);
        if !is_retried || !last.record.resolved || !last.record.step.interrupted {
            return None;
        }
        let mut step = self.history.step(entry)?.clone();
        step.take_over(turn.assignment_id);
        Some(self.move_past_envelope(entry, step))
    }

    /// Goes on from the last of a cut turn's steps. `was_overtaken` if other work has used the thread since, as it may
    /// while a restored tree is held.
    fn continue_from(&mut self, cut_steps: &[&LoadedStep], was_overtaken: bool) -> Next {
        let mut latest_verdict = None;
        let mut has_calls = false;
        for step in cut_steps {
            if step.place.role != HistoryRole::Changes {
                // This step recorded it.
                self.reply.remark = None;
            }
            match (&step.place.role, &step.answer, &step.result) {
                (_, Some(answer), _) => latest_verdict = Some(self.reply.take(answer, self.secrets)),
                (&HistoryRole::Call { entry, index, .. }, _, Some(stage)) => {
                    has_calls = true;
                    if !step.record.step.interrupted {
                        let TurnStep { name, state, .. } = &step.record.step;
                        self.count_as_evidence(name, *state == StepState::Done, stage.result());
                    } else if self.is_safe_to_repeat(entry, index)
                        && let Some(call) =
                            self.history.call_mut(entry, index).filter(|call| call.stage == CallStage::Begun)
                    {
                        (call.stage, call.card) = (CallStage::Waiting, None);
                    }
                }
                _ => {}
            }
        }
        // An earlier continuation may have moved the latest answer.
        let latest_step = self.own_latest_step();
        let entry = latest_step.as_ref().map(|(n, _)| *n);
        let resumes_calls =
            |(n, step): &(u64, ModelStep)| step.has_waiting_calls() && (has_calls || *n == self.history.last());
        let (entry, verdict) = match latest_verdict {
            Some(verdict @ (Verdict::Declined(_) | Verdict::Empty { .. })) => (None, Some(verdict)),
            Some(verdict) => (entry, Some(verdict)),
            None if latest_step.as_ref().is_some_and(resumes_calls) => (entry, Some(Verdict::Calls(String::new()))),
            None => (None, None),
        };
        let entry = if was_overtaken { self.move_past_other_work(cut_steps, entry) } else { entry };
        verdict.map_or(Next::Ask, |verdict| Next::Follow(entry, verdict))
    }

    /// Adds the envelope again, and moves the cut turn's lines and its `latest` answer past it, in their order. Returns
    /// that answer's new number.
    fn move_past_other_work(&mut self, cut_steps: &[&LoadedStep], latest: Option<u64>) -> Option<u64> {
        let is_of_cut_turn = |n| cut_steps.iter().any(|step| step.place.position == self.history.origin(n));
        let mut moving = self.history.entries().clone();
        moving.retain(|&n, entry| Some(n) == latest || (entry.as_line().is_some() && is_of_cut_turn(n)));
        self.push_envelope();
        let mut moved_answer = None;
        for (n, entry) in moving {
            let moved = self.history.move_to_end(n, entry);
            moved_answer = moved_answer.or((Some(n) == latest).then_some(moved));
        }
        moved_answer
    }

    /// Starts a fork's thread with the history that its source had before the step.
    async fn start_fork(&mut self) -> Result<Next, TurnError> {
        let running = self.running;
        let own = running.turn.assignment_id;
        let gone = || TurnError::Provider("The tree that this was forked from has been deleted.".into());
        let ForkSource { thread, record, output } = running.fork_source().await?.ok_or_else(gone)?;
        let (source, role) = (record.step.assignment_id, record.history.clone().ok_or_else(gone)?.role);
        let query = HistoryQuery { thread, capacity: self.capacity, own_steps: Vec::new(), until: Some(record) };
        self.history = load(running, query)?.0.into_new_thread(|entry| match entry {
            HistoryEntry::Prompt(prompt) => prompt.open = (prompt.open == Some(source)).then_some(own),
            HistoryEntry::Step(step) if step.assignment == source => step.take_over(own),
            HistoryEntry::Step(_) | HistoryEntry::Line(_) => {}
        });
        match (role, output) {
            (HistoryRole::Call { entry, index, .. }, output) => {
                // The call was interrupted, if this step repeated it.
                self.history.call_mut(entry, index).ok_or_else(gone)?.stage = CallStage::Waiting;
                match output {
                    Value::Null => {}
                    Value::String(text) => self.take_given_result(entry, index, text).await?,
                    other => self.take_given_result(entry, index, other.to_string()).await?,
                }
                Ok(run_calls_of(entry))
            }
            (_, Value::Null) => Ok(Next::Ask),
            (_, output) => {
                let answer = RecordedAnswer::given(&output).map_err(|error| {
                    TurnError::Provider(format!("The fork's output is no model's answer: {error}."))
                })?;
                Ok(self.take_given_answer(&answer).await?)
            }
        }
    }
}
