//! What a story does with the steps of a turn: taking, ending, reading and forking them.

use serde_json::{Value, json};
use wardroom_runtime::access::Caller;
use wardroom_schema::{
    Text, TurnId,
    runtime::{EffectState, NewFork, NewStep, StepKind, StepQuery, StepResult, StepState, StepUsage},
};

use super::{
    expect::{compare, split_label},
    play::{StoryRunner, StoryStepResult},
};
use crate::story::{
    fields::{StepFields, parse},
    script::{EndStepFields, KeyedStepFields},
};

fn step_result(
    output: Option<Value>,
    error: Option<Text>,
    result: Option<EffectState>,
    usage: Option<StepUsage>,
) -> StepResult {
    StepResult { output: output.unwrap_or_default(), error, usage, result }
}

impl StoryRunner {
    /// Gives the answer to the step's beginning, which says whether it was taken or answered from its record.
    pub async fn take_step(&self, turn: TurnId, fields: KeyedStepFields) -> StoryStepResult {
        let KeyedStepFields { key, name, kind, with, outward, output, error, result, usage } = fields;
        let name = name.unwrap_or_else(|| key.clone());
        let new = NewStep { key, kind: kind.unwrap_or(StepKind::Tool), name, input: with.unwrap_or_default(), outward };
        let caller = Caller::Turn(turn);
        let answer = self.services.turns.begin_step(&caller, turn, new).await?;
        let ends = output.is_some() || error.is_some() || result.is_some() || usage.is_some();
        if ends && answer.state == StepState::Running {
            self.services.turns.end_step(&caller, turn, answer.id, step_result(output, error, result, usage)).await?;
        }
        Ok(json!(answer))
    }

    pub async fn end_step(
        &self,
        EndStepFields { end_step, output, error, result, usage }: EndStepFields,
    ) -> StoryStepResult {
        let step = self.labels.step(&end_step)?;
        let result = step_result(output, error, result, usage);
        Ok(json!(self.services.turns.end_step(&Caller::Turn(step.turn_id), step.turn_id, step.id, result).await?))
    }

    pub async fn fork(&self, by: Option<String>, label: &str, fork: NewFork) -> StoryStepResult {
        let step = self.labels.step(label)?.id;
        Ok(json!(self.services.trees.fork(&self.caller(by)?, step, fork, self.no_idempotency_key()).await?))
    }

    pub async fn expect_step(&self, mut fields: StepFields) -> StoryStepResult {
        let reader = self.caller(fields.remove("by").map(parse).transpose()?)?;
        let (label, expected) = split_label("expect_step", fields)?;
        let step = self.services.tree_reads.step(&reader, self.labels.step(&label)?.id).await?;
        compare(&format!("{label}'s step"), &expected, json!(step))
    }

    pub async fn expect_steps(&self, by: Option<String>, label: &str, expected: &Value) -> StoryStepResult {
        let root = self.labels.assignment(label)?.root;
        let page = self.services.tree_reads.steps(&self.caller(by)?, root, StepQuery::default()).await?;
        compare("steps", expected, json!(page.steps))
    }
}
