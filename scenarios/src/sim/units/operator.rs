//! The operator, who closes and opens access, and says truthfully what became of each uncertain call.

use wardroom_runtime::access::Caller;
use wardroom_schema::{
    runtime::EffectState,
    unit::{CallState, Resolution, UnitEffect, UnitState},
};

use super::UnitSim;
use crate::{
    forge::{FORGE, LedgerOutcome},
    sim::{InjectedFault, clients::operator},
};

impl UnitSim {
    pub async fn operator_acts(&self, people: &[Caller]) {
        let sim = &self.sim;
        let is_closed = sim.policy.borrow().forges[FORGE].is_some();
        if is_closed || (sim.dice.chance(20) && sim.should_inject(InjectedFault::Reload)) {
            sim.policy.borrow_mut().forges.insert(FORGE.into(), (!is_closed).then(Vec::new));
            operator::reloads(sim).await;
        }
        operator::inject_faults(sim, people.iter().filter(|_| sim.dice.chance(20))).await;
        if sim.dice.chance(70) {
            self.resolves_uncertain_calls().await;
        }
    }

    pub async fn resolves_uncertain_calls(&self) {
        let effects = self.records(Some(UnitState::Uncertain)).into_iter().filter_map(|unit| unit.current_effect);
        let calls = effects.flat_map(|effect| effect.calls).filter(|call| call.state == CallState::Uncertain);
        // Look up all outcomes first: a call that is ruled out is made again with the same bytes.
        let truths: Vec<_> = calls.filter_map(|call| Some((call.id, self.true_resolution(&call)?))).collect();
        for (id, resolution) in truths {
            self.call_units(async move |units| units.resolve(&Caller::Operator, id, resolution.clone()).await)
                .await
                .ok();
        }
    }

    /// What really became of the call, or `None` while the forge still holds it.
    fn true_resolution(&self, call: &UnitEffect) -> Option<Resolution> {
        let (result, pr) = match self.forge.state().outcome_of(&call.args) {
            Some(LedgerOutcome::Held) => return None,
            Some(LedgerOutcome::Landed(pull)) => (EffectState::Accepted, pull.as_ref().map(|pull| pull.number)),
            Some(LedgerOutcome::Refused(_)) | None => (EffectState::Refused, None),
        };
        Some(Resolution { result, why: Some("I looked.".into()), pr })
    }
}
