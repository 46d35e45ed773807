//! Running one story: the server's boots, the order of the steps, and the check of the store at the end.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde_json::{Value, json};
use wardroom_core::policy::{Limits, Policy};
use wardroom_runtime::{
    Services,
    access::{Caller, IdempotencyKey},
    verify::verify,
};
use wardroom_schema::{
    BotId, Text, Timestamp,
    runtime::{InboxItem, NewFork, Retry},
    time::Period,
    token::{IssuedToken, NewToken},
};
use wardroom_store::MemoryDatabase;

use super::{restarts::ServerBooter, room::StoryRoom, unit, workers::Workers};
use crate::{
    rig::{EPOCH, Rig},
    room_client,
    room_client::RoomClient,
    story::{
        StepError, StoryFailure,
        fields::{StepFields, parse},
        labels::Labels,
        pattern,
        script::{ConfigVariant, Holder, Names, ReloadStep, RestartStep, Script, StoryStep, unit::is_unit_step},
        story_forge::StoryForge,
    },
};

/// The virtual time that each step takes. The paused clock moves only once the server is idle, so whatever a step
/// started finishes within it.
const STEP_DURATION: Duration = Duration::from_millis(1);

/// The longest `wait` step. The server's timers tick all through a wait, so its cost grows with its length.
pub const MAX_WAIT: Period = Period::seconds(7 * 24 * 3600);

pub type StoryStepResult = Result<Value, StepError>;

/// The state of a running story. It survives the server's restarts.
pub struct StoryRunner {
    pub services: Services,
    pub labels: Labels,
    pub workers: Workers,
    /// What each external runtime last read from its inbox.
    pub last_inbox: BTreeMap<String, Vec<InboxItem>>,
    pub room: Option<StoryRoom>,
    pub story_forge: Option<StoryForge>,
    tokens: BTreeMap<String, IssuedToken>,
    original_policy: Policy,
}

/// The keys that any step may have.
struct CommonKeys {
    names: Option<Names>,
    gives: Option<Value>,
    refused: Option<Value>,
    /// Whether the room's log must grow.
    writes: Option<bool>,
    /// Whether `as` names the step's whole answer, and not an assignment.
    labels_whole_answer: bool,
}

/// Plays a story. Returns the database that it leaves behind, if it passes.
///
/// A story about a room or about units is played again with a crash after each commit, and must leave the same log.
pub fn play(text: &str) -> Result<MemoryDatabase, StoryFailure> {
    let script = Script::read(text)?;
    if !script.opens_a_room() && !script.has_units() {
        return play_once(script, false).map(|(memory, _)| memory);
    }
    let (memory, calm) = play_once(script, false)?;
    let crashed = |why: String| format!("with a restart after every commit: {why}");
    let (_, cut) = play_once(Script::read(text)?, true)
        .map_err(|failure| StoryFailure { why: crashed(failure.why), ..failure })?;
    match (0..calm.len().max(cut.len())).find(|&n| calm.get(n) != cut.get(n)) {
        Some(n) => Err(StoryFailure::without_line(crashed(format!(
            "event {} is {:?}, not {:?}",
            n + 1,
            cut.get(n),
            calm.get(n)
        )))),
        None => Ok(memory),
    }
}

