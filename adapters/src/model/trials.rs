//! Trial requests, which find the tool or the part of a thread's history that a provider refuses. Each is a step, and its
//! answer is no part of the history.

use serde_json::Value;
use wardroom_core::Fault;
use wardroom_schema::runtime::{HistoryRole, StepKind};
use wardroom_tree::StepStart;

use super::{
    TurnError,
    answer::Finish,
    culprit::{Culprit, Trial, find_culprit},
    entry::HistoryEntry,
    omissions::{HistoryPart, Omissions, OptionalContent},
    recovery::Recovery,
    toolbox::find_tool,
    turn::ModelTurn,
    window::{ContextWindow, latest_prompt},
};
use crate::providers::{CallStage, ModelMessage, ProviderError, adjustment::Adjustment};

const TRIAL_NOTE: &str = "[From Wardroom (runtime) · a trial request · information only]\n\n\
    The provider refused a request, and this one tests which part it objects to. Reply only \"OK\", and call no tool.";

#[derive(Clone, PartialEq)]
enum Suspect {
    Tool(String),
    Part(HistoryPart),
}

enum TrialResult {
    Accepted,
    Filtered,
    Unsupported,
}

impl ModelTurn<'_> {
    /// Searches `tools` and the history for what the provider refuses, and leaves that out of later requests. `is_filter`
    /// if a filter refused it, in which case another kind of error says nothing of a trial.
    pub(super) async fn leave_out_culprit(
        &mut self,
        tools: Vec<String>,
        is_filter: bool,
        recovery: &mut Recovery,
    ) -> Result<Culprit<()>, TurnError> {
        recovery.searches += 1;
        let parts = self.suspect_parts().into_iter().map(Suspect::Part);
        let suspects: Vec<_> = tools.into_iter().map(Suspect::Tool).chain(parts).collect();
        let mut omissions = self.history.omissions.clone();
        let trial = async |trial: Trial<'_, Suspect>| {
            Ok(match self.run_trial(&suspects, trial, &mut omissions, recovery).await? {
                TrialResult::Accepted => false,
                TrialResult::Filtered => true,
                TrialResult::Unsupported => !is_filter,
            })
        };
        match find_culprit::<_, TurnError>(&suspects, trial).await? {
            Culprit::One(Suspect::Tool(name)) => {
                self.writer.adjust(Adjustment::WithoutTool(name), &[]);
                self.keep_last_adjustment();
            }
            Culprit::One(Suspect::Part(part)) => self.withhold(part).await?,
            Culprit::Elsewhere => return Ok(Culprit::Elsewhere),
            Culprit::Unknown => return Ok(Culprit::Unknown),
        }
        Ok(Culprit::One(()))
    }

    /// The parts that a request shows, oldest first, but for the turn's own request and the lines that steer it. A
    /// request that brings teammates' results is among them, since the turn can go on without those.
    pub(super) fn suspect_parts(&self) -> Vec<HistoryPart> {
        let entries = self.history.entries();
        let prompt = latest_prompt(entries);
        let mut parts = Vec::new();
        for (&n, entry) in entries.range(self.window().first_entry..) {
            let part = |call| HistoryPart { entry: n, call };
            if let HistoryEntry::Step(step) = entry {
                parts.push(part(None));
                let has_result =
                    |&index: &usize| matches!(step.calls[index].stage, CallStage::Done(_) | CallStage::Failed(_));
                parts.extend((0..step.calls.len()).filter(has_result).map(Some).map(part));
            } else if n < prompt || (n == prompt && !self.running.turn.settled.is_empty()) {
                parts.push(part(None));
            }
        }
        let source = self.writer.endpoint.source();
        parts.retain(|&part| !self.history.omissions.withholds(part, &source));
        parts
    }

    /// The history that a trial shows, and the tools that it hides. An answer with no part in it is left out whole.
    fn trial_window<'s>(
        &self,
        suspects: &'s [Suspect],
        trial: &Trial<Suspect>,
        mut omissions: Omissions,
    ) -> (ContextWindow, Vec<&'s str>) {
        let source = self.writer.endpoint.source();
        let mut hidden_tools = Vec::new();
        for suspect in suspects.iter().filter(|suspect| !trial.shown.contains(suspect)) {
            match suspect {
                Suspect::Tool(name) => hidden_tools.push(&**name),
                Suspect::Part(part) => drop(omissions.withheld.insert(*part, source.clone())),
            }
        }
        let has_part_in = |n| {
            trial
                .shown
                .iter()
                .chain(trial.blanked)
                .any(|suspect| matches!(suspect, Suspect::Part(part) if part.entry == n))
        };
        let mut entries = self.history.entries().clone();
        let first = self.window().first_entry;
        entries.retain(|&n, entry| n >= first && (!matches!(entry, HistoryEntry::Step(_)) || has_part_in(n)));
        (ContextWindow::of(&entries, self.capacity, &source, &omissions), hidden_tools)
    }

    /// `omissions` gains any reasoning or images that the provider names, as it does signatures that the trial itself has
    /// made stale.
    async fn run_trial(
        &mut self,
        suspects: &[Suspect],
        trial: Trial<'_, Suspect>,
        omissions: &mut Omissions,
        recovery: &mut Recovery,
    ) -> Result<TrialResult, TurnError> {
        loop {
            let (ContextWindow { mut messages, size, .. }, hidden_tools) =
                self.trial_window(suspects, &trial, omissions.clone());
            ModelMessage::push_user(&mut messages, TRIAL_NOTE.into(), Vec::new());
            let body = self.writer.body(&messages, &hidden_tools);
            let input = self.secrets.redact_json(serde_json::from_slice::<Value>(&body).map_err(|_| Fault::Bug)?);
            let start = StepStart::new(StepKind::Model, &*self.writer.endpoint.model.model, input);
            self.reserve_spend(size).await?;
            let step = self.begin_step(start, HistoryRole::Changes, None).await?.step.id;
            match self.send(step, body, size, &|_| {}).await {
                Ok(answer) if answer.finish != Finish::Refused => return Ok(TrialResult::Accepted),
                Ok(_) | Err(ProviderError::RefusedContent(_)) => return Ok(TrialResult::Filtered),
                Err(ProviderError::Unsupported(why)) => {
                    let Some(content) = OptionalContent::named_in(&why, &messages) else {
                        return Ok(TrialResult::Unsupported);
                    };
                    omissions.omit(content, self.history.last());
                }
                Err(error) => self.wait_or_fail(error, recovery).await?,
            }
        }
    }

    /// Leaves a part out of the thread's requests to this model, and tells the work's owner.
    async fn withhold(&mut self, part: HistoryPart) -> Result<(), TurnError> {
        let what = match (self.history.step(part.entry), part.call) {
            (Some(step), Some(index)) => {
                let tool = find_tool(&self.tools, &step.calls[index].name);
                tool.map_or("a tool's result".into(), |tool| format!("a result of {}", tool.label()))
            }
            (Some(_), None) => "one of its own earlier answers".into(),
            (None, _) if part.entry == latest_prompt(self.history.entries()) => "its teammates' latest results".into(),
            (None, _) => "an earlier message".to_owned(),
        };
        let name = self.writer.endpoint.name;
        let note = format!("The model {name} refuses any request that holds {what}, so the thread goes on without it.");
        tracing::warn!(root = %self.running.turn.root_id, "{note}");
        self.history.withhold(part, self.writer.endpoint.source());
        self.record.evidence.errors.push(note.as_str().into());
        Ok(self.record_history_changes("left out", note.into()).await?)
    }
}
