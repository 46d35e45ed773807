//! Scraping the metrics.

use wardroom_core::Result;
use wardroom_runtime::Services;

/// The gauges span every service. This lets a route read them and do nothing else.
pub struct MetricsScraper(pub(super) Services);

impl MetricsScraper {
    /// The metrics as Prometheus text. Blocks while it reads the store.
    pub fn scrape(&self) -> Result<String> {
        self.0.scrape_metrics()
    }
}
