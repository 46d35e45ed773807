//! The shipments' actors, and the commands that need no forge.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use tokio::sync::Notify;
use wardroom_core::{Fault, Result, lock, write::Write};
use wardroom_schema::{
    Person, RootId, ShipmentId, Text, UnitId,
    runtime::{Origin, UnitRole},
    unit::{Repo, SubmitReview, SubmitWork},
};
use wardroom_unit::{Shipment, ShipmentSummary, UnitTransaction};

use crate::{
    context::RuntimeContext,
    notifier::Notifier,
    shell::{Registry, Stream},
};

impl Stream for Shipment {}

/// The shipments' actors, apart from `UnitService` since a bot's tool call must reach its unit without a forge.
#[derive(Clone)]
pub(crate) struct UnitRegistry {
    pub(super) context: RuntimeContext,
    pub shipments: Registry<Shipment>,
    pub(super) signals: Arc<DriverSignals>,
}

/// What a unit has asked one of its runs to work on.
pub struct UnitRun {
    pub role: UnitRole,
    pub repo: Repo,
    pub branch: Text,
    pub base: Text,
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
        let notified = signals.clone();
        let shipments = Registry::new(&context, move |ShipmentSummary(id, active)| {
            notified.changed.notify(&id);
            lock(&notified.needs_driver).extend(active);
            notified.wakeup.notify_one();
        });
        Self { context, shipments, signals }
    }

    pub fn close(&self) {
        self.signals.changed.close();
        self.signals.wakeup.notify_one();
    }

    /// Drops a deleted shipment from memory, and wakes its drivers and long polls so that they end.
    pub(crate) fn forget(&self, shipment: ShipmentId) {
        self.shipments.forget(shipment);
        self.signals.changed.notify(&shipment);
    }

    pub(crate) async fn on_unit<T: Send + 'static>(
        &self,
        id: UnitId,
        command: impl FnOnce(&mut UnitTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let context = self.context.clone();
        let decided = self.shipments.command(id.shipment(), move |draft| match draft.has(id) {
            true => UnitTransaction::run(draft, &context.policy(), context.world(), id.n, command),
            false => Err(Fault::not_found("unit")),
        });
        decided.await
    }

    pub(crate) async fn describe_run(&self, unit: UnitId, role: UnitRole) -> Result<UnitRun> {
        let run = self.on_unit(unit, move |tx| {
            Ok(UnitRun { role, repo: tx.order.repo.clone(), branch: tx.branch().clone(), base: tx.base.clone() })
        });
        run.await
    }

    /// `save_answer` stores the answer under the call's idempotency key, in the same commit.
    pub(crate) async fn submit_work(
        &self,
        unit: UnitId,
        run: RootId,
        work: SubmitWork,
        save_answer: Option<Write>,
    ) -> Result<()> {
        self.on_unit(unit, move |tx| Ok(tx.submit_work(run, work).map(|()| tx.draft.write(save_answer))?)).await
    }

    pub(crate) async fn submit_review(
        &self,
        unit: UnitId,
        run: RootId,
        review: SubmitReview,
        save_answer: Option<Write>,
    ) -> Result<()> {
        self.on_unit(unit, move |tx| Ok(tx.submit_review(run, review).map(|()| tx.draft.write(save_answer))?)).await
    }

    /// The origin and repository of each live unit, of one person's or of all. Like any command, this also ends a unit
    /// whose access has closed.
    pub(crate) async fn survey(&self, person: Option<&Person>) -> Result<Vec<(Origin, Repo)>> {
        let mut found = Vec::new();
        for shipment in self.context.store().units().unfinished_shipments(person)? {
            match self.on_unit(shipment.unit(0), |tx| Ok(tx.survey())).await {
                Ok(live) => found.extend(live),
                Err(fault) if fault.is_retryable() => return Err(fault),
                // The unit's driver reports a stream that cannot be read.
                Err(_) => {}
            }
        }
        Ok(found)
    }
}