/// Plays a story once. Also returns an outline of its room's and units' events, without ids and keys, which differ from
/// boot to boot.
fn play_once(script: Script, crashing: bool) -> Result<(MemoryDatabase, Vec<String>), StoryFailure> {
    let memory = MemoryDatabase::new().map_err(StoryFailure::without_line)?;
    let story_forge = script.has_units().then(StoryForge::new);
    let Script { policy, tokens, pace, records_steps, steps } = script;
    let mut booter = ServerBooter::new(&memory, crashing && story_forge.is_some());
    let mut rig = booter.boot(policy.clone(), EPOCH, BTreeSet::new()).map_err(StoryFailure::without_line)?;
    let mut runner = StoryRunner {
        services: rig.services.clone(),
        labels: Labels::new(memory.store()),
        workers: Workers::new(pace, records_steps),
        last_inbox: BTreeMap::new(),
        room: None,
        story_forge,
        tokens: BTreeMap::new(),
        original_policy: policy,
    };
    runner.attach(&rig);
    for (name, holder) in tokens {
        rig.run(runner.issue_token(&name, holder))
            .map_err(|why| StoryFailure::without_line(format!("tokens.{name}: {why}")))?;
    }
    let mut steps = VecDeque::from(steps);
    while let Some((line, step)) = steps.pop_front() {
        let failure = |why: String| StoryFailure { line: Some(line), why };
        if let Some(parts) = rig.run(runner.expand_step(&step)).map_err(|error| failure(error.to_string()))? {
            for part in parts.into_iter().rev() {
                steps.push_front((line, part));
            }
            continue;
        }
        let (step, common_keys) = runner.read_step(step).map_err(failure)?;
        let before = runner.room_event_count().map_err(failure)?;
        let restarts = matches!(step, StoryStep::Restart(_));
        let mut answer = Ok(Value::Null);
        match step {
            StoryStep::Restart(step) if step.restart => {
                rig = booter.restart(rig, &mut runner, step).map_err(failure)?
            }
            StoryStep::Wait { wait } if wait.0 > MAX_WAIT.0 => {
                return Err(failure(format!("a wait is at most {MAX_WAIT}; wait several times to go further")));
            }
            StoryStep::Wait { wait } => rig = booter.advance_time(rig, &mut runner, wait.0, true).map_err(failure)?,
            step => answer = rig.run(runner.perform(&rig, step)),
        }
        rig = booter.advance_time(rig, &mut runner, STEP_DURATION, false).map_err(failure)?;
        let wrote = runner.room_event_count().map_err(failure)? > before;
        runner.check_result(answer, wrote, common_keys).map_err(failure)?;
        runner.story_forge.iter().try_for_each(StoryForge::audit).map_err(failure)?;
        if crashing && wrote && !restarts {
            rig = booter.restart(rig, &mut runner, RestartStep::default()).map_err(failure)?;
        }
    }
    runner.story_forge.iter().try_for_each(StoryForge::check_obstacles_met).map_err(StoryFailure::without_line)?;
    let problems = verify(&memory.store()).map_err(StoryFailure::without_line)?.problems;
    if !problems.is_empty() {
        return Err(StoryFailure::without_line(problems.join("; ")));
    }
    let history = runner
        .room
        .map(|room| room_client::history(&memory.store(), room.id))
        .transpose()
        .map_err(StoryFailure::without_line)?;
    let outline = history.into_iter().flat_map(|history| history.events).map(|logged| {
        let statement = logged.event.statement;
        format!("{} {} {}", logged.at, statement.sender, json!(statement.act)["type"])
    });
    let units = unit::outline(&memory.store()).map_err(StoryFailure::without_line)?;
    Ok((memory, outline.chain(units).collect()))
}

impl StoryRunner {
    /// Attaches the runner to a server that has just booted.
    pub fn attach(&mut self, rig: &Rig) {
        self.services = rig.services.clone();
        if let Some(room) = &mut self.room {
            room.client = rig.run(async { RoomClient::new(&rig.services) });
        }
        if let Ok(units) = self.units() {
            rig.run(async { drop(actix::spawn(async move { units.run().await })) });
        }
    }

    fn read_step(&self, mut step: StepFields) -> Result<(StoryStep, CommonKeys), String> {
        step.values_mut().try_for_each(|value| self.labels.substitute(value))?;
        let names = step.remove("as").map(parse).transpose()?;
        let writes = step.remove("writes").map(parse).transpose()?;
        let whole = step.contains_key("seat") || (is_unit_step(&step) && !step.contains_key("run"));
        let common_keys = CommonKeys {
            names,
            gives: step.remove("gives"),
            refused: step.remove("refused"),
            writes,
            labels_whole_answer: whole,
        };
        if common_keys.refused.is_some() && (common_keys.names.is_some() || common_keys.gives.is_some()) {
            return Err("a step that is `refused` has no answer for `as` or `gives`".into());
        }
        Ok((StoryStep::read(step)?, common_keys))
    }

