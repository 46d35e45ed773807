//! Keeping a person's requests in flight within their spending limit. A request is charged only once it has ended, so
//! each first reserves what it may cost, and waits while the others may use up what is left.

use dashmap::{DashMap, Entry};
use wardroom_core::{Fault, Result, spend::billionths};
use wardroom_schema::Person;

use crate::{context::RuntimeContext, notifier::Notifier};

#[derive(Default)]
pub(crate) struct SpendReservations {
    /// In billionths, for each person who has a request in flight.
    reserved: DashMap<Person, f64>,
    released: Notifier<Person>,
}

/// Drop it once its request has been charged.
pub struct SpendReservation {
    context: RuntimeContext,
    person: Person,
    billionths: f64,
}

impl Drop for SpendReservation {
    fn drop(&mut self) {
        let reservations = self.context.spend_reservations();
        if let Entry::Occupied(mut reserved) = reservations.reserved.entry(self.person.clone()) {
            *reserved.get_mut() -= self.billionths;
            if *reserved.get() < 1.0 {
                reserved.remove();
            }
        }
        reservations.released.notify(&self.person);
    }
}

impl RuntimeContext {
    /// Gives `None` if the person's requests in flight may bring them to their limit. Someone who has reached it is not
    /// kept waiting, since the request's step is then refused.
    pub fn try_reserve_spend(&self, person: &Person, cost: f64) -> Result<Option<SpendReservation>> {
        let billionths = billionths(cost).max(1.0);
        let entry = self.spend_reservations().reserved.entry(person.clone());
        if let Entry::Occupied(reserved) = &entry
            && self.over_budget(person, *reserved.get())?.is_some()
            && self.over_budget(person, 0.0)?.is_none()
        {
            return Ok(None);
        }
        *entry.or_default() += billionths;
        Ok(Some(SpendReservation { context: self.clone(), person: person.clone(), billionths }))
    }

    /// As `try_reserve_spend`, but waits for other requests to end. The caller must hold no reservation.
    pub async fn reserve_spend(&self, person: &Person, cost: f64) -> Result<SpendReservation> {
        let mut releases = self.spend_reservations().released.subscribe(person.clone());
        loop {
            if let Some(reservation) = self.try_reserve_spend(person, cost)? {
                return Ok(reservation);
            }
            if !releases.changed().await {
                return Err(Fault::Unavailable);
            }
        }
    }
}
