//! The steps of workers: claiming turns, acting in them, and keeping them alive while time passes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use wardroom_core::Fault;
use wardroom_runtime::access::Caller;
use wardroom_schema::{
    AssignmentId, BotId, Refusal, ThreadId, TurnId,
    runtime::{Claim, Effect, EffectResult, EffectState, End, Ending, NewEffect, Progress, Tool, Turn},
};

use super::play::{StoryRunner, StoryStepResult};
use crate::{
    story::{
        StepError, pattern,
        script::{ClaimStep, Survivors, TurnAction, TurnEndFields, TurnStep, WorkerPace},
    },
    whole::whole,
};

/// The fields of a claimed turn that a turn which continues it must be given again.
const TURN_INPUTS: [&str; 6] = ["kind", "brief", "envelope", "answer", "settled", "asked"];

pub struct Workers {
    default_pace: WorkerPace,
    /// Whether a claim has `steps`, unless the story's step says otherwise.
    records_steps: bool,
    /// Every turn that was claimed, oldest first.
    turns: BTreeMap<AssignmentId, Vec<Turn>>,
    /// The pace of each turn whose worker has not yet been told that it is over.
    paces: BTreeMap<TurnId, WorkerPace>,
    /// The tool list that each conversation was first given.
    tool_catalogs: BTreeMap<ThreadId, String>,
}

impl Workers {
    pub fn new(usual: WorkerPace, records_steps: bool) -> Self {
        Self {
            default_pace: usual,
            records_steps,
            turns: BTreeMap::new(),
            paces: BTreeMap::new(),
            tool_catalogs: BTreeMap::new(),
        }
    }
}

/// The worker that makes a claim.
#[derive(Default)]
pub struct Claimant {
    /// The name of its token.
    pub by: Option<String>,
    pub records_steps: Option<bool>,
}

impl StoryRunner {
    /// The assignments whose workers die in a restart.
    pub fn dead_workers(&self, survivors: Option<Survivors>) -> Result<BTreeSet<AssignmentId>, String> {
        let mut dead: BTreeSet<_> = self.workers.turns.keys().copied().collect();
        match survivors {
            None | Some(Survivors::All(false)) => {}
            Some(Survivors::All(true)) => dead.clear(),
            Some(Survivors::Of(labels)) => {
                for label in labels {
                    if !dead.remove(&self.labels.assignment(&label)?) {
                        return Err(format!("survivors: {label} has had no turn, or is named twice"));
                    }
                }
            }
        }
        Ok(dead)
    }

    async fn claim(
        &mut self,
        Claimant { by, records_steps }: Claimant,
        bots: Vec<BotId>,
        max: Option<usize>,
    ) -> Result<Vec<Turn>, StepError> {
        let steps = records_steps.or(Some(self.workers.records_steps));
        let turns = self
            .services
            .turns
            .claim(&self.caller(by)?, Claim { steps, bots, max, wait: None }, self.no_idempotency_key())
            .await?
            .turns;
        let turns: Vec<Turn> = whole(&self.services, &turns)?;
        for turn in &turns {
            self.workers.paces.insert(turn.id, self.workers.default_pace);
            self.workers.turns.entry(turn.assignment_id).or_default().push(turn.clone());
        }
        Ok(turns)
    }

    pub async fn claim_step(
        &mut self,
        ClaimStep { claim, max, gets, by, records_steps }: ClaimStep,
    ) -> StoryStepResult {
        let bots = claim.list().into_iter().map(Into::into).collect();
        let turns = self.claim(Claimant { by, records_steps }, bots, max).await?;
        if let Some(gets) = gets {
            let expected = gets.iter().map(|label| self.labels.assignment(label)).collect::<Result<Vec<_>, _>>()?;
            if !turns.iter().map(|turn| turn.assignment_id).eq(expected) {
                return Err(format!("gets: expected {gets:?}, found {:?}", self.names(&turns)).into());
            }
        }
        Ok(json!(turns))
    }

    fn names(&self, turns: &[Turn]) -> Vec<String> {
        turns.iter().map(|turn| self.labels.name(turn.assignment_id)).collect()
    }

    /// The turn that a step means. If the assignment is not running, its bot's next claim must start it.
    pub async fn turn_of(&mut self, label: &str, execution: Option<usize>, by: Claimant) -> Result<Turn, StepError> {
        let (id, tree) = self.labels.locate(label)?;
        let node = tree.node(id.n);
        if execution.is_none() && node.turn().is_none() {
            // A refusal here is not the step's own, so it must not pass for one.
            let claimed = self.claim(by, vec![node.work.assignee.bot.clone()], None).await;
            let claimed = claimed.map_err(|error| format!("the claim for {label} was {error}"))?;
            if claimed.first().is_none_or(|turn| turn.assignment_id != id) {
                let status = node.status();
                let found = self.names(&claimed);
                return Err(
                    format!("expected a turn of {label}, which was {status}, and a claim found {found:?}").into()
                );
            }
        }
        let turns = self.workers.turns.get(&id).map_or(&[][..], Vec::as_slice);
        let turn = execution.unwrap_or(turns.len()).checked_sub(1).and_then(|at| turns.get(at));
        Ok(turn.ok_or(format!("{label} has had {} turns, numbered from 1", turns.len()))?.clone())
    }

