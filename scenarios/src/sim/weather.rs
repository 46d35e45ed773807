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
pub const LONGER_THAN_A_RUN: Period = Period::seconds(30 * 60);

#[derive(Clone, Copy)]
pub enum Mishap {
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
}

/// Each fault's name, and its highest possible rate per opportunity, in percent.
pub const MISHAPS: [(Mishap, &str, u64); 18] = [
    (Mishap::CrashBeforeCommit, "crash before a commit", 3),
    (Mishap::CrashAfterCommit, "crash after a commit", 4),
    (Mishap::CrashDuringBoot, "crash during boot", 30),
    (Mishap::CrashAtAnyTime, "crash at any time", 20),
    (Mishap::FailedCommit, "failed commit", 15),
    (Mishap::SlowCommit, "slow commit", 80),
    (Mishap::SplitBatch, "split batch", 100),
    (Mishap::LateRequest, "late request", 15),
    (Mishap::RepeatedRequest, "repeated request", 20),
    (Mishap::AbandonedRequest, "abandoned request", 20),
    (Mishap::LostAnswer, "lost answer", 15),
    (Mishap::DeadWorker, "dead worker", 15),
    (Mishap::HungWorker, "hung worker", 10),
    (Mishap::Reload, "reload", 40),
    (Mishap::Revocation, "revocation", 15),
    (Mishap::ClockJump, "clock jump", 30),
    (Mishap::Rotation, "rotation", 60),
    (Mishap::EmptyFile, "empty file", 30),
];

impl Mishap {
    pub fn name(self) -> &'static str {
        MISHAPS[self as usize].1
    }
}

pub struct Weather([u64; MISHAPS.len()]);

impl Weather {
    /// Draws the rates. About half are zero, since a crash, say, would wipe out a state that another fault had
    /// corrupted.
    pub fn draw(dice: &Dice) -> Self {
        Self(MISHAPS.map(|(_, _, most)| if dice.chance(50) { dice.between(1, most) } else { 0 }))
    }

    pub fn rate(&self, mishap: Mishap) -> u64 {
        self.0[mishap as usize]
    }
}

pub fn first_policy(dice: &Dice) -> Policy {
    Policy {
        limits: limits(dice),
        bots: BOTS.iter().map(|&name| (name.into(), bot(dice, name))).collect(),
        resources: RESOURCES.iter().map(|&name| (name.into(), Resource::default())).collect(),
        ..Policy::default()
    }
}

/// Makes one random edit of the configuration.
pub fn edit(dice: &Dice, policy: &mut Policy) {
    let name = dice.one_of(&BOTS);
    match dice.between(0, 3) {
        0 => policy.limits = limits(dice),
        1 if name != BOTS[0] => drop(policy.bots.remove(name)),
        _ => drop(policy.bots.insert(name.into(), bot(dice, name))),
    }
}

/// The same limits, with windows so long that no clock can end any work within a run.
pub fn patient(limits: &Limits) -> Limits {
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
        return Limits { queue: LONGER_THAN_A_RUN, stall: LONGER_THAN_A_RUN, ..patient(&budgets) };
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
