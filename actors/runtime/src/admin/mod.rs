//! The operator's services, each of which may touch work of every kind.

mod erasure;
mod expired_tokens;
mod grants;
mod metrics;
mod reload;
mod retention;
mod spend;
mod tokens;

pub use erasure::Eraser;
pub use metrics::MetricsScraper;
pub use reload::Reloader;
pub use retention::{Pruner, Retention};
pub use spend::SpendReports;
pub use tokens::TokenAdmin;
