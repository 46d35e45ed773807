//! What a seed fixes before its run: the rate of each fault, and the server's configuration.

use std::time::Duration;

use wardroom_core::policy::{Bot, Capabilities, Limits, Policy, Resource};
use wardroom_schema::{
    BotId,
    runtime::Level,
    time::{Patience, Period},
};

use super::Dice;

/// Few bots, so that trees meet in the same threads and slots. The first is the Chief.
pub const BOTS: [&str; 4] = ["chief", "ada", "bo", "cy"];
pub const PEOPLE: [&str; 2] = ["pat", "quinn"];
pub const RESOURCES: [&str; 2] = ["desk", "lab"];
/// A timeout that outlasts any run, so that only a clock jump can pass it.
pub const UNREACHABLE_TIMEOUT: Period = Period::seconds(30 * 60);

#[derive(Clone, Copy)]
pub enum InjectedFault {
    CrashBeforeCommit,
    CrashAfterCommit,
    CrashDuringBoot,
    CrashAtAnyTime,
    FailedCommit,
    SlowCommit,
    SplitBatch,
    LateRequest,
    RepeatedRequest,
    AbandonedRequest,
    LostAnswer,
    DeadWorker,
    HungWorker,
    Reload,
    Revocation,
    ClockJump,
    Rotation,
    EmptyFile,
    LostSnapshot,
    DamagedSnapshot,
    OrderlyStop,
    CutAtStep,
}

/// Each fault's name, and its highest possible rate per opportunity, in percent.
pub const INJECTED_FAULTS: [(InjectedFault, &str, u64); 22] = [
    (InjectedFault::CrashBeforeCommit, "crash before a commit", 3),
    (InjectedFault::CrashAfterCommit, "crash after a commit", 4),
    (InjectedFault::CrashDuringBoot, "crash during boot", 30),
    (InjectedFault::CrashAtAnyTime, "crash at any time", 20),
    (InjectedFault::FailedCommit, "failed commit", 15),
    (InjectedFault::SlowCommit, "slow commit", 80),
    (InjectedFault::SplitBatch, "split batch", 100),
    (InjectedFault::LateRequest, "late request", 15),
    (InjectedFault::RepeatedRequest, "repeated request", 20),
    (InjectedFault::AbandonedRequest, "abandoned request", 20),
    (InjectedFault::LostAnswer, "lost answer", 15),
    (InjectedFault::DeadWorker, "dead worker", 15),
    (InjectedFault::HungWorker, "hung worker", 10),
    (InjectedFault::Reload, "reload", 40),
    (InjectedFault::Revocation, "revocation", 15),
    (InjectedFault::ClockJump, "clock jump", 30),
    (InjectedFault::Rotation, "rotation", 60),
    (InjectedFault::EmptyFile, "empty file", 30),
    (InjectedFault::LostSnapshot, "lost snapshot", 20),
    (InjectedFault::DamagedSnapshot, "damaged snapshot", 20),
    (InjectedFault::OrderlyStop, "orderly stop", 20),
    (InjectedFault::CutAtStep, "cut at a step", 25),
];

impl InjectedFault {
    pub fn name(self) -> &'static str {
        INJECTED_FAULTS[self as usize].1
    }
}

pub struct FaultRates([u64; INJECTED_FAULTS.len()]);

impl FaultRates {
    /// Draws the rates. About half are zero, since a crash, say, would wipe out a state that another fault had
    /// corrupted.
    pub fn draw(dice: &Dice) -> Self {
        Self(INJECTED_FAULTS.map(|(_, _, most)| if dice.chance(50) { dice.between(1, most) } else { 0 }))
    }

    pub fn rate(&self, injected_fault: InjectedFault) -> u64 {
        self.0[injected_fault as usize]
    }
}

pub fn initial_policy(dice: &Dice) -> Policy {
    Policy {
        limits: limits(dice),
        bots: BOTS.iter().map(|&name| (name.into(), bot(dice, name))).collect(),
        resources: RESOURCES.iter().map(|&name| (name.into(), Resource::default())).collect(),
        ..Policy::default()
    }
}

/// Makes one random edit of the configuration.
pub fn edit_policy(dice: &Dice, policy: &mut Policy) {
    let name = dice.one_of(&BOTS);
    match dice.between(0, 3) {
        0 => policy.limits = limits(dice),
        1 if name != BOTS[0] => drop(policy.bots.remove(name)),
        _ => drop(policy.bots.insert(name.into(), bot(dice, name))),
    }
}

/// The same limits, with windows so long that no clock can end any work within a run.
pub fn without_timeouts(limits: &Limits) -> Limits {
    let long = Period::seconds(1000 * 24 * 3600);
    Limits {
        queue: long,
        stall: long,
        turn_stall: long,
        input_wait: Patience(None),
        worker_lease: Period::seconds(3),
        ..limits.clone()
    }
}

fn limits(dice: &Dice) -> Limits {
    let budget = |most| if dice.chance(25) { dice.between(1, most) as u32 } else { 50 };
    let budgets =
        Limits { depth: budget(2), requests: budget(3), executions: budget(4), wakes: budget(1), ..Limits::default() };
    if dice.chance(55) {
        return Limits { queue: UNREACHABLE_TIMEOUT, stall: UNREACHABLE_TIMEOUT, ..without_timeouts(&budgets) };
    }
    let window = |most| Period(Duration::from_millis(dice.between(300, most)));
    Limits {
        queue: window(4000),
        stall: window(6000),
        turn_stall: window(3000),
        input_wait: Patience(Some(window(3000))),
        input_remind: Patience(Some(window(1000))),
        worker_lease: window(3000),
        ..budgets
    }
}

fn bot(dice: &Dice, name: &str) -> Bot {
    let some_bots = |percent| {
        dice.chance(percent).then(|| BOTS.iter().filter(|_| dice.chance(60)).map(|&bot| BotId::from(bot)).collect())
    };
    let chief = name == BOTS[0];
    Bot {
        chief,
        level: dice.one_of(&[Level::Ask, Level::Edits, Level::Auto, Level::Full, Level::Full]),
        outside_level: dice.one_of(Level::ALL),
        slots: dice.between(1, 3) as u32,
        teammates: some_bots(15),
        people: dice.chance(8).then(|| vec![dice.one_of(&PEOPLE).into()]),
        share_answers: dice.chance(60),
        manages: some_bots(20).filter(|_| chief),
        resource: dice.chance(25).then(|| dice.one_of(&RESOURCES).into()),
        resources: RESOURCES.iter().filter(|_| dice.chance(60)).map(|&name| name.into()).collect(),
        capabilities: Capabilities {
            resume: dice.chance(50),
            native_reviewer: dice.chance(50),
            full: dice.chance(80),
            steer: dice.chance(85),
            ..Capabilities::default()
        },
        ..Bot::default()
    }
}
