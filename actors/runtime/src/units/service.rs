//! The units' service, and its commands on a unit that exists.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    EffectId, Refusal, ShipmentId, UnitId,
    runtime::EffectResult,
    unit::{AnyEffect, RecoverUnit, Resolution, UnitEffect, UnitRecord, WakeUnit},
};
use wardroom_unit::{UnitTransaction, admission::or_refusal};

use super::{Outside, UnitRegistry};
use crate::{access::Caller, context::RuntimeContext, trees::Trees};

/// Admits, reads and drives units. It reaches their forges through `outside`.
pub struct UnitService<O> {
    pub(super) context: RuntimeContext,
    pub(super) registry: UnitRegistry,
    pub(super) trees: Trees,
    pub outside: O,
}

impl<O: Outside> UnitService<O> {
    pub(crate) fn new(registry: UnitRegistry, trees: Trees, outside: O) -> Self {
        Self { context: registry.context.clone(), registry, trees, outside }
    }

    pub(super) async fn command<T: Send + 'static>(
        &self,
        id: UnitId,
        command: impl FnOnce(&mut UnitTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.registry.on_unit(id, command).await
    }

    /// Runs a command on a unit that the caller owns, and returns its record after the command's consequences.
    pub(super) async fn command_as_owner(
        &self,
        caller: &Caller,
        id: UnitId,
        command: impl FnOnce(&mut UnitTransaction) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<UnitRecord> {
        let caller = caller.clone();
        let commanded = self.command(id, move |tx| {
            if !caller.owns(&tx.order.origin) {
                return Err(Fault::not_found("unit"));
            }
            command(tx)?;
            tx.propagate();
            Ok(tx.draft.record(id.n))
        });
        commanded.await
    }

    pub async fn stop(&self, caller: &Caller, id: UnitId) -> Result<UnitRecord> {
        let stop = |tx: &mut UnitTransaction| {
            tx.stop();
            Ok(())
        };
        self.command_as_owner(caller, id, stop).await
    }

    pub async fn wake(&self, caller: &Caller, id: UnitId, wake: WakeUnit) -> Result<UnitRecord> {
        self.command_as_owner(caller, id, move |tx| tx.wake(wake)).await
    }

    pub async fn recover(&self, caller: &Caller, id: UnitId, recovery: RecoverUnit) -> Result<UnitRecord> {
        let origin = caller.origin()?;
        self.context.check_spend(&origin.person)?;
        self.command_as_owner(caller, id, move |tx| tx.recover(origin, recovery)).await
    }

    /// Resolves an effect, whether it is a unit's or a tree's.
    pub async fn resolve(&self, caller: &Caller, id: EffectId, resolution: Resolution) -> Result<AnyEffect> {
        match (self.context.store().streams().head(&ShipmentId(id.root.0).to_string())?, resolution) {
            (Some(_), resolution) => self.resolve_call(caller, id, resolution).await.map(AnyEffect::Unit),
            (None, Resolution { result, why, pr: None }) => {
                self.trees.resolve_effect(caller, id, EffectResult { result, why }).await.map(AnyEffect::Turn)
            }
            (None, _) => Err(Refusal::invalid("`pr` goes only with an accepted pull.create").into()),
        }
    }

    async fn resolve_call(&self, caller: &Caller, id: EffectId, resolution: Resolution) -> Result<UnitEffect> {
        if !caller.is_operator() {
            return Err(Refusal::not_allowed("only the operator resolves an effect").into());
        }
        let find = move |tx: &UnitTransaction| tx.draft.effect(id).cloned().ok_or(Fault::not_found("effect"));
        let (unit, repo) = self
            .command(ShipmentId(id.root.0).unit(0), move |tx| Ok((find(tx)?.unit_id, tx.order.repo.clone())))
            .await?;
        let named = match resolution.pr {
            Some(number) => Some(or_refusal("pull request", self.outside.pull(&repo, number).await)?),
            None => None,
        };
        let resolved = self.command(unit, move |tx| {
            tx.resolve(&find(tx)?, resolution, named)?;
            find(tx)
        });
        resolved.await
    }
}
