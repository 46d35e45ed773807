//! The operator's actions and faults: reloads, revocations, rotations, clock jumps and kills.

use std::{cell::RefCell, rc::Rc};

use wardroom_runtime::{Services, access::Caller};
use wardroom_schema::{
    BotId,
    runtime::{EffectResult, EffectState},
};
use wardroom_tree::TurnState;

use super::SimCallers;
use crate::sim::{InjectedFault, Sim, observer::LogMark, seed_config};

pub(super) async fn acts(sim: &Rc<Sim>, callers: &SimCallers) {
    if sim.should_inject(InjectedFault::Reload) {
        seed_config::edit_policy(&sim.dice, &mut sim.policy.borrow_mut());
        let removed =
            seed_config::BOTS.map(BotId::from).into_iter().filter(|bot| !sim.policy.borrow().bots.contains_key(bot));
        sim.observer.borrow_mut().operator_changes.removed_bots.extend(removed);
        reloads(sim).await;
    }
    if sim.should_inject(InjectedFault::EmptyFile) {
        empties_the_file(sim).await;
    }
    let holders = || callers.people.iter().chain(&callers.workers);
    if sim.should_inject(InjectedFault::Rotation)
        && let Some(holder) = sim.dice.pick(holders())
    {
        rotates(sim, holder).await;
    }
    let current: Vec<_> = holders().map(|holder| holder.borrow().clone()).collect();
    inject_faults(sim, current.iter().chain([&callers.external])).await;
    if sim.should_inject(InjectedFault::OrderlyStop) {
        sim.stop_server(300);
    }
    if sim.dice.chance(20) {
        resolves_an_effect(sim).await;
    }
}

/// May revoke one of these holders' tokens, move the clock, or kill the server.
pub async fn inject_faults(sim: &Rc<Sim>, holders: impl Iterator<Item = &Caller>) {
    if sim.should_inject(InjectedFault::Revocation)
        && let Some(Caller::Stored { id: token, grant }) = sim.dice.pick(holders).cloned()
    {
        sim.observer.borrow_mut().operator_changes.closed.insert(token, grant);
        sim.call(async move |services: &Services| services.token_admin.revoke_token(token, true).await).await.ok();
    }
    if sim.should_inject(InjectedFault::ClockJump) {
        sim.server.jump(sim.dice.one_of(&[-3_600_000, -4_000, -300, 300, 4_000, 3_600_000]));
        if sim.dice.chance(70) {
            sim.server.services().check_clocks();
        }
    }
    if sim.should_inject(InjectedFault::CrashAtAnyTime) {
        sim.server.crash();
    }
}

/// Forces a reload of the operator's intended configuration, whatever work that ends.
pub async fn reloads(sim: &Rc<Sim>) {
    let file = sim.clone();
    let reload = async move |services: &Services| {
        let policy = file.policy.borrow().clone();
        file.observer.borrow_mut().record_policy(&policy);
        services.reloader.reload(policy, true).await
    };
    sim.call(reload).await.ok();
}

/// Makes the server reload, or crash and boot, while its configuration file is empty. Then reloads the full file.
async fn empties_the_file(sim: &Rc<Sim>) {
    for is_empty in [true, false] {
        sim.config_is_empty.set(is_empty);
        if is_empty && sim.dice.chance(40) {
            sim.server.crash();
        } else {
            let file = sim.clone();
            // The server reads the file when the request arrives, however late that is.
            let reload = async move |services: &Services| {
                let policy = file.read_config();
                services
                    .reloader
                    .reload_with(policy.clone(), false, || file.observer.borrow_mut().record_policy(&policy))
                    .await
            };
            sim.call(reload).await.ok();
        }
        sim.sleep_up_to(300).await;
    }
}

/// Gives a holder a new token, and then revokes the old.
async fn rotates(sim: &Rc<Sim>, holder: &RefCell<Caller>) -> Option<()> {
    let Caller::Stored { id: old, grant } = holder.borrow().clone() else { return None };
    let issuer = sim.clone();
    let same = grant.clone();
    let issue = async move |services: &Services| {
        let (id, write) = services.context.tokens().mint(same.clone(), &format!("rotated {}", issuer.next_serial()));
        services.context.journal().write(vec![write]).await.map(|()| id)
    };
    holder.replace(Caller::Stored { id: sim.call(issue).await.ok()?, grant: grant.clone() });
    sim.observer.borrow_mut().operator_changes.rotated.insert(old, grant);
    sim.call(async move |services: &Services| services.token_admin.revoke_token(old, false).await).await.ok().map(drop)
}

pub(super) async fn resolves_an_effect(sim: &Rc<Sim>) -> Option<()> {
    let (id, result) = {
        let observer = sim.observer.borrow();
        // Resolving an effect lifts the ban on repeating it, which a turn that still runs may be about to try.
        let effects = observer
            .trees
            .values()
            .flat_map(|tree| tree.effects.iter().filter(|effect| tree.turn(effect.turn_id.n).state != TurnState::Live));
        let effects = effects.filter(|effect| !observer.deliveries.about_to_act.contains(&effect.turn_id));
        let effect = sim.dice.pick(effects.filter(|effect| effect.state == EffectState::Uncertain))?;
        let happened = observer.deliveries.was_performed(&effect.label) || observer.steps.has_acted(effect.id.into());
        (effect.id, if happened { EffectState::Accepted } else { EffectState::Refused })
    };
    let resolve = async move |services: &Services| {
        services
            .trees
            .resolve_effect(&Caller::Operator, id, EffectResult { result, why: Some("I looked.".into()) })
            .await
    };
    sim.call(resolve).await.ok().map(|_| sim.assert_logged(&LogMark::EffectSettled(id, result)))
}
