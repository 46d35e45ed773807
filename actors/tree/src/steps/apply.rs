//! How the events of steps and effects change a tree.

use serde_json::Value;
use wardroom_schema::{
    Body, StepId, Text, Timestamp, TurnId,
    runtime::{EffectState, HistoryRole, StepEnding, StepKind, StepOpening, StepRecord, StepState, TurnStep, Witness},
};

use crate::Tree;

impl Tree {
    /// `opening` is `None` for an effect that was not begun as a step.
    pub(crate) fn apply_step_begun(
        &mut self,
        n: u32,
        at: Timestamp,
        (id, name): (StepId, &Text),
        args: Body<Value>,
        opening: Option<&StepOpening>,
    ) {
        assert_eq!(id.n as usize, self.steps.len() + 1, "steps are numbered in order");
        let turn = self.node(n).turn().expect("a step begins in a turn");
        let key = opening.and_then(|opening| opening.key.clone());
        let history = opening.and_then(|opening| opening.history.clone());
        let step = TurnStep {
            id,
            assignment_id: self.node(n).id,
            turn_id: TurnId { root: self.id, n: turn },
            kind: opening.map_or(StepKind::Tool, |opening| opening.step_kind),
            name: name.clone(),
            key: key.clone(),
            state: StepState::Running,
            outward: id.outward,
            effect_state: id.outward.then_some(EffectState::Begun),
            interrupted: false,
            given: opening.is_some_and(|opening| opening.given),
            started_at: at,
            ended_at: None,
            started_seq: self.seq,
            ended_seq: None,
            usage: None,
            forkable: key.is_some() || history.as_ref().is_some_and(|place| place.role != HistoryRole::Changes),
        };
        self.steps.push(StepRecord {
            step,
            args,
            input: opening.and_then(|opening| opening.input),
            output: None,
            error: None,
            history,
            room_id: opening.and_then(|opening| opening.room_id),
            resolved: false,
        });
        self.turn_mut(turn).running_steps.insert(id.n);
        self.node_mut(n).step_keys.extend(key.map(|key| (key, id.n)));
    }

    pub(crate) fn apply_step_ended(&mut self, number: u32, at: Timestamp, ending: &StepEnding) {
        let StepRecord { step, output, error, .. } = &mut self.steps[number as usize - 1];
        (step.state, step.interrupted) = (ending.state, ending.interrupted);
        (*output, *error) = (ending.output.or(*output), ending.error.or(*error));
        step.ended_at.get_or_insert(at);
        step.ended_seq.get_or_insert(self.seq);
        if let Some(usage) = &ending.usage {
            step.usage.get_or_insert_default().add(usage);
        }
        let turn = step.turn_id.n;
        let turn = self.turn_mut(turn);
        turn.running_steps.remove(&number);
        turn.was_cut_since_progress &= ending.interrupted;
    }

    /// `ending` is `None` unless the effect was ended as a step. The step's state then follows from the effect's.
    pub(crate) fn apply_outward_step_ended(
        &mut self,
        number: u32,
        at: Timestamp,
        (state, by): (EffectState, Witness),
        ending: Option<&StepEnding>,
    ) {
        let record = &mut self.steps[number as usize - 1];
        (record.step.effect_state, record.resolved) = (Some(state), by == Witness::Operator);
        let implied = StepEnding {
            state: match state {
                _ if record.step.state == StepState::Failed => StepState::Failed,
                EffectState::Accepted => StepState::Done,
                EffectState::Refused => StepState::Failed,
                EffectState::Begun | EffectState::Uncertain => StepState::Uncertain,
            },
            interrupted: by == Witness::Runtime || (record.resolved && record.step.interrupted),
            output: None,
            error: None,
            usage: None,
        };
        self.apply_step_ended(number, at, ending.unwrap_or(&implied));
    }
}
