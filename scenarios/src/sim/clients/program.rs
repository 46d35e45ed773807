//! A worker that records its steps. It runs its assignment's program from the top in every turn and remembers nothing, so
//! only the server's record keeps it from taking a step twice.

use std::{
    fmt::Debug,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use serde_json::{Value, json};
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{
    AssignmentId, StepId,
    runtime::{EffectState, End, Ending, NewStep, StepAnswer, StepKind, StepResult, StepState},
};

use super::{tools, worker_turn::WorkerTurn};
use crate::sim::{
    InjectedFault, Sim,
    dice::Dice,
    network::CallError,
    step_cuts::{Boundary, OUTAGES, Outage, place_name},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Instruction {
    Read,
    Send,
    HandOff,
    Ask,
    ReadSteering,
}

/// Why a program stops before its last instruction.
enum Halt {
    /// Its worker died, or was told that its turn is over.
    Gone,
    Ends(End),
}

/// The same first attempt always has the same program.
fn program_of(first_attempt: AssignmentId) -> Vec<Instruction> {
    use Instruction::*;
    let mut hasher = DefaultHasher::new();
    first_attempt.to_string().hash(&mut hasher);
    let dice = Dice::new(hasher.finish());
    let choices = [Read, Read, Read, Send, Send, Send, HandOff, HandOff, Ask, ReadSteering];
    (0..dice.between(2, 5)).map(|_| dice.one_of(&choices)).collect()
}

struct Program<'a> {
    worker: WorkerTurn<'a>,
    first_attempt: AssignmentId,
    /// The last step's output, which is the next one's input.
    carried: Value,
}

pub(super) async fn run(worker: WorkerTurn<'_>) {
    let first_attempt = worker.sim.observer.borrow().steps.first_attempt(worker.turn.assignment_id);
    let mut program = Program { worker, first_attempt, carried: Value::Null };
    let halt = program.run().await;
    let Program { worker, .. } = program;
    worker.sim.observer.borrow_mut().deliveries.about_to_act.remove(&worker.turn.id);
    match halt {
        Ok(()) => worker.ends(End::new(Ending::Completed, "Done.")).await,
        Err(Halt::Ends(end)) => worker.ends(end).await,
        Err(Halt::Gone) => {}
    }
}

impl Program<'_> {
    async fn run(&mut self) -> Result<(), Halt> {
        let turn = self.worker.turn;
        let this_turn = json!(turn.continues.unwrap_or(turn.id));
        for (place, instruction) in program_of(self.first_attempt).into_iter().enumerate() {
            if instruction == Instruction::ReadSteering {
                self.worker.reports_progress(Some("At work.".into())).await.ok();
                continue;
            }
            let output = self.take_step(place, instruction, &this_turn).await?;
            // A hand-off or a question ends the turn that made it. A later turn goes past it.
            match instruction {
                Instruction::HandOff if output == this_turn => {
                    return Err(Halt::Ends(End::new(Ending::Completed, "Asked.")));
                }
                Instruction::Ask if output == this_turn => {
                    return Err(Halt::Ends(End::new(Ending::NeedsInput, "Which one?")));
                }
                Instruction::Read => self.carried = output,
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns the step's output, whether it was taken now or before.
    async fn take_step(&self, place: usize, instruction: Instruction, this_turn: &Value) -> Result<Value, Halt> {
        let WorkerTurn { sim, turn, .. } = self.worker;
        let outward = instruction == Instruction::Send;
        let new = NewStep {
            key: place.to_string().into(),
            kind: StepKind::Tool,
            name: format!("{instruction:?} {place} of {}", self.first_attempt).into(),
            input: self.carried.clone(),
            outward: Some(outward),
        };
        self.pass(Boundary::BeforeBegin, outward).await?;
        sim.observer.borrow_mut().deliveries.about_to_act.insert(turn.id);
        let answer = self.begin(new.clone()).await?;
        let result = if answer.state == StepState::Running {
            self.pass(Boundary::AfterBegin, outward).await?;
            let result = match instruction {
                Instruction::HandOff | Instruction::Ask => {
                    StepResult { output: this_turn.clone(), ..StepResult::default() }
                }
                _ => some_result(sim, outward),
            };
            sim.observer.borrow_mut().record_call(turn.assignment_id, &new, answer.id, &result);
            sim.observer.borrow_mut().deliveries.about_to_act.remove(&turn.id);
            if instruction == Instruction::HandOff {
                tools::hands_off(sim, turn).await.ok();
            }
            sim.sleep_up_to(200).await;
            self.pass(Boundary::AfterCall, outward).await?;
            self.end(answer.id, result.clone()).await?;
            result
        } else {
            sim.observer.borrow_mut().check_recorded_answer(turn, &answer);
            let error = (answer.state != StepState::Done).then(|| "It had failed.".into());
            StepResult { output: answer.output, error, ..StepResult::default() }
        };
        match result.error {
            Some(error) => Err(Halt::Ends(End::new(Ending::Failed, error))),
            None => Ok(result.output),
        }
    }

    async fn begin(&self, new: NewStep) -> Result<StepAnswer, Halt> {
        let (id, outward) = (self.worker.turn.id, new.outward == Some(true));
        let begin =
            async move |services: &Services| services.turns.begin_step(&Caller::Turn(id), id, new.clone()).await;
        self.insist(Boundary::BeginUnanswered, outward, begin).await
    }

    async fn end(&self, step: StepId, result: StepResult) -> Result<(), Halt> {
        let id = self.worker.turn.id;
        let end =
            async move |services: &Services| services.turns.end_step(&Caller::Turn(id), id, step, result.clone()).await;
        self.insist(Boundary::EndUnanswered, step.outward, end).await?;
        self.worker.sim.observer.borrow_mut().check_step_ended(step);
        Ok(())
    }

    /// Repeats a request until it is answered. At `boundary`, what it committed is not yet answered.
    async fn insist<T: Debug + 'static>(
        &self,
        boundary: Boundary,
        outward: bool,
        request: impl AsyncFn(&Services) -> wardroom_core::Result<T> + Clone + 'static,
    ) -> Result<T, Halt> {
        let sim = self.worker.sim;
        if let Some(outage) = some_outage(sim) {
            let (first, assignment, served) = (request.clone(), self.worker.turn.assignment_id, sim.clone());
            let (tell, told) = tokio::sync::oneshot::channel();
            actix::spawn(async move {
                if first(&served.server.services()).await.is_ok() && !served.server.has_crashed() {
                    tell.send(strike(&served, assignment, outage, boundary, outward)).ok();
                }
            });
            told.await.unwrap_or(Ok(()))?;
        }
        loop {
            return match sim.call(request.clone()).await {
                Ok(answer) => Ok(answer),
                Err(CallError::Unanswered) => continue,
                Err(CallError::Refused(code)) if code == "step_conflict" => {
                    sim.record_violation(format!(
                        "{} had a key refused, and its program is unchanged",
                        self.worker.turn.id
                    ));
                    Err(Halt::Gone)
                }
                Err(CallError::Refused(code)) if code != "stale_turn" => {
                    Err(Halt::Ends(End::new(Ending::Failed, code)))
                }
                Err(_) => Err(Halt::Gone),
            };
        }
    }

    /// May cut the turn at this boundary.
    async fn pass(&self, boundary: Boundary, outward: bool) -> Result<(), Halt> {
        let sim = self.worker.sim;
        let Some(outage) = some_outage(sim) else { return Ok(()) };
        strike(sim, self.worker.turn.assignment_id, outage, boundary, outward)?;
        sim.sleep(1).await;
        Ok(())
    }
}

fn some_outage(sim: &Sim) -> Option<Outage> {
    sim.should_inject(InjectedFault::CutAtStep).then(|| sim.dice.one_of(&OUTAGES))
}

/// Brings about an outage. Fails if the worker is among what went down.
fn strike(
    sim: &Rc<Sim>,
    assignment: AssignmentId,
    outage: Outage,
    boundary: Boundary,
    outward: bool,
) -> Result<(), Halt> {
    sim.count("cut at a step", &place_name(outward, boundary));
    sim.count("cut at a step", &format!("{outage:?}"));
    match outage {
        Outage::Worker => return Err(Halt::Gone),
        Outage::Server | Outage::Both => sim.server.crash(),
        Outage::ServerOrderly | Outage::BothOrderly => sim.stop_server(0),
    }
    if matches!(outage, Outage::Server | Outage::ServerOrderly) {
        return Ok(());
    }
    // Otherwise the boot does not know, and the turn is left to its fresh lease.
    if sim.dice.chance(50) {
        sim.server.dead_workers.borrow_mut().insert(assignment);
    }
    Err(Halt::Gone)
}

/// What the outside world answers. No two outputs are the same, so one from the wrong step shows.
fn some_result(sim: &Sim, outward: bool) -> StepResult {
    if sim.dice.chance(90) {
        return StepResult { output: json!(sim.unique_text("Found")), ..StepResult::default() };
    }
    let result =
        outward.then(|| sim.dice.one_of(&[EffectState::Accepted, EffectState::Refused, EffectState::Uncertain]));
    StepResult { error: Some(sim.unique_text("Broke")), result, ..StepResult::default() }
}
