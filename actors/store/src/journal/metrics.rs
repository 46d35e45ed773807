//! What the writer counts, for Prometheus.

use std::sync::LazyLock;

use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, Registry, exponential_buckets};

pub(crate) static COMMIT_METRICS: LazyLock<CommitMetrics> =
    LazyLock::new(|| CommitMetrics::new().expect("the metrics' names are well formed"));

pub(crate) struct CommitMetrics {
    pub commit_seconds: Histogram,
    pub commit_appends: Histogram,
    pub commit_failures: IntCounter,
    pub appends_queued: IntGauge,
    pub disk_reserve_bytes: IntGauge,
}

impl CommitMetrics {
    fn new() -> prometheus::Result<Self> {
        let histogram = |name, help, start, count| {
            Histogram::with_opts(HistogramOpts::new(name, help).buckets(exponential_buckets(start, 2.0, count)?))
        };
        Ok(Self {
            commit_seconds: histogram("commit_seconds", "A transaction, with its sync", 0.000_125, 16)?,
            commit_appends: histogram("commit_batch_size", "Appends in one transaction", 1.0, 11)?,
            commit_failures: IntCounter::new("commit_failures_total", "Transactions that the disk failed")?,
            disk_reserve_bytes: IntGauge::new("disk_reserve_bytes", "Space that is held for a full disk")?,
            appends_queued: IntGauge::new(
                "appends_queued",
                "Appends that were left waiting when the last transaction began",
            )?,
        })
    }
}

pub fn register_metrics(registry: &Registry) -> prometheus::Result<()> {
    let metrics = &*COMMIT_METRICS;
    registry.register(Box::new(metrics.commit_seconds.clone()))?;
    registry.register(Box::new(metrics.commit_appends.clone()))?;
    registry.register(Box::new(metrics.commit_failures.clone()))?;
    registry.register(Box::new(metrics.disk_reserve_bytes.clone()))?;
    registry.register(Box::new(metrics.appends_queued.clone()))
}
