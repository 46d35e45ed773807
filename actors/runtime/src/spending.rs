//! Charging people for what their work uses, and whether they may spend more.

use wardroom_core::{
    Result,
    spend::{Charge, SpendLimit, SpendPeriod, billionths},
    write::Write,
};
use wardroom_room::ServiceCost;
use wardroom_schema::{
    Person, Refusal,
    runtime::{Lineage, Origin, Usage, Via},
};
use wardroom_tree::TreeTransaction;

use crate::context::RuntimeContext;

/// The name under which rooms' searches, pictures, recordings and photos are reported. No bot's name has a dot.
const ROOM_SERVICES: &str = "room.services";

impl RuntimeContext {
    /// The operator has no limit.
    fn spend_limit_of(&self, person: &Person) -> Option<SpendLimit> {
        if person.is_operator() { None } else { self.policy().limits.person_spend.clone() }
    }

    /// The refusal for a person who has reached their limit, counting `uncharged` billionths more.
    pub(crate) fn over_budget(&self, person: &Person, uncharged: f64) -> Result<Option<Refusal>> {
        let Some(limit) = self.spend_limit_of(person) else { return Ok(None) };
        let now = self.world().now();
        let period = SpendPeriod::around(now, limit.per.0);
        let is_over = self.journal().spent(person, period)? + uncharged >= billionths(limit.amount).max(1.0);
        let wait_seconds = period.end.since(now).as_secs_f64().ceil() as u32;
        Ok(is_over.then_some(Refusal::OverBudget { until: period.end, wait_seconds }))
    }

    /// Refuses new work to a person who has reached their limit. Call it after a repeated request has been recognised.
    pub(crate) fn check_spend(&self, person: &Person) -> Result<()> {
        self.over_budget(person, 0.0)?.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    /// The write that charges `person`. Commit it with the event that records the usage.
    fn charge(&self, person: &Person, bot: &str, usage: &Usage) -> Write {
        let (now, limit) = (self.world().now(), self.spend_limit_of(person));
        if let Some(limit) = &limit {
            // Only a total that is in memory gains the charge before its commit. A failure here fails the next check.
            self.journal().spent(person, SpendPeriod::around(now, limit.per.0)).ok();
        }
        Write::AddSpend(Charge::new(person.clone(), bot.into(), usage, now, limit.as_ref()).into())
    }

    /// Charges what a command's steps used, in that command's commit.
    pub(crate) fn charge_steps(&self, tx: &mut TreeTransaction) {
        let events = tx.draft.emitted().iter().map(|logged| &logged.event);
        let charges = events.filter_map(|event| {
            let usage = event.change.usage()?;
            Some(self.charge(&self.payer(&tx.origin), &tx.node(event.assignment_id.n).work.assignee.bot, usage))
        });
        let charges: Vec<_> = charges.collect();
        tx.draft.write(charges);
    }

    /// The write that charges a room's opener for one request to a service, if that has a price.
    pub(crate) fn charge_service(&self, opener: &Person, cost: &ServiceCost) -> Option<Write> {
        let (cost, currency) = cost.clone()?;
        let usage = Usage { cost: Some(cost), currency: Some(currency), ..Usage::default() };
        Some(self.charge(opener, ROOM_SERVICES, &usage))
    }

    /// A room's step is a tree of the operator's, and the room's opener pays for it.
    fn payer(&self, origin: &Origin) -> Person {
        let Lineage::Outside { via: Via::Room, name } = &origin.lineage else { return origin.person.clone() };
        let room = name.parse().ok().and_then(|room| self.store().rooms().get(room).ok().flatten());
        room.map_or_else(|| origin.person.clone(), |room| room.person)
    }
}
