//! The process's Prometheus metrics. No label holds an id or anyone's text.

use std::sync::{LazyLock, Mutex};

pub use prometheus::TEXT_FORMAT as MEDIA_TYPE;
use prometheus::{
    CounterVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder, core::Collector, exponential_buckets,
};
use wardroom_core::{Fault, Result, lock};
use wardroom_schema::{
    Text,
    runtime::{BotLoad, Usage},
};
use wardroom_store::register_metrics;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::new().expect("the metrics' names are well formed"));

/// The values that are read at each scrape.
pub(crate) struct Gauges {
    pub is_ready: bool,
    pub disk_room: Option<u64>,
    pub uncertain_effects: i64,
    pub held: i64,
    pub damaged_streams: usize,
    pub bot_loads: Vec<BotLoad>,
    pub awake_actors: [(&'static str, usize); 3],
}

pub struct Metrics {
    /// Locked while a scrape sets its gauges and encodes them.
    registry: Mutex<Registry>,
    pub responses: IntCounterVec,
    pub feeds: IntGauge,
    pub(crate) admission_wait: Histogram,
    model_calls: IntCounter,
    model_tokens: IntCounterVec,
    model_cost: CounterVec,
    ready: IntGauge,
    disk_room: IntGauge,
    turns_queued: IntGaugeVec,
    turns_running: IntGaugeVec,
    actors: IntGaugeVec,
    effects_uncertain: IntGauge,
    held: IntGauge,
    damaged: IntGauge,
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<C>,
) -> prometheus::Result<C> {
    metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric))
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("wardroom".into()), None)?;
        register_metrics(&registry)?;
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let counters = |name, help, by| register(&registry, IntCounterVec::new(Opts::new(name, help), &[by]));
        let gauge = |name, help| register(&registry, IntGauge::new(name, help));
        let gauges = |name, help, by| register(&registry, IntGaugeVec::new(Opts::new(name, help), &[by]));
        let histogram = |name, help, (start, factor, count)| {
            let buckets = exponential_buckets(start, factor, count)?;
            register(&registry, Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets)))
        };
        let cost = Opts::new("model_cost_total", "What models and rooms' services cost, where a price is known");
        Ok(Self {
            responses: counters("http_responses_total", "Answers to API requests", "status")?,
            feeds: gauge("feeds", "Open event streams")?,
            admission_wait: histogram("admission_wait_seconds", "From ready to a turn's start", (0.001, 4.0, 13))?,
            model_calls: counter("model_calls_total", "Requests to models")?,
            model_tokens: counters("model_tokens_total", "Tokens that models read and wrote", "direction")?,
            model_cost: register(&registry, CounterVec::new(cost, &["currency"]))?,
            ready: gauge("ready", "1 while /readyz passes")?,
            disk_room: gauge("disk_room_bytes", "What new work may still add. At 0 it is refused")?,
            turns_queued: gauges("turns_queued", "Turns that wait to start", "bot")?,
            turns_running: gauges("turns_running", "Turns that hold a slot", "bot")?,
            actors: gauges("actors", "Actors that are awake", "kind")?,
            effects_uncertain: gauge("effects_uncertain", "Outward actions that may or may not have happened")?,
            held: gauge("held", "Roots and units that a restore holds")?,
            damaged: gauge("streams_damaged", "Trees, rooms and units that were found damaged since the start")?,
            registry: registry.clone().into(),
        })
    }

    pub(crate) fn record_usage(&self, usage: &Usage) {
        self.record_model_calls(usage);
        self.record_cost(&usage.cost.zip(usage.currency.clone()));
    }

    /// Counts calls and tokens, but not their cost.
    pub fn record_model_calls(&self, usage: &Usage) {
        self.model_calls.inc_by(usage.model_calls.into());
        self.model_tokens.with_label_values(&["input"]).inc_by(usage.input_tokens);
        self.model_tokens.with_label_values(&["output"]).inc_by(usage.output_tokens);
    }

    pub(crate) fn record_cost(&self, cost: &Option<(f64, Text)>) {
        if let Some((amount @ 0.0.., currency)) = cost {
            self.model_cost.with_label_values(&[&**currency]).inc_by(*amount);
        }
    }

    pub(crate) fn scrape(&self, gauges: Gauges) -> Result<String> {
        let registry = lock(&self.registry);
        self.effects_uncertain.set(gauges.uncertain_effects);
        self.held.set(gauges.held);
        self.damaged.set(gauges.damaged_streams as i64);
        self.ready.set(gauges.is_ready.into());
        self.disk_room.set(gauges.disk_room.and_then(|room| room.try_into().ok()).unwrap_or(i64::MAX));
        // A reload may have removed a bot.
        self.turns_queued.reset();
        self.turns_running.reset();
        for load in gauges.bot_loads {
            self.turns_queued.with_label_values(&[&*load.id]).set(load.queued.unwrap_or(0).into());
            self.turns_running.with_label_values(&[&*load.id]).set(load.running.unwrap_or(0).into());
        }
        for (kind, awake) in gauges.awake_actors {
            self.actors.with_label_values(&[kind]).set(awake as i64);
        }
        TextEncoder::new().encode_to_string(&registry.gather()).map_err(|_| Fault::Bug)
    }
}
