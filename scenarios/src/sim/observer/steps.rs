//! Checks that no outward step runs twice and no finished step runs again, from what the outside world saw and from the
//! order of the log's events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use wardroom_schema::{
    AssignmentId, StepId, Text, TurnId,
    runtime::{Change, CutCause, EffectState, NewStep, Outcome, Reconciled, StepAnswer, StepResult, StepState, Turn},
};
use wardroom_tree::Node;

use super::Observer;

#[derive(Default)]
pub struct StepLedger {
    /// The outside world: each step that a worker took, with what it gave.
    calls: BTreeMap<StepId, (AssignmentId, StepResult)>,
    /// The outside world: who has made each outward call, by the step's name.
    actors: BTreeMap<Text, BTreeSet<AssignmentId>>,
    /// The attempt that each retry follows, and whether it may repeat outward steps.
    retries: BTreeMap<AssignmentId, (AssignmentId, bool)>,
    /// The latest step under each key, with its state if it finished.
    latest: BTreeMap<(AssignmentId, Text), (u32, Option<StepState>)>,
    /// The assignments whose latest turns record steps, each with whether a boot has kept that turn.
    recording: BTreeMap<AssignmentId, bool>,
    /// The inputs that each turn's worker was given, and its envelope.
    inputs: BTreeMap<TurnId, (Value, Value)>,
}

impl StepLedger {
    /// An assignment and its earlier attempts, latest first.
    fn attempts(&self, id: AssignmentId) -> impl Iterator<Item = AssignmentId> {
        std::iter::successors(Some(id), |id| Some(self.retries.get(id)?.0))
    }

    pub fn first_attempt(&self, id: AssignmentId) -> AssignmentId {
        self.attempts(id).last().unwrap_or(id)
    }

    fn may_repeat(&self, id: AssignmentId) -> bool {
        self.retries.get(&id).is_some_and(|(_, repeat_effects)| *repeat_effects)
    }

    /// Whether this step's call was made, and not turned away.
    pub fn has_acted(&self, step: StepId) -> bool {
        self.calls.get(&step).is_some_and(|(_, result)| result.result != Some(EffectState::Refused))
    }

    pub(super) fn observe(&mut self, node: &Node, change: &Change) -> Result<(), &'static str> {
        if let Change::Enqueued { work, .. } = change
            && let Some(attempt) = &work.retry_of
        {
            self.retries.insert(node.id, (attempt.assignment_id, attempt.repeat_effects));
        }
        let Some(number) = change.step_number() else { return Ok(()) };
        if let Some(ending) = change.step_ending().filter(|ending| !ending.interrupted) {
            let step = self.latest.iter_mut().find(|((id, _), (latest, _))| *id == node.id && *latest == number);
            if let Some((_, (_, state))) = step {
                *state = Some(ending.state);
            }
        }
        let Some(key) = change.step_opening().and_then(|opening| opening.key.clone()) else { return Ok(()) };
        let earlier = self.attempts(node.id).find_map(|id| Some((id, self.latest.get(&(id, key.clone()))?.1)));
        self.latest.insert((node.id, key), (number, None));
        let may_repeat = matches!(change, Change::EffectBegun { .. }) && self.may_repeat(node.id);
        match earlier {
            Some((id, Some(_))) if id == node.id => Err("began a step again that it had finished"),
            Some((_, Some(StepState::Done))) if !may_repeat => {
                Err("began a step again that an earlier attempt had done")
            }
            Some(_) | None => Ok(()),
        }
    }

    /// The tally's step row that this change reaches, if any.
    pub(super) fn row_of(&mut self, id: AssignmentId, change: &Change) -> Option<&'static str> {
        match change {
            Change::Started { steps: true, .. } => drop(self.recording.insert(id, false)),
            Change::Started { .. } | Change::TurnEnded { .. } => drop(self.recording.remove(&id)),
            Change::RestartReconciled { cause, action, orderly, .. } => {
                let was_kept = self.recording.get_mut(&id)?;
                return match action {
                    Reconciled::Kept => {
                        *was_kept = true;
                        None
                    }
                    Reconciled::Continues if *cause != CutCause::Restart => Some("continues after a lapse"),
                    Reconciled::Continues if *orderly => Some("continues after an orderly stop"),
                    Reconciled::Continues if *was_kept => Some("continues after a fresh lease"),
                    Reconciled::Continues => Some("continues after a crash"),
                    Reconciled::ActedOutward => Some("cut with an outward step"),
                    Reconciled::CutTwice => Some("cut twice"),
                    Reconciled::Rerun | Reconciled::AwaitChildren | Reconciled::RunEnded => None,
                };
            }
            Change::Settled { outcome: Outcome::Interrupted, detail: Some(detail), .. } => {
                return detail.whole().contains("cannot continue").then_some("claimed without steps");
            }
            _ => {}
        }
        None
    }
}

