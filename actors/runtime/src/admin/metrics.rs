//! Scraping the metrics, whose gauges are read from the store, the supervisor and every kind of actor.

use std::sync::Arc;

use wardroom_core::Result;

use crate::{
    context::RuntimeContext,
    metrics::{Gauges, METRICS},
    rooms::Rooms,
    trees::TreeActors,
    units::UnitRegistry,
};

/// The service behind `/metrics`.
#[derive(Clone)]
pub struct MetricsScraper {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) units: UnitRegistry,
    pub(crate) rooms: Arc<Rooms>,
}

impl MetricsScraper {
    /// The metrics as Prometheus text. Blocks while it reads the store.
    pub fn scrape(&self) -> Result<String> {
        let counts = self.context.store().operator_counts()?;
        METRICS.scrape(Gauges {
            is_ready: self.context.health().is_ok(),
            disk_room: self.context.journal().disk_room(),
            uncertain_effects: counts.uncertain_effects,
            held: counts.held,
            damaged_streams: counts.damaged_streams,
            bot_loads: self.context.supervisor().bot_loads(&self.context.policy()),
            awake_actors: [
                ("root", self.actors.registry().awake_count()),
                ("room", self.rooms.awake_count()),
                ("unit", self.units.shipments.awake_count()),
            ],
        })
    }
}