    pub async fn turn(&mut self, TurnStep { which, act }: TurnStep) -> StoryStepResult {
        let claimant = Claimant { by: which.by, records_steps: which.records_steps };
        let turn = self.turn_of(&which.turn, which.execution, claimant).await?;
        if which.same_inputs_as.is_some() {
            let earlier = self.turn_of(&which.turn, which.same_inputs_as, Claimant::default()).await?;
            check_same_inputs(&earlier, &turn)?;
        }
        if let Some(given) = &which.given {
            pattern::check("given", given, &json!(turn))?;
        }
        let id = turn.id;
        let caller = Caller::Turn(turn.id);
        match act {
            None => Ok(Value::Null),
            Some(TurnAction::Asks { asks, to, with }) => {
                self.call_tool(id, Tool::CoordinateBots.as_str(), to.hand_off(asks, with)).await
            }
            Some(TurnAction::Calls { calls, with }) => self.call_tool(id, &calls, with.unwrap_or(json!({}))).await,
            Some(TurnAction::Tools { tools }) => self.list_tools(&turn, &tools).await,
            Some(TurnAction::Progress { progress, seen, state }) => self.json(
                &self
                    .services
                    .turns
                    .progress(
                        &caller,
                        id,
                        Progress { text: Some(progress), seen, state: state.map(Into::into), ..Progress::default() },
                    )
                    .await?,
            ),
            Some(TurnAction::Begins { begins, with, result }) => {
                let effect = NewEffect { label: begins, args: with.unwrap_or_default() };
                let effect = self.services.turns.begin_effect(&caller, id, effect, self.no_idempotency_key()).await?;
                match result {
                    Some(result) => self.report_effect(&effect, result).await,
                    None => self.json(&effect),
                }
            }
            Some(TurnAction::Step(step)) => self.take_step(id, step).await,
            Some(TurnAction::Raises { raises }) => {
                self.json(&self.services.turns.raise_card(&caller, id, raises, self.no_idempotency_key()).await?)
            }
            Some(TurnAction::Goes { goes }) => {
                // One last heartbeat, so that the old pace counts up to this moment.
                self.heartbeat().await?;
                self.workers.paces.insert(id, goes);
                Ok(Value::Null)
            }
            Some(TurnAction::Completes(ends)) => self.end(id, Ending::Completed, ends).await,
            Some(TurnAction::Fails(ends)) => self.end(id, Ending::Failed, ends).await,
            Some(TurnAction::Continues(ends)) => self.end(id, Ending::Continue, ends).await,
            Some(TurnAction::NeedsInput(ends)) => self.end(id, Ending::NeedsInput, ends).await,
        }
    }

    pub async fn call_tool(&self, turn: TurnId, tool: &str, args: Value) -> StoryStepResult {
        let answer =
            self.services.tools.call_tool(&Caller::Turn(turn), turn, tool, args, self.no_idempotency_key()).await?;
        match (answer["code"].as_str(), answer["reason"].as_str()) {
            (Some(code), Some(reason)) => Err(StepError::Refused { code: code.into(), reason: reason.into() }),
            _ => Ok(answer),
        }
    }

    async fn list_tools(&mut self, turn: &Turn, expected: &Value) -> StoryStepResult {
        let tools = self.services.tools.tools(&Caller::Turn(turn.id), turn.id).await?.tools;
        pattern::check("tools", expected, &tools.iter().map(|tool| tool.name.as_str()).collect())?;
        let answer = json!(tools);
        let surfaces = &mut self.workers.tool_catalogs;
        let first = surfaces.entry(turn.thread_id).or_insert_with(|| answer.to_string());
        let listed = answer.to_string();
        if *first != listed {
            return Err(format!("tools: expected what this conversation had before, {first}, found {listed}").into());
        }
        Ok(answer)
    }

    pub async fn report_effect(&self, &Effect { id, turn_id, .. }: &Effect, result: EffectState) -> StoryStepResult {
        let result = EffectResult { result, why: None };
        self.json(&self.services.turns.report_effect(&Caller::Turn(turn_id), turn_id, id, result).await?)
    }

    async fn end(&self, turn: TurnId, kind: Ending, ends: TurnEndFields) -> StoryStepResult {
        let TurnEndFields { text, outcome, cards, seen, state, evidence } = ends;
        let end = End { kind, text, outcome, cards, seen, state: state.map(Into::into), evidence };
        Ok(json!(self.services.turns.end(&Caller::Turn(turn), turn, end).await?))
    }

    pub async fn wait(&mut self, time: Duration) -> StoryStepResult {
        let until = Instant::now() + time;
        let limits = self.services.context.policy().limits.clone();
        let interval = limits.worker_lease.min(limits.turn_stall).0 / 2;
        while self.heartbeat().await? && Instant::now() < until {
            sleep_until(until.min(Instant::now() + interval)).await;
        }
        sleep_until(until).await;
        Ok(Value::Null)
    }

    /// Sends each worker's heartbeat, as its pace says. Returns whether any worker is still sending them.
    async fn heartbeat(&mut self) -> Result<bool, StepError> {
        let mut calling = false;
        for (turn, pace) in self.workers.paces.clone().into_iter().filter(|(_, pace)| *pace != WorkerPace::Silent) {
            let progress =
                Progress { text: (pace == WorkerPace::Busy).then(|| "working".into()), ..Progress::default() };
            match self.services.turns.progress(&Caller::Turn(turn), turn, progress).await {
                Ok(_) => calling = true,
                // A turn is not found once its person is erased.
                Err(Fault::Refused(Refusal::StaleTurn | Refusal::NotFound { .. })) => {
                    self.workers.paces.remove(&turn);
                }
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(calling)
    }
}

fn check_same_inputs(earlier: &Turn, turn: &Turn) -> Result<(), String> {
    if earlier.id == turn.id {
        return Err("same_inputs_as names this very turn, and so checks nothing".into());
    }
    let (expected, found) = (json!(earlier), json!(turn));
    match TURN_INPUTS.into_iter().find(|&field| expected[field] != found[field]) {
        Some(field) => Err(format!("{field}: expected {} as before, found {}", expected[field], found[field])),
        None => Ok(()),
    }
}