impl Observer {
    /// Notes that a worker makes a step's call now.
    pub fn record_call(&mut self, by: AssignmentId, new: &NewStep, step: StepId, result: &StepResult) {
        let steps = &mut self.steps;
        if steps.calls.insert(step, (by, result.clone())).is_some() {
            self.violations.push(format!("{step} was taken twice"));
        }
        if step.outward && steps.has_acted(step) {
            let may_repeat = steps.may_repeat(by);
            let actors = steps.actors.entry(new.name.clone()).or_default();
            let is_allowed = actors.is_empty() || may_repeat;
            if !(actors.insert(by) && is_allowed) {
                self.violations.push(format!("{:?} was done twice, the second time as {step}", new.name));
            }
        }
        if self.committed_state(step).is_none() {
            self.violations.push(format!("{step} was taken before its record was committed"));
        }
    }

    /// Checks that a step whose end was acknowledged has ended in the log.
    pub fn check_step_ended(&mut self, step: StepId) {
        if self.committed_state(step).is_none_or(|state| state == StepState::Running) {
            self.violations.push(format!("the end of {step} was acknowledged, and is not in the log"));
        }
    }

    fn committed_state(&mut self, step: StepId) -> Option<StepState> {
        self.read(step.root).ok()?;
        Some(self.trees.get(&step.root)?.find_step(step).ok()?.step.state)
    }

    /// Checks that an answer from the record is what that step really gave.
    pub fn check_recorded_answer(&mut self, turn: &Turn, answer: &StepAnswer) {
        let StepAnswer { id, output, error, .. } = answer;
        let Some((by, result)) = self.steps.calls.get(id) else {
            return self.violations.push(format!("{} was answered from {id}, which was never taken", turn.id));
        };
        // The operator can say that an outward step happened, but not what it gave.
        let is_resolved = id.outward && output.is_null() && error.is_none();
        let is_own = self.steps.attempts(turn.assignment_id).any(|attempt| attempt == *by);
        if !is_own || !(is_resolved || (*output == result.output && *error == result.error)) {
            self.violations.push(format!("{} was answered from {id} with what it never gave to this work", turn.id));
        }
        let row = match turn.continues {
            _ if *by != turn.assignment_id => "answered in a retry",
            Some(_) => "answered when continuing",
            None => "answered in a later turn",
        };
        self.tally.count("step row", row);
    }

    /// Checks that a turn which continues has the inputs of the one that was cut.
    pub fn check_same_inputs(&mut self, turn: &Turn, compares_envelope: bool) {
        let inputs = json!([turn.kind, turn.brief, turn.answer, turn.settled, turn.asked]);
        let envelope = json!(compares_envelope.then_some(&turn.envelope));
        let given = (inputs, envelope);
        let first = self.steps.inputs.entry(turn.continues.unwrap_or(turn.id)).or_insert_with(|| given.clone());
        if *first != given {
            self.violations.push(format!("{} continues on {given:?}, and began on {first:?}", turn.id));
        }
    }
}