    fn check_result(&mut self, answer: StoryStepResult, wrote: bool, common_keys: CommonKeys) -> Result<(), String> {
        let CommonKeys { names, gives, refused, writes, labels_whole_answer: whole } = common_keys;
        let writes = writes.or(matches!(answer, Err(StepError::Refused { .. })).then_some(false));
        if writes.is_some_and(|writes| writes != wrote) {
            return Err(format!("the room's log {}", if wrote { "grew, and should not" } else { "did not grow" }));
        }
        match (answer, refused) {
            (Ok(answer), None) => {
                gives.map_or(Ok(()), |gives| pattern::check("gives", &gives, &answer))?;
                match names {
                    Some(Names::One(name)) if whole => self.labels.bind_value(name, answer),
                    Some(names) => self.labels.bind(names.list(), &answer),
                    None => Ok(()),
                }
            }
            (Ok(answer), Some(refused)) => Err(format!("expected the refusal {refused}, found the answer {answer}")),
            (Err(StepError::Refused { code, reason }), Some(refused)) => {
                let refused = if refused.is_string() { json!({ "code": refused }) } else { refused };
                pattern::check("refused", &refused, &json!({ "code": code, "reason": reason }))
            }
            (Err(error), _) => Err(error.to_string()),
        }
    }

    async fn perform(&mut self, rig: &Rig, step: StoryStep) -> StoryStepResult {
        match step {
            StoryStep::Message { message, to, thread, by } => self.message(by, to, message, thread).await,
            StoryStep::Begin(begin) => self.begin(begin).await,
            StoryStep::Job { job, to, with, by } => self.job(by, to.hand_off(job, with)).await,
            StoryStep::Answer { answer, text, question, by } => self.answer(by, &answer, text, question).await,
            StoryStep::Decide { decide, allow, choice, text, by } => {
                self.decide(
                    by,
                    &decide,
                    wardroom_schema::runtime::Decision { allow, choice, text: text.map(Into::into) },
                )
                .await
            }
            StoryStep::Stop { stop, by } => {
                Ok(json!(self.services.trees.stop_thread(&self.caller(by)?, self.labels.thread(&stop)?).await?))
            }
            StoryStep::Cancel { cancel, by } => {
                self.json(&self.services.trees.cancel(&self.caller(by)?, self.labels.assignment(&cancel)?).await?)
            }
            StoryStep::Retry { retry, repeat_effects, by } => {
                let caller = self.caller(by)?;
                let id = self.labels.assignment(&retry)?;
                Ok(json!(
                    self.services.trees.retry(&caller, id, Retry { repeat_effects }, self.no_idempotency_key()).await?
                ))
            }
            StoryStep::Resolve { resolve, result, why, by } => self.resolve(by, &resolve, result, why).await,
            StoryStep::Fork { fork, output, instructions, by } => {
                self.fork(by, &fork, NewFork { output: output.unwrap_or_default(), instructions, model: None }).await
            }
            StoryStep::Erase { erase, by } => Ok(json!(self.services.eraser.erase(&self.caller(by)?, &erase).await?)),
            StoryStep::Release { release } => {
                self.json(&self.services.trees.release(self.labels.assignment(&release)?).await?)
            }
            StoryStep::Inbox { inbox } => self.inbox(inbox).await,
            StoryStep::Ack { ack, of } => self.acknowledge(ack, of).await,
            StoryStep::Signal { signal, with, by } => Ok(json!(
                self.services
                    .signals
                    .signal(&self.caller(by)?, &signal, with.unwrap_or_default(), self.no_idempotency_key())
                    .await?
            )),

            StoryStep::Claim(step) => self.claim_step(step).await,
            StoryStep::Turn(step) => self.turn(*step).await,
            StoryStep::Effect { effect, result } => self.report_effect(&self.labels.effect(&effect)?, result).await,
            StoryStep::EndStep(step) => self.end_step(step).await,
            StoryStep::Provider { provider, reports } => {
                self.services.tools.note_allowances(&provider, reports);
                Ok(Value::Null)
            }

            StoryStep::Open { open, by, seats, with } => self.open_room(open, by, seats, with).await,
            StoryStep::Join { join, called } => self.join_room(join, called).await,
            StoryStep::Seat(step) => self.seat_step(step).await,
            StoryStep::Unit(step) => self.unit_step(step).await,

            StoryStep::Reload(ReloadStep { reload, without, without_routines, file, force }) => {
                let policy = edited_policy(
                    self.policy_in(file),
                    reload,
                    without.unwrap_or_default(),
                    without_routines.unwrap_or_default(),
                )?;
                Ok(json!(self.services.reloader.reload(policy, force.unwrap_or_default()).await?))
            }
            StoryStep::Revoke { revoke, stop_work } => Ok(json!(
                self.services.token_admin.revoke_token(self.token(&revoke)?.id, stop_work.unwrap_or_default()).await?
            )),
            StoryStep::Restart(_) => Err("write restart = true, or leave the step out".into()),
            StoryStep::Wait { .. } => unreachable!("a wait may span several lives, so none of them performs it"),
            StoryStep::Jump { jump } => {
                let (sign, period) = jump.strip_prefix('-').map_or((1, &*jump), |period| (-1, period));
                rig.source.jump(sign * (Timestamp(0) + period.parse::<Period>()?.0).0);
                self.services.check_clocks();
                Ok(Value::Null)
            }
            StoryStep::Freeze { freeze } => {
                tokio::time::advance(freeze.0).await;
                Ok(Value::Null)
            }

            StoryStep::Expect(fields) => self.expect_record(fields).await,
            StoryStep::ExpectCard(fields) => self.expect_card(fields),
            StoryStep::ExpectEffect(fields) => self.expect_effect(fields),
            StoryStep::ExpectStep(fields) => self.expect_step(fields).await,
            StoryStep::StepsOf { steps_of, are, by } => self.expect_steps(by, &steps_of, &are).await,
            StoryStep::Events { events, order, times } => {
                self.expect_events(&events, order.unwrap_or_default(), times.unwrap_or_default())
            }
            StoryStep::Transcript { transcript, is } => self.expect_transcript(&transcript, &is).await,
            StoryStep::Cards { cards, are } => self.expect_cards(cards, &are),
            StoryStep::Newest { newest } => self.newest(&newest),
            StoryStep::Runs { runs, are } => self.expect_runs(&runs, &are),
            StoryStep::LatestRun { latest_run } => self.latest_run(&latest_run),
            StoryStep::Notices { notices, are } => self.expect_notices(notices, &are).await,
        }
    }

