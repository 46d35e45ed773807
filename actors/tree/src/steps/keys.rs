//! A worker's steps. Each comes under a key, and one that has finished is answered from its record and not taken again.

use wardroom_core::text;
use wardroom_schema::{
    AssignmentId, Refusal, StepId, TurnId,
    runtime::{
        EffectResult, EffectState, Fork, NewStep, StepKind, StepRecord, StepResult, StepState, StepUsage, TurnStep,
        Usage,
    },
};

use super::{StepOutcome, StepStart};
use crate::{Tree, TreeTransaction};

const MAX_KEY_BYTES: usize = 256;
pub const MAX_STEP_NAME_BYTES: usize = 256;

/// What an assignment's own record says of a key.
pub enum KeyedStep {
    /// The step has finished, or is running in this turn.
    Recorded(Box<StepRecord>),
    /// It never ended, and changed nothing outside, so it is to be taken again.
    Interrupted(Box<StepRecord>),
    /// It is to be taken.
    Due,
    /// The assignment has no such step, but the work that it retries or forks may.
    Unknown(EarlierAttempts),
}

/// The work whose steps an assignment inherits.
#[derive(Clone)]
pub struct EarlierAttempts {
    pub retry_of: Option<AssignmentId>,
    pub repeat_effects: bool,
    pub fork: Option<Box<Fork>>,
}

/// What a retry does about a step of an earlier attempt.
pub enum RetriedStep {
    Stands,
    RunsAgain,
}

impl RetriedStep {
    pub fn of(step: &TurnStep, repeat_effects: bool) -> Result<Self, Refusal> {
        Ok(match step.id.effect().zip(step.effect_state) {
            Some((effect, EffectState::Begun | EffectState::Uncertain)) => {
                return Err(Refusal::UncertainEffect { effect });
            }
            Some((_, EffectState::Accepted)) if !repeat_effects => Self::Stands,
            None if step.state == StepState::Done => Self::Stands,
            Some((_, EffectState::Accepted | EffectState::Refused)) | None => Self::RunsAgain,
        })
    }
}

impl Tree {
    /// An assignment's latest step under this key.
    pub fn step_by_key(&self, n: u32, key: &str) -> Option<&StepRecord> {
        self.node(n).step_keys.get(key).map(|&number| self.step(number))
    }

    pub fn earlier_attempts(&self, n: u32) -> EarlierAttempts {
        let work = &self.node(n).work;
        EarlierAttempts {
            retry_of: work.retry_of.as_ref().map(|attempt| attempt.assignment_id),
            repeat_effects: work.retry_of.as_ref().is_some_and(|attempt| attempt.repeat_effects),
            fork: work.fork.clone(),
        }
    }

    pub fn look_up_step(&self, turn: TurnId, new: &NewStep) -> Result<KeyedStep, Refusal> {
        let n = self.running_assignment(turn)?.id.n;
        check_new_step(new)?;
        let Some(record) = self.step_by_key(n, &new.key) else {
            let earlier = self.earlier_attempts(n);
            let inherits = earlier.retry_of.is_some() || earlier.fork.is_some();
            return Ok(if inherits { KeyedStep::Unknown(earlier) } else { KeyedStep::Due });
        };
        let step = &record.step;
        match step.id.effect() {
            Some(effect) if step.state == StepState::Uncertain => Err(Refusal::UncertainEffect { effect }),
            _ if step.interrupted && step.state == StepState::Failed => {
                Ok(KeyedStep::Interrupted(Box::new(record.clone())))
            }
            _ => Ok(KeyedStep::Recorded(Box::new(record.clone()))),
        }
    }
}

fn check_new_step(NewStep { key, name, input, .. }: &NewStep) -> Result<(), Refusal> {
    if key.is_empty() || name.trim().is_empty() {
        return Err(Refusal::invalid("a step needs a key, and a name that says what it does, such as \"lookup\""));
    }
    text::check_size("a step's key", key, MAX_KEY_BYTES)?;
    text::check_size("a step's name", name, MAX_STEP_NAME_BYTES)?;
    text::check_json("a step's input", input, text::MAX_STEP_CONTENT_BYTES)
}

impl From<NewStep> for StepStart {
    fn from(NewStep { key, kind, name, input, outward }: NewStep) -> Self {
        Self { key: Some(key), outward: outward == Some(true), ..Self::new(kind, name, input) }
    }
}

impl TreeTransaction<'_, '_> {
    /// Records what a worker's step used, if its turn was stopped before the step could end. Returns whether it did.
    pub fn count_late_usage(&mut self, turn: TurnId, id: StepId, usage: Option<&StepUsage>) -> Result<bool, Refusal> {
        let step = &self.find_step(id)?.step;
        let is_late = !step.outward && step.interrupted && step.turn_id == turn;
        let Some(usage) = usage.filter(|_| is_late) else { return Ok(false) };
        let usage = Some(checked_usage(usage.clone(), step.kind)?);
        self.end_step(turn, id, StepOutcome { usage, ..StepOutcome::interrupted() }).map(|()| true)
    }

    pub fn end_keyed_step(&mut self, turn: TurnId, id: StepId, result: StepResult) -> Result<TurnStep, Refusal> {
        let StepResult { output, error, usage, result } = result;
        let step = &self.find_step(id)?.step;
        if !step.outward && step.interrupted && step.turn_id == turn {
            return Err(Refusal::StaleTurn);
        }
        if !step.outward && result.is_some() {
            return Err(Refusal::invalid("only an outward step has a result; leave that field out"));
        }
        text::check_json("a step's output", &output, text::MAX_STEP_CONTENT_BYTES)?;
        text::check_size("a step's error", error.as_deref().unwrap_or_default(), text::MAX_STEP_CONTENT_BYTES)?;
        let usage = usage.map(|usage| checked_usage(usage, step.kind)).transpose()?;
        // A call that raised an error may have acted first.
        let result = result.unwrap_or(if error.is_some() { EffectState::Uncertain } else { EffectState::Accepted });
        let state = match result {
            _ if error.is_some() => StepState::Failed,
            EffectState::Accepted => StepState::Done,
            EffectState::Refused => StepState::Failed,
            EffectState::Begun | EffectState::Uncertain => StepState::Uncertain,
        };
        let effect = Some(EffectResult { result, why: None });
        self.end_step(turn, id, StepOutcome { state, interrupted: false, output, error, usage, effect })?;
        Ok(self.step(id.n).step.clone())
    }
}

fn checked_usage(usage: StepUsage, kind: StepKind) -> Result<Usage, Refusal> {
    /// Sums of this many stay finite.
    const MAX_COST: f64 = 1e15;
    const MAX_CURRENCY_BYTES: usize = 16;
    let StepUsage { model_calls, input_tokens, output_tokens, cost, currency } = usage;
    if cost.is_some_and(|cost| !(0.0..=MAX_COST).contains(&cost)) {
        return Err(Refusal::invalid(format!("a step's cost is from 0 to {MAX_COST}")));
    }
    text::check_size("a currency", currency.as_deref().unwrap_or_default(), MAX_CURRENCY_BYTES)?;
    Ok(Usage {
        model_calls: model_calls.unwrap_or(u32::from(kind == StepKind::Model)),
        input_tokens: input_tokens.unwrap_or(0),
        output_tokens: output_tokens.unwrap_or(0),
        currency: cost.map(|_| currency.unwrap_or_else(|| "USD".into())),
        cost,
        ..Usage::default()
    })
}
