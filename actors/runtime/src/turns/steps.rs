//! A worker's steps. One that has finished, in this assignment or in the work that it retries or forks, is answered from
//! its record.

use serde_json::Value;
use wardroom_core::{Fault, Result, steps::read_step};
use wardroom_schema::{
    AssignmentId, Refusal, StepId, TurnId,
    runtime::{EffectState, Fork, NewEffect, NewStep, StepAnswer, StepRecord, StepResult, StepState, TurnStep},
};
use wardroom_tree::{EarlierAttempts, KeyedStep, RetriedStep, StepOutcome, StepStart, TreeTransaction, is_same_json};

use super::{Turns, add_to_metrics};
use crate::access::Caller;

/// What an earlier turn, or the work that an assignment retries or forks, says of a key.
enum InheritedStep {
    None,
    Recorded {
        record: Box<StepRecord>,
        is_forked: bool,
    },
    /// It is taken again, as long as the key still means the same.
    RunsAgain(Box<StepRecord>),
    /// A fork starts from this step, which is taken to have returned this.
    Given(Value),
}

/// What one command made of a worker's step.
enum Begun {
    New(StepId, StepState),
    Known(Box<StepRecord>, NewStep),
    Interrupted(Box<StepRecord>, NewStep),
    Unknown(EarlierAttempts, NewStep),
    /// This is no refusal of the command, which may have raised a card or ended the work.
    Refused(Refusal),
}

fn begin_new(tx: &mut TreeTransaction, turn: TurnId, new: NewStep, given: Option<Value>) -> Result<Begun> {
    let mut start = StepStart::from(new);
    (start.outward, start.given) = (start.outward && given.is_none(), given.is_some());
    if let Some(refusal) = tx.refuse_request_if_over_budget(turn, &start)? {
        return Ok(Begun::Refused(refusal));
    }
    if start.outward
        && let Some(card) =
            tx.ask_approval(turn, &NewEffect { label: start.name.clone(), args: start.input.clone() })?
    {
        return Ok(Begun::Refused(Refusal::NeedsApproval { card }));
    }
    let id = tx.begin_step(turn, start)?.step.id;
    if let Some(output) = given {
        tx.end_step(turn, id, StepOutcome::done(output))?;
    }
    Ok(Begun::New(id, tx.step(id.n).step.state))
}

impl Turns {
    pub async fn begin_step(&self, caller: &Caller, turn: TurnId, mut new: NewStep) -> Result<StepAnswer> {
        // `Some` once the earlier attempts have been searched: the output that a fork gives this step, if any.
        let mut searched: Option<Option<Value>> = None;
        loop {
            let given = searched.clone();
            let begun =
                self.actors.in_turn(caller, turn, true, move |tx| match (tx.look_up_step(turn, &new)?, given) {
                    (KeyedStep::Recorded(record), _) => Ok(Begun::Known(record, new)),
                    (KeyedStep::Unknown(earlier), None) => Ok(Begun::Unknown(earlier, new)),
                    (KeyedStep::Interrupted(record), None) => Ok(Begun::Interrupted(record, new)),
                    (KeyedStep::Unknown(_) | KeyedStep::Interrupted(_) | KeyedStep::Due, given) => {
                        begin_new(tx, turn, new, given.flatten())
                    }
                });
            let inherited;
            (inherited, new) = match begun.await? {
                Begun::New(id, state) => {
                    let output = searched.flatten().unwrap_or_default();
                    return Ok(StepAnswer { id, state, output, error: None });
                }
                Begun::Known(record, new) => return self.answer_from(*record, new, true).await,
                Begun::Refused(refusal) => return Err(refusal.into()),
                Begun::Interrupted(record, new) => (InheritedStep::RunsAgain(record), new),
                Begun::Unknown(earlier, new) => (self.inherited_step(earlier, &new).await?, new),
            };
            searched = Some(match inherited {
                // A fork's envelope has other ids than its source's, and so may its inputs.
                InheritedStep::Recorded { record, is_forked } => {
                    return self.answer_from(*record, new, !is_forked).await;
                }
                InheritedStep::RunsAgain(record) => {
                    self.answer_from(*record, new.clone(), true).await?;
                    None
                }
                InheritedStep::Given(output) => Some(output),
                InheritedStep::None => None,
            });
        }
    }

