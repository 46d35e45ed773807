//! The steps that a room takes by itself. They run after every command and at every alarm, until the room waits for a
//! person, a model or the clock.

use wardroom_schema::room::{Dissolution, Sender};

use super::leaving;
use crate::{
    bots::{self, OpenerToken},
    devices,
    membership::succession::replace_owner,
    negotiation::{
        stages::{count_votes, next_stage},
        tasks::{ask_to_commit, publish_successor, reopen_abandoned, report_done},
    },
    outside_agents,
    steps::schedule,
    transaction::RoomTransaction,
};

/// Tries the automatic steps in order. Each returns whether it did anything. If one did, all are tried again.
///
/// Pass `opener_token` whenever `needs_opener_token` holds. Without it, a guest's turn stays queued.
pub fn advance(tx: &mut RoomTransaction, opener_token: Option<&OpenerToken>) {
    let start_next_turn = |tx: &mut RoomTransaction| bots::start_next_turn(tx, opener_token);
    let chat_steps: &[&dyn Fn(&mut RoomTransaction) -> bool] = &[&replace_owner, &start_next_turn];
    let plan_steps: &[&dyn Fn(&mut RoomTransaction) -> bool] = &[
        &replace_owner,
        &schedule::drop_outdated,
        &publish_successor,
        &reopen_abandoned,
        &outside_agents::lapse_overdue_seats,
        &next_stage,
        &count_votes,
        &devices::settle_holds,
        &devices::mark_silent,
        &start_next_turn,
        &ask_to_commit,
        &report_done,
        &schedule::run_due,
    ];
    let steps = if tx.work().is_chat() { chat_steps } else { plan_steps };
    // Past `closes` a room does nothing but end, even if that has to wait.
    while tx.work().ended.is_none()
        && !dissolve_if_due(tx)
        && tx.now() < tx.work().charter.deadline()
        && steps.iter().any(|step| step(tx))
    {}
}

fn dissolve_if_due(tx: &mut RoomTransaction) -> bool {
    let why = match tx.work() {
        work if work.is_due_to_end(tx.world, tx.now()) => Dissolution::Deadline,
        work if work.people().next().is_none() => Dissolution::Deserted,
        _ => return false,
    };
    leaving::dissolve(tx, Sender::Host, why);
    true
}