    pub fn policy_in(&self, file: Option<ConfigVariant>) -> Policy {
        match file {
            None => Policy::clone(&self.services.context.policy()),
            Some(ConfigVariant::Empty) => Policy::default(),
            Some(ConfigVariant::NoLimits) => Policy { limits: Limits::default(), ..self.policy_in(None) },
            Some(ConfigVariant::Original) => self.original_policy.clone(),
        }
    }

    async fn issue_token(&mut self, name: &str, holder: Holder) -> Result<(), StepError> {
        let Holder { kind, name: holder, bots, person, expires_in } = holder;
        let new = NewToken { kind, name: holder.unwrap_or_else(|| name.into()), bots, person, expires_in };
        let token =
            self.services.token_admin.issue_token(&Caller::Operator, new, self.no_idempotency_key()).await?.issued;
        self.tokens.insert(name.into(), token);
        Ok(())
    }

    fn token(&self, name: &str) -> Result<&IssuedToken, String> {
        self.tokens.get(name).ok_or(format!("there is no token {name:?}; declare it under `tokens`"))
    }

    /// The holder of a declared token. A step that names nobody is the operator's.
    pub fn caller(&self, by: Option<String>) -> Result<Caller, StepError> {
        let Some(name) = by.filter(|name| name != "operator") else { return Ok(Caller::Operator) };
        Ok(self.services.context.tokens().identify(&self.token(&name)?.token)?.ok_or(wardroom_core::Fault::Revoked)?)
    }

    pub fn no_idempotency_key(&self) -> IdempotencyKey {
        self.services.context.idempotency_keys().unkeyed()
    }
}

fn edited_policy(
    policy: Policy,
    changes: Value,
    without: Vec<BotId>,
    without_routines: Vec<Text>,
) -> Result<Policy, StepError> {
    let mut policy = json!(policy);
    json_patch::merge(&mut policy, &changes);
    let mut policy: Policy = parse(policy)?;
    for bot in without {
        policy.bots.remove(&bot).ok_or(format!("there is no bot {bot:?} to do without"))?;
    }
    for name in without_routines {
        policy.routines.remove(&name).ok_or(format!("there is no routine {name:?} to do without"))?;
    }
    policy.check().map_err(|mistake| mistake.to_string())?;
    Ok(policy)
}
