//! A turn's steps: beginning and ending them. An outward step is an effect, and takes the rules of `effects.rs`.

mod apply;
mod keys;

pub use keys::{EarlierAttempts, KeyedStep, MAX_STEP_NAME_BYTES, RetriedStep};
use serde_json::Value;
use wardroom_core::{effect, steps::pack_content, write::Write};
use wardroom_schema::{
    Refusal, RoomId, StepId, Text, TurnId,
    runtime::{
        Change, ContentRef, EffectResult, HistoryPlace, HistoryRole, NewEffect, StepEnding, StepKind, StepOpening,
        StepPage, StepRecord, StepState, TurnStep, Usage, Witness,
    },
};

use crate::{Tree, TreeTransaction};

/// A tree's actor holds the names and times of all its steps.
const MAX_STEPS_PER_TREE: usize = 100_000;

/// A step that is about to be taken.
#[derive(Clone)]
pub struct StepStart {
    pub kind: StepKind,
    pub name: Text,
    pub key: Option<Text>,
    /// Null stores nothing.
    pub input: Value,
    pub outward: bool,
    /// Whether it will not run, since its fork gives its output.
    pub given: bool,
    pub history: Option<NewHistoryPlace>,
    /// What the bot said just before it. It is kept only if it was meant for the work's owner.
    pub remark: Option<Text>,
    /// The room with which its content is to be deleted.
    pub room: Option<RoomId>,
}

#[derive(Clone)]
pub struct NewHistoryPlace {
    pub position: u64,
    pub role: HistoryRole,
    pub changes: Value,
}

impl StepStart {
    pub fn new(kind: StepKind, name: impl Into<Text>, input: Value) -> Self {
        Self {
            kind,
            name: name.into(),
            key: None,
            input,
            outward: false,
            given: false,
            history: None,
            remark: None,
            room: None,
        }
    }
}

/// How a step went.
#[derive(Clone)]
pub struct StepOutcome {
    pub state: StepState,
    /// Whether it was given up because its turn stopped.
    pub interrupted: bool,
    pub output: Value,
    pub error: Option<Text>,
    pub usage: Option<Usage>,
    /// Must be set for an outward step.
    pub effect: Option<EffectResult>,
}

impl StepOutcome {
    pub fn done(output: Value) -> Self {
        Self { state: StepState::Done, interrupted: false, output, error: None, usage: None, effect: None }
    }

    pub fn failed(error: impl Into<Text>) -> Self {
        Self { state: StepState::Failed, error: Some(error.into()), ..Self::done(Value::Null) }
    }

    pub fn interrupted() -> Self {
        Self { state: StepState::Failed, interrupted: true, ..Self::done(Value::Null) }
    }
}

impl Tree {
    pub fn step(&self, n: u32) -> &StepRecord {
        &self.steps[n as usize - 1]
    }

    pub fn find_step(&self, id: StepId) -> Result<&StepRecord, Refusal> {
        let found = id.n.checked_sub(1).and_then(|index| self.steps.get(index as usize));
        found.filter(|record| record.step.id == id).ok_or(Refusal::NotFound { what: "step" })
    }

    /// Up to `limit` of the steps past number `after`.
    pub fn step_page(&self, after: u32, limit: usize) -> StepPage {
        let rest = self.steps.get(after as usize..).unwrap_or_default();
        let steps: Vec<_> = rest.iter().take(limit).map(|record| record.step.clone()).collect();
        StepPage { next: steps.last().filter(|_| rest.len() > limit).map(|last| last.id), steps }
    }

    /// The model step before this one in its assignment.
    pub fn previous_model_step(&self, record: &StepRecord) -> Option<StepId> {
        let earlier = self.steps[..record.step.id.n as usize - 1].iter().rev().map(|earlier| &earlier.step);
        let mut requests = earlier.filter(|step| step.kind == StepKind::Model && record.step.kind == StepKind::Model);
        requests.find(|step| step.assignment_id == record.step.assignment_id).map(|step| step.id)
    }

    /// An assignment's steps, from its last request to a model before turn `before` on.
    pub fn latest_steps(&self, n: u32, before: u32) -> Vec<StepRecord> {
        let mut latest = Vec::new();
        for record in self.steps.iter().rev().filter(|record| record.step.assignment_id.n == n) {
            latest.push(record.clone());
            if record.is_request() && record.step.state == StepState::Done && record.step.turn_id.n < before {
                break;
            }
        }
        latest.reverse();
        latest
    }

    pub(crate) fn check_room_for_step(&self) -> Result<(), Refusal> {
        if self.steps.len() >= MAX_STEPS_PER_TREE {
            return Err(Refusal::TreeFull { what: "steps", limit: MAX_STEPS_PER_TREE });
        }
        Ok(())
    }
}

