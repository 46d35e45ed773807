//! The transaction in which every rule of a unit runs.

use std::ops::{Deref, Range};

use wardroom_core::{
    Draft, Result,
    outbox::{NewRoot, OutboxMessage},
    policy::Policy,
    world::World,
};
use wardroom_schema::{
    Person, RootId, Timestamp,
    unit::{UnitChange, UnitEvent, UnitStage},
};

use super::state::{Shipment, Unit};

/// One command's transaction on a shipment, focused on its unit `n`.
pub struct UnitTransaction<'a, 'shipment> {
    pub draft: &'a mut Draft<'shipment, Shipment>,
    pub(crate) policy: &'a Policy,
    pub(crate) world: &'a World,
    pub(crate) n: u32,
}

impl Deref for UnitTransaction<'_, '_> {
    type Target = Unit;
    fn deref(&self) -> &Unit {
        self.draft.unit(self.n)
    }
}

impl UnitTransaction<'_, '_> {
    /// Runs a command on the shipment's unit `n`, and then applies its consequences.
    pub fn run<T>(
        draft: &mut Draft<Shipment>,
        policy: &Policy,
        world: &World,
        n: u32,
        command: impl FnOnce(&mut UnitTransaction) -> Result<T>,
    ) -> Result<T> {
        let mut tx = UnitTransaction { draft, policy, world, n };
        let answer = command(&mut tx)?;
        tx.propagate();
        Ok(answer)
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.draft.now()
    }

    /// The person who owns the shipment's bodies.
    pub(crate) fn owner(&self) -> &Person {
        &self.draft.order.origin.person
    }

    pub(crate) fn emit(&mut self, change: UnitChange) {
        self.credit_downtime();
        self.draft.emit(UnitEvent { unit_id: self.draft.id.unit(self.n), change });
    }

    pub(crate) fn move_to(&mut self, to: UnitStage) {
        self.emit(UnitChange::Moved { to });
    }

    /// Queues a new root in the outbox, so that its tree begins once this command is committed.
    pub(crate) fn queue_new_root(&mut self, root: impl FnOnce(RootId) -> NewRoot) -> RootId {
        let id = RootId(self.world.id());
        self.draft.write([OutboxMessage::Root { id, root: Box::new(root(id)) }.to_write()]);
        id
    }

    /// The unit itself and, if it is a plan that has yet to end, all of its units.
    pub(crate) fn members(&self) -> Range<u32> {
        self.n..if self.stage == UnitStage::Sequencing { self.draft.units.len() as u32 } else { self.n + 1 }
    }

    pub(crate) fn for_each_unit(&mut self, units: Range<u32>, mut rule: impl FnMut(&mut Self)) {
        let focused = self.n;
        for n in units {
            self.n = n;
            rule(self);
        }
        self.n = focused;
    }
}
