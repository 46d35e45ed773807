//! The operator, who closes and opens access, and says truthfully what became of each uncertain call.

use wardroom_runtime::access::Caller;
use wardroom_schema::{
    runtime::EffectState,
    unit::{CallState, Resolution, UnitEffect, UnitState},
};

use super::Harbour;
use crate::{
    forge::{FORGE, Fate},
    sim::{Mishap, clients::operator},
};

impl Harbour {
    pub async fn operator_acts(&self, people: &[Caller]) {
        let sim = &self.sim;
        let is_closed = sim.policy.borrow().forges[FORGE].is_some();
        if is_closed || (sim.dice.chance(20) && sim.suffers(Mishap::Reload)) {
            sim.policy.borrow_mut().forges.insert(FORGE.into(), (!is_closed).then(Vec::new));
            operator::reloads(sim).await;
        }
        operator::upsets(sim, people.iter().filter(|_| sim.dice.chance(20))).await;
        if sim.dice.chance(70) {
            self.resolves().await;
        }
    }

    pub async fn resolves(&self) {
        let effects = self.records(Some(UnitState::Uncertain)).into_iter().filter_map(|unit| unit.current_effect);
        let calls = effects.flat_map(|effect| effect.calls).filter(|call| call.state == CallState::Uncertain);
        // Look up all outcomes first: a call that is ruled out is made again with the same bytes.
        let truths: Vec<_> = calls.filter_map(|call| Some((call.id, self.truth(&call)?))).collect();
        for (id, resolution) in truths {
            self.ask(async move |units| units.resolve(&Caller::Operator, id, resolution.clone()).await).await.ok();
        }
    }

    /// What really became of the call, or `None` while the forge still holds it.
    fn truth(&self, call: &UnitEffect) -> Option<Resolution> {
        let (result, pr) = match self.forge.site().fate_of(&call.args) {
            Some(Fate::Held) => return None,
            Some(Fate::Landed(pull)) => (EffectState::Accepted, pull.as_ref().map(|pull| pull.number)),
            Some(Fate::Refused(_)) | None => (EffectState::Refused, None),
        };
        Some(Resolution { result, why: Some("I looked.".into()), pr })
    }
}