impl TreeTransaction<'_, '_> {
    pub fn begin_step(&mut self, turn: TurnId, mut start: StepStart) -> Result<StepRecord, Refusal> {
        let n = self.running_assignment(turn)?.id.n;
        self.check_room_for_step()?;
        let work = &self.node(n).work;
        if !work.speaks_to_owner() || self.policy.access_closed_reason(&self.origin, work).is_some() {
            start.remark = None;
        }
        if start.outward {
            if let Some(NewHistoryPlace { role: HistoryRole::Call { card, .. }, .. }) = start.history {
                self.check_model_call_approved(n, card)?;
            }
            let effect = NewEffect { label: start.name.clone(), args: start.input.take() };
            let action = self.check_effect(turn, &effect)?;
            let opening = self.open_step(start);
            self.emit_effect(n, effect, action, Some(opening));
        } else {
            let step_id = StepId { root: self.id, n: self.steps.len() as u32 + 1, outward: false };
            let (name, opening) = (start.name.clone(), self.open_step(start));
            self.emit(n, Change::StepBegun { step_id, name, opening });
        }
        Ok(self.step(self.steps.len() as u32).clone())
    }

    fn open_step(&mut self, start: StepStart) -> Box<StepOpening> {
        let StepStart { kind, key, input, history, remark, room, given, .. } = start;
        let input = self.store_content(room, input);
        let history = history.map(|NewHistoryPlace { position, role, changes }| HistoryPlace {
            position,
            role,
            changes: self.store_content(room, changes),
        });
        Box::new(StepOpening {
            step_kind: kind,
            key,
            input,
            history,
            given,
            remark: remark.map(Into::into),
            room_id: room,
        })
    }

    /// Ends a step of this turn. Once the turn is over, only an effect's result and a request's usage are still taken.
    /// A repeat changes nothing.
    pub fn end_step(&mut self, turn: TurnId, id: StepId, mut outcome: StepOutcome) -> Result<(), Refusal> {
        let record = self.find_step(id).ok().filter(|record| record.step.turn_id == turn);
        let StepRecord { step, room_id, .. } = record.ok_or(Refusal::NotFound { what: "step" })?;
        let (n, room) = (step.assignment_id.n, *room_id);
        if let Some((effect_id, state)) = id.effect().zip(step.effect_state) {
            let EffectResult { result, why } = outcome.effect.take().expect("an outward step ends with its effect");
            if let Some(state) = effect::report(state, result, why.as_deref())? {
                let step = Some(self.close_step(room, outcome));
                self.emit(n, Change::EffectSettled { effect_id, state, by: Witness::Engine, why, step });
            }
            return Ok(());
        }
        let outcome = match step.state {
            StepState::Running => outcome,
            _ if step.interrupted && step.usage.is_none() && outcome.usage.is_some() => {
                StepOutcome { usage: outcome.usage, ..StepOutcome::interrupted() }
            }
            _ => return Ok(()),
        };
        let ending = self.close_step(room, outcome);
        self.emit(n, Change::StepEnded { step_id: id, ending });
        Ok(())
    }

    fn close_step(&mut self, room: Option<RoomId>, outcome: StepOutcome) -> Box<StepEnding> {
        let StepOutcome { state, interrupted, output, error, usage, .. } = outcome;
        let output = self.store_content(room, output);
        let error = self.store_content(room, error.as_deref().into());
        Box::new(StepEnding { state, interrupted, output, error, usage })
    }

    /// Ends the steps that a stopped turn left running. An outward one may have arrived, and so is uncertain.
    pub(crate) fn interrupt_steps(&mut self, turn: u32) {
        for number in self.turn(turn).running_steps.clone() {
            let step_id = self.step(number).step.id;
            if step_id.outward {
                self.interrupt_effect(number);
            } else {
                let ending = self.close_step(None, StepOutcome::interrupted());
                self.emit(self.turn(turn).node, Change::StepEnded { step_id, ending });
            }
        }
    }

    /// Ends the requests that a dead engine had in flight. They may have cost something, and nobody is left to say what.
    pub(crate) fn count_lost_requests(&mut self, turn: u32) {
        for number in self.turn(turn).running_steps.clone() {
            let TurnStep { id: step_id, kind: StepKind::Model, outward: false, .. } = self.step(number).step else {
                continue;
            };
            let usage = Some(Usage { model_calls: 1, undercounted_calls: 1, ..Usage::default() });
            let ending = self.close_step(None, StepOutcome { usage, ..StepOutcome::interrupted() });
            self.emit(self.turn(turn).node, Change::StepEnded { step_id, ending });
        }
    }

    fn store_content(&mut self, room: Option<RoomId>, value: Value) -> Option<ContentRef> {
        if value.is_null() {
            return None;
        }
        let root = self.id;
        let (name, bodies) = pack_content(&self.origin.person, self.environment.new_salt(), value);
        let store =
            |(name, content): (ContentRef, _)| Write::StoreStepContent { root, room, digest: name.digest, content };
        self.draft.write(bodies.into_iter().map(store));
        Some(name)
    }
}
