//! Reading units and their effects. The non-async functions read the journal, and block while they do.

use std::cmp::Reverse;

use tokio::time::Instant;
use wardroom_core::{Fault, Log, Result, decode};
use wardroom_schema::{
    ShipmentId, UnitId,
    chain::Logged,
    runtime::EffectQuery,
    unit::{AnyEffect, EffectPage, UnitLog, UnitLogEntry, UnitLogQuery, UnitPage, UnitQuery, UnitRecord, UnitState},
};
use wardroom_store::Store;
use wardroom_unit::{Shipment, narrate};

use super::{Outside, UnitService};
use crate::{
    access::Caller,
    listing::{ListedRow, Listing},
    long_poll::poll_timeout,
    paging::{page_size, person_filter},
};

const LOG_PAGE_SIZE: u32 = 1000;

impl<O: Outside> UnitService<O> {
    /// The record, once the unit has ended or needs a person, or once `wait` seconds have passed.
    pub async fn unit(&self, caller: &Caller, id: UnitId, wait: Option<f64>) -> Result<UnitRecord> {
        let until = Instant::now() + poll_timeout(wait)?;
        let mut changes = self.registry.signals.changed.subscribe(id.shipment());
        loop {
            let record = self.command_as_owner(caller, id, |_| Ok(())).await?;
            let at_rest =
                matches!(record.state, UnitState::Ended | UnitState::Idle | UnitState::Held | UnitState::Uncertain);
            if at_rest || !changes.changed_before(until).await {
                return Ok(record);
            }
        }
    }

    pub async fn log(
        &self,
        caller: &Caller,
        id: UnitId,
        UnitLogQuery { after, wait }: UnitLogQuery,
    ) -> Result<UnitLog> {
        let until = Instant::now() + poll_timeout(wait)?;
        let mut next = after.unwrap_or(0);
        let mut changes = self.registry.signals.changed.subscribe(id.shipment());
        self.command_as_owner(caller, id, |_| Ok(())).await?;
        loop {
            let after = next;
            let log = self.context.long_texts().threads().run(move |store| read_log_page(store, id, after)).await?;
            next = log.next;
            if !log.events.is_empty() || (next == after && !changes.changed_before(until).await) {
                return Ok(log);
            }
        }
    }

    /// Finds each of `ids` in its shipment, leaving out any that is damaged. One shipment is in memory at a time, as long
    /// as its ids stand together, and no body is read.
    fn find_each<Id: Copy, T>(
        &self,
        ids: &[Id],
        shipment_of: impl Fn(Id) -> ShipmentId,
        find: impl Fn(&Shipment, Id) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for ids in ids.chunk_by(|one, other| shipment_of(*one) == shipment_of(*other)) {
            let shipment = self.registry.shipments.committed_state(shipment_of(ids[0]), None);
            if let Some(shipment) = shipment.map(Some).or_else(Fault::skip_damaged)? {
                found.extend(ids.iter().filter_map(|id| find(&shipment, *id)));
            }
        }
        Ok(found)
    }

    pub fn list(&self, caller: &Caller, query: UnitQuery) -> Result<UnitPage> {
        let size = page_size(query.limit, 50, 500)?;
        let person = person_filter(caller)?;
        let UnitQuery { since, until, after, .. } = query;
        let after = after.map(|unit| unit.key());
        let list = |range: &_, limit| self.context.store().units().list(&query, person.as_ref(), range, limit);
        let page =
            Listing { q: query.q.as_ref(), since, until, after, size }
                .page(&self.context, caller, list, |_| Ok(true))?;
        let units = self.find_each(&page.rows, |id| id.shipment(), |shipment, id| Some(shipment.record(id.n)))?;
        Ok(UnitPage { units, next: page.next, hits: page.hits, index_behind: page.index_behind })
    }

    /// One page of the trees' effects and the units' together, newest first.
    pub fn effects(&self, caller: &Caller, query: EffectQuery) -> Result<EffectPage> {
        let size = page_size(query.limit, 100, 500)?;
        let ids = self.context.store().units().effects(&query, person_filter(caller)?.as_ref(), size + 1)?;
        let mut own = self.find_each(&ids, |id| ShipmentId(id.root.0), |shipment, id| shipment.effect(id).cloned())?;
        own.retain(|call| query.state.is_none_or(|state| call.state.as_effect() == Some(state)));

        let EffectPage { mut effects, next } = self.trees.reads.effects(caller, query)?;
        // Where either listing was cut, the other's older entries must wait for the next page.
        let cut = next.max(ids.get(size as usize).copied());
        effects.extend(own.into_iter().map(AnyEffect::Unit));
        effects.retain(|effect| Some(effect.id()) >= cut);
        effects.sort_by_key(|effect| Reverse(effect.id()));
        let next = if effects.len() > size as usize { Some(effects[size as usize - 1].id()) } else { cut };
        effects.truncate(size as usize);
        Ok(EffectPage { effects, next })
    }
}

/// Those of the shipment's next events that are the unit's, or all of them for a plan.
fn read_log_page(store: &Store, id: UnitId, after: u32) -> Result<UnitLog> {
    let links = store.streams().checked_links(Log::Units, &id.shipment().to_string(), after, LOG_PAGE_SIZE)?;
    let mut events = Vec::new();
    for link in &links {
        let Logged { seq, at, event } = decode::<Shipment>(id.shipment(), link)?;
        if id.n == 0 || event.unit_id == id {
            events.push(UnitLogEntry { seq, at, told: narrate(&event.change, store.bodies())?, event });
        }
    }
    Ok(UnitLog { events, next: links.last().map_or(after, |link| link.seq) })
}
