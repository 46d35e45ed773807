//! Writes the steps of turns. Their inputs and outputs decide nothing in a log, and are left out.

use wardroom_schema::{
    AssignmentId, TurnId,
    runtime::{Change, StepEnding, StepKind, StepRecord, StepState},
};
use wardroom_tree::{MAX_STEP_NAME_BYTES, TurnState};

use super::{
    StoryBuilder, label,
    writer::{field, inline},
};

impl StoryBuilder<'_> {
    /// A worker plays every engine, so a step that had no key is given one.
    pub(super) fn begin_step(&mut self, StepRecord { step, args, .. }: &StepRecord) {
        let key = step.key.clone().unwrap_or_else(|| format!("step-{}", step.id.n).into());
        // An agent's own name for a call may be one that a worker could not send.
        let name = &step.name[..step.name.floor_char_boundary(MAX_STEP_NAME_BYTES)];
        let rest = [
            field("name", &Some(name).filter(|name| **name != *key && !name.trim().is_empty())),
            field("kind", &Some(step.kind).filter(|kind| *kind != StepKind::Tool)),
            field("outward", &step.outward.then_some(true)),
            field("with", args),
        ];
        self.writer.step(format!("turn = {}, step = {}{}", label(step.assignment_id), inline(&key), rest.concat()));
    }

    pub(super) fn end_step(&mut self, StepRecord { step, .. }: &StepRecord, ending: &StepEnding) {
        // The end of its turn interrupts it again.
        if ending.interrupted && !step.outward {
            return;
        }
        let has_error = if step.outward { ending.error.is_some() } else { ending.state != StepState::Done };
        let rest = field("error", &has_error.then_some("It failed.")) + &field("result", &step.effect_state);
        self.writer.step(format!("end_step = \"root/{}\"{rest}", step.id.n));
    }

    /// A model that continues has its steering lines in its history. The worker that plays it is given them again, and so
    /// has to mark them as seen.
    pub(super) fn keep_lines_seen(&mut self, seq: u32, id: AssignmentId, turn: TurnId) {
        let turn = self.final_tree.turn(turn.n);
        let Some(first) = turn.continues.filter(|_| turn.state != TurnState::Returned) else { return };
        let mut seen = Vec::<u32>::new();
        for logged in &self.events[self.final_tree.turn(first).seq as usize..seq as usize] {
            if let Change::LinesSeen { lines } = &logged.event.change
                && logged.event.assignment_id == id
            {
                seen.extend(lines);
            }
        }
        if !seen.is_empty() {
            self.writer.step(format!("turn = {}, progress = \"\", seen = {}", label(id), inline(&seen)));
        }
    }
}