    pub async fn end_step(&self, caller: &Caller, turn: TurnId, id: StepId, result: StepResult) -> Result<TurnStep> {
        let ended = self.actors.in_turn(caller, turn, true, move |tx| {
            // This is no refusal of the command, which has recorded the usage.
            let step = if tx.count_late_usage(turn, id, result.usage.as_ref())? {
                Err(Refusal::StaleTurn)
            } else {
                Ok(tx.end_keyed_step(turn, id, result)?)
            };
            add_to_metrics(tx);
            Ok(step)
        });
        Ok(ended.await??)
    }

    /// Walks back through retries and forks to the latest step under this key.
    async fn inherited_step(&self, mut earlier: EarlierAttempts, new: &NewStep) -> Result<InheritedStep> {
        let repeat_effects = earlier.repeat_effects;
        let mut is_forked = false;
        loop {
            let (source, fork) = match (earlier.retry_of, earlier.fork) {
                (Some(attempt), _) => (attempt.root, None),
                (None, Some(fork)) => (fork.step_id.root, Some(*fork)),
                (None, None) => return Ok(InheritedStep::None),
            };
            is_forked |= fork.is_some();
            let (key, attempt, forked_at) = (new.key.clone(), earlier.retry_of, fork.as_ref().map(|fork| fork.step_id));
            let found = self.actors.decide(source, move |tx| {
                let AssignmentId { n, .. } = match forked_at {
                    Some(step) => tx.find_step(step)?.step.assignment_id,
                    None => attempt.ok_or(Fault::Bug)?,
                };
                let is_fork_point = forked_at.is_some_and(|step| tx.step(step.n).step.key.as_ref() == Some(&key));
                Ok((tx.step_by_key(n, &key).cloned(), is_fork_point, tx.earlier_attempts(n)))
            });
            let (record, is_fork_point);
            (record, is_fork_point, earlier) = match found.await {
                // That tree has been deleted. A retry still knows its effects, and a fork asks before it acts.
                Err(Fault::Refused(_)) => return Ok(InheritedStep::None),
                found => found?,
            };
            let Some(record) = record else { continue };
            let step = &record.step;
            let stands = match fork {
                Some(Fork { output, .. }) if is_fork_point && !output.is_empty() => {
                    return Ok(InheritedStep::Given(self.context.store().bodies().read(&output)?));
                }
                Some(Fork { step_id, .. }) => {
                    let has_finished =
                        step.state == StepState::Done || (step.state == StepState::Failed && !step.interrupted);
                    !is_fork_point && step.id.n < step_id.n && has_finished
                }
                None if is_forked => matches!(RetriedStep::of(step, false), Ok(RetriedStep::Stands)),
                None => matches!(RetriedStep::of(step, repeat_effects)?, RetriedStep::Stands),
            };
            return Ok(if stands {
                InheritedStep::Recorded { record: record.into(), is_forked }
            } else if is_forked {
                InheritedStep::None
            } else {
                InheritedStep::RunsAgain(record.into())
            });
        }
    }

    /// Answers a step from its record, unless the worker now means something else by that key.
    async fn answer_from(&self, record: StepRecord, new: NewStep, compares_input: bool) -> Result<StepAnswer> {
        let answer = self.context.long_texts().threads().run(move |store| {
            let content = read_step(store.bodies(), &record)?;
            let TurnStep { id, kind, name, state, outward, effect_state, .. } = record.step;
            let part = match () {
                () if content.withheld => return Err(Fault::Unavailable),
                () if name != new.name => "name",
                () if kind != new.kind => "kind",
                // A step that a fork was given is not outward, whatever it stands for.
                () if outward && new.outward != Some(true) => "value of `outward`",
                () if compares_input && !is_same_json(&content.input, &new.input) => "input",
                // The operator has found that it happened, whatever error its worker met.
                () if record.resolved && effect_state == Some(EffectState::Accepted) => {
                    return Ok(StepAnswer { id, state: StepState::Done, output: content.output, error: None });
                }
                () => return Ok(StepAnswer { id, state, output: content.output, error: content.error }),
            };
            Err(Refusal::StepConflict { key: new.key, step: id, name, part }.into())
        });
        answer.await
    }
}
