//! Trial requests, which find the tool or the part of a thread's history that a provider refuses. Each is a step, and its
//! answer is no part of the history.

use serde_json::Value;
use wardroom_core::Fault;
use wardroom_schema::runtime::{HistoryRole, StepKind};
use wardroom_tree::StepStart;

use super::{
    TurnError,
    answer::Finish,
    culprit::{Culprit, find_culprit},
    entry::HistoryEntry,
    omissions::{Extra, HistoryPart, Omissions},
    recovery::Recovery,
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

impl ModelTurn<'_> {
    /// Searches `tools` and the history for what the provider refuses, and leaves that out of later requests.
    pub(super) async fn leave_out_culprit(
        &mut self,
        tools: Vec<String>,
        recovery: &mut Recovery,
    ) -> Result<Culprit<()>, TurnError> {
        recovery.searches += 1;
        let parts = self.suspect_parts().into_iter().map(Suspect::Part);
        let suspects: Vec<_> = tools.into_iter().map(Suspect::Tool).chain(parts).collect();
        let mut omissions = self.history.omissions.clone();
        let trial = async |shown: &[Suspect]| {
            let hidden: Vec<_> = suspects.iter().filter(|suspect| !shown.contains(suspect)).collect();
            self.is_refused_without(&hidden, &mut omissions, recovery).await
        };
        match find_culprit(&suspects, trial).await? {
            Culprit::One(Suspect::Tool(name)) => drop(self.writer.adjust(Adjustment::WithoutTool(name), &[])),
            Culprit::One(Suspect::Part(part)) => self.withhold(part).await?,
            Culprit::Elsewhere => return Ok(Culprit::Elsewhere),
            Culprit::Unknown => return Ok(Culprit::Unknown),
        }
        Ok(Culprit::One(()))
    }

    /// The parts that a request shows, oldest first, but for the turn's own request and the lines that steer it.
    fn suspect_parts(&self) -> Vec<HistoryPart> {
        let entries = self.history.entries();
        let prompt = latest_prompt(entries);
        let mut parts = Vec::new();
        for (&n, entry) in entries.range(self.window(&self.history.omissions).first_entry..) {
            let part = |call| HistoryPart { entry: n, call };
            if let HistoryEntry::Step(step) = entry {
                parts.push(part(None));
                let has_result =
                    |&index: &usize| matches!(step.calls[index].stage, CallStage::Done(_) | CallStage::Failed(_));
                parts.extend((0..step.calls.len()).filter(has_result).map(Some).map(part));
            } else if n < prompt {
                parts.push(part(None));
            }
        }
        let source = self.writer.endpoint.source();
        parts.retain(|&part| !self.history.omissions.withholds(part, &source));
        parts
    }

    /// Sends one trial. `omissions` gains any attachments or images that the provider names, as it does signatures that
    /// the trial itself has made stale.
    async fn is_refused_without(
        &mut self,
        hidden: &[&Suspect],
        omissions: &mut Omissions,
        recovery: &mut Recovery,
    ) -> Result<bool, TurnError> {
        loop {
            let (mut without, mut hidden_tools) = (omissions.clone(), Vec::new());
            for suspect in hidden {
                match suspect {
                    Suspect::Tool(name) => hidden_tools.push(&**name),
                    Suspect::Part(part) => drop(without.withheld.insert(*part, self.writer.endpoint.source())),
                }
            }
            let ContextWindow { mut messages, size, .. } = self.window(&without);
            ModelMessage::push_user(&mut messages, TRIAL_NOTE.into());
            let body = self.writer.body(&messages, &hidden_tools);
            let input = self.secrets.redact_json(serde_json::from_slice::<Value>(&body).map_err(|_| Fault::Bug)?);
            let start = StepStart::new(StepKind::Model, &*self.writer.endpoint.model.model, input);
            let step = self.begin_step(start, HistoryRole::Changes, None).await?.step.id;
            match self.send(step, body, size).await {
                Ok(answer) => return Ok(answer.finish == Finish::Refused),
                Err(ProviderError::RefusedContent(_)) => return Ok(true),
                Err(ProviderError::Unsupported(why)) => {
                    let is_named = |extra: &Extra| extra.is_named_in(&why) && extra.is_in(&messages);
                    let Some(extra) = Extra::ALL.into_iter().rfind(is_named) else { return Ok(true) };
                    omissions.omit(extra, self.history.last());
                }
                Err(error) => self.wait_or_fail(error, recovery).await?,
            }
        }
    }

    /// Leaves a part out of the thread's requests to this model, and tells the work's owner.
    async fn withhold(&mut self, part: HistoryPart) -> Result<(), TurnError> {
        let what = match (self.history.step(part.entry), part.call) {
            (Some(step), Some(index)) => {
                let name = &step.calls[index].name;
                let tool = self.tools.iter().find(|tool| tool.definition.name == *name);
                tool.map_or("a tool's result".into(), |tool| format!("a result of {}", tool.label()))
            }
            (Some(_), None) => "one of its own earlier answers".into(),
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
