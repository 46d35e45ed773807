//! A simulated worker: claims turns, takes a few random actions in each, and ends it in a random way. One that
//! records its steps mostly runs a program instead.

use std::{cell::RefCell, rc::Rc};

use futures_util::future::join_all;
use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::runtime::{Claim, Claimed, Turn, TurnKind};

use super::{program, tools, worker_turn::WorkerTurn};
use crate::{
    sim::{InjectedFault, Sim, network::CallError, seed_config::BOTS},
    whole::whole,
};

/// The longest that a claim waits for a turn.
pub const MAX_CLAIM_WAIT_MS: u64 = 3000;

pub async fn serve(sim: &Rc<Sim>, holder: &RefCell<Caller>) {
    loop {
        let caller = holder.borrow().clone();
        let choosy = sim.in_storm.get() && sim.dice.chance(20);
        let bots = sim.policy.borrow().bots.keys().filter(|_| !choosy || sim.dice.chance(70)).cloned().collect();
        let max = sim.dice.between(1, 3) as usize;
        let wait = sim.dice.one_of(&[0, MAX_CLAIM_WAIT_MS, MAX_CLAIM_WAIT_MS]);
        let records_steps = sim.dice.chance(sim.steps_share);
        let claim = Claim { steps: Some(records_steps), bots, max: Some(max), wait: Some(wait as f64 / 1000.0) };
        let claimant = caller.clone();
        match sim
            .call_with_marks([], async move |services: &Services, idempotency_key| {
                whole::<Claimed>(services, &services.turns.claim(&claimant, claim.clone(), idempotency_key).await?)
            })
            .await
        {
            Ok(claimed) => drop(join_all(claimed.turns.iter().map(|turn| run_turn(sim, turn, records_steps))).await),
            Err(CallError::Refused(code)) if code == "revoked" && *holder.borrow() == caller => {
                drop(holder.replace(Caller::Operator))
            }
            Err(_) => sim.sleep_up_to(500).await,
        }
    }
}

async fn run_turn(sim: &Rc<Sim>, turn: &Turn, records_steps: bool) {
    sim.observer.borrow_mut().check_claimed_turn(turn);
    // A reload may change what a bot is told of its engine, and a Chief is shown the questions that are open now.
    let has_fixed_envelope = sim.fault_rates.rate(InjectedFault::Reload) == 0 && *turn.bot != *BOTS[0];
    sim.observer.borrow_mut().check_same_inputs(turn, has_fixed_envelope);
    let mut shift = WorkerTurn { sim, turn, id: turn.id, seen: Vec::new(), actions: 0, waits_on_card: false };
    if records_steps && sim.dice.chance(75) {
        return program::run(shift).await;
    }
    let attempts = sim.observer.borrow().attempts(turn.assignment_id);
    // The worker remembers nothing, so a retry attempts an action of an earlier attempt again.
    if turn.kind == TurnKind::First
        && let Some(action) = sim.dice.pick(attempts.actions)
    {
        shift.performs_effect(action, attempts.may_repeat).await.ok();
    }
    let leads = turn.assignment_id.n == 0 && turn.kind == TurnKind::First;
    let steps = sim.dice.between(u64::from(leads || !turn.asked.is_empty()), 2);
    for step in 0..=steps {
        sim.sleep_up_to(sim.dice.one_of(&[100, 200, 900])).await;
        if sim.should_inject(InjectedFault::DeadWorker) {
            return;
        }
        let done = match sim.dice.between(0, 19) {
            _ if sim.should_inject(InjectedFault::HungWorker) => shift.hangs().await,
            _ if step == steps || shift.waits_on_card => break,
            0..=13 if step == 0 && (leads || !turn.asked.is_empty()) => tools::hands_off(sim, turn).await,
            0..=3 => shift.reports_progress(Some("At work.".into())).await,
            4..=7 => shift.acts_outward().await,
            8..=10 => shift.raises_a_card().await,
            11..=15 => tools::calls_random_tool(sim, turn).await,
            _ => tools::hands_off(sim, turn).await,
        };
        // A worker that is told its turn is over sometimes carries on.
        if done == Err(CallError::Refused("stale_turn".into())) && sim.dice.chance(70) {
            return;
        }
    }
    shift.ends(shift.some_end()).await;
}
