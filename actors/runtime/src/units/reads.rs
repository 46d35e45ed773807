//! Reading units and their effects. The non-async functions read the journal, and block while they do.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use tokio::time::Instant;
use wardroom_core::{Fault, Log, Result, decode};
use wardroom_schema::{
    ShipmentId, UnitId,
    chain::Logged,
    runtime::EffectQuery,
    unit::{
        AnyEffect, EffectPage, UnitEvent, UnitLog, UnitLogEntry, UnitLogQuery, UnitPage, UnitQuery, UnitRecord,
        UnitState,
    },
};
use wardroom_unit::{Shipment, narrate};

use super::{Outside, UnitService};
use crate::{
    access::Caller,
    long_poll::poll_timeout,
    paging::{page, page_size, person_filter},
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
            let stream = id.shipment().to_string();
            let links = self.context.store().streams().checked_links(Log::Units, &stream, next, LOG_PAGE_SIZE)?;
            next = links.last().map_or(next, |link| link.seq);
            let events =
                links.iter().map(|link| decode::<Shipment>(id.shipment(), link)).collect::<Result<Vec<_>>>()?;
            let entry = |Logged { seq, at, event }: Logged<UnitEvent>| UnitLogEntry {
                seq,
                at,
                told: narrate(&event.change),
                event,
            };
            let events: Vec<_> =
                events.into_iter().filter(|logged| id.n == 0 || logged.event.unit_id == id).map(entry).collect();
            if !events.is_empty() || (links.is_empty() && !changes.changed_before(until).await) {
                return Ok(UnitLog { events, next });
            }
        }
    }

    /// Folds each shipment from its log, leaving out any that is damaged.
    fn fold_each(&self, ids: impl IntoIterator<Item = ShipmentId>) -> Result<BTreeMap<ShipmentId, Shipment>> {
        let mut shipments = BTreeMap::new();
        for id in BTreeSet::from_iter(ids) {
            let folded = self.registry.shipments.committed_state(id, None);
            shipments.extend(folded.map(|shipment| Some((id, shipment))).or_else(Fault::skip_damaged)?);
        }
        Ok(shipments)
    }

    pub fn list(&self, caller: &Caller, query: UnitQuery) -> Result<UnitPage> {
        let size = page_size(query.limit, 50, 500)?;
        let (ids, next) =
            page(self.context.store().units().list(&query, person_filter(caller)?.as_ref(), size + 1)?, size);
        let shipments = self.fold_each(ids.iter().map(|id| id.shipment()))?;
        let units = ids.iter().filter_map(|id| Some(shipments.get(&id.shipment())?.record(id.n))).collect();
        Ok(UnitPage { units, next })
    }

    /// One page of the trees' effects and the units' together, newest first.
    pub fn effects(&self, caller: &Caller, query: EffectQuery) -> Result<EffectPage> {
        let size = page_size(query.limit, 100, 500)?;
        let ids = self.context.store().units().effects(&query, person_filter(caller)?.as_ref(), size + 1)?;
        let shipments = self.fold_each(ids.iter().map(|id| ShipmentId(id.root.0)))?;
        let own = ids.iter().filter_map(|id| shipments.get(&ShipmentId(id.root.0))?.effect(*id));
        let own = own.filter(|call| query.state.is_none_or(|state| call.state.as_effect() == Some(state)));
        let own: Vec<_> = own.cloned().map(AnyEffect::Unit).collect();

        let EffectPage { mut effects, next } = self.trees.reads.effects(caller, query)?;
        // Where either listing was cut, the other's older entries must wait for the next page.
        let cut = next.max(ids.get(size as usize).copied());
        effects.extend(own);
        effects.retain(|effect| Some(effect.id()) >= cut);
        effects.sort_by_key(|effect| Reverse(effect.id()));
        let next = if effects.len() > size as usize { Some(effects[size as usize - 1].id()) } else { cut };
        effects.truncate(size as usize);
        Ok(EffectPage { effects, next })
    }
}
