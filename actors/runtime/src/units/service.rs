//! The single entry point to units, for routes, bots' tools and drivers.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use tokio::sync::Notify;
use wardroom_core::{Draft, Fault, Result, lock, write::Write};
use wardroom_schema::{
    EffectId, Refusal, RootId, ShipmentId, UnitId,
    runtime::EffectResult,
    unit::{AnyEffect, RecoverUnit, Resolution, SubmitReview, SubmitWork, UnitEffect, UnitRecord, WakeUnit},
};

use super::{Outside, Shipment, admission::or_refusal, fold::ShipmentSummary, lifetime::UnitTransaction};
use crate::{access::Caller, context::RuntimeContext, notifier::Notifier, shell::Registry, trees::Trees};

impl crate::shell::Stream for Shipment {}

/// The shipments' actors, apart from `UnitService` since a bot's tool call must reach its unit without a forge.
#[derive(Clone)]
pub(crate) struct UnitRegistry {
    pub(super) context: RuntimeContext,
    pub shipments: Registry<Shipment>,
    pub(super) signals: Arc<DriverSignals>,
}

#[derive(Default)]
pub(crate) struct DriverSignals {
    pub changed: Notifier<ShipmentId>,
    /// The units that may lack a driver.
    pub needs_driver: Mutex<BTreeSet<UnitId>>,
    pub wakeup: Notify,
}

impl UnitRegistry {
    pub fn new(context: RuntimeContext) -> Self {
        let signals = Arc::<DriverSignals>::default();
        let told = signals.clone();
        let shipments = Registry::new(&context, move |ShipmentSummary(id, active)| {
            told.changed.notify(&id);
            lock(&told.needs_driver).extend(active);
            told.wakeup.notify_one();
        });
        Self { context, shipments, signals }
    }

    pub fn close(&self) {
        self.signals.changed.close();
        self.signals.wakeup.notify_one();
    }
}

pub(super) fn run_transaction<T>(
    context: &RuntimeContext,
    draft: &mut Draft<Shipment>,
    n: u32,
    command: impl FnOnce(&mut UnitTransaction) -> Result<T>,
) -> Result<T> {
    let mut tx = UnitTransaction { draft, policy: &context.policy(), world: context.world(), n };
    let answer = command(&mut tx)?;
    tx.propagate();
    Ok(answer)
}

impl UnitRegistry {
    pub(super) async fn on_unit<T: Send + 'static>(
        &self,
        id: UnitId,
        command: impl FnOnce(&mut UnitTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let context = self.context.clone();
        let decided = self.shipments.command(id.shipment(), move |draft| match draft.has(id) {
            true => run_transaction(&context, draft, id.n, command),
            false => Err(Fault::not_found("unit")),
        });
        decided.await
    }

    /// `kept` keeps the answer under the call's idempotency key, in the same commit.
    pub(crate) async fn submit_work(
        &self,
        unit: UnitId,
        run: RootId,
        work: SubmitWork,
        kept: Option<Write>,
    ) -> Result<()> {
        self.on_unit(unit, move |tx| Ok(tx.submit_work(run, work).map(|()| tx.draft.write(kept))?)).await
    }

    pub(crate) async fn submit_review(
        &self,
        unit: UnitId,
        run: RootId,
        review: SubmitReview,
        kept: Option<Write>,
    ) -> Result<()> {
        self.on_unit(unit, move |tx| Ok(tx.submit_review(run, review).map(|()| tx.draft.write(kept))?)).await
    }
}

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
        self.command_as_owner(caller, id, move |tx| tx.recover(origin, recovery)).await
    }

    /// Resolves an effect, whether it is a unit's or a tree's.
    pub async fn resolve(&self, caller: &Caller, id: EffectId, resolution: Resolution) -> Result<AnyEffect> {
        match (self.context.store().head(&ShipmentId(id.root.0).to_string())?, resolution) {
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
